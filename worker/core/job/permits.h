/* permits.h: a pending job's permits are held by its operation, so they outlast its worker. These say when Redis must
 * be told to take or give them, which is harmless to repeat. Pure. */
#ifndef PENSTOCK_PERMITS_H
#define PENSTOCK_PERMITS_H

#include "base/switches.h"
#include "core/job/job.h"

static inline enum permits permits_due(const struct job *job)
{
    const struct record *record = &job->known.record;
    return record->pending && !record_ended(record) && !MUTANT(free_a_pending_jobs_permits) ? PERMITS_HELD
                                                                                            : PERMITS_RETURNED;
}

static inline bool permits_are_owed(const struct job *job, const struct view *view)
{
    const struct job_knowledge *known = &job->known;
    const struct record *record = &known->record;
    if (!(view->policy->pending || record->pending || known->permits == PERMITS_HELD) || known->recordless ||
        known->permits == permits_due(job))
        return false;
    /* A copy whose record is stale must not give back what a later attempt holds. */
    return permits_due(job) == PERMITS_HELD || record_ended(record) ||
           (view->confirmed && record->state == RECORD_WAITING && record_has_begun(record));
}

#endif
