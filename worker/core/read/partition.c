#include "core/read/partition.h"

#include <stdlib.h>

#include "core/dispatch/job_type.h"
#include "core/dispatch/scheduler.h"
#include "core/job/lifetime.h"
#include "core/park/parking.h"
#include "core/read/bookmark.h"
#include "core/read/commit.h"
#include "core/read/inheritance.h"
#include "core/read/read_position.h"
#include "core/read/recall.h"
#include "core/read/replaced_log.h"
#include "core/read/topic.h"
#include "core/read/turns.h"
#include "core/store/store_sync.h"

#define RELEASE_MS 1000

struct partitions *partitions_new(void)
{
    struct partitions *partitions = xcalloc(1, sizeof *partitions);
    list_init(&partitions->all);
    list_init(&partitions->steered);
    list_init(&partitions->seeking);
    partitions->steer_mono = NEVER;
    return partitions;
}

void partitions_free(struct partitions *partitions)
{
    assert(list_empty(&partitions->all));
    table_free(&partitions->by_number);
    free(partitions);
}

static void inherit(struct core *core, struct partition *partition, const struct checkpoint_entry *entry,
                    int64_t log_end)
{
    struct cursor *cursor = cursor_add(core, partition, entry->scope);
    ranges_add_all(&cursor->todo, &entry->unfinished, NEVER);
    ranges_add(&cursor->todo, entry->horizon, NEVER);
    /* The last owner cannot have started what had not been written. Finished jobs stay below the horizon regardless. */
    int64_t open_start = ranges_at(&cursor->todo, ranges_count(&cursor->todo) - 1).start;
    cursor->horizon.next = cursor->doubt.inherited = max64(min64(entry->horizon, log_end), open_start);
    cursor->doubt.lost = min64(entry->doubt, cursor->doubt.inherited);
    cursor->reach = cursor->pace.reach = cursor_next(cursor);
    for (size_t i = 0; entry->scope.kind == SCOPE_TYPE && i < core->policy->type_count; i++)
        if (core->types->items[i].digest == entry->scope.digest)
            cursor->type = &core->types->items[i];
}

static struct partition *take_over(struct core *core, struct topic *topic, const struct assignment *assignment,
                                   const struct checkpoint *checkpoint)
{
    assert(checkpoint->count > 0);
    struct partition *partition = xmalloc(sizeof *partition);
    *partition = (struct partition){
        .topic = topic,
        .number = assignment->partition,
        .user = assignment->user,
        .handover = {core->now.mono, checkpoint->epoch, checkpoint->since_redis},
        .readers[READER_CATCH_UP].position = -1,
        .log_end = -1,
        .tier.offset = -1,
        .commit_mono = NEVER,
        .holes_redis = checkpoint->oldest_redis,
    };
    list_append(&core->partitions->all, &partition->link);
    table_add(&core->partitions->by_number, &partition->by_number, (uint64_t)partition->number);
    core->partitions->count++;
    turns_begin_round(core);
    recall_soon(core);
    core->parking->assigned = true;
    for (size_t i = 0; i < checkpoint->count; i++)
        inherit(core, partition, &checkpoint->entries[i], assignment->log_end);
    commit_now(core, partition);
    reader_seek(core, partition, READER_MAIN, cursor_next(partition->cursors[0]));
    core_truncated(core, partition, assignment->log_start);
    return partition;
}

enum penstock_status core_assign(struct core *core, const struct assignment *assignment, struct partition **out,
                                 struct penstock_error *error)
{
    struct topic *topic = topic_get(core->topics, core->types, bytes_of(assignment->topic));
    if (topic == NULL)
        return error_set(error, PENSTOCK_EFAILED, "the group gave this worker %s, which no job type here reads",
                         assignment->topic);
    struct checkpoint checkpoint = {0};
    enum penstock_status status = inheritance_read(core, topic, assignment, &checkpoint, error);
    if (status == PENSTOCK_OK && assignment->log.fate > LOG_SAME)
        status = replaced_log_rewind(core, topic, assignment, &checkpoint, error);
    if (status == PENSTOCK_OK)
        *out = take_over(core, topic, assignment, &checkpoint);
    checkpoint_free(&checkpoint);
    return status;
}

bool core_release(struct core *core, struct partition *partition)
{
    bool first = partition->release_mono == 0, all_recorded = true;
    if (!partition->topic->keeps_nothing || MUTANT(revoke_without_late_claims))
        return true;
    if (first)
        partition->release_mono = core->now.mono + RELEASE_MS;
    OPEN_OFFSETS_EACH (item, &partition->open) {
        struct job *job = item->job;
        if (first && job->phase == JOB_CALLING && job->known.footprint == FOOTPRINT_NONE)
            store_claim_late(core, job);
        all_recorded &= job->known.footprint == FOOTPRINT_RECORD;
    }
    core->partitions->release_mono = partition->release_mono;
    return all_recorded || core->now.mono >= partition->release_mono;
}

static void give_up(struct core *core, struct partition *partition)
{
    /* Letting go is not finishing: the last commit still has these jobs as unfinished. */
    OPEN_OFFSETS_EACH (item, &partition->open) {
        if (job_is_idle(item->job))
            job_free(core, item->job);
        else
            job_disown(core, item->job);
    }
    open_offsets_tidy(&partition->open);
    while (partition->bookmarks.count > 0)
        bookmark_remove(core, partition, partition->bookmarks.count - 1);
    while (partition->cursor_count > 0)
        cursor_remove(core, partition, partition->cursor_count - 1);
    for (enum reader reader = 0; reader < READERS; reader++)
        reader_set_holding(core, partition, reader, false);
    list_remove(&partition->link);
    table_remove(&core->partitions->by_number, &partition->by_number);
    core->partitions->count--;
    list_remove(&partition->seeking);
    free(partition->same_moves.slots);
    free(partition->same_contents.slots);
    free(partition);
}

const struct commit *core_revoke(struct core *core, struct partition *partition)
{
    scheduler_open_gate(core);
    const struct commit *last = commit_for_the_last_time(core, partition);
    give_up(core, partition);
    return last;
}

void partitions_mark_loss(struct core *core)
{
    LIST_EACH (link, &core->partitions->all) {
        struct partition *partition = CONTAINER_OF(link, struct partition, link);
        for (size_t i = 0; i < partition->cursor_count && !MUTANT(keep_a_loss_from_the_next_owner); i++)
            partition->cursors[i]->doubt.lost_here = partition->cursors[i]->reach;
        commit_soon(core, partition);
    }
}
