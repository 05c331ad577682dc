#include "admin/api_enqueue.h"

#include "admin/parameters.h"
#include "base/clock.h"
#include "base/text.h"
#include "model/traceparent.h"
#include "ops/jobs/operation.h"
#include "runtime/enqueue.h"
#include "json/ending_json.h"

#define WAIT_MAX_MS 300000
#define RETRY_AFTER_MAX_S 60
#define TRACE_HEADER_MAX 512

/* One request, between its steps. */
struct job_call {
    struct enqueuing *shared;
    struct places *place;
    int64_t max_age_ms; /* -1 if it was not given. */
    struct errand errand;
    bool ages_were_read;
    struct enqueue_record record;
    struct parcel parcel;
    struct watcher watcher;
};

void enqueuing_init(struct enqueuing *enqueuing, const struct admin_sources *sources, struct desks *desks,
                    size_t connections)
{
    *enqueuing = (struct enqueuing){.watch = ending_watch_new(sources),
                                    .ages = age_cache_new(),
                                    .desks = desks,
                                    .waiting.most = connections / 2,
                                    .brief.most = connections / 4};
    intake_init(&enqueuing->intake, sources->worker);
}

void enqueuing_close(struct enqueuing *enqueuing)
{
    intake_close(&enqueuing->intake);
    ending_watch_close(enqueuing->watch);
}

void enqueuing_free(struct enqueuing *enqueuing)
{
    ending_watch_free(enqueuing->watch);
    age_cache_free(enqueuing->ages);
}

void job_call_free(struct job_call *job)
{
    if (job == NULL)
        return;
    job->place->taken--;
    enqueue_record_free(&job->record);
    ending_query_free(&job->watcher.query);
    free(job);
}

/* ---- What both routes begin with ---- */

static enum penstock_status find_type(struct api_call *call, const struct type_policy **out)
{
    const struct type_policy *type = *out = ops_find_type(call->config, call->item, &call->error);
    if (type == NULL) {
        call->status = MHD_HTTP_NOT_FOUND;
        return PENSTOCK_ECONFIG;
    }
    return enqueue_check_name(&call->config->policy, type, call->item, &call->error);
}

/* An id that was not escaped, and holds "&tenant=", must not move the job to another tenant. */
static bool repeats_a_parameter(const struct api_call *call)
{
    int given = MHD_get_connection_values(call->request->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL);
    return (size_t)given > json_object_size(call->parameters);
}

static enum penstock_status begin_call(struct api_call *call)
{
    if (repeats_a_parameter(call))
        return error_set(&call->error, PENSTOCK_ECONFIG,
                         "the query has a parameter twice; in a value, write & as %%26");
    const struct type_policy *type = NULL;
    int64_t wait_ms = parameter_duration(call, "wait");
    if (wait_ms > WAIT_MAX_MS)
        parameter_wrong(call, "wait", "at most 5m; ask again after that");
    if (call->wrong || find_type(call, &type) != PENSTOCK_OK)
        return PENSTOCK_ECONFIG;

    struct enqueuing *shared = call->request->enqueuing;
    struct places *place = wait_ms > 0 ? &shared->waiting : &shared->brief;
    if (place->taken == place->most) {
        call->retry_after_s = 1;
        return error_set(&call->error, PENSTOCK_EFAILED,
                         "this worker has %zu requests that wait for %s already, so it did nothing; try again",
                         place->most, wait_ms > 0 ? "an ending" : "Kafka or Redis");
    }
    place->taken++;
    struct job_call *job = call->job = xcalloc(1, sizeof *job);
    job->shared = shared;
    job->place = place;
    job->parcel.suspension = job->watcher.suspension = call->request->suspension;
    job->watcher.until_mono = clock_now_ms() + wait_ms;
    job->watcher.query.config = call->config;
    job->watcher.query.type = type;
    return PENSTOCK_OK;
}

static bool waits(const struct job_call *job)
{
    return job->place == &job->shared->waiting;
}

/* ---- The ending ---- */

static enum penstock_status tell_ending(struct api_call *call)
{
    const struct ending_query *query = &call->job->watcher.query;
    call->status = query->progress == PROGRESS_ENDED      ? MHD_HTTP_OK
                   : query->progress == PROGRESS_CONFLICT ? MHD_HTTP_CONFLICT
                                                          : MHD_HTTP_ACCEPTED;
    ending_json_write(&call->text, query);
    return PENSTOCK_OK;
}

static enum penstock_status watch(struct api_call *call)
{
    if (!ending_watch_add(call->job->shared->watch, &call->job->watcher))
        return tell_ending(call);
    call->then = tell_ending;
    return PENSTOCK_OK;
}

enum penstock_status api_get_job(struct api_call *call)
{
    struct bytes id = parameter_required(call, "id"), tenant = parameter_text(call, "tenant");
    if (tenant.data != NULL && tenant.size == 0)
        parameter_wrong(call, "tenant", "left out, or not be empty");
    enum penstock_status status = begin_call(call);
    if (status != PENSTOCK_OK)
        return status;
    struct enqueue_record *space = &call->job->record;
    struct ending_query *query = &call->job->watcher.query;
    struct operation job = {query->type, query->type->workflow != NULL, tenant, id};
    status = operation_spell(&job, &space->scratch, &space->id, &call->error);
    query->tenant = job.tenant;
    query->id = job.id;
    if (status == PENSTOCK_OK)
        status = ending_query_check(query->type, &call->error);
    /* A wrong tenant would look like a job that is still queued. One with no topic can be sent under any, or none. */
    if (status == PENSTOCK_OK && type_has_topic(query->type))
        status = operation_check_tenant(&job, tenant, &call->error);
    return status != PENSTOCK_OK ? status : watch(call);
}

/* ---- Enqueueing, from the last step to the first ---- */

/* Only a refusal for size proves that Kafka does not have the job. */
static enum penstock_status tell_failure(struct api_call *call, struct receipt receipt)
{
    if (receipt.too_large) {
        call->status = MHD_HTTP_CONTENT_TOO_LARGE;
        return error_set(&call->error, PENSTOCK_ECONFIG, "the job was not enqueued: %s", receipt.error);
    }
    call->status = MHD_HTTP_GATEWAY_TIMEOUT;
    error_set(&call->error, PENSTOCK_EFAILED, "it is not known whether the job was enqueued: %s", receipt.error);
    operation_json_write(&call->text, &call->job->watcher.query, call->error.message);
    return PENSTOCK_OK;
}

static enum penstock_status hear_from_kafka(struct api_call *call)
{
    struct job_call *job = call->job;
    struct ending_query *query = &job->watcher.query;
    if (job->parcel.receipt.error == NULL)
        enqueue_take_receipt(&job->record, query->type, job->parcel.receipt);
    query->id = job->record.operation.id;
    query->tenant = job->record.operation.tenant;
    if (job->parcel.receipt.error != NULL)
        return tell_failure(call, job->parcel.receipt);
    if (waits(job) && query->id.data != NULL) {
        ending_query_expect(query, &job->record.message);
        call->body = (struct bytes){0}; /* Its memory is given back before the long wait. */
        return watch(call);
    }
    call->status = MHD_HTTP_ACCEPTED;
    operation_json_write(&call->text, query, NULL);
    return PENSTOCK_OK;
}

static enum penstock_status send_to_kafka(struct api_call *call)
{
    struct job_call *job = call->job;
    enum penstock_status status =
        intake_send(&job->shared->intake, job->record.topic, &job->record.message, &job->parcel, &call->error);
    if (status == PENSTOCK_OK)
        call->then = hear_from_kafka;
    return status;
}

static size_t type_index(const struct job_call *job)
{
    return (size_t)(job->watcher.query.type - job->watcher.query.config->policy.types);
}

static enum penstock_status judge_age(struct api_call *call)
{
    struct job_call *job = call->job;
    int64_t age_ms = 0;
    enum penstock_status status =
        job->ages_were_read
            ? age_cache_get(job->shared->ages, type_index(job), job->record.operation.tenant, &age_ms, &call->error)
            : error_set(&call->error, PENSTOCK_EFAILED, "this worker is busy, so the job was not enqueued; try again");
    if (status == PENSTOCK_OK && age_ms <= job->max_age_ms)
        return send_to_kafka(call);
    call->retry_after_s = (unsigned)clamp64((age_ms - job->max_age_ms + 999) / 1000, 1, RETRY_AFTER_MAX_S);
    if (status != PENSTOCK_OK)
        return status;
    struct buf age = {0};
    text_add_duration(&age, age_ms);
    error_set(&call->error, PENSTOCK_EFAILED,
              "the job was not enqueued: the oldest job ahead has waited %s, which is more than `max_age`", age.data);
    buf_free(&age);
    call->status = MHD_HTTP_TOO_MANY_REQUESTS;
    return PENSTOCK_EFAILED;
}

/* On a desk. */
static void read_ages(struct errand *errand, struct ops *ops)
{
    struct job_call *job = CONTAINER_OF(errand, struct job_call, errand);
    job->ages_were_read = ops != NULL;
    if (ops != NULL)
        age_cache_refresh(job->shared->ages, ops, &job->watcher.query.config->policy, type_index(job));
    suspension_end(job->parcel.suspension);
}

static enum penstock_status check_age(struct api_call *call)
{
    struct job_call *job = call->job;
    job->ages_were_read = age_cache_is_fresh(job->shared->ages, type_index(job));
    job->errand.run = read_ages;
    if (job->ages_were_read || !desks_take(job->shared->desks, DESK_AGES, &job->errand))
        return judge_age(call);
    call->then = judge_age;
    return PENSTOCK_OK;
}

/* As W3C Trace Context says, a `traceparent` that makes no sense is left behind, with its `tracestate`. */
static size_t read_trace(const struct request *request, struct header out[2])
{
    static const char *const names[] = {"traceparent", "tracestate"};
    size_t count = 0;
    for (; count < COUNT_OF(names); count++) {
        struct bytes value = bytes_of(MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, names[count]));
        if (value.size == 0 || value.size > TRACE_HEADER_MAX)
            break;
        out[count] = (struct header){bytes_of(names[count]), value};
    }
    return count > 0 && traceparent_check(out[0].value) != NULL ? count : 0;
}

/* The header would not travel with the job, so its handler could not read the value. */
static bool is_compressed(const struct request *request)
{
    struct bytes encoding =
        bytes_of(MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_CONTENT_ENCODING));
    return encoding.size > 0 && !bytes_is_any_case(encoding, "identity");
}

enum penstock_status api_post_job(struct api_call *call)
{
    if (is_compressed(call->request)) {
        call->status = MHD_HTTP_UNSUPPORTED_MEDIA_TYPE;
        return error_set(&call->error, PENSTOCK_ECONFIG, "send the body as it is, with no Content-Encoding");
    }
    struct header trace[2];
    struct enqueue_request request = {.id = parameter_text(call, "id"),
                                      .tenant = parameter_text(call, "tenant"),
                                      .key = parameter_text(call, "key"),
                                      .body = call->body,
                                      .not_before_wall = parameter_time(call, "at"),
                                      .headers = trace,
                                      .header_count = read_trace(call->request, trace)};
    int64_t delay_ms = parameter_duration(call, "in"), max_age_ms = parameter_duration(call, "max_age");
    if (delay_ms >= 0 && request.not_before_wall != 0)
        parameter_wrong(call, "in", "left out when `at` is given");
    if (delay_ms > 0)
        request.not_before_wall = clock_wall_ms() + delay_ms;
    enum penstock_status status = begin_call(call);
    if (status != PENSTOCK_OK)
        return status;

    struct job_call *job = call->job;
    job->max_age_ms = max_age_ms;
    request.type = job->watcher.query.type;
    if (waits(job))
        status = ending_query_check(request.type, &call->error);
    if (status == PENSTOCK_OK)
        status = enqueue_build(&call->config->policy, &request, &job->record, &call->error);
    if (status != PENSTOCK_OK)
        return status;
    return max_age_ms >= 0 ? check_age(call) : send_to_kafka(call);
}
