#include "runtime/calls_batch.h"

#include <stdlib.h>

struct batch_jobs {
    size_t count;
    bool made_up; /* The core knows it as the call of one job. */
    struct result *results;
    penstock_job items[];
};

void batch_open(penstock_job *job)
{
    bool made_up = job->call.members == NULL;
    size_t count = made_up ? 1 : job->call.member_count;
    struct batch_jobs *jobs = job->inside = xmalloc(sizeof *jobs + count * sizeof jobs->items[0]);
    *jobs = (struct batch_jobs){count, made_up, xcalloc(count, sizeof *jobs->results)};
    for (size_t i = 0; i < count; i++) {
        jobs->items[i] = (penstock_job){.calls = job->calls,
                                        .bindings = job->bindings,
                                        .handler = job->handler,
                                        .call = made_up ? job->call : job->call.members[i],
                                        .batch = job};
        put_hex(jobs->items[i].key, jobs->items[i].call.key, OPERATION_KEY_SIZE);
    }
    if (made_up) {
        job->call = call_of_members(&jobs->items[0].call, 1);
        job->call.job = jobs->items[0].call.job;
    }
}

penstock_job *penstock_batch_job(const penstock_job *batch, size_t index)
{
    return batch->inside != NULL && index < batch->inside->count ? &batch->inside->items[index] : NULL;
}

void batch_sum_up(const penstock_job *job, struct result *out)
{
    struct batch_jobs *jobs = job->inside;
    bool any_finished = false;
    for (size_t i = 0; i < jobs->count; i++)
        any_finished |= jobs->items[i].finished;
    *out = job->result;
    out->output = (struct bytes){0}; /* It would be no one job's. */
    if (jobs->count == 1 && out->error.size == 0)
        out->error = jobs->items[0].result.error;
    if (!any_finished && out->outcome != PENSTOCK_DONE)
        return;
    for (size_t i = 0; i < jobs->count; i++) {
        struct result *result = &jobs->results[i];
        *result = jobs->items[i].result;
        result->retry_after_ms = max64(result->retry_after_ms, out->retry_after_ms);
        if (result->error.size == 0)
            result->error = out->error;
        if (!any_finished) {
            result->outcome = PENSTOCK_DONE;
        } else if (!jobs->items[i].finished) {
            result->outcome = PENSTOCK_UNKNOWN;
            result->error = result->error.size > 0 ? result->error : bytes_of("the handler of its batch left it out");
        }
    }
    if (!jobs->made_up) {
        out->each = jobs->results;
        return;
    }
    out->outcome = jobs->results->outcome;
    out->error = jobs->results->error;
    out->output = jobs->results->output;
    out->retry_after_ms = jobs->results->retry_after_ms;
}

void batch_close(penstock_job *job)
{
    struct batch_jobs *jobs = job->inside;
    for (size_t i = 0; i < jobs->count; i++) {
        bytes_free(&jobs->items[i].result.error);
        bytes_free(&jobs->items[i].result.output);
    }
    free(jobs->results);
    free(jobs);
}
