/* publication.h: the records that a job writes to Kafka: which an ending calls for, and what is in each. */
#ifndef PENSTOCK_PUBLICATION_H
#define PENSTOCK_PUBLICATION_H

#include "core/job/epilogue.h"
#include "core/job/job.h"
#include "core/parts.h"

/* What a publication borrows from, until the next is written. Starts as {0}. */
struct publication_space {
    struct buf first, second, note;
    struct envelope_space envelope;
    struct parked_space parked;
};

/* A bit for each that this ending calls for. */
unsigned publications_of(const struct job *job, enum record_state state);
/* Every copy of a job arrives at the same name, and each decision about it leads to a new one. */
uint64_t publication_entry_name(const struct job *job, enum record_state state);
struct publication publication_write(const struct core *core, struct job *job, enum publication_kind kind,
                                     struct publication_space *space);
void publication_space_free(struct publication_space *space);

#endif
