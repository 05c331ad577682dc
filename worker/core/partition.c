/* partition.c: taking a partition over from its last owner's checkpoint, and giving it up. */
#include <stdlib.h>

#include "core/state.h"

static struct topic *topic_named(struct core *core, const char *name)
{
    for (size_t i = 0; i < core->topic_count; i++)
        if (bytes_is(core->topics[i].name, name))
            return &core->topics[i];
    return NULL;
}

/* Makes one entry of all, for when the scopes no longer mean what they did. Records keep finished jobs from running. */
static void flatten(struct checkpoint *checkpoint)
{
    struct checkpoint_entry *main = &checkpoint->entries[0];
    for (size_t i = 1; i < checkpoint->count; i++) {
        main->horizon = max64(main->horizon, checkpoint->entries[i].horizon);
        main->doubt = max64(main->doubt, checkpoint->entries[i].doubt);
    }
    ranges_clear(&main->unfinished);
    ranges_add(&main->unfinished, checkpoint->offset, main->horizon);
    checkpoint->count = 1;
}

static enum penstock_status read_checkpoint(struct core *core, const struct topic *topic, const struct assignment *from,
                                            struct penstock_error *error)
{
    struct checkpoint *checkpoint = &core->checkpoint;
    enum checkpoint_status status = checkpoint_read(from->metadata, from->offset, checkpoint);
    bool rerouted = checkpoint->count > 1 && checkpoint->routing != topic->routing;
    bool past_end = from->offset > from->log_end;
    const char *problem = NULL;
    if (status == CHECKPOINT_NEWER)
        return error_set(error, PENSTOCK_ECONFIG,
                         "%s partition %d was last read by a newer penstock, whose checkpoint this one cannot read; "
                         "run that release",
                         from->topic, from->partition);
    if (status == CHECKPOINT_DAMAGED)
        problem = "its checkpoint is damaged. Finished jobs after the committed offset could run again if their "
                  "records have expired";
    else if (past_end)
        problem = "the committed offset is past the end of the log, so the topic was made anew or lost records. "
                  "It would be read from its start, and jobs whose records have expired could run again";
    else if (rerouted)
        problem = "its job types, `when` or `tenant` changed while a lane was behind, so that lane's jobs could be "
                  "stranded. Let the old configuration drain it; or else all is read again from the committed offset, "
                  "and finished jobs whose records have expired could run again";
    if (problem != NULL && !from->accept_changes)
        return error_set(error, PENSTOCK_ECONFIG, "%s partition %d: %s. `run --accept-changes` goes on", from->topic,
                         from->partition, problem);

    if (status != CHECKPOINT_OK || past_end) {
        checkpoint->count = 1;
        checkpoint->epoch = 0;
        checkpoint->since = checkpoint->oldest = NEVER;
        checkpoint->entries[0].scope = (struct scope){SCOPE_MAIN, 0};
        checkpoint->entries[0].horizon = past_end ? from->log_start : from->offset;
        checkpoint->entries[0].doubt = 0;
        ranges_clear(&checkpoint->entries[0].unfinished);
    } else if (rerouted) {
        flatten(checkpoint);
    }
    return PENSTOCK_OK;
}

static void inherit(struct core *core, struct partition *partition, const struct checkpoint_entry *entry,
                    int64_t log_end)
{
    struct track *track = track_add(core, partition, entry->scope);
    ranges_add_all(&track->todo, &entry->unfinished, NEVER);
    ranges_add(&track->todo, entry->horizon, NEVER);
    /* The last owner cannot have started what had not been written. Finished jobs stay below the horizon regardless. */
    int64_t open_start = ranges_at(&track->todo, ranges_count(&track->todo) - 1).start;
    track->horizon = track->inherited = max64(min64(entry->horizon, log_end), open_start);
    track->doubt = min64(entry->doubt, track->inherited);
    track->reach = track->paced_reach = track_next(track);
    for (size_t i = 0; entry->scope.kind == SCOPE_TYPE && i < core->policy->type_count; i++)
        if (core->types[i].digest == entry->scope.digest)
            track->type = &core->types[i];
}

enum penstock_status core_assign(struct core *core, const struct assignment *assignment, struct partition **out,
                                 struct penstock_error *error)
{
    struct topic *topic = topic_named(core, assignment->topic);
    if (topic == NULL)
        return error_set(error, PENSTOCK_EFAILED, "the group gave this worker %s, which no job type here reads",
                         assignment->topic);
    enum penstock_status status = read_checkpoint(core, topic, assignment, error);
    if (status != PENSTOCK_OK)
        return status;

    const struct checkpoint *checkpoint = &core->checkpoint;
    assert(checkpoint->count > 0);
    struct partition *partition = xmalloc(sizeof *partition);
    *partition = (struct partition){
        .topic = topic,
        .number = assignment->partition,
        .user = assignment->user,
        .readers[READER_CATCH_UP].position = -1,
        .tier_offset = -1,
        .assigned_at = core->now,
        .commit_at = core->now,
        .epoch = checkpoint->epoch,
        .since = checkpoint->since,
        .holes_since = checkpoint->oldest,
    };
    list_append(&core->partitions, &partition->link);
    for (size_t i = 0; i < checkpoint->count; i++)
        inherit(core, partition, &checkpoint->entries[i], assignment->log_end);
    core->commit_at = core->now;
    reader_seek(core, partition, READER_MAIN, track_next(partition->tracks[0]));
    core_truncated(core, partition, assignment->log_start);
    *out = partition;
    return PENSTOCK_OK;
}

static void partition_free(struct core *core, struct partition *partition)
{
    /* Letting go is not finishing: the last commit still has these jobs as unfinished. */
    ROSTER_EACH (seat, &partition->roster) {
        if (job_idle(seat->job))
            job_free(core, seat->job);
        else
            job_disown(core, seat->job);
    }
    roster_tidy(&partition->roster);
    while (partition->track_count > 0)
        track_remove(core, partition, partition->track_count - 1);
    for (enum reader reader = 0; reader < READERS; reader++)
        reader_set_holding(core, partition, reader, false);
    list_remove(&partition->link);
    list_remove(&partition->seeking);
    free(partition);
}

const struct commits *core_revoke(struct core *core)
{
    scheduler_open_gate(core);
    commit_all_for_the_last_time(core);
    LIST_EACH (link, &core->partitions)
        partition_free(core, CONTAINER_OF(link, struct partition, link));
    return &core->last_commits;
}
