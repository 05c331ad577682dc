/* open_offsets.h: a partition's unfinished jobs, in the order of admission. Each checkpoint reads them from end to end,
 * so they are an array that holds what is needed of most jobs: going to each would miss the CPU's cache every time. */
#ifndef PENSTOCK_OPEN_OFFSETS_H
#define PENSTOCK_OPEN_OFFSETS_H

#include "base/base.h"

struct job;

#define VISITORS_OFFSET (-1) /* That of a job from the parked topic, which no checkpoint has. */

struct open_offset {
    struct job *job; /* NULL once it has left. */
    int64_t offset;
    bool plain; /* It was read at the open end of its cursor, and no earlier owner can have started it. */
};

/* Starts as {0}. */
struct open_offsets {
    struct open_offset *items;
    size_t count, capacity, jobs;
    uint64_t first; /* The number of items[0]. */
    bool shuffled;  /* The offsets may not be in order. */
};

/* The body may remove jobs, and add none. */
#define OPEN_OFFSETS_EACH(item, open)                                                                                  \
    for (const struct open_offset *(item) = (open)->items;                                                             \
         (open)->count > 0 && (item) < (open)->items + (open)->count; (item)++)                                        \
        if ((item)->job != NULL)

void open_offsets_add(struct open_offsets *open, struct job *job);
/* `job` takes the old one's place, or if it is NULL, nobody. */
void open_offsets_replace(struct open_offsets *open, const struct job *old, struct job *job);
/* Closes up empty places, and gives back memory. At most 16 places are then kept for each job. */
void open_offsets_tidy(struct open_offsets *open);

#endif
