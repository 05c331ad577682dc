#include "core/read/progress.h"

#include "core/deploy/others.h"
#include "core/dispatch/job_type.h"
#include "core/job/job.h"
#include "core/read/crowd.h"
#include "core/read/topic.h"

#define MARGIN_MIN 32
#define PACE_MS 1000

static int64_t measure_pace(const struct core *core, struct cursor *cursor)
{
    int64_t advance = min64(cursor->reach - cursor->pace.reach, core->policy->buffer_jobs);
    int64_t elapsed_ms = core->now.mono - cursor->pace.measured_mono;
    if (elapsed_ms < PACE_MS) {
        cursor->pace.per_second = max64(cursor->pace.per_second, advance);
    } else {
        cursor->pace.per_second = advance * PACE_MS / elapsed_ms;
        cursor->pace.reach = cursor->reach;
        cursor->pace.measured_mono = core->now.mono;
    }
    return cursor->pace.per_second;
}

int64_t progress_measure_pace(struct core *core)
{
    int64_t total = 0;
    LIST_EACH (link, &core->partitions->all) {
        struct partition *partition = CONTAINER_OF(link, struct partition, link);
        for (size_t i = 0; i < partition->cursor_count; i++)
            total += measure_pace(core, partition->cursors[i]);
    }
    return total;
}

/* About a second's work, as far as the cursor's share of `buffer.jobs` allows. */
static int64_t margin_of(const struct core *core, const struct cursor *cursor, int64_t total_pace)
{
    int64_t most = core->policy->buffer_jobs, cursors = (int64_t)core->partitions->cursor_count;
    int64_t least = clamp64(most / 2 / cursors, 1, MARGIN_MIN), spare = max64(0, most - least * cursors);
    return least + (total_pace <= spare ? cursor->pace.per_second : cursor->pace.per_second * spare / total_pace);
}

static bool left_out(const struct job *job)
{
    return (MUTANT(commit_before_the_dead_letters_ack) && job->known.record.state == RECORD_DEAD) ||
           (MUTANT(leave_running_jobs_out_of_the_checkpoint) && !job_is_idle(job));
}

/* Adds the jobs in memory. Raises `inherited`, for each cursor, above those that an earlier owner may have started.
 * Returns whether any was read from between finished offsets. */
static bool add_jobs(const struct core *core, struct partition *partition, struct checkpoint *checkpoint,
                     int64_t inherited[CURSORS_MAX])
{
    /* With slow handlers most of the buffer lies past all that was taken. One range says so. */
    const struct cursor *main = partition->cursors[0];
    bool single = partition->cursor_count == 1, holes = false;
    int64_t untouched_from = single && !partition->open.shuffled ? max64(main->reach, main->doubt.inherited) : NEVER;
    open_offsets_tidy(&partition->open);
    OPEN_OFFSETS_EACH (item, &partition->open) {
        const struct job *job = item->job;
        if (item->offset == VISITORS_OFFSET)
            continue;
        size_t i = single ? 0 : cursor_index(partition, job->position.lane);
        struct checkpoint_entry *entry = &checkpoint->entries[i];
        bool rest = item->offset >= untouched_from;
        if (!left_out(job))
            ranges_add(&entry->unfinished, item->offset, rest ? NEVER : item->offset + 1);
        holes |= !item->plain && job->position.range_end < NEVER;
        if (rest)
            break;
        if (item->plain)
            continue;
        if (job->known.doubt.origin != DOUBT_NONE)
            inherited[i] = max64(inherited[i], item->offset + 1);
        if (doubt_record_may_be_lost(&job->known.doubt, &partition->handover, core->redis.epoch))
            entry->doubt = max64(entry->doubt, item->offset + 1);
    }
    return holes;
}

/* Fills in all but the horizons. The entries' ranges have no end yet. */
static void gather(struct core *core, struct partition *partition, struct checkpoint *checkpoint,
                   int64_t inherited[CURSORS_MAX])
{
    bool holes = false, any_inherited = false;
    for (size_t i = 0; i < partition->cursor_count; i++) {
        const struct cursor *cursor = partition->cursors[i];
        ranges_clear(&checkpoint->entries[i].unfinished);
        checkpoint->entries[i].scope = cursor->scope;
        checkpoint->entries[i].doubt = doubt_lost_below(&cursor->doubt, &partition->handover, core->redis.epoch);
        inherited[i] = cursor_next(cursor) < cursor->doubt.inherited ? cursor->doubt.inherited : 0;
        holes |= ranges_count(&cursor->todo) > 1;
    }
    holes |= add_jobs(core, partition, checkpoint, inherited);
    int64_t crowd_redis = crowd_add_to_checkpoint(core, partition, checkpoint, inherited);
    checkpoint->offset = NEVER;
    for (size_t i = 0; i < partition->cursor_count; i++) {
        struct ranges *unfinished = &checkpoint->entries[i].unfinished;
        ranges_add_all(unfinished, &partition->cursors[i]->todo, NEVER);
        ranges_sort(unfinished);
        checkpoint->offset = min64(checkpoint->offset, ranges_at(unfinished, 0).start);
        any_inherited |= inherited[i] > 0;
    }
    /* A job that was found to be finished here may have ended under an earlier owner. */
    for (size_t i = 0; i < partition->cursor_count; i++)
        holes |= checkpoint->offset < partition->cursors[i]->doubt.inherited;
    if (!holes && !any_inherited && !list_linked(&partition->steered))
        partition->holes_redis = NEVER;

    int64_t admitted_mono = partition->open.jobs > 0 ? partition->open.items[0].job->input.admitted_mono : NEVER;
    checkpoint->count = partition->cursor_count;
    checkpoint->routing = partition->topic->routing.digest;
    checkpoint->epoch = core->redis.epoch;
    /* Every write that Redis has not yet answered comes after its last answer. */
    checkpoint->since_redis = min64(core->redis.time_redis, any_inherited ? partition->handover.since_redis : NEVER);
    checkpoint->since_redis = min64(checkpoint->since_redis, crowd_redis);
    checkpoint->oldest_redis = min64(min64(checkpoint->since_redis, partition->holes_redis),
                                     earliest_redis_from_mono(&core->now, admitted_mono));
    checkpoint->unrecorded = others_left_no_records(core, partition->topic, checkpoint->oldest_redis);
    /* A deploy may have all that was finished ahead of a lane read again. */
    if (list_linked(&partition->steered))
        partition->holes_redis = checkpoint->oldest_redis;
}

/* The lowest horizon that covers all that this worker has taken. */
static int64_t needed(const struct cursor *cursor, const struct checkpoint_entry *entry)
{
    return max64(cursor->reach, ranges_at(&entry->unfinished, 0).start);
}

static void set_horizon(struct cursor *cursor, struct checkpoint_entry *entry, int64_t horizon)
{
    cursor->horizon.next = cursor->horizon.sent = entry->horizon = horizon;
    entry->doubt = min64(entry->doubt, horizon); /* Even below all that is unfinished, for when entries are merged. */
    ranges_remove_from(&entry->unfinished, horizon);
}

void progress_checkpoint(struct core *core, struct partition *partition, int64_t total_pace, struct checkpoint *out)
{
    int64_t inherited[CURSORS_MAX] = {0};
    gather(core, partition, out, inherited);
    for (size_t i = 0; i < partition->cursor_count; i++) {
        struct cursor *cursor = partition->cursors[i];
        struct checkpoint_entry *entry = &out->entries[i];
        cursor->horizon.margin = margin_of(core, cursor, total_pace);
        set_horizon(cursor, entry, max64(cursor->horizon.next, needed(cursor, entry) + cursor->horizon.margin));
        /* If this is the last that the next owner hears, any job under the horizon may have run and left no record. */
        if (partition->topic->keeps_nothing && (cursor->type == NULL || cursor->type->policy->keeps_nothing) &&
            !MUTANT(run_without_a_record_or_a_doubt))
            entry->doubt = entry->horizon;
    }
}

void progress_last_checkpoint(struct core *core, struct partition *partition, struct checkpoint *out)
{
    int64_t inherited[CURSORS_MAX] = {0};
    gather(core, partition, out, inherited);
    OPEN_OFFSETS_EACH (item, &partition->open) {
        if (item->job->known.footprint == FOOTPRINT_RECORD || MUTANT(hand_on_a_call_that_has_no_record))
            continue;
        struct checkpoint_entry *entry = &out->entries[cursor_index(partition, item->job->position.lane)];
        entry->doubt = max64(entry->doubt, item->offset + 1);
    }
    for (size_t i = 0; i < partition->cursor_count; i++) {
        struct cursor *cursor = partition->cursors[i];
        struct checkpoint_entry *entry = &out->entries[i];
        set_horizon(cursor, entry, max64(needed(cursor, entry), max64(inherited[i], cursor->doubt.inherited)));
    }
}
