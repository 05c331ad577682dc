/* checkpoint.h: what one partition's owner leaves for the next, as the text in its commit's metadata.
 *
 * A record is judged by its lane's entry, else its job type's, else the main one. Below the entry's horizon it is
 * finished, unless it is in the ranges. At or above the horizon it was never started. */
#ifndef PENSTOCK_CHECKPOINT_H
#define PENSTOCK_CHECKPOINT_H

#include "base/bytes.h"
#include "base/switches.h"
#include "model/ranges.h"

#define CHECKPOINT_SIZE_MAX 4000 /* A broker takes 4,096 bytes by default. */
#define CURSORS_MAX 33           /* The main one, and 32 that are behind. */
#define CURSORS_ALLOWED BOUND(CURSORS_MAX, 3U)

/* These numbers are stored. */
enum scope_kind { SCOPE_MAIN = 0, SCOPE_TYPE = 1, SCOPE_LANE = 2 };

struct scope {
    enum scope_kind kind;
    uint64_t digest;
};

struct checkpoint_entry {
    struct scope scope;
    int64_t horizon;
    int64_t doubt; /* Below this, Redis may have lost the record of an unfinished job. */
    struct ranges unfinished;
};

struct checkpoint {
    int64_t offset; /* The commit's own. */
    uint64_t routing, epoch;
    int64_t since_redis; /* On Redis's clock: no job in the ranges, or started after this was written, ended earlier. */
    int64_t oldest_redis; /* The same for every job above `offset`. It replaces `since_redis` when ranges are merged. */
    struct checkpoint_entry entries[CURSORS_MAX]; /* The main one is first. */
    size_t count;
    bool unrecorded; /* For checkpoint_write(): finished jobs above `offset` may have no record. */
};

enum checkpoint_status { CHECKPOINT_OK, CHECKPOINT_FOREIGN, CHECKPOINT_NEWER, CHECKPOINT_DAMAGED };

/* Leaves one entry, by which any job up to the furthest horizon may have been started. */
void checkpoint_flatten(struct checkpoint *checkpoint);
/* Replaces `out`. Merges the closest ranges until it fits, and then the entries, which leaves about 80 bytes. */
void checkpoint_write(struct checkpoint *checkpoint, size_t size_max, struct buf *out);
/* `out` starts as {0} or holds an earlier checkpoint. It has no entries unless the result is CHECKPOINT_OK. */
enum checkpoint_status checkpoint_read(struct bytes text, int64_t offset, struct checkpoint *out);
void checkpoint_free(struct checkpoint *checkpoint);

/* What a checkpoint calls a job type, by its stored name, and a lane. */
uint64_t type_digest(struct bytes name);
uint64_t lane_digest(uint64_t type, struct bytes tenant);

/* Whether it has that record of the lane as finished. False if it has no entries. */
bool checkpoint_has_finished(const struct checkpoint *checkpoint, struct bytes type, struct bytes tenant,
                             int64_t offset);

#endif
