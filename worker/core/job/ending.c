#include "core/job/ending.h"

#include "base/digest.h"
#include "base/switches.h"
#include "core/dispatch/key_order.h"
#include "core/job/apply.h"
#include "core/job/lifetime.h"
#include "core/job/merge.h"
#include "core/job/publication.h"
#include "core/job/workflow.h"
#include "core/log_event.h"
#include "core/park/parking.h"
#include "core/read/commit.h"

struct record ending_trimmed(const struct record *record)
{
    return (struct record){.state = record->state,
                           .reason = record->reason,
                           .unknown = record->unknown,
                           .attempt = record->attempt,
                           .redrives = record->redrives,
                           .fingerprint = record->fingerprint,
                           .entry = record->entry};
}

bool ending_keeps_output(const struct job *job, enum record_state state)
{
    return job_policy(job)->keeps_output && !record_is_entry(state) && workflow_next(job, state).data == NULL;
}

void ending_pack_output(const struct job *job, struct buf *out)
{
    struct record kept = ending_trimmed(&job->known.record);
    struct buf error = {0}, outputs = {0};
    kept.error = job->known.record.error;
    kept.output = job->known.record.output;
    if (job_policy(job)->workflow != NULL)
        workflow_sum_up(job, &kept, &error, &outputs);
    record_pack(&kept, out);
    buf_free(&error);
    buf_free(&outputs);
}

struct record ending_record(const struct job *job, struct ending_plan ending, uint64_t epoch)
{
    struct record record = job->known.record;
    record.state = ending.state;
    record.reason = ending.reason;
    record.epoch = epoch;
    record.unknown &= ending.state != RECORD_DONE;
    if (record.pending && ending.reason == REASON_UNKNOWN)
        record.error = bytes_of("it was still pending at the end of `timeouts.total`");
    record.pending = false;
    record.entry = record_is_entry(ending.state) ? publication_entry_name(job, ending.state) : 0;
    record.unsent = publications_of(job, ending.state) != 0 && !MUTANT(leave_an_ending_unpublished);
    record.unsent |= ending_keeps_output(job, ending.state);
    /* Whoever publishes it must go by the same steps as another who may have already. */
    if (record.unsent && job->input.begins_run && job_policy(job)->workflow != NULL)
        record.token = digest_fast(workflow_steps(job), 0);
    return record.unsent ? record : ending_trimmed(&record);
}

int64_t ending_keep_ms(const struct record *record, const struct type_policy *policy)
{
    return record_ended(record) && record->state != RECORD_REVIEW && !record->unsent ? policy->keep_ms : 0;
}

static void count(struct core *core, const struct job *job)
{
    static const struct {
        enum ending ending;
        const char *warning;
    } kinds[RECORD_STATES] = {[RECORD_DONE] = {ENDING_DONE, NULL},
                              [RECORD_REJECTED] = {ENDING_REJECTED, NULL},
                              [RECORD_DROPPED] = {ENDING_DROPPED, "job was dropped"},
                              [RECORD_DEAD] = {ENDING_DEAD, "job is dead"},
                              [RECORD_REVIEW] = {ENDING_REVIEW, "job needs review"}};
    const struct type_policy *policy = job_policy(job);
    const struct record *record = &job->known.record;
    struct type_counts *counts = &job_type_of(job)->counts;
    if (!job->outbox.ours) {
        counts->endings[ENDING_DUPLICATE][REASON_NONE] += job->position.partition != NULL;
        return;
    }
    counts->endings[kinds[record->state].ending][record->reason]++;
    if (record->state == RECORD_DROPPED && record->reason != REASON_DROP_AFTER &&
        record->reason != REASON_QUEUE_TIMEOUT)
        return; /* It was not wanted. */
    if (record->state == RECORD_REVIEW && type_waits(policy)) {
        log_event_of_job(core, PENSTOCK_INFO, "step is waiting", job, reason_name(record->reason), (struct bytes){0});
        return;
    }
    const char *warning = kinds[record->state].warning;
    if (policy->slo_objective > 0) {
        bool good = warning == NULL && core->now.wall - job->input.since_wall <= policy->slo_within_ms;
        *(good ? &counts->good : &counts->bad) += 1;
    }
    /* The error of an unmatched record quotes the record. */
    struct bytes rest = record->error,
                 detail = record->reason == REASON_UNMATCHED ? bytes_take_until(&rest, ';') : rest;
    if (warning != NULL)
        log_event_of_job(core, PENSTOCK_WARNING, warning, job, reason_name(record->reason), detail);
}

void ending_finish(struct core *core, struct job *job)
{
    if (merge_sends_for_another(job)) {
        merge_resume(job);
        job->outbox.filled = false;
        job_proceed(core, job);
        return;
    }
    if (record_ended(&job->known.record))
        count(core, job);
    if (job->position.partition != NULL)
        commit_soon(core, job->position.partition);
    if (job->place != NULL && job->position.key_place == KEY_FIRST)
        parking_divert_followers(core, job);
    struct job *next = job->position.key_place != KEY_NONE ? key_order_leave(core, job) : NULL;
    job_free(core, job);
    if (next != NULL && next->wait == WAIT_KEY)
        job_proceed(core, next);
}
