/* deadlines.h: what a job's next call would be, and the limits of time and attempts that end it instead. Pure. */
#ifndef PENSTOCK_DEADLINES_H
#define PENSTOCK_DEADLINES_H

#include "core/job/job.h"

#define CRASHES_ALONE 2 /* After this many deaths under it, a job runs alone; after twice as many it is dead. */

static inline enum call_kind job_next_call(const struct job *job, const struct type_policy *policy)
{
    const struct record *record = &job->known.record;
    bool redriven = record->redrives > 0 && record->attempt == record->attempt_base;
    bool must_ask = policy->on_unknown == UNKNOWN_RECONCILE || redriven || record->pending || record->cancelled;
    if (record->unknown && policy->reconciles && must_ask)
        return CALL_RECONCILE;
    return record->attempt > record->attempt_base ? CALL_RETRY : CALL_FIRST;
}

/* The ending that the job has come to, if any, given that its next call could be made at `start_mono`. */
struct ending_plan deadlines_ending(const struct job *job, const struct view *view, int64_t start_mono);
/* When a job that is still waiting then would come to an ending, or NEVER. */
int64_t deadlines_expiry_mono(const struct job *job, const struct view *view);
/* When no more may be started for it, and no attempt may go on. */
int64_t deadlines_last_moment_mono(const struct job *job, const struct view *view);

/* Whether its next call would ask about a pending job, and so needs no permit. */
static inline bool job_asks_while_pending(const struct job *job, const struct type_policy *policy)
{
    return job->known.record.pending && policy->reconciles;
}

#endif
