/* bookmark.h: a bookmark is a lane's cursor that has no entry in the checkpoint, so a partition can have thousands.
 *
 * The entry of the lane's job type, or the main one, speaks for it: that one's horizon lets its jobs start, and all
 * from the lowest bookmark on is written as unfinished. So the next owner reads finished jobs again, and only Redis can
 * tell it which they are. crowd.h says when that is worth it.
 *
 * The readers do not move bookmarks along, as they are too many. Each is brought up to date when it is looked at. */
#ifndef PENSTOCK_BOOKMARK_H
#define PENSTOCK_BOOKMARK_H

#include "core/read/cursor.h"

#define BOOKMARKS_MAX BOUND(16384U, 6U) /* In one worker. */

struct bookmark {
    struct cursor cursor; /* Its horizon and pace are not used. */
    struct table_entry by_lane;
    int64_t clear_from[READERS]; /* From here to its position, that reader has met no record of the lane. */
};

/* NULL if the lane has none here. */
struct bookmark *bookmark_find(const struct partition *partition, const struct lane *lane);
struct bookmark *bookmark_at(const struct partition *partition, size_t index);
/* The lane's, made if need be, and ready to be given this offset back. NULL if it cannot be. */
struct bookmark *bookmark_for(struct core *core, struct partition *partition, struct lane *lane, int64_t offset);
void bookmark_remove(struct core *core, struct partition *partition, size_t index);
/* Makes it a cursor with an entry of its own, if the checkpoint has room for one. */
void bookmark_promote(struct core *core, struct partition *partition, size_t index);

/* The reader is about to pass a record of the lane, which is `dealt_with` or else left for later. */
void bookmark_pass(struct bookmark *bookmark, enum reader reader, int64_t offset, bool dealt_with);
/* The reader is about to jump. */
void bookmarks_seek(struct partition *partition, enum reader reader, int64_t offset);
/* Whether a cursor can join the main one, so that the bookmarks' range comes to cover what it has finished. If so,
 * later bookmarks keep clear of what an earlier owner finished, since it is not known when that was. */
bool bookmarks_allow_rejoin(struct partition *partition, const struct cursor *cursor);

/* Adds them to the entries that speak for them, and raises `inherited` for each as progress.c does. Returns a time
 * before which this worker finished nothing that now passes for unfinished, or NEVER. */
int64_t bookmarks_add_to_checkpoint(const struct partition *partition, struct checkpoint *checkpoint,
                                    int64_t inherited[CURSORS_MAX]);

/* The one that says which of the lane's records are still to be read. */
static inline struct cursor *cursor_reading(const struct partition *partition, const struct lane *lane,
                                            struct bookmark **bookmark)
{
    *bookmark = partition->bookmarks.count > 0 ? bookmark_find(partition, lane) : NULL;
    return *bookmark != NULL ? &(*bookmark)->cursor : cursor_of(partition, lane);
}

/* A partition's cursors, of which the main one is first, and then its bookmarks. NULL is the end. */
static inline struct cursor *cursor_or_bookmark(const struct partition *partition, size_t index)
{
    if (index < partition->cursor_count)
        return partition->cursors[index];
    index -= partition->cursor_count;
    return index < partition->bookmarks.count ? &bookmark_at(partition, index)->cursor : NULL;
}

#endif
