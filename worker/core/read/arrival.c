#include "core/read/arrival.h"

#include <stdlib.h>

#include "core/dispatch/lane.h"
#include "core/read/partition.h"
#include "model/steps.h"

#define CLOCK_SLACK_MS 1000

struct arrival_space *arrival_space_new(void)
{
    return xcalloc(1, sizeof(struct arrival_space));
}

void arrival_space_free(struct arrival_space *space)
{
    buf_free(&space->scratch);
    buf_free(&space->tenant);
    buf_free(&space->id);
    envelope_space_free(&space->headers);
    envelope_space_free(&space->contents);
    free(space);
}

void arrival_refuse(struct arrival *arrival, enum reason reason, const char *where, const char *why)
{
    if (arrival->problem.reason != REASON_NONE)
        return;
    arrival->problem.reason = reason;
    arrival->problem.where = where;
    arrival->problem.why = why;
}

void arrival_add_problem(const struct arrival *arrival, struct buf *out)
{
    buf_add_text(out, arrival->problem.where);
    if (arrival->problem.selector != NULL) {
        buf_add_text(out, " in ");
        selector_add_text(*arrival->problem.selector, out);
    }
    buf_printf(out, ": %s", arrival->problem.why);
    if (arrival->problem.routing != NULL)
        routing_add_findings(arrival->problem.routing, &arrival->message, out);
}

void arrival_refuse_selection(struct arrival *arrival, const struct selector *selector, const char *where,
                              const char *why)
{
    if (why == NULL || arrival->problem.reason != REASON_NONE)
        return;
    arrival_refuse(arrival, REASON_INVALID, where, why);
    arrival->problem.selector = selector;
}

static struct lane *other_lane(struct core *core)
{
    return lane_get(core, core->types->other, (struct bytes){0});
}

/* ---- What this worker would not run. It keeps the lane that this worker gives it, since cursors go by that. ---- */

static void leave_to(struct arrival *arrival, struct taker taker)
{
    arrival->fate = ARRIVAL_FOREIGN;
    arrival->taker = taker;
    arrival->problem.reason = REASON_NONE;
    arrival->problem.selector = NULL;
    arrival->problem.routing = NULL;
    if (taker.type == NULL || (taker.shape != NULL && !shape_is_live(taker.shape)))
        arrival_refuse(arrival, REASON_UNMATCHED, "no job type",
                       "the configuration that would run it is no longer that of any worker");
}

static void offer_record_to_others(struct core *core, struct topic *topic, bool skips, struct arrival *arrival)
{
    struct taker taker = others_taker_of_record(core, topic, &arrival->message, skips, &core->arriving->scratch);
    if (taker.type != NULL)
        leave_to(arrival, taker);
    else if (!others_are_known(core))
        arrival->fate = ARRIVAL_UNDECIDED;
}

/* A job in the ready topic that names a type, or a user's record, that this worker does not run. */
static void offer_job_to_others(struct core *core, struct topic *first_topic, struct arrival *arrival)
{
    struct buf *scratch = &core->arriving->scratch;
    struct taker taker = first_topic != NULL
                             ? others_taker_of_record(core, first_topic, &arrival->message, false, scratch)
                             : others_taker_of_job(core, arrival->source.carried);
    if (taker.shape == NULL || !shape_is_live(taker.shape)) {
        const struct type_policy *own =
            first_topic != NULL ? routing_match(&first_topic->routing, &arrival->message, scratch) : NULL;
        taker = (struct taker){NULL, type_runs(own) ? own : NULL};
    }
    leave_to(arrival, taker);
    if (taker.type == NULL && !others_are_known(core))
        arrival->fate = ARRIVAL_UNDECIDED;
}

/* ---- The lane ---- */

static void note_tombstone(struct arrival *arrival, const struct type_policy *type)
{
    if (type->skips_tombstones && arrival->message.value.data == NULL)
        arrival->fate = ARRIVAL_TOMBSTONE;
}

static struct lane *user_lane(struct core *core, struct topic *topic, struct arrival *arrival)
{
    struct arrival_space *space = core->arriving;
    const struct type_policy *type = routing_match(&topic->routing, &arrival->message, &space->scratch);
    struct bytes tenant = {0};
    const char *blindness =
        arrival->message.decoding != NULL ? routing_blindness(&topic->routing, &arrival->message, type) : NULL;
    if (blindness != NULL) {
        arrival_refuse(arrival, REASON_INVALID, "no job type", blindness);
    } else if (type == NULL) {
        arrival_refuse(arrival, REASON_UNMATCHED, "no job type", "the record meets the `when` of none on this topic");
        arrival->problem.routing = &topic->routing;
    }
    if (type != NULL) {
        arrival_refuse_selection(arrival, &type->tenant, "no tenant",
                                 message_select(&arrival->message, type->tenant, &space->tenant, &tenant));
        note_tombstone(arrival, type);
    }
    struct lane *lane =
        type != NULL ? lane_get(core, &core->types->items[type - core->policy->types], tenant) : other_lane(core);
    if (!type_runs(type))
        offer_record_to_others(core, topic, type != NULL, arrival);
    return lane;
}

static struct lane *ready_lane(struct core *core, const struct envelope *envelope, struct arrival *arrival)
{
    struct job_type *type = job_type_named(core, envelope->type);
    struct topic *first_topic = NULL;
    bool runs_here = !job_type_is_other(type) && steps_suit(envelope->steps, type->policy);
    if (envelope->handed_over == HANDED_RECORD) {
        first_topic = topic_get(core->topics, core->types, envelope->topic);
        runs_here &= first_topic != NULL && type_runs(type->policy) &&
                     routing_match(&first_topic->routing, &arrival->message, &core->arriving->scratch) == type->policy;
    }
    if (!runs_here)
        offer_job_to_others(core, first_topic, arrival);
    else if (envelope->id.size == 0 || envelope->tenant.size == 0)
        arrival_refuse(arrival, REASON_INVALID, "not a job", "its id or tenant is missing or empty");
    if (runs_here && envelope->handed_over == HANDED_RECORD && envelope->omitted == 0)
        note_tombstone(arrival, type->policy);
    return job_type_is_other(type) ? other_lane(core) : lane_get(core, type, envelope->tenant);
}

static struct lane *own_lane(struct core *core, const struct topic *topic, const struct message *message,
                             struct arrival *arrival)
{
    struct envelope *envelope = &core->arriving->envelope;
    const char *why = envelope_read(message, envelope, &arrival->message, &core->arriving->headers);
    if (why != NULL) {
        arrival_refuse(arrival, REASON_INVALID, "not a job", why);
        return other_lane(core);
    }
    arrival->source.carried = envelope;
    arrival->source.id = envelope->id;
    arrival->early = envelope->wake_wall > core->now.wall + CLOCK_SLACK_MS &&
                     envelope->wake_wall <= message->timestamp + CLOCK_SLACK_MS;
    return topic->kind == KIND_WAIT ? other_lane(core) : ready_lane(core, envelope, arrival);
}

void arrival_read(struct core *core, struct topic *topic, const struct message *message, struct arrival *out)
{
    *out = (struct arrival){.message = *message, .source = {.topic = topic->name, .message = &out->message}};
    out->source.lane = topic->kind == KIND_USER ? user_lane(core, topic, out) : own_lane(core, topic, message, out);
}

/* ---- The id ---- */

/* Wraps a user's record as the job that the taker would make of it. If it lacks an id, the taker will say so. */
static void address_to_taker(struct core *core, const struct partition *partition, struct arrival *arrival)
{
    struct arrival_space *space = core->arriving;
    struct envelope *envelope = &space->envelope;
    const struct type_policy *type = arrival->taker.type;
    if (arrival->source.carried == NULL)
        *envelope = (struct envelope){
            .topic = partition->topic->name, .partition = partition->number, .handed_over = HANDED_RECORD};
    if (type != NULL && envelope->handed_over == HANDED_RECORD) {
        envelope->type = bytes_of(type->name);
        message_select(&arrival->message, type->tenant, &space->tenant, &envelope->tenant);
        record_id(&arrival->message, type, envelope->topic, (int32_t)envelope->partition, &space->id, &envelope->id);
    }
    arrival->source.carried = envelope;
    arrival->source.id = envelope->id;
}

void arrival_find_id(struct core *core, const struct partition *partition, struct arrival *arrival)
{
    const struct job_type *type = arrival->source.lane->type;
    if (arrival->fate == ARRIVAL_FOREIGN)
        address_to_taker(core, partition, arrival);
    else if (arrival->source.carried == NULL && !job_type_is_other(type))
        arrival_refuse_selection(arrival, &type->policy->id, "no id",
                                 record_id(&arrival->message, type->policy, partition->topic->name, partition->number,
                                           &core->arriving->id, &arrival->source.id));
}
