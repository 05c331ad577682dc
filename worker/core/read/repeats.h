/* repeats.h: a move can leave two copies of a job. Each would go on by itself, and be copied in turn at its next move.
 * So records have names, and a reader passes over one whose name it has just admitted. There are two kinds of name.
 *
 * A publication that Kafka took but reported as failed is sent again, and both records have the name of that move.
 * A record that is read again, as after a rebalance, makes another move. Those copies are known in the wait topic, by a
 * name for all that they say. A job that comes round to the same tier has that name too, and must not be passed over.
 * So that name stands only for records that were already in the log when the first was admitted. */
#ifndef PENSTOCK_REPEATS_H
#define PENSTOCK_REPEATS_H

#include "model/envelope.h"

#define REPEATS_REMEMBERED 2048 /* Of each kind, in each partition. */

/* The record at `offset` was admitted, and stands for later ones of its name below `end`. */
struct admitted {
    uint64_t name; /* 0 is none. */
    int64_t offset, end;
};

/* Starts as {0}. */
struct repeats {
    struct admitted *slots;
};

/* The first copy is never a repeat. */
static inline bool repeats_has(const struct repeats *repeats, uint64_t name, int64_t offset)
{
    const struct admitted *seen = repeats->slots != NULL ? &repeats->slots[name % REPEATS_REMEMBERED] : NULL;
    return seen != NULL && name != 0 && seen->name == name && seen->offset < offset && offset < seen->end;
}

static inline void repeats_note(struct repeats *repeats, struct admitted admitted)
{
    if (admitted.name == 0)
        return;
    if (repeats->slots == NULL)
        repeats->slots = xcalloc(REPEATS_REMEMBERED, sizeof *repeats->slots);
    repeats->slots[admitted.name % REPEATS_REMEMBERED] = admitted;
}

/* The same for copies of one record that differ only in how they travel, so that either can do for both. */
uint64_t repeats_name_of_contents(const struct envelope *envelope, const struct message *job,
                                  struct envelope_space *space);

#endif
