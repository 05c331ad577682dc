/* apply.h: carries out what job_decide() says. After any of these calls the job may be gone. */
#ifndef PENSTOCK_APPLY_H
#define PENSTOCK_APPLY_H

#include "core/dispatch/lane.h"
#include "core/read/partition.h"

void job_proceed(struct core *core, struct job *job);
/* The same, when Redis has just said what the job's record is. */
void job_proceed_confirmed(struct core *core, struct job *job);
/* Decides anew for each job that is waiting on a decision made earlier. */
void jobs_reconsider(struct core *core);

void view_add_handover(const struct core *core, const struct job *job, struct view *view);

static inline struct view job_view(const struct core *core, const struct job *job)
{
    const struct partition *partition = job->position.partition;
    struct view view = {.now = &core->now,
                        .policy = job_policy(job),
                        .epoch = core->redis.epoch,
                        .epoch_learnt_mono = core->redis.learnt_mono,
                        .worker = core->worker,
                        .tenure = partition_tenure(partition, core->now.mono),
                        .stopping = core->stopping};
    if (job->known.doubt.origin != DOUBT_NONE && partition != NULL)
        view_add_handover(core, job, &view);
    return view;
}

#endif
