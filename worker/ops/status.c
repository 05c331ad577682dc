/* The fleet now: what its workers say in Redis, and what Kafka says whether or not any runs. */
#include <inttypes.h>

#include "base/clock.h"
#include "kafka/offsets.h"
#include "kafka/topics.h"
#include "ops/bulletin.h"
#include "ops/holds.h"
#include "ops/watch.h"

#define STUCK_MS 10000
#define SLOW_MS 10000

static bool take_time(void *oldest, int32_t partition, const struct message *message)
{
    (void)partition;
    if (message->timestamp > 0)
        *(int64_t *)oldest = min64(*(int64_t *)oldest, message->timestamp);
    return false;
}

/* From the group's commits to the end. `oldest`, unless NULL, is lowered to the time of the first such record. */
static enum penstock_status measure_lag(struct ops *ops, const char *topic, int64_t *lag, int64_t *oldest,
                                        struct penstock_error *error)
{
    int32_t partitions = 0;
    enum penstock_status status = kafka_partitions(ops->kafka, topic, &partitions, error);
    if (status != PENSTOCK_OK || partitions == 0)
        return status;
    size_t count = (size_t)partitions;
    struct place *places = places_new(topic, partitions);
    status = offsets_committed(ops->kafka, ops->config->policy.name, places, count, error);
    if (status == PENSTOCK_OK)
        status = offsets_bounds(ops->kafka, places, count, error);
    for (const struct place *place = places; place < places + count && status == PENSTOCK_OK; place++) {
        int64_t from = max64(place->start, place->offset);
        *lag += max64(0, place->end - from);
        if (oldest != NULL && from < place->end)
            status = kafka_read(ops->kafka, topic, place->partition, from, place->end, take_time, oldest, error);
    }
    places_free(places, count);
    return status;
}

static enum penstock_status add_lags(struct ops *ops, json_t *fleet, struct penstock_error *error)
{
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < job_topic_count(ops->config) && status == PENSTOCK_OK; i++) {
        const char *topic = job_topic_name(ops->config, i);
        int64_t lag = 0;
        status = measure_lag(ops, topic, &lag, NULL, error);
        json_t *row = bulletin_row(json_object_get(fleet, "topics"), "name", topic);
        field_add_int(row, "lost", 0);
        if (status == PENSTOCK_OK)
            field_set_int(row, "lag", lag);
    }
    return status;
}

static enum penstock_status count_entries(struct ops *ops, json_t *fleet, struct penstock_error *error)
{
    struct watch *watch = watch_new(ops);
    enum penstock_status status = watch_refresh(watch, error);
    size_t count = 0;
    const struct open_entries *rows = watch_rows(watch, &count);
    if (status == PENSTOCK_OK)
        json_object_set_new(fleet, "entries", watch_rows_json(rows, count));
    watch_free(watch);
    return status;
}

static void advise_on_worker(json_t *fleet, const json_t *worker)
{
    if (field_seconds_ms(worker, "report_age_seconds") > STUCK_MS)
        field_append(fleet, "advice",
                     "The worker on %s (pid %" PRId64 ") has made no progress for %" PRId64
                     " s, or its clock is wrong. Restarting it is safe.",
                     field_text(worker, "host"), field_int(worker, "pid"),
                     field_seconds_ms(worker, "report_age_seconds") / 1000);
}

static void advise_on_topic(json_t *fleet, const json_t *topic)
{
    if (field_int(topic, "lost") > 0)
        field_append(fleet, "advice", "Kafka deleted %" PRId64 " records of %s before they ran. Raise its retention.",
                     field_int(topic, "lost"), field_text(topic, "name"));
}

static void advise_on_dependency(json_t *fleet, const json_t *dependency)
{
    if (!field_is(dependency, "breaker", "closed") || field_int(dependency, "tenants_open") > 0)
        field_append(fleet, "advice",
                     "Calls to %s are failing, so its breaker holds jobs back. They go on by themselves once it "
                     "answers; the workers' logs have the errors.",
                     field_text(dependency, "name"));
}

static void advise_on_each(json_t *fleet, const char *name, void (*advise)(json_t *fleet, const json_t *row))
{
    const json_t *rows = json_object_get(fleet, name);
    for (size_t i = 0; i < json_array_size(rows); i++)
        advise(fleet, json_array_get(rows, i));
}

static void advise_on_entries(json_t *fleet)
{
    const json_t *rows = json_object_get(fleet, "entries");
    int64_t dead = 0, review = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        *(field_is(json_array_get(rows, i), "queue", "dead") ? &dead : &review) +=
            field_int(json_array_get(rows, i), "count");
    if (review > 0)
        field_append(fleet, "advice", "%" PRId64 " in review: see `penstock review list`.", review);
    if (dead > 0)
        field_append(fleet, "advice", "%" PRId64 " dead: see `penstock dead summary`.", dead);
}

static void advise(json_t *fleet)
{
    json_object_set_new(fleet, "advice", json_array());
    if (json_object_get(fleet, "kafka_error") != NULL)
        field_append(fleet, "advice", "Kafka does not answer, so no job starts: %s", field_text(fleet, "kafka_error"));
    if (json_object_get(fleet, "redis_error") != NULL)
        field_append(fleet, "advice", "Redis does not answer, so jobs wait in Kafka: %s",
                     field_text(fleet, "redis_error"));
    else if (json_array_size(json_object_get(fleet, "workers")) == 0)
        field_append(fleet, "advice", "No worker is running, so jobs wait in Kafka. Start one with `penstock run`.");
    advise_on_each(fleet, "workers", advise_on_worker);
    advise_on_each(fleet, "topics", advise_on_topic);
    if (field_flag(fleet, "spend_unknown"))
        field_append(fleet, "advice",
                     "Redis lost data, so the spend of this period is unknown and work with a cost limit is held. "
                     "Check the provider's bill, then `penstock resume --spend`.");
    advise_on_each(fleet, "dependencies", advise_on_dependency);
    if (json_array_size(json_object_get(fleet, "pauses")) > 0)
        field_append(fleet, "advice", "Work is paused; `penstock resume` lifts a pause.");
    const json_t *oldest = json_array_get(json_object_get(fleet, "lanes"), 0);
    if (field_is(oldest, "held", "none") && field_seconds_ms(oldest, "age_seconds") > SLOW_MS &&
        field_int(fleet, "running") * 10 >= field_int(fleet, "slots") * 9)
        field_append(fleet, "advice",
                     "Slots are full and no limit holds the oldest jobs. Add workers, or raise `slots`.");
    advise_on_entries(fleet);
}

enum penstock_status ops_status(struct ops *ops, json_t **out, struct penstock_error *error)
{
    json_t *fleet = json_pack("{ss}", "name", ops->config->policy.name);
    field_set_time(fleet, "time", clock_wall_ms());
    struct penstock_error redis, kafka;
    bool has_redis = bulletins_sum(ops, fleet, &redis) == PENSTOCK_OK;
    bool has_kafka = holds_add_pauses(ops, fleet, &kafka) == PENSTOCK_OK &&
                     add_lags(ops, fleet, &kafka) == PENSTOCK_OK &&
                     (json_object_get(fleet, "entries") != NULL || count_entries(ops, fleet, &kafka) == PENSTOCK_OK);
    if (!has_redis && !has_kafka) {
        json_decref(fleet);
        return error_set(error, PENSTOCK_EFAILED, "%s; and %s", kafka.message, redis.message);
    }
    field_set_text(fleet, "redis_error", has_redis ? NULL : redis.message);
    field_set_text(fleet, "kafka_error", has_kafka ? NULL : kafka.message);
    holds_explain_lanes(&ops->config->policy, fleet);
    advise(fleet);
    *out = fleet;
    return PENSTOCK_OK;
}

enum penstock_status ops_ages(struct ops *ops, json_t **out, struct penstock_error *error)
{
    json_t *fleet = json_object(), *tenants = json_array();
    enum penstock_status status = bulletins_sum(ops, fleet, error);
    json_t *lanes = json_object_get(fleet, "lanes"), *by_name = json_object();
    fields_sort(lanes, "ready_age_seconds");
    int64_t unread_ms = 0;
    for (size_t i = 0; i < json_array_size(lanes); i++) {
        const json_t *lane = json_array_get(lanes, i);
        struct bytes tenant = field_bytes(lane, "tenant");
        int64_t age_ms = field_seconds_ms(lane, "ready_age_seconds");
        if (tenant.data == NULL) {
            unread_ms = max64(unread_ms, age_ms);
            continue;
        }
        json_t *row = json_object_getn(by_name, tenant.data, tenant.size);
        if (row == NULL) {
            row = json_object();
            field_set_bytes(row, "tenant", tenant);
            field_set_seconds(row, "age_seconds", age_ms);
            json_object_setn(by_name, tenant.data, tenant.size, row);
            json_array_append_new(tenants, row);
        }
        field_add_int(row, "jobs", field_int(lane, "jobs"));
    }
    json_t *result = json_object();
    field_set_int(result, "workers", (int64_t)json_array_size(json_object_get(fleet, "workers")));
    field_set_seconds(result, "unread_age_seconds", unread_ms);
    json_object_set_new(result, "tenants", tenants);
    json_decref(by_name);
    json_decref(fleet);
    return ops_return(status, result, out);
}

enum penstock_status ops_age(struct ops *ops, struct bytes name, struct bytes tenant, int64_t *age_ms,
                             struct penstock_error *error)
{
    const struct policy *policy = &ops->config->policy;
    const struct type_policy *type = ops_find_type(ops->config, name, error);
    if (type == NULL)
        return PENSTOCK_ECONFIG;
    json_t *fleet = json_object();
    enum penstock_status status = bulletins_sum(ops, fleet, error);
    const json_t *lanes = json_object_get(fleet, "lanes");
    *age_ms = 0;
    for (size_t i = 0; i < json_array_size(lanes); i++) {
        const json_t *lane = json_array_get(lanes, i);
        struct bytes owner = field_bytes(lane, "tenant");
        if (ops_names_type(policy, name, field_bytes(lane, "job")) &&
            (tenant.data == NULL || owner.data == NULL || bytes_equal(owner, tenant)))
            *age_ms = max64(*age_ms, field_seconds_ms(lane, "ready_age_seconds"));
    }
    if (json_array_size(json_object_get(fleet, "workers")) == 0) {
        int64_t lag = 0, oldest = NEVER;
        status =
            measure_lag(ops, type->topic != NULL ? type->topic : policy->topics[TOPIC_READY], &lag, &oldest, error);
        *age_ms = max64(0, clock_wall_ms() - oldest);
    }
    json_decref(fleet);
    return status;
}
