/* ready.h: claims that are made ahead of a free slot. While calls are short, a slot would stand idle for much of its
 * time if its next claim went to Redis only when it fell free. While they are long, none is made ahead. */
#ifndef PENSTOCK_READY_H
#define PENSTOCK_READY_H

#include "core/job/job.h"
#include "core/parts.h"

struct ready {
    struct list jobs; /* Those in JOB_READY, first come first. */
    uint32_t ahead;   /* How many jobs may be on their way to a slot that is not free. */
};

struct ready *ready_new(void);
void ready_free(struct ready *ready);

/* The job's claim is granted. It is called, or waits for a slot, or is decided again. */
void ready_add(struct core *core, struct job *job, const struct record *claim);
/* Gives free slots to those that wait. */
void ready_advance(struct core *core);
/* The job's timer has come, so calls are not short after all. */
void ready_give_up(struct core *core, struct job *job);
void ready_hear_of_call(struct core *core, int64_t length_ms);

/* How many jobs may have a slot, or be on their way to one. */
static inline uint32_t ready_claims_most(const struct core *core)
{
    return core->policy->slots + core->ready->ahead;
}

#endif
