/* partition.h: a partition that this worker owns, with its cursors and the two readers that serve them.
 *
 * A cursor is in step with a reader if the reader has not passed anything that the cursor still needs. Every cursor
 * that is in step moves on with the reader, so one pass feeds them all. A cursor whose record is passed over for lack
 * of room drops out of step, and the catch-up reader comes back for it when it is hungry. */
#ifndef PENSTOCK_PARTITION_H
#define PENSTOCK_PARTITION_H

#include "base/list.h"
#include "base/switches.h"
#include "base/table.h"
#include "core/job/doubt.h"
#include "core/parts.h"
#include "core/read/milestones.h"
#include "core/read/open_offsets.h"
#include "core/read/repeats.h"
#include "core/read/stall.h"
#include "model/checkpoint.h"

#define STEER_INTERVAL_MS 2
#define BOOKMARKS_STEERED_PER_MS 512

struct reader_state {
    int64_t position;      /* It has given all below this; -1 while stopped. */
    bool seek;             /* The caller has yet to be told of `position`. */
    bool holding;          /* It has a record that was refused. */
    struct job_type *full; /* Whose lack of room it waits on. */
};

/* bookmark.h tells what these are. */
struct bookmarks {
    struct bookmark **items;
    size_t count, capacity;
    struct table by_lane;
    int64_t floor; /* None may go below this offset. */
    size_t fed;    /* None before this index needs the catch-up reader to go on. */
    bool overdue;  /* The main reader has been ahead of them for too long. */
};

struct partition {
    struct topic *topic;
    int32_t number;
    void *user;
    struct table_entry by_number;
    struct list link, steered, seeking; /* In the lists of struct partitions. */
    struct handover handover;
    struct open_offsets open;
    struct cursor *cursors[CURSORS_MAX]; /* The main one is first. */
    size_t cursor_count;
    struct bookmarks bookmarks;
    struct milestones milestones;
    int64_t log_end; /* As last told, or 0. */
    bool heard;      /* The main reader has given a record, or found none. */

    struct reader_state readers[READERS];
    int64_t visit_end_mono;     /* When the catch-up reader may leave the cursors that it feeds. */
    struct job_type *head_type; /* Of the record at which the main reader waits. */
    struct {
        int64_t offset, until_mono;
        bool handed_over;
    } tier; /* In the wait topic: the record that is sitting out its delay. */
    struct stall stall;
    struct repeats same_moves, same_contents;

    int64_t lease_end_mono, commit_mono;
    int64_t release_mono; /* Not 0: it is about to be revoked, by then at the latest. */
    bool fenced;          /* Some of its jobs wait until a commit succeeds. */
    int64_t holes_redis;  /* No job ended earlier that is between two ranges of a `todo`, or was inherited. */
};

struct partitions {
    struct list all;
    struct table by_number;
    struct list steered; /* Those with a bookmark, or a cursor besides the main one. */
    struct list seeking; /* Those with a seek to hand out. */
    size_t count, cursor_count, bookmark_count, readers_holding;
    int64_t steer_mono, steered_mono; /* The next time, and the last. */
    int64_t release_mono;             /* Of the last that was released. */
    struct {
        int64_t end_mono, recount_mono;
        size_t unheard;
    } round; /* Of first turns. */
};

struct partitions *partitions_new(void);
void partitions_free(struct partitions *partitions);
/* Redis has lost data. This worker goes on from what it remembers, and must warn the next owner, who will not. */
void partitions_mark_loss(struct core *core);

/* The group waits a whole session before it gives a silent worker's partitions away. */
static inline enum tenure partition_tenure(const struct partition *partition, int64_t now_mono)
{
    if (partition == NULL)
        return TENURE_LOST;
    return now_mono < partition->lease_end_mono || MUTANT(drop_the_fence) ? TENURE_HELD : TENURE_UNSURE;
}

/* A cursor has moved, or room has changed. Steering looks at every cursor, so it is not done each time. */
static inline void partitions_steer_soon(struct partitions *partitions)
{
    int64_t interval_ms = STEER_INTERVAL_MS + (int64_t)(partitions->bookmark_count / BOOKMARKS_STEERED_PER_MS);
    partitions->steer_mono = min64(partitions->steer_mono, partitions->steered_mono + interval_ms);
}

#endif
