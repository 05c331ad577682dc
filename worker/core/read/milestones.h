/* milestones.h: where a partition's main reader was at a few times. No job is read, and so none ends, before that
 * reader has come to it. */
#ifndef PENSTOCK_MILESTONES_H
#define PENSTOCK_MILESTONES_H

#include "base/base.h"

#define MILESTONES_MAX 16

/* Starts as {0}. */
struct milestones {
    struct milestone {
        int64_t position, time_mono;
    } items[MILESTONES_MAX]; /* The latest is first. */
    size_t count;
};

/* Keeps as many as reach back over `span_ms`. */
static inline void milestones_note(struct milestones *milestones, struct milestone now, int64_t span_ms)
{
    if (milestones->count > 0 && now.time_mono - milestones->items[0].time_mono < span_ms / MILESTONES_MAX)
        return;
    memmove(milestones->items + 1, milestones->items, sizeof milestones->items - sizeof now);
    milestones->items[0] = now;
    milestones->count += milestones->count < MILESTONES_MAX;
}

/* The latest time at which the reader is known not to have passed the offset. */
static inline int64_t milestones_before(const struct milestones *milestones, int64_t offset, int64_t began_mono)
{
    for (size_t i = 0; i < milestones->count; i++)
        if (milestones->items[i].position <= offset)
            return milestones->items[i].time_mono;
    return began_mono;
}

#endif
