#include "core/read/inheritance.h"

#include "core/deploy/reroute.h"

enum penstock_status inheritance_read(const struct core *core, struct topic *topic, const struct assignment *from,
                                      struct checkpoint *checkpoint, struct penstock_error *error)
{
    enum checkpoint_status status = checkpoint_read(from->metadata, from->offset, checkpoint);
    bool rerouted = !reroute_checkpoint(core, topic, checkpoint);
    bool past_end = from->offset > from->log_end && from->log.fate <= LOG_SAME;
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
        problem =
            "its job types, `when` or `tenant` changed while a lane was behind, and the configuration that left it "
            "is not on record, so that lane's jobs could be stranded. Let the old configuration drain it; or else all "
            "is read again from the committed offset, "
            "and finished jobs whose records have expired could run again";
    if (problem != NULL && !from->accept_changes)
        return error_set(error, PENSTOCK_ECONFIG, "%s partition %d: %s. `run --accept-changes` goes on", from->topic,
                         from->partition, problem);

    if (status != CHECKPOINT_OK || past_end) {
        checkpoint->count = 1;
        checkpoint->offset = past_end ? from->log_start : from->offset;
        checkpoint->epoch = 0;
        checkpoint->since_redis = checkpoint->oldest_redis = NEVER;
        checkpoint->entries[0].scope = (struct scope){SCOPE_MAIN, 0};
        checkpoint->entries[0].horizon = checkpoint->offset;
        checkpoint->entries[0].doubt = 0;
        ranges_clear(&checkpoint->entries[0].unfinished);
    } else if (rerouted) {
        checkpoint_flatten(checkpoint);
    }
    return PENSTOCK_OK;
}

bool core_assignment_awaits_redis(struct core *core, const struct assignment *assignment)
{
    struct topic *topic = topic_get(core->topics, core->types, bytes_of(assignment->topic));
    if (core->redis.epoch != 0 || topic == NULL)
        return false;
    struct checkpoint checkpoint = {0};
    bool reroutes = checkpoint_read(assignment->metadata, assignment->offset, &checkpoint) == CHECKPOINT_OK &&
                    reroute_is_due(topic, &checkpoint);
    checkpoint_free(&checkpoint);
    return reroutes || assignment->log.fate > LOG_SAME;
}
