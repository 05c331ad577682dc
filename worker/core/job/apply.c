#include "core/job/apply.h"

#include "core/deploy/rivals.h"
#include "core/dispatch/hold.h"
#include "core/dispatch/scheduler.h"
#include "core/job/decide.h"
#include "core/job/ending.h"
#include "core/job/job_history.h"
#include "core/job/lifetime.h"
#include "core/job/merge.h"
#include "core/job/outbox.h"
#include "core/job/outcome.h"
#include "core/job/phase.h"
#include "core/log_event.h"
#include "core/park/parking.h"
#include "core/read/commit.h"
#include "core/store/store_sync.h"

void view_add_handover(const struct core *core, const struct job *job, struct view *view)
{
    const struct envelope *carried = job->input.carried;
    struct handover *handover = &view->handover;
    *handover = job->position.partition->handover;
    if (job->known.doubt.origin == DOUBT_BROUGHT) {
        *handover = (struct handover){job->input.admitted_mono, carried->inherited_epoch, carried->inherited_redis};
    } else if (carried != NULL && carried->inherited_epoch != 0) {
        handover->assigned_mono = job->input.admitted_mono;
        handover->epoch = handover->epoch == carried->inherited_epoch ? handover->epoch : NO_SUCH_EPOCH;
        handover->since_redis = min64(handover->since_redis, carried->inherited_redis);
    }
    struct rivals rivals;
    rivals_find(core, job, &rivals);
    view->has_rivals = rivals.count > 0;
    view->keep_ms = others_least_keep_ms(core, view->policy, handover->since_redis);
    for (size_t i = 0; i < rivals.count; i++)
        view->keep_ms = min64(view->keep_ms, others_least_keep_ms(core, rivals.items[i].type, handover->since_redis));
}

static void begin_wait(struct core *core, struct job *job, const struct step *step)
{
    if (step->wait == WAIT_LEASE)
        commit_await(core, job);
    else if (step->wait == WAIT_COPY)
        job_count_try(job);
    else if (step->wait >= WAIT_KEY && step->wait <= WAIT_DOUBT)
        job->position.eviction = EVICTION_NONE; /* It was found not worth moving. */
    if (step->wait == WAIT_DUE && job->latest != NULL)
        job->latest->standing = LATEST_UNASKED;
    job_wait(core, job, step->wait, step->until_mono);
    if (step->wait == WAIT_PARKED)
        parking_await(core, job);
}

/* Returns whether the job is to be decided again at once. */
static bool job_apply(struct core *core, struct job *job, struct view *view, const struct step *step)
{
    switch (step->kind) {
    case STEP_TAKE_OVER:
        history_note_lost_call(job, view);
        merge_take_over(job, view);
        log_event_of_job(core, PENSTOCK_WARNING, "taking over a call that gave no result", job, NULL,
                         (struct bytes){0});
        return true;
    case STEP_ASSUME_ATTEMPT:
        doubt_assume_attempt(job, view);
        view->doubt_weighed = true;
        return true;
    case STEP_TAKE_RESULT:
        outcome_learn_posted(core, job);
        return true;
    case STEP_YIELD_TO_COPY:
        job_end_without_record(job, RECORD_DROPPED, REASON_SUPERSEDED);
        return true;
    case STEP_END_UNRECORDED:
        outbox_fill_unrecorded(job);
        return true;
    case STEP_FILL_OUTBOX:
        outbox_fill(core, job);
        return true;
    case STEP_MOVE:
        outbox_fill_with_move(core, job, step->wake_wall);
        return true;
    case STEP_PARK:
    case STEP_MARK:
        outbox_fill_with_parking(core, job, step->kind == STEP_MARK, step->wake_wall);
        return true;
    case STEP_WAIT:
        begin_wait(core, job, step);
        return false;
    case STEP_QUEUE:
        job->position.eviction = EVICTION_NONE;
        job->save = (struct job_save){0};
        scheduler_enqueue(core, job, step->until_mono);
        return false;
    case STEP_SAVE:
        store_save(core, job, view, step->save, step->ending);
        return false;
    case STEP_PUBLISH:
        outbox_publish(core, job);
        return false;
    case STEP_FINISH:
        ending_finish(core, job);
        return false;
    case STEP_LET_GO:
        job_free(core, job);
        return false;
    }
    return false;
}

static void proceed(struct core *core, struct job *job, bool confirmed)
{
    struct view view = job_view(core, job);
    view.confirmed = confirmed;
    view.covered = commit_covers(job);
    if (job->place != NULL)
        parking_add_to_view(core, job, &view);
    if (job->position.eviction != EVICTION_NONE) {
        struct clearance clearance = hold_check(core, job_type_of(job), job->position.lane);
        view.shut_until_mono =
            clearance.hold == HOLD_BREAKER && clearance.until_mono < NEVER ? clearance.until_mono : 0;
    }
    for (bool again = true; again;) {
        const struct step step = job_decide(job, &view);
        again = job_apply(core, job, &view, &step);
    }
}

void job_proceed(struct core *core, struct job *job)
{
    proceed(core, job, false);
}

void job_proceed_confirmed(struct core *core, struct job *job)
{
    proceed(core, job, true);
}

void jobs_reconsider(struct core *core)
{
    store_reconsider_saves(core);
    LIST_EACH (link, &core->partitions->all) {
        const struct open_offsets *open = &CONTAINER_OF(link, struct partition, link)->open;
        OPEN_OFFSETS_EACH (item, open) {
            if (item->job->known.permits == PERMITS_HELD)
                item->job->known.permits = PERMITS_UNTOLD; /* Redis may have lost them. */
            if (job_is_idle(item->job))
                job_proceed(core, item->job);
        }
    }
}
