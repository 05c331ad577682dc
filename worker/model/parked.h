/* parked.h: the records of the parked topic that make up its lines. A line is the parked jobs of one ordered key, or
 * one pending job. It belongs to whoever has the partition that its jobs were read from, which is its home.
 *
 *   job/ORDER/OFFSET/TAG      the job in its envelope, until it has ended
 *   block/ORDER/OFFSET/ENTRY  nothing of the line after this may run, until that entry is closed */
#ifndef PENSTOCK_PARKED_H
#define PENSTOCK_PARKED_H

#include "model/envelope.h"

#define PARKED_JOB_PREFIX "job/"
#define PARKED_BLOCK_PREFIX "block/"
#define LABEL_MAX 64

struct parked_place {
    uint64_t order; /* Names the line. */
    int64_t offset; /* In its home. */
    uint64_t tag;   /* Tells apart a job and its redrives. A block's is its entry. */
};

/* These bits are stored, but for the first. */
enum parked_trait {
    PARKED_BLOCK = 1,
    PARKED_ORDERED = 2,
    PARKED_BEGUN = 4,
    PARKED_PENDING = 8,
    PARKED_CANCELLED = 16,
    PARKED_NO_VALUE = 32
};

/* It borrows. */
struct parked {
    struct parked_place place;
    unsigned traits;
    struct bytes topic; /* These two are its home. */
    int32_t partition;
    uint64_t operation; /* operation_digest() */
    int64_t wake_wall;
    struct bytes label; /* What it is ordered by, for people. */
};

uint64_t parked_tag(uint64_t operation, uint64_t entry);

/* Starts as {0}. */
struct parked_space {
    struct envelope_space envelope;
    struct buf key, header;
};

void parked_space_free(struct parked_space *space);

/* It borrows from all its arguments. */
struct message parked_write(const struct parked *parked, const struct envelope *envelope, const struct message *job,
                            struct parked_space *space);
/* For the job that carries a verdict about an entry which blocks its key. It goes ahead of all that the entry held. */
struct message parked_write_verdict(const char *fleet, const struct envelope *envelope, const struct message *job,
                                    struct parked_space *space);
/* The record that deletes a job's. */
struct message parked_write_deletion(struct parked_place place, struct parked_space *space);

/* Sets the place, and PARKED_BLOCK. False if the record is no part of a line. */
bool parked_read_key(struct bytes key, struct parked *out);
/* Sets the rest. False if it is damaged. */
bool parked_read_headers(const struct message *record, struct parked *out);
/* The job as it would be in the ready topic. */
struct message parked_unwrap(const struct message *record, const struct parked *parked);

#endif
