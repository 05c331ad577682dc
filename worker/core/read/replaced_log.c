#include "core/read/replaced_log.h"

#include <inttypes.h>

#include "core/deploy/others.h"
#include "core/dispatch/job_type.h"
#include "core/dispatch/limit.h"
#include "core/log_event.h"

/* A record's time is by its producer's clock, which may be ahead of the fleet's. */
#define CLOCK_SLACK_MS (5 * 60 * 1000)

static bool redis_has_lost_nothing_since(const struct core *core, struct topic *topic, int64_t since_wall)
{
    int64_t slack_ms = core->redis.epoch == core->limits->trusted_epoch ? 0 : CLOCK_SLACK_MS;
    return core->redis.epoch != 0 && !others_left_no_records(core, topic, since_wall) &&
           earliest_redis_from_wall(&core->now, since_wall - slack_ms) >= core->redis.epoch_redis;
}

static bool redis_remembers_all_since(const struct core *core, struct topic *topic, int64_t since_wall)
{
    for (size_t i = 0; i < topic->type_count; i++)
        if (core->now.wall - since_wall >= topic->types[i]->policy->keep_ms)
            return false;
    return redis_has_lost_nothing_since(core, topic, since_wall);
}

/* Its owner finished the old log and stopped there, so it started nothing of the new. One offset more may be a
 * marker. It may also be one new job, so it is allowed only where Redis would have that job's record. */
static bool stopped_at_the_old_end(const struct checkpoint *checkpoint, const struct log_finding *log,
                                   bool records_kept)
{
    for (size_t i = 0; i < checkpoint->count; i++)
        if (checkpoint->entries[i].horizon != checkpoint->offset)
            return false;
    bool may_be_a_marker = records_kept || MUTANT(take_an_unrecorded_job_for_a_marker);
    return checkpoint->offset == log->read_end || (checkpoint->offset == log->read_end + 1 && may_be_a_marker);
}

/* The old log's unfinished jobs that the new one cannot hold. Those that were never read are not known. */
static int64_t count_lost(const struct checkpoint *checkpoint, const struct log_finding *log)
{
    int64_t most = 0;
    for (const struct checkpoint_entry *entry = checkpoint->entries; entry < checkpoint->entries + checkpoint->count;
         entry++) {
        struct ranges open = {0};
        ranges_add_all(&open, &entry->unfinished, log->read_end);
        ranges_add(&open, min64(entry->horizon, log->read_end), log->read_end);
        ranges_sort(&open);
        ranges_remove_below(&open, log->fresh);
        most = max64(most, ranges_remove_below(&open, log->read_end));
        ranges_free(&open);
    }
    return most;
}

static void report(struct core *core, struct topic *topic, const struct assignment *assignment, int64_t lost)
{
    static const char *const what[] = {
        [LOG_NEW] = "was made anew", [LOG_CUT] = "was cut short", [LOG_UNCLEAR] = "holds other records than before"};
    topic->replaced++;
    topic->lost += (uint64_t)lost;
    struct buf detail = {0};
    buf_printf(&detail, "%s partition %d %s, and is read again from offset %" PRId64 "; what was not yet read is gone",
               assignment->topic, assignment->partition, what[assignment->log.fate], assignment->log.from);
    if (lost > 0)
        buf_printf(&detail, ", and so are up to %" PRId64 " unfinished jobs", lost);
    log_event_add(core, (struct log_event){PENSTOCK_ERROR, "a partition's log was replaced, and Kafka has lost records",
                                           .detail = buf_bytes(&detail)});
    buf_free(&detail);
}

/* All from `from` on is to be read, and may have been started if it is below `started_end`. */
static void reopen(struct checkpoint_entry *entry, int64_t from, int64_t started_end, bool records_lost)
{
    if (entry->horizon <= from)
        return;
    if (entry->doubt <=
        (ranges_count(&entry->unfinished) > 0 ? ranges_at(&entry->unfinished, 0).start : entry->horizon))
        entry->doubt = 0; /* It was about no job. */
    entry->horizon = clamp64(started_end, from, entry->horizon);
    entry->doubt = records_lost && entry->horizon > from ? entry->horizon : min64(entry->doubt, entry->horizon);
    ranges_remove_from(&entry->unfinished, from);
    ranges_add(&entry->unfinished, from, entry->horizon);
    ranges_sort(&entry->unfinished);
}

enum penstock_status replaced_log_rewind(struct core *core, struct topic *topic, const struct assignment *assignment,
                                         struct checkpoint *checkpoint, struct penstock_error *error)
{
    const struct log_finding *log = &assignment->log;
    bool blind = log->fate == LOG_UNCLEAR && !redis_remembers_all_since(core, topic, log->since_wall);
    if (blind && !assignment->accept_changes)
        return error_set(error, PENSTOCK_ECONFIG,
                         "%s partition %d: the log was replaced, and its records from offset %" PRId64 " to %" PRId64
                         " are no newer than those that were read before. Redis does not remember that far, so it "
                         "cannot be told which have run. Delete the old ones, or `run --accept-changes` runs all that "
                         "Redis does not know",
                         assignment->topic, assignment->partition, log->from, log->fresh - 1);
    report(core, topic, assignment, count_lost(checkpoint, log));

    int64_t started_end = blind ? log->from : NEVER;
    int64_t since_wall = min64(log->since_wall, core->now.wall);
    bool records_kept = redis_has_lost_nothing_since(core, topic, since_wall);
    if (stopped_at_the_old_end(checkpoint, log, records_kept) || MUTANT(forget_what_was_started_from_a_new_log))
        started_end = min64(started_end, log->fresh);
    for (struct checkpoint_entry *entry = checkpoint->entries; entry < checkpoint->entries + checkpoint->count;
         entry++) {
        /* The old records may have other offsets now. */
        if (log->fate == LOG_UNCLEAR && !MUTANT(look_for_old_records_at_their_old_offsets))
            entry->horizon = max64(entry->horizon, log->fresh);
        reopen(entry, log->from, started_end, !records_kept);
    }
    if (records_kept && log->from <= checkpoint->offset)
        checkpoint->epoch = core->redis.epoch; /* The old one spoke of jobs that are gone. */
    int64_t since_redis =
        earliest_redis_from_wall(&core->now, since_wall - (log->from < log->fresh ? CLOCK_SLACK_MS : 0));
    checkpoint->since_redis = log->fate == LOG_NEW ? since_redis : min64(checkpoint->since_redis, since_redis);
    checkpoint->oldest_redis = min64(checkpoint->oldest_redis, checkpoint->since_redis);
    checkpoint->offset = min64(checkpoint->offset, log->from);
    return PENSTOCK_OK;
}
