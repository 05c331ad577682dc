/* buffer.h: the accounts of what jobs hold. They are kept in one measure that bounds both jobs and bytes: a job counts
 * as its size, or as `unit` if that is more. */
#ifndef PENSTOCK_BUFFER_H
#define PENSTOCK_BUFFER_H

#include "base/recycler.h"
#include "core/dispatch/lane.h"

struct buffer {
    int64_t unit, capacity;
    int64_t guarantee; /* What each job type may always hold, so that none can shut another out. */
    int64_t held;
    int64_t pooled; /* The part of `held` that is beyond the job types' guarantees. */
    int64_t bytes;
    uint32_t jobs;
    uint64_t admissions;
    struct recycler recycler;
};

struct buffer *buffer_new(const struct policy *policy);
void buffer_free(struct buffer *buffer);
/* `sign` is 1 as the job comes, and -1 as it goes. */
void buffer_account(struct core *core, const struct job *job, int sign);
void buffer_set_resting(struct core *core, const struct job *job, bool resting);
/* Not while the job is counted as resting. */
void buffer_resize(struct core *core, struct job *job, uint32_t extra_bytes);
/* Jobs that were read when they were small grow with their outputs. Only starting no more of them bounds that. */
bool buffer_is_full_of_outputs(const struct core *core, const struct job_type *type);
/* The most that the job type may hold now: its guarantee, and what others have left of the pool. */
int64_t buffer_allowance(const struct core *core, const struct job_type *type);
bool buffer_has_room(const struct core *core, const struct job_type *type, int64_t size);

/* What it holds outside its own block. An output is in the producer's queue as well. */
static inline uint32_t job_extra_bytes(const struct job *job)
{
    const struct job_knowledge *known = &job->known;
    size_t stored = known->stored.size > sizeof known->stored_room ? known->stored.size : 0;
    return (uint32_t)(2 * known->record.output.size + known->record.error.size + stored + job->attempt.body.size +
                      known->history.size);
}

#endif
