/* arrival.h: whose is a record that has come in: which job type's and tenant's, under which id? */
#ifndef PENSTOCK_ARRIVAL_H
#define PENSTOCK_ARRIVAL_H

#include "core/deploy/others.h"
#include "core/job/lifetime.h"
#include "core/read/topic.h"

/* What an arrival borrows from, until the next is read. */
struct arrival_space {
    struct buf scratch, tenant, id;
    struct envelope envelope;
    struct envelope_space headers, contents;
};

/* A record, as far as it has been understood. */
struct arrival {
    struct job_source source;
    struct message message; /* The user's, without an envelope. */
    enum {
        ARRIVAL_OURS,
        ARRIVAL_TOMBSTONE, /* Its job type skips those. */
        ARRIVAL_FOREIGN,   /* It is another configuration's, or was. */
        ARRIVAL_UNDECIDED  /* It may be, and what is known of the others is stale. */
    } fate;
    struct taker taker; /* With no shape, it is this worker's own, as another type than its envelope says. */
    bool early;
    struct {
        enum reason reason; /* REASON_NONE: it can run. */
        const char *where, *why;
        const struct selector *selector;
        const struct routing *routing; /* In which nothing matched. */
    } problem;
};

struct arrival_space *arrival_space_new(void);
void arrival_space_free(struct arrival_space *space);

/* Finds the lane. */
void arrival_read(struct core *core, struct topic *topic, const struct message *message, struct arrival *out);
/* This costs more, and is needed only of a record that may be admitted. */
void arrival_find_id(struct core *core, const struct partition *partition, struct arrival *arrival);
/* The first problem stands. */
void arrival_refuse(struct arrival *arrival, enum reason reason, const char *where, const char *why);
/* As invalid, unless `why` is NULL. */
void arrival_refuse_selection(struct arrival *arrival, const struct selector *selector, const char *where,
                              const char *why);
void arrival_add_problem(const struct arrival *arrival, struct buf *out);

#endif
