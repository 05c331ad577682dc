#include "core/job/deadlines.h"

#include "base/switches.h"

static const struct ending_plan goes_on = {RECORD_NONE, REASON_NONE};
static const struct ending_plan unsettled = {RECORD_REVIEW, REASON_UNKNOWN};

/* The end of `timeouts.total`, which counts from the first attempt. */
static int64_t total_end_mono(const struct job *job, const struct view *view)
{
    int64_t first_redis = job->known.record.first_redis, total_ms = view->policy->total_ms;
    return first_redis != 0 && total_ms > 0 ? mono_from_redis(view->now, first_redis) + total_ms : NEVER;
}

int64_t deadlines_last_moment_mono(const struct job *job, const struct view *view)
{
    return min64(total_end_mono(job, view), mono_from_wall(view->now, job->input.expires_wall));
}

/* For a job that begins a run, `valid_until_wall` is a schedule's `late`. Later it is an approval's `valid_for`. */
static int64_t valid_end_mono(const struct job *job, const struct view *view)
{
    const struct envelope *carried = job->input.carried;
    const struct record *record = &job->known.record;
    if (carried == NULL || carried->valid_until_wall == 0 || view->policy->compensates ||
        (job->input.begins_run && (record->attempt > 0 || record->redrives > 0)))
        return NEVER;
    return mono_from_wall(view->now, carried->valid_until_wall);
}

/* The end of a limit on the wait for a first attempt. */
static int64_t queue_end_mono(const struct job *job, const struct view *view, int64_t limit_ms)
{
    bool applies = limit_ms > 0 && job_next_call(job, view->policy) != CALL_RETRY;
    return applies ? mono_from_wall(view->now, job->input.since_wall + limit_ms) : NEVER;
}

/* It leaves time for one question after `settle`, the first whose `absent` can be believed. */
static int64_t reconcile_end_mono(const struct job *job, const struct view *view)
{
    int64_t settled_mono = mono_from_redis(view->now, job->known.record.deadline_redis) + view->policy->settle_ms;
    return max64(total_end_mono(job, view), settled_mono + view->policy->attempt_ms);
}

int64_t deadlines_expiry_mono(const struct job *job, const struct view *view)
{
    const struct type_policy *policy = view->policy;
    if (job_next_call(job, policy) == CALL_RECONCILE)
        return reconcile_end_mono(job, view);
    if (job->known.record.pending)
        return total_end_mono(job, view);
    int64_t queue_mono = min64(queue_end_mono(job, view, policy->queue_ms), queue_end_mono(job, view, policy->drop_ms));
    return min64(min64(deadlines_last_moment_mono(job, view), valid_end_mono(job, view)), queue_mono);
}

/* A step that goes forward rejects its run, which is then compensated: but not while the step may have taken effect. */
static struct ending_plan past_deadline(const struct job *job, const struct type_policy *policy)
{
    if (policy->workflow == NULL || policy->compensates)
        return (struct ending_plan){RECORD_DEAD, REASON_DEADLINE};
    return job->known.record.unknown ? unsettled : (struct ending_plan){RECORD_REJECTED, REASON_DEADLINE};
}

/* An approval or an event is never called. When it falls due, it goes to wait in the review topic. */
static struct ending_plan waiting_step_ending(const struct job *job, const struct view *view, int64_t start_mono)
{
    if (view->now->wall >= job->input.expires_wall)
        return past_deadline(job, view->policy);
    if (start_mono > view->now->mono)
        return goes_on;
    return (struct ending_plan){RECORD_REVIEW, view->policy->kind == TYPE_EVENT ? REASON_EVENT : REASON_APPROVAL};
}

static struct ending_plan attempt_ending(const struct job *job, const struct view *view, int64_t start_mono)
{
    const struct type_policy *policy = view->policy;
    const struct record *record = &job->known.record;
    enum record_state exhausted = policy->review_exhausted ? RECORD_REVIEW : RECORD_DEAD;
    /* A job that may have taken effect is never dropped in silence. */
    enum record_state dropped = record->unknown ? RECORD_DEAD : RECORD_DROPPED;

    uint32_t allowed = policy->retry.max_attempts + MUTANT(allow_one_attempt_too_many);
    if (policy->retry.max_attempts > 0 && record->attempt - record->attempt_base >= allowed)
        return (struct ending_plan){exhausted, REASON_ATTEMPTS};
    if (start_mono >= mono_from_wall(view->now, job->input.expires_wall))
        return past_deadline(job, policy);
    if (start_mono >= total_end_mono(job, view))
        return (struct ending_plan){exhausted, REASON_DEADLINE};
    if (start_mono >= valid_end_mono(job, view))
        return job->input.begins_run ? (struct ending_plan){dropped, REASON_QUEUE_TIMEOUT} : past_deadline(job, policy);

    int64_t dead_mono = queue_end_mono(job, view, policy->queue_ms);
    int64_t drop_mono = queue_end_mono(job, view, policy->drop_ms);
    if (view->now->mono < min64(dead_mono, drop_mono))
        return goes_on;
    return drop_mono <= dead_mono ? (struct ending_plan){dropped, REASON_DROP_AFTER}
                                  : (struct ending_plan){RECORD_DEAD, REASON_QUEUE_TIMEOUT};
}

struct ending_plan deadlines_ending(const struct job *job, const struct view *view, int64_t start_mono)
{
    const struct type_policy *policy = view->policy;
    const struct record *record = &job->known.record;
    if (policy->kind == TYPE_SKIP)
        return (struct ending_plan){RECORD_DROPPED, REASON_SKIP};
    if (record->cancelled && (!record->unknown || MUTANT(cancel_without_settling)))
        return (struct ending_plan){RECORD_DROPPED, REASON_CANCELLED};
    if (type_waits(policy))
        return waiting_step_ending(job, view, start_mono);
    if (record->crashes >= 2 * CRASHES_ALONE)
        return (struct ending_plan){RECORD_DEAD, REASON_CRASHES};
    if (job_next_call(job, policy) == CALL_RECONCILE)
        return view->now->mono >= reconcile_end_mono(job, view) ? unsettled : goes_on;
    if (record->pending && !MUTANT(retry_a_pending_job))
        return view->now->mono >= total_end_mono(job, view) ? unsettled : goes_on;
    if (record->unknown && (policy->on_unknown != UNKNOWN_RETRY || record->cancelled))
        return unsettled;
    return attempt_ending(job, view, start_mono);
}
