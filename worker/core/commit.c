/* commit.c: writes checkpoints, and lets a job start only under one that was committed lately.
 * The horizon runs a margin ahead of the jobs, so that in steady flow nothing waits for a commit. */
#include <stdlib.h>

#include "core/state.h"

#define COMMIT_DELAY_MS 250 /* Progress waits this long, so that commits stay few. */
#define COMMIT_RETRY_MS 100
#define MARGIN_MIN 32
#define PACE_MS 1000

static void commit_by(struct core *core, struct partition *partition, int64_t time)
{
    partition->commit_at = min64(partition->commit_at, time);
    core->commit_at = min64(core->commit_at, time);
}

void commit_soon(struct core *core, struct partition *partition)
{
    commit_by(core, partition, core->now + COMMIT_DELAY_MS);
}

/* The group waits a whole session before it gives a silent worker's partitions away. */
bool commit_is_fresh(const struct core *core, const struct partition *partition)
{
    return core->now < partition->lease_until;
}

bool commit_fences(struct core *core, struct job *job)
{
    if (commit_is_fresh(core, job->partition))
        return false;
    job->partition->fenced = true;
    commit_by(core, job->partition, core->now);
    job_sleep(core, job, NEVER);
    return true;
}

static void lift_fence(struct core *core, struct partition *partition)
{
    partition->fenced = false;
    ROSTER_EACH (seat, &partition->roster) {
        if (seat->job->phase == JOB_SLEEPING && seat->job->timer.place == 0)
            job_sleep(core, seat->job, core->now);
    }
}

bool commit_take(struct core *core, struct job *job)
{
    struct partition *partition = job->partition;
    struct track *track = track_of(partition, job->lane);
    if (job->serial > job->lane->taken)
        job->lane->taken = job->serial;
    track->reach = max64(track->reach, job->offset + 1);
    bool covered = job->offset < track->granted && commit_is_fresh(core, partition);
    if (track->reach + track->margin / 3 > track->sending || (!covered && core->commit_state == COMMIT_IDLE))
        commit_by(core, partition, core->now);
    return covered;
}

/* About a second's work, as far as the track's share of `buffer.jobs` allows. */
static int64_t margin_of(const struct core *core, struct track *track, int64_t total_pace)
{
    int64_t most = core->policy->buffer_jobs, tracks = (int64_t)core->track_count;
    int64_t least = clamp64(most / 2 / tracks, 1, MARGIN_MIN), spare = max64(0, most - least * tracks);
    return least + (total_pace <= spare ? track->pace : track->pace * spare / total_pace);
}

static int64_t measure_pace(const struct core *core, struct track *track)
{
    int64_t advance = min64(track->reach - track->paced_reach, core->policy->buffer_jobs);
    int64_t elapsed = core->now - track->paced_at;
    if (elapsed < PACE_MS) {
        track->pace = max64(track->pace, advance);
    } else {
        track->pace = advance * PACE_MS / elapsed;
        track->paced_reach = track->reach;
        track->paced_at = core->now;
    }
    return track->pace;
}

static size_t index_of(const struct partition *partition, const struct lane *lane)
{
    const struct track *track = track_of(partition, lane);
    size_t index = 0;
    while (partition->tracks[index] != track)
        index++;
    return index;
}

/* Fills in the entries' ranges, which have no end yet, and the two times. */
static void gather(struct core *core, struct partition *partition, int64_t inherited[TRACKS_MAX])
{
    struct checkpoint *checkpoint = &core->checkpoint;
    bool holes = false, any_inherited = false;
    for (size_t i = 0; i < partition->track_count; i++) {
        const struct track *track = partition->tracks[i];
        ranges_clear(&checkpoint->entries[i].unfinished);
        checkpoint->entries[i].doubt = track_lost(core, partition, track);
        inherited[i] = track_next(track) < track->inherited ? track->inherited : 0;
        holes |= ranges_count(&track->todo) > 1;
    }
    /* With slow handlers most of the buffer lies past all that was taken. One range says so. */
    const struct track *main = partition->tracks[0];
    bool single = partition->track_count == 1;
    int64_t untouched_from = single && !partition->roster.shuffled ? max64(main->reach, main->inherited) : NEVER;
    roster_tidy(&partition->roster);
    int64_t admitted_at = partition->roster.taken > 0 ? partition->roster.seats[0].job->admitted_at : NEVER;
    ROSTER_EACH (seat, &partition->roster) {
        const struct job *job = seat->job;
        size_t i = single ? 0 : index_of(partition, job->lane);
        bool rest = seat->offset >= untouched_from;
        ranges_add(&checkpoint->entries[i].unfinished, seat->offset, rest ? NEVER : seat->offset + 1);
        holes |= !seat->plain && job->range_end < NEVER;
        if (rest)
            break;
        if (seat->plain)
            continue;
        if (job->inherited)
            inherited[i] = max64(inherited[i], job->offset + 1);
        if (job->doubted || (job->inherited && partition->epoch != core->epoch))
            checkpoint->entries[i].doubt = max64(checkpoint->entries[i].doubt, job->offset + 1);
    }
    for (size_t i = 0; i < partition->track_count; i++) {
        ranges_add_all(&checkpoint->entries[i].unfinished, &partition->tracks[i]->todo, NEVER);
        ranges_sort(&checkpoint->entries[i].unfinished);
        any_inherited |= inherited[i] > 0;
    }
    if (!holes && !any_inherited)
        partition->holes_since = NEVER;
    /* Every write that Redis has not yet answered comes after its last answer. */
    checkpoint->since = min64(core->store_time, any_inherited ? partition->since : NEVER);
    checkpoint->oldest = min64(min64(checkpoint->since, partition->holes_since), admitted_at + core->skew_low);
}

static struct commit build(struct core *core, struct partition *partition, int64_t total_pace, bool last)
{
    struct checkpoint *checkpoint = &core->checkpoint;
    int64_t inherited[TRACKS_MAX] = {0};
    gather(core, partition, inherited);
    checkpoint->offset = NEVER;
    checkpoint->routing = partition->topic->routing;
    checkpoint->epoch = core->epoch;
    checkpoint->count = partition->track_count;
    for (size_t i = 0; i < partition->track_count; i++) {
        struct track *track = partition->tracks[i];
        struct checkpoint_entry *entry = &checkpoint->entries[i];
        int64_t lowest = ranges_at(&entry->unfinished, 0).start;
        int64_t needed = max64(track->reach, lowest);
        track->margin = margin_of(core, track, total_pace);
        track->horizon =
            last ? max64(needed, max64(inherited[i], track->inherited)) : max64(track->horizon, needed + track->margin);
        track->sending = entry->horizon = track->horizon;
        entry->scope = track->scope;
        entry->doubt = entry->doubt > lowest ? min64(entry->doubt, entry->horizon) : 0;
        ranges_remove_from(&entry->unfinished, entry->horizon);
        checkpoint->offset = min64(checkpoint->offset, lowest);
    }
    struct buf text = {0};
    checkpoint_write(checkpoint, &text);
    return (struct commit){partition->topic->name.data, partition->number, checkpoint->offset, buf_bytes(&text), false};
}

void commits_clear(struct commits *commits)
{
    for (size_t i = 0; i < commits->count; i++)
        bytes_free(&commits->items[i].metadata);
    free(commits->items);
    *commits = (struct commits){0};
}

void commit_advance(struct core *core)
{
    /* A checkpoint names the epoch, so there is none to write until Redis has answered once. */
    if (core->commit_state != COMMIT_IDLE || core->epoch == 0)
        return;
    if (core->now < max64(core->commit_at, core->commit_retry_at)) {
        core_wake_by(core, max64(core->commit_at, core->commit_retry_at));
        return;
    }
    int64_t total_pace = 0;
    LIST_EACH (link, &core->partitions) {
        struct partition *partition = CONTAINER_OF(link, struct partition, link);
        for (size_t i = 0; i < partition->track_count; i++)
            total_pace += measure_pace(core, partition->tracks[i]);
    }
    commits_clear(&core->commits);
    core->commits.items = xcalloc(core->track_count, sizeof *core->commits.items);
    core->committing = xrealloc(core->committing, core->track_count * sizeof(struct partition *));
    core->commit_at = NEVER;
    LIST_EACH (link, &core->partitions) {
        struct partition *partition = CONTAINER_OF(link, struct partition, link);
        /* One that is due soon comes along, which keeps them all in one request. */
        if (partition->commit_at <= core->now + (core->track_count <= TRACKS_MAX ? COMMIT_DELAY_MS : 0)) {
            core->committing[core->commits.count] = partition;
            core->commits.items[core->commits.count++] = build(core, partition, total_pace, false);
            partition->commit_at = core->now + core->policy->session_ms / 6;
        }
        core->commit_at = min64(core->commit_at, partition->commit_at);
    }
    core->commit_sent_at = core->now;
    if (core->commits.count > 0)
        core->commit_state = COMMIT_READY;
    else
        core_wake_by(core, core->commit_at);
}

void core_committed(struct core *core)
{
    assert(core->commit_state == COMMIT_SENT);
    core->commit_state = COMMIT_IDLE;
    for (size_t i = 0; i < core->commits.count; i++) {
        struct partition *partition = core->committing[i];
        if (partition == NULL)
            continue;
        if (!core->commits.items[i].ok) {
            core->commit_retry_at = core->now + COMMIT_RETRY_MS;
            commit_by(core, partition, core->now);
            continue;
        }
        partition->lease_until = core->commit_sent_at + core->policy->session_ms / 2;
        for (size_t j = 0; j < partition->track_count; j++)
            partition->tracks[j]->granted = partition->tracks[j]->sending;
        if (partition->fenced)
            lift_fence(core, partition);
    }
    scheduler_open_gate(core);
}

void commit_all_for_the_last_time(struct core *core)
{
    if (core->commit_state == COMMIT_READY)
        core->commit_state = COMMIT_IDLE;
    for (size_t i = 0; i < core->commits.count; i++)
        core->committing[i] = NULL;
    core->commit_at = NEVER;

    struct commits *commits = &core->last_commits;
    commits_clear(commits);
    if (core->epoch == 0)
        return;
    commits->items = xcalloc(core->track_count, sizeof *commits->items);
    LIST_EACH (link, &core->partitions)
        commits->items[commits->count++] = build(core, CONTAINER_OF(link, struct partition, link), 0, true);
}
