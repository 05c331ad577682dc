#include "core/read/catch_up.h"

#include "core/read/backpressure.h"
#include "core/read/commit.h"
#include "core/read/crowd.h"
#include "core/read/read_position.h"

static bool is_hungry_ahead(const struct core *core, const struct partition *partition, const struct cursor *cursor)
{
    return cursor_next(cursor) >= partition->readers[READER_CATCH_UP].position && cursor_is_behind(partition, cursor) &&
           cursor_is_hungry(core, cursor);
}

bool catch_up_wants_more(const struct core *core, struct partition *partition, const struct cursor *except)
{
    for (size_t i = 1; i < partition->cursor_count; i++)
        if (partition->cursors[i] != except && is_hungry_ahead(core, partition, partition->cursors[i]))
            return true;
    /* This is asked for each record, so the search goes on from where it was, until the next steering. */
    for (size_t *fed = &partition->bookmarks.fed; *fed < partition->bookmarks.count; ++*fed) {
        const struct cursor *cursor = &bookmark_at(partition, *fed)->cursor;
        if (cursor != except && is_hungry_ahead(core, partition, cursor))
            return true;
    }
    return false;
}

static bool can_rejoin(const struct core *core, const struct partition *partition, const struct cursor *cursor)
{
    const struct cursor *main = partition->cursors[0];
    if (core->redis.epoch == 0)
        return false; /* Until Redis has answered, there is no telling what doubt it would bring along. */
    if (ranges_count(&cursor->todo) > 1 || ranges_count(&main->todo) > 1 || cursor_next(cursor) != cursor_next(main))
        return false;
    /* Its doubt, and what it may have started ahead of the main reader, must not spread to others' jobs. */
    if (max64(cursor->doubt.inherited, cursor->reach) > cursor_next(main) || !cursor_is_hungry(core, cursor))
        return false;
    for (size_t i = 1; cursor->scope.kind == SCOPE_LANE && i < partition->cursor_count; i++) {
        const struct cursor *other = partition->cursors[i];
        if (other->scope.kind == SCOPE_TYPE && (cursor->type == NULL || other->type == cursor->type))
            return false; /* It would go by that one, not by the main one. */
    }
    return true;
}

static void rejoin(struct core *core, struct partition *partition, size_t index)
{
    struct cursor *main = partition->cursors[0];
    const struct cursor *cursor = partition->cursors[index];
    main->horizon.next = max64(main->horizon.next, cursor->horizon.next);
    main->reach = max64(main->reach, max64(cursor->reach, cursor->doubt.inherited));
    main->doubt.lost_here =
        max64(main->doubt.lost_here, doubt_lost_below(&cursor->doubt, &partition->handover, core->redis.epoch));
    /* The stored checkpoint still has both entries, so only what both cover may start. */
    main->horizon.sent = min64(main->horizon.sent, cursor->horizon.sent);
    main->horizon.committed = min64(main->horizon.committed, cursor->horizon.committed);
    cursor_remove(core, partition, index);
    commit_soon(core, partition);
}

/* Like a lift: on to the next hungry cursor ahead, and from the last back to the first. Returns when to look again. */
static int64_t steer(struct core *core, struct partition *partition)
{
    int64_t position = partition->readers[READER_CATCH_UP].position, ahead = NEVER, passed = NEVER, again_mono = NEVER;
    bool any_behind = false, feeding = false;
    const struct cursor *cursor;
    partition->bookmarks.fed = 0;
    for (size_t i = 1; (cursor = cursor_or_bookmark(partition, i)) != NULL; i++) {
        int64_t next = cursor_next(cursor);
        if (!cursor_is_behind(partition, cursor))
            continue;
        any_behind = true;
        if (!cursor_is_hungry(core, cursor) && !cursor_is_owed(core, partition, cursor))
            again_mono = min64(again_mono, cursor_make_room(core, partition, cursor));
        else if (position < 0 || next < position)
            passed = min64(passed, next);
        else if (next > position + SEEK_DISTANCE)
            ahead = min64(ahead, next);
        else
            feeding = true;
    }
    int64_t wanted = ahead < NEVER ? ahead : passed;
    if (!any_behind && position >= 0)
        reader_seek(core, partition, READER_CATCH_UP, -1);
    else if (wanted < NEVER && (!feeding || core->now.mono >= partition->visit_end_mono))
        reader_seek(core, partition, READER_CATCH_UP, wanted);
    else if (wanted < NEVER)
        again_mono = min64(again_mono, partition->visit_end_mono);
    return again_mono;
}

void catch_up_steer(struct core *core)
{
    struct partitions *partitions = core->partitions;
    if (core->now.mono >= partitions->steer_mono) {
        partitions->steered_mono = core->now.mono;
        partitions->steer_mono = NEVER;
        LIST_EACH (link, &partitions->steered) {
            struct partition *partition = CONTAINER_OF(link, struct partition, steered);
            for (size_t i = partition->cursor_count; i-- > 1;)
                if (can_rejoin(core, partition, partition->cursors[i]) &&
                    bookmarks_allow_rejoin(partition, partition->cursors[i]))
                    rejoin(core, partition, i);
            crowd_thin_out(core, partition);
            int64_t again_mono = steer(core, partition);
            partitions->steer_mono = min64(partitions->steer_mono, again_mono);
        }
    }
    if (!list_empty(&partitions->steered))
        core_wake_by(core, partitions->steer_mono);
}
