#include "core/read/crowd.h"

#include "core/dispatch/hold.h"
#include "core/log_event.h"
#include "core/read/backpressure.h"
#include "core/read/buffer.h"
#include "core/read/commit.h"
#include "core/read/topic.h"
#include "core/store/store_sync.h"

#define KEEP_MIN_MS BOUND(3600000, 1)
#define WATCH_MS BOUND(1000, 200) /* A buffer that is worked off in less is no hindrance, */
#define WATCH_HELD_MS 250         /* or in less than this, if limits leave slots idle. */
#define HOLD_UP_MS BOUND(5000, 0) /* Nor is a backlog whose end will be read this soon. */

static int64_t least_keep_ms(const struct topic *topic)
{
    int64_t keep_ms = NEVER;
    for (size_t i = 0; i < topic->type_count; i++)
        keep_ms = min64(keep_ms, topic->types[i]->policy->keep_ms);
    return keep_ms;
}

bool crowd_may_form(const struct partition *partition)
{
    return !partition->topic->keeps_nothing && least_keep_ms(partition->topic) >= KEEP_MIN_MS &&
           !partition->bookmarks.overdue;
}

/* ---- Is there one? ---- */

void core_set_log_end(struct partition *partition, int64_t log_end)
{
    if (log_end < NEVER)
        partition->log_end = log_end;
}

static bool reads(const struct topic *topic, const struct job_type *type)
{
    for (size_t i = 0; i < topic->type_count; i++)
        if (topic->types[i] == type)
            return true;
    return false;
}

/* Some of them may be other job types'. */
static int64_t unread_offsets(const struct core *core, const struct job_type *type)
{
    int64_t total = 0;
    LIST_EACH (link, &core->partitions->all) {
        const struct partition *partition = CONTAINER_OF(link, struct partition, link);
        if (reads(partition->topic, type))
            total += max64(0, partition->log_end - cursor_next(cursor_of_type(partition, type)));
    }
    return total;
}

static bool limits_hold_most(const struct job_type *type)
{
    int64_t parked = 0;
    LIST_EACH (link, &type->lanes) {
        const struct lane *lane = CONTAINER_OF(link, struct lane, link);
        parked += lane->parked ? lane->share.held : 0;
    }
    return parked >= type->share.held / 2;
}

/* Then no job behind the crowd could start either, and the pace says nothing. */
static bool all_are_stopped(const struct core *core, const struct job_type *type)
{
    enum hold hold = hold_check(core, type, NULL).hold;
    return hold == HOLD_PAUSE || hold == HOLD_BREAKER || hold == HOLD_PUBLISH || !store_takes_claims(core->store) ||
           commit_is_overdue(core);
}

bool crowd_is_in_the_way(struct core *core, struct job_type *type)
{
    if (type->bookmarks > 0)
        return true;
    int64_t watched_ms = core->now.mono - type->watch.since_mono, read = type->share.arrived - type->watch.arrived;
    bool was_full = core->now.mono - type->share.relieve_mono < WATCH_MS;
    if (was_full && read < core->buffer->jobs && !all_are_stopped(core, type)) {
        if (watched_ms < WATCH_MS && (watched_ms < WATCH_HELD_MS || !limits_hold_most(type)))
            return false;
        if (unread_offsets(core, type) > read * HOLD_UP_MS / watched_ms)
            return true;
    }
    type->watch.since_mono = core->now.mono;
    type->watch.arrived = type->share.arrived;
    return false;
}

/* ---- Its end ---- */

static bool has_caught_up(const struct core *core, const struct partition *partition, const struct cursor *cursor)
{
    const struct cursor *entry = cursor_of(partition, cursor->lane);
    return cursor_next(cursor) == cursor_next(entry) && ranges_count(&cursor->todo) == 1 &&
           ranges_count(&entry->todo) == 1 && cursor_is_hungry(core, cursor);
}

void crowd_thin_out(struct core *core, struct partition *partition)
{
    for (size_t i = partition->bookmarks.count; i-- > 0;) {
        const struct cursor *cursor = &bookmark_at(partition, i)->cursor;
        size_t spare = CURSORS_ALLOWED - partition->cursor_count;
        if (has_caught_up(core, partition, cursor)) {
            bookmark_remove(core, partition, i);
            commit_soon(core, partition);
        } else if (spare >= partition->bookmarks.count || (spare > 0 && lane_is_shut(core, cursor->lane))) {
            bookmark_promote(core, partition, i);
        }
    }
}

/* ---- Its age ---- */

int64_t crowd_add_to_checkpoint(struct core *core, struct partition *partition, struct checkpoint *checkpoint,
                                int64_t inherited[CURSORS_MAX])
{
    int64_t keep_ms = least_keep_ms(partition->topic);
    milestones_note(&partition->milestones,
                    (struct milestone){partition->readers[READER_MAIN].position, core->now.mono}, keep_ms);
    if (partition->bookmarks.count == 0)
        return NEVER;
    int64_t since_mono = bookmarks_add_to_checkpoint(partition, checkpoint, inherited);
    int64_t since_redis = since_mono < NEVER ? earliest_redis_from_mono(&core->now, since_mono) : NEVER;
    int64_t oldest_redis = since_redis;
    for (size_t i = 0; i < partition->cursor_count; i++)
        oldest_redis = min64(oldest_redis, inherited[i] > 0 ? partition->handover.since_redis : NEVER);

    bool overdue = redis_from_mono(&core->now, core->now.mono) - oldest_redis > keep_ms / 2;
    if (overdue && !partition->bookmarks.overdue)
        log_event_add(core, (struct log_event){PENSTOCK_WARNING,
                                               "many tenants are behind by half of `keep`; newer jobs wait for them",
                                               .detail = partition->topic->name});
    partition->bookmarks.overdue = overdue;
    partitions_steer_soon(core->partitions);
    return since_redis;
}
