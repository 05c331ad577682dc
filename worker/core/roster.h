/* roster.h: a partition's jobs, in the order of admission. Each checkpoint reads it from end to end, so it is an array
 * that holds what is needed of most jobs: going to each of them would miss the CPU's cache every time. Starts as {0}.
 */
#ifndef PENSTOCK_ROSTER_H
#define PENSTOCK_ROSTER_H

#include "base/base.h"

struct job;

struct seat {
    struct job *job; /* NULL once it has left. */
    int64_t offset;
    bool plain; /* It was read at the open end of its track, and no earlier owner can have started it. */
};

struct roster {
    struct seat *seats;
    size_t count, capacity, taken;
    uint64_t first; /* The number of seats[0]. */
    bool shuffled;  /* The offsets may not be in order. */
};

/* The body may remove jobs, and add none. */
#define ROSTER_EACH(seat, roster)                                                                                      \
    for (const struct seat *(seat) = (roster)->seats;                                                                  \
         (roster)->count > 0 && (seat) < (roster)->seats + (roster)->count; (seat)++)                                  \
        if ((seat)->job != NULL)

void roster_add(struct roster *roster, struct job *job);
/* `job` takes the seat, or if it is NULL, nobody. */
void roster_replace(struct roster *roster, const struct job *old, struct job *job);
/* Closes up empty seats, and gives back memory. At most 16 seats are then kept for each job. */
void roster_tidy(struct roster *roster);

#endif
