/* hold.h: what keeps a job type or a lane from starting one more job: a pause, a breaker or a limit. */
#ifndef PENSTOCK_HOLD_H
#define PENSTOCK_HOLD_H

#include "core/dispatch/lane.h"

struct clearance {
    enum hold hold;
    uint8_t target;     /* With HOLD_NONE: where the call would go. */
    int64_t until_mono; /* When something that was found shut may open by itself, or NEVER. */
};

struct clearance hold_check_some(const struct core *core, const struct job_type *type, const struct lane *lane,
                                 unsigned measures);

/* With no lane: for the job type as a whole. */
static inline struct clearance hold_check(const struct core *core, const struct job_type *type, const struct lane *lane)
{
    return hold_check_some(core, type, lane, ALL_MEASURES);
}

#endif
