#include "core/store/answers.h"

#include "core/deploy/rivals.h"
#include "core/dispatch/lane.h"
#include "core/dispatch/reservation.h"
#include "core/dispatch/scheduler.h"
#include "core/job/apply.h"
#include "core/job/attempt.h"
#include "core/job/bundle.h"
#include "core/job/ending.h"
#include "core/job/job_history.h"
#include "core/job/merge.h"
#include "core/job/ready.h"
#include "core/job/supersede.h"
#include "core/job/workflow.h"

static void adopt_written(struct job *job, const struct exchange *exchange, const struct batch_op *op)
{
    job_adopt_record(job, &exchange->records[op - exchange->ops], FOOTPRINT_RECORD);
}

static void merge(struct core *core, struct job *job, struct bytes found, bool owner_alive)
{
    const struct view view = job_view(core, job);
    merge_found(job, &view, found, owner_alive);
    workflow_recall_steps(core, job);
    job_proceed_confirmed(core, job);
}

static void put_answered(struct core *core, const struct exchange *exchange, struct job *job, const struct batch_op *op)
{
    adopt_written(job, exchange, op);
    merge_displaced(job, op->found);
    if (job->known.record.unsent)
        job_set_stored(job, op->value);
    job_proceed(core, job);
}

/* A run whose first step is done already has its list of steps, and a late result must not give it a second. */
static bool has_gone_on_without(const struct job *job, const struct batch_op *look)
{
    struct record theirs;
    return job_policy(job)->workflow != NULL && job->input.begins_run && look->result == OP_DIFFERS &&
           record_unpack(look->found, &theirs) && theirs.state == RECORD_DONE;
}

static void swap_answered(struct core *core, const struct exchange *exchange, struct job *job,
                          const struct batch_op *op)
{
    enum save_kind kind = job->save.kind;
    if (kind == SAVE_SENT) {
        ending_finish(core, job); /* If it differs, somebody else has cleared the mark or gone further. */
    } else if (job->known.unsaved == UNSAVED_DONE && !has_gone_on_without(job, op)) {
        merge_displaced(job, op->result == OP_DIFFERS ? op->found : (struct bytes){0});
        job_proceed_confirmed(core, job);
    } else if (op->result == OP_DIFFERS) {
        merge(core, job, op->found, op->owner_alive);
    } else if (kind == SAVE_CHECK && job->known.record.state == RECORD_RUNNING) {
        merge(core, job, (struct bytes){0}, false); /* That check expects no record, and there was none. */
    } else {
        if (kind != SAVE_CHECK) {
            adopt_written(job, exchange, op);
            job_set_stored(job, op->value);
        }
        job_proceed_confirmed(core, job);
    }
}

static void save_answered(struct core *core, const struct exchange *exchange, struct job *job,
                          const struct batch_op *op)
{
    enum batch_status status = exchange->batch.status;
    job->outbox.ours |= job->save.kind == SAVE_ENDING;
    if (status != BATCH_LOST && op->kind == OP_PUT)
        put_answered(core, exchange, job, op);
    else if (status == BATCH_OK)
        swap_answered(core, exchange, job, op);
    else
        job_proceed(core, job);
}

static bool granted(const struct batch *batch, const struct batch_op *op)
{
    return batch->status == BATCH_OK &&
           (op->result == OP_OK || (op->result == OP_UNTRIED && MUTANT(run_a_claim_that_was_not_tried)));
}

/* Its claim found something that it must be decided on by itself. */
static void leave_attempt(struct core *core, struct job *job)
{
    if (job->attempt.role == CALLED_IN_BUNDLE)
        bundle_leave(core, job);
    attempt_forget(core, job);
}

/* Returns false if the job is to go back to its queue. */
static bool claim_answered(struct core *core, const struct exchange *exchange, struct job *job,
                           const struct batch_op *op)
{
    const struct batch *batch = &exchange->batch;
    reservation_answered(core, &exchange->sheet, job, op);
    if (batch->status == BATCH_OK && op->result == OP_DIFFERS) {
        leave_attempt(core, job);
        merge(core, job, op->found, op->owner_alive);
        return true;
    }
    enum claim_answer answer = granted(batch, op)                                      ? CLAIM_GRANTED
                               : batch->status == BATCH_OK && op->result == OP_UNTRIED ? CLAIM_UNTRIED
                                                                                       : CLAIM_DENIED;
    if (answer == CLAIM_GRANTED)
        job_set_stored(job, op->value);
    else if (batch->status == BATCH_LOST && op->kind == OP_CLAIM)
        job_take_back_claim(job);

    bool alone = job->attempt.role == CALLED_ALONE;
    if (!alone)
        bundle_hear_claim(core, job, answer);
    else if (answer == CLAIM_GRANTED)
        ready_add(core, job, &exchange->records[op - exchange->ops]);
    else
        attempt_forget(core, job);
    return !alone || answer == CLAIM_GRANTED;
}

static void guard_answered(struct core *core, const struct exchange *exchange, struct job *job,
                           const struct batch_op *op, const struct batch_op *guard)
{
    if (op->kind == OP_CLAIM) {
        reservation_answered(core, &exchange->sheet, job, op);
        leave_attempt(core, job);
    }
    rivals_yield(core, job, guard);
}

static void side_answered(struct core *core, const struct exchange *exchange, struct job *job,
                          const struct batch_op *op)
{
    enum op_role role = exchange->roles[op - exchange->ops];
    enum batch_status status = exchange->batch.status;
    bool answered = status == BATCH_OK || (status == BATCH_EPOCH && op->kind == OP_PUT);
    if (answered && role == ROLE_HISTORY) {
        history_merge(job, op->found, op->kind == OP_PUT);
    } else if (answered && role == ROLE_LATEST) {
        supersede_hear(core, job, op);
    } else if (answered && role == ROLE_PERMITS) {
        job->known.permits = op->keep_ms > 0 ? PERMITS_HELD : PERMITS_RETURNED;
        reservation_let_go_of_kept(core, job);
    }
    if (job->phase == JOB_SAVING && job->save.kind >= SAVE_PERMITS)
        job_proceed(core, job);
}

bool answers_deliver(struct core *core, struct exchange *exchange)
{
    const struct batch *batch = &exchange->batch;
    size_t returning = 0;
    bool all_granted = true, answered = batch->status == BATCH_OK;
    const struct batch_op *next_guard = NULL; /* The one that found a rival of the next job. */
    for (size_t i = exchange->late_claims; i < batch->op_count; i++) {
        struct job *job = exchange->jobs[i];
        const struct batch_op *op = &batch->ops[i];
        if (i + 2 < batch->op_count)
            prefetch(exchange->jobs[i + 2], sizeof *job);
        if (i + 1 < batch->op_count)
            prefetch(exchange->jobs[i + 1]->position.in_lane.next, 1);
        if (exchange->roles[i] != ROLE_OWN) {
            side_answered(core, exchange, job, op);
            continue;
        }
        if (op->kind == OP_GUARD) {
            next_guard = next_guard == NULL && answered && op->result == OP_DIFFERS ? op : next_guard;
            continue;
        }
        const struct batch_op *guard = next_guard;
        next_guard = NULL;
        if (guard != NULL && op->result == OP_UNTRIED) {
            guard_answered(core, exchange, job, op, guard);
            continue;
        }
        if (!op_has_needs(op)) {
            save_answered(core, exchange, job, op);
            continue;
        }
        all_granted &= granted(batch, op);
        if (!claim_answered(core, exchange, job, op))
            exchange->jobs[returning++] = job;
    }
    /* Last first, so that each lane gets its jobs back in their order. */
    while (returning > 0)
        scheduler_undo(core, exchange->jobs[--returning]);
    return all_granted;
}
