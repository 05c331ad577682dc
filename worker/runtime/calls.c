#include "runtime/calls.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "handlers/http/http_client.h"
#include "runtime/calls_batch.h"
#include "runtime/calls_bindings.h"
#include "runtime/calls_job.h"
#include "trace/tracer.h"

struct calls {
    /* The loop's thread only. */
    struct calls_sink sink;
    struct bindings *bindings;
    struct http_client *client;
    struct pool *pool;
    struct tracer *tracer; /* Or NULL. */
    struct list open;
    size_t open_count;
    struct tasks starting, spare;

    pthread_mutex_t lock;
    pthread_cond_t changed; /* Takes the place of `wake` once closed. */
    uv_async_t wake;
    struct tasks finished;
    bool announced, closed;
};

/* What is allocated for a call, and kept for a later one. With traces off, the span is never touched. */
struct call_room {
    penstock_job job; /* First, so that to free it is to free the room. */
    struct span span;
};

static penstock_job *job_of(struct task *task)
{
    return CONTAINER_OF(task, penstock_job, task);
}

/* ---- Any thread ---- */

static void announce_locked(struct calls *calls)
{
    if (calls->closed) {
        pthread_cond_signal(&calls->changed);
    } else if (calls->finished.count > 0 && !calls->announced) {
        calls->announced = true;
        uv_async_send(&calls->wake);
    }
}

static void announce(void *user)
{
    struct calls *calls = user;
    pthread_mutex_lock(&calls->lock);
    announce_locked(calls);
    pthread_mutex_unlock(&calls->lock);
}

/* The first outcome that is given stands. */
static void finish_locked(penstock_job *job, enum penstock_outcome outcome)
{
    if (job->finished)
        return;
    if ((unsigned)outcome > PENSTOCK_PENDING || (outcome == PENSTOCK_ABSENT && !job->call.reconcile)) {
        penstock_job_set_error(job, "the handler gave %d, which is not an outcome of this call", (int)outcome);
        outcome = PENSTOCK_UNKNOWN;
    }
    job->result.outcome = outcome;
    job->finished = true;
}

void penstock_job_finish(penstock_job *job, enum penstock_outcome outcome)
{
    struct calls *calls = job->calls;
    pthread_mutex_lock(&calls->lock);
    bool completes = job->returned && !job->finished;
    finish_locked(job, outcome);
    if (completes) {
        tasks_add(&calls->finished, &job->task);
        announce_locked(calls);
    }
    pthread_mutex_unlock(&calls->lock);
}

/* The caller announces. */
static void returned(penstock_job *job, enum penstock_outcome outcome)
{
    struct calls *calls = job->calls;
    pthread_mutex_lock(&calls->lock);
    job->returned = true;
    if (outcome != PENSTOCK_LATER)
        finish_locked(job, outcome);
    if (job->finished)
        tasks_add(&calls->finished, &job->task);
    pthread_mutex_unlock(&calls->lock);
}

static void decline(penstock_job *job, enum penstock_outcome outcome, const char *why)
{
    penstock_job_set_error(job, "the handler was not called: %s", why);
    penstock_job_set_used(job, 0, 0);
    returned(job, job->call.reconcile ? PENSTOCK_UNKNOWN : outcome);
}

static void run(struct task *task)
{
    penstock_job *job = job_of(task);
    penstock_handler_fn *function = job->call.reconcile ? job->handler->reconcile : job->handler->run;
    unsigned untouched = 0;
    if (function == NULL)
        decline(job, PENSTOCK_FAILED, "this program has none for the job type");
    else if (clock_now_ms() >= job->call.deadline_mono)
        decline(job, PENSTOCK_RETRY, "its deadline passed first");
    else if (!atomic_compare_exchange_strong(&job->progress, &untouched, CALL_BEGUN))
        decline(job, PENSTOCK_RETRY, "it was cancelled first");
    else
        returned(job, function(job, job->handler->user));
}

/* ---- The loop's thread ---- */

static void retire(struct calls *calls, penstock_job *job)
{
    list_remove(&job->link);
    calls->open_count--;
    bytes_free(&job->result.error);
    bytes_free(&job->result.output);
    if (job->inside != NULL)
        batch_close(job);
    bindings_release(job->bindings);
    if (job->span != NULL)
        span_free(job->span);
    tasks_add(&calls->spare, &job->task);
}

static void deliver(uv_async_t *wake)
{
    struct calls *calls = wake->data;
    pthread_mutex_lock(&calls->lock);
    struct tasks finished = calls->finished;
    calls->finished = (struct tasks){0};
    calls->announced = false;
    pthread_mutex_unlock(&calls->lock);

    for (struct task *task; (task = tasks_take(&finished)) != NULL;) {
        penstock_job *job = job_of(task);
        prefetch(finished.first, sizeof *job);
        struct result summed;
        if (job->inside != NULL)
            batch_sum_up(job, &summed);
        const struct result *result = job->inside != NULL ? &summed : &job->result;
        if (job->span != NULL) /* Now, since the core may free what the call points to. */
            span_end(job->span, result);
        if (!calls->closed)
            calls->sink.result(calls->sink.user, job->call.job, result);
        retire(calls, job);
    }
    if (calls->sink.results_end != NULL && !calls->closed)
        calls->sink.results_end(calls->sink.user);
}

enum penstock_status calls_new(struct calls **out, uv_loop_t *loop, const struct config *config, struct calls_sink sink,
                               struct penstock_error *error)
{
    struct http_client *client = NULL;
    struct bindings *bindings = bindings_new(config, &client, error);
    if (bindings == NULL)
        return PENSTOCK_EFAILED;

    struct calls *calls = xcalloc(1, sizeof *calls);
    *calls = (struct calls){.sink = sink, .bindings = bindings, .client = client};
    calls->pool = pool_new((struct pool_hooks){.run = run, .announce = announce, .user = calls});
    list_init(&calls->open);
    pthread_mutex_init(&calls->lock, NULL);
    pthread_cond_init(&calls->changed, NULL);
    int failure = uv_async_init(loop, &calls->wake, deliver);
    if (failure != 0) {
        calls_free(calls);
        return error_set(error, PENSTOCK_EFAILED, "cannot watch for handlers' results: %s", uv_strerror(failure));
    }
    calls->wake.data = calls;
    *out = calls;
    return PENSTOCK_OK;
}

void calls_set_tracer(struct calls *calls, struct tracer *tracer)
{
    calls->tracer = tracer;
}

enum penstock_status calls_reload(struct calls *calls, const struct config *config, struct penstock_error *error)
{
    struct bindings *bindings = bindings_new(config, &calls->client, error);
    if (bindings == NULL)
        return PENSTOCK_EFAILED;
    bindings_release(calls->bindings);
    calls->bindings = bindings;
    return PENSTOCK_OK;
}

static void begin_span(struct tracer *tracer, penstock_job *job)
{
    job->span = &CONTAINER_OF(job, struct call_room, job)->span;
    if (job->call.members == NULL) {
        span_begin(job->span, tracer, &job->call);
        return;
    }
    span_begin_batch(job->span, tracer, &job->call);
    for (size_t i = 0; i < job->call.member_count; i++)
        penstock_batch_job(job, i)->span = &job->span->members[i];
}

penstock_job *calls_start(struct calls *calls, const struct call *call)
{
    assert(call->type < calls->bindings->count);
    struct task *spare = tasks_take(&calls->spare);
    penstock_job *job = spare != NULL ? job_of(spare) : xmalloc(sizeof(struct call_room));
    prefetch(calls->spare.first, sizeof *job);
    *job = (penstock_job){.calls = calls,
                          .bindings = calls->bindings,
                          .handler = &calls->bindings->items[call->type].handler,
                          .call = *call};
    if ((job->handler->flags & PENSTOCK_BATCH) != 0 && !call->reconcile)
        batch_open(job);
    else
        put_hex(job->key, call->key, OPERATION_KEY_SIZE);
    if (calls->tracer != NULL)
        begin_span(calls->tracer, job);
    job->bindings->users++;
    list_append(&calls->open, &job->link);
    calls->open_count++;

    if (job->handler->flags & PENSTOCK_ASYNC)
        run(&job->task);
    else
        tasks_add(&calls->starting, &job->task);
    return job;
}

void calls_flush(struct calls *calls)
{
    if (!pool_submit(calls->pool, &calls->starting, calls->bindings->slots))
        for (struct task *task; (task = tasks_take(&calls->starting)) != NULL;)
            decline(job_of(task), PENSTOCK_RETRY, "the system refused to start a thread");
    announce(calls);
}

void calls_cancel(penstock_job *job)
{
    if (atomic_fetch_or(&job->progress, CALL_CANCELLED) != CALL_BEGUN || job->handler->cancel == NULL)
        return;
    pthread_mutex_lock(&job->calls->lock);
    bool finished = job->finished;
    pthread_mutex_unlock(&job->calls->lock);
    if (!finished)
        job->handler->cancel(job, job->handler->user);
}

void calls_close(struct calls *calls)
{
    if (calls == NULL || calls->closed)
        return;
    pthread_mutex_lock(&calls->lock);
    calls->closed = true;
    pthread_mutex_unlock(&calls->lock);
    LIST_EACH (link, &calls->open) {
        penstock_job *job = CONTAINER_OF(link, penstock_job, link);
        calls_cancel(job);
        if (job->span != NULL)
            span_end(job->span, &(struct result){.outcome = PENSTOCK_UNKNOWN});
    }
    calls_flush(calls);
    uv_close((uv_handle_t *)&calls->wake, NULL);
}

/* ---- After the loop ---- */

bool calls_wait(struct calls *calls, int64_t most_ms)
{
    int64_t deadline_mono = clock_now_ms() + most_ms;
    pthread_mutex_lock(&calls->lock);
    while (calls->finished.count < calls->open_count &&
           clock_wait_until(&calls->changed, &calls->lock, deadline_mono)) {
    }
    bool idle = calls->finished.count == calls->open_count;
    pthread_mutex_unlock(&calls->lock);
    return idle;
}

void calls_free(struct calls *calls)
{
    if (calls == NULL)
        return;
    while (!calls_wait(calls, 60000)) {
    }
    pool_free(calls->pool);
    for (struct task *task; (task = tasks_take(&calls->finished)) != NULL;)
        retire(calls, job_of(task));
    for (struct task *task; (task = tasks_take(&calls->spare)) != NULL;)
        free(job_of(task));
    bindings_release(calls->bindings);
    http_client_free(calls->client);
    pthread_cond_destroy(&calls->changed);
    pthread_mutex_destroy(&calls->lock);
    free(calls);
}
