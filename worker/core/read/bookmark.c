#include "core/read/bookmark.h"

#include <stdlib.h>

#include "core/dispatch/lane.h"
#include "core/read/commit.h"

#define COPIED_RANGES_MAX 64 /* For each bookmark that there may be. A new one copies those of its entry. */

static struct bookmark *up_to_date(const struct partition *partition, struct bookmark *bookmark)
{
    for (enum reader reader = READERS; reader-- > 0;)
        if (cursor_next(&bookmark->cursor) >= bookmark->clear_from[reader] || MUTANT(move_a_bookmark_past_its_jobs))
            ranges_remove_below(&bookmark->cursor.todo, partition->readers[reader].position);
    return bookmark;
}

struct bookmark *bookmark_at(const struct partition *partition, size_t index)
{
    return up_to_date(partition, partition->bookmarks.items[index]);
}

struct bookmark *bookmark_find(const struct partition *partition, const struct lane *lane)
{
    struct table_entry *entry = table_find(&partition->bookmarks.by_lane, lane->digest, NULL);
    return entry != NULL ? up_to_date(partition, CONTAINER_OF(entry, struct bookmark, by_lane)) : NULL;
}

static struct bookmark *add(struct core *core, struct partition *partition, struct lane *lane)
{
    struct bookmarks *bookmarks = &partition->bookmarks;
    const struct cursor *entry = cursor_of(partition, lane);
    size_t count = core->partitions->bookmark_count;
    if (count == BOOKMARKS_MAX || count * ranges_count(&entry->todo) > (size_t)BOOKMARKS_MAX * COPIED_RANGES_MAX)
        return NULL;
    struct bookmark *bookmark = xmalloc(sizeof *bookmark);
    *bookmark = (struct bookmark){
        .cursor = {.scope = {SCOPE_LANE, lane->digest}, .reach = entry->reach, .doubt = entry->doubt}};
    ranges_add_all(&bookmark->cursor.todo, &entry->todo, NEVER);
    cursor_bind(core, &bookmark->cursor, lane);
    bookmarks->items = xgrow(bookmarks->items, bookmarks->count, &bookmarks->capacity, sizeof(struct bookmark *));
    bookmarks->items[bookmarks->count++] = bookmark;
    table_add(&bookmarks->by_lane, &bookmark->by_lane, lane->digest);
    core->partitions->bookmark_count++;
    lane->type->bookmarks++;
    cursors_changed(core, partition);
    return bookmark;
}

struct bookmark *bookmark_for(struct core *core, struct partition *partition, struct lane *lane, int64_t offset)
{
    if (offset < partition->bookmarks.floor)
        return NULL;
    struct bookmark *bookmark = bookmark_find(partition, lane);
    if (bookmark == NULL)
        bookmark = add(core, partition, lane);
    for (enum reader reader = 0; bookmark != NULL && reader < READERS; reader++)
        bookmark->clear_from[reader] = partition->readers[reader].position;
    return bookmark;
}

void bookmark_remove(struct core *core, struct partition *partition, size_t index)
{
    struct bookmarks *bookmarks = &partition->bookmarks;
    struct bookmark *bookmark = bookmarks->items[index];
    bookmarks->items[index] = bookmarks->items[--bookmarks->count];
    table_remove(&bookmarks->by_lane, &bookmark->by_lane);
    core->partitions->bookmark_count--;
    bookmark->cursor.type->bookmarks--;
    cursor_unbind(core, &bookmark->cursor);
    free(bookmark);
    if (bookmarks->count == 0) {
        free(bookmarks->items);
        table_free(&bookmarks->by_lane);
        *bookmarks = (struct bookmarks){.floor = bookmarks->floor};
    }
    cursors_changed(core, partition);
}

void bookmark_promote(struct core *core, struct partition *partition, size_t index)
{
    const struct cursor *old = &bookmark_at(partition, index)->cursor;
    struct cursor *cursor = cursor_split(core, partition, old->lane, SCOPE_LANE);
    if (cursor == NULL)
        return;
    ranges_clear(&cursor->todo);
    ranges_add_all(&cursor->todo, &old->todo, NEVER);
    cursor->head_since_wall = old->head_since_wall;
    /* The horizon draws back to what the lane itself may have started, and nothing above it starts from now on. */
    cursor->reach = cursor->pace.reach = MUTANT(promote_a_bookmark_as_if_untouched) ? 0 : old->reach;
    cursor->horizon.next = old->doubt.inherited;
    cursor->horizon.sent = min64(cursor->horizon.sent, old->reach);
    cursor->horizon.committed = min64(cursor->horizon.committed, old->reach);
    bookmark_remove(core, partition, index);
}

void bookmark_pass(struct bookmark *bookmark, enum reader reader, int64_t offset, bool dealt_with)
{
    bookmark->clear_from[reader] = offset + 1;
    if (!dealt_with)
        return;
    ranges_remove_below(&bookmark->cursor.todo, offset + 1);
    bookmark->cursor.reach = max64(bookmark->cursor.reach, offset + 1);
}

void bookmarks_seek(struct partition *partition, enum reader reader, int64_t offset)
{
    for (size_t i = 0; i < partition->bookmarks.count; i++)
        bookmark_at(partition, i)->clear_from[reader] = offset;
}

bool bookmarks_allow_rejoin(struct partition *partition, const struct cursor *cursor)
{
    int64_t floor = max64(cursor->doubt.inherited, partition->cursors[0]->doubt.inherited);
    if (floor > cursor_next(cursor))
        return false;
    for (size_t i = 0; floor > partition->bookmarks.floor && i < partition->bookmarks.count; i++)
        if (cursor_next(&bookmark_at(partition, i)->cursor) < floor)
            return false;
    partition->bookmarks.floor = max64(partition->bookmarks.floor, floor);
    return true;
}

int64_t bookmarks_add_to_checkpoint(const struct partition *partition, struct checkpoint *checkpoint,
                                    int64_t inherited[CURSORS_MAX])
{
    int64_t lowest[CURSORS_MAX], lowest_of_all = NEVER;
    for (size_t i = 0; i < partition->cursor_count; i++)
        lowest[i] = NEVER;
    for (size_t i = 0; i < partition->bookmarks.count; i++) {
        const struct cursor *cursor = &bookmark_at(partition, i)->cursor;
        size_t entry = cursor_index(partition, cursor->lane), last = ranges_count(&cursor->todo) - 1;
        for (size_t j = 0; j < last; j++) {
            struct range range = ranges_at(&cursor->todo, j);
            ranges_add(&checkpoint->entries[entry].unfinished, range.start, range.end);
        }
        lowest[entry] = min64(lowest[entry], ranges_at(&cursor->todo, last).start);
        /* A bookmark can also be ahead of its job type's cursor, whose range then covers the lane's finished jobs. */
        int64_t first = min64(cursor_next(cursor), cursor_next(partition->cursors[entry]));
        if (first < partition->cursors[entry]->doubt.inherited)
            inherited[entry] = max64(inherited[entry], partition->cursors[entry]->doubt.inherited);
        lowest_of_all = min64(lowest_of_all, first);
    }
    for (size_t i = 0; i < partition->cursor_count && !MUTANT(leave_bookmarks_out_of_the_checkpoint); i++)
        ranges_add(&checkpoint->entries[i].unfinished, lowest[i], NEVER);
    if (lowest_of_all == NEVER || MUTANT(date_a_crowd_by_its_last_commit))
        return NEVER;
    return milestones_before(&partition->milestones, lowest_of_all, partition->handover.assigned_mono);
}
