#include "core/deploy/others.h"

#include "base/digest.h"
#include "base/switches.h"
#include "core/log_event.h"
#include "model/steps.h"

/* A worker stays off the ready topic twice as long each time, since its return may take the partitions away from the
 * worker that it made way for. */
#define ASIDE_FIRST_MS 30000
#define ASIDE_MAX_MS 1800000
#define ANY_CLOCK_SLACK_MS 3600000

static const struct shapes no_shapes = {.ready_partitions = 1};

struct others *others_new(void)
{
    struct others *others = xcalloc(1, sizeof *others);
    others->shapes = &no_shapes;
    others->known_mono = NEVER;
    return others;
}

void others_free(struct others *others)
{
    free(others);
}

void core_set_shapes(struct core *core, const struct shapes *shapes)
{
    struct others *others = core->others;
    others->shapes = shapes;
    others->version++;
    bool still_wanted = false;
    for (const struct shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++)
        still_wanted |= shape->digest == others->aside.for_shape && shape->reads_ready;
    if (!still_wanted)
        others->aside.until_mono = others->aside.length_ms = 0;
}

void core_confirm_shapes(struct core *core, int64_t known_mono)
{
    core->others->known_mono = known_mono;
}

bool others_are_known(const struct core *core)
{
    return core->now.mono - core->others->known_mono < SHAPES_STALE_MS || MUTANT(drop_by_stale_shapes);
}

void others_route(const struct core *core, struct topic *topic)
{
    const struct shapes *shapes = core->others->shapes;
    if (topic->others_version == core->others->version)
        return;
    topic->others_version = core->others->version;
    topic_forget_others(topic);
    topic->unrecorded_until_wall = 0;
    topic->others = xcalloc(shapes->count + 1, sizeof *topic->others);
    for (const struct shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++) {
        struct routing routing = routing_of(&shape->policy, topic->name);
        if (routing_keeps_nothing(&routing))
            topic->unrecorded_until_wall = max64(topic->unrecorded_until_wall, shape->until_wall);
        if (routing.count > 0 && !routing_is_same(&routing, &topic->routing))
            topic->others[topic->other_count++] = (struct other_routing){shape, routing};
        else
            free(routing.types);
    }
}

/* ---- Takers ---- */

/* A shape that has gone still has a claim on the records that were there for it. Against a `skip`, only if it came
 * after this worker's and was rolled back: a deploy that removes a job type means its records to be skipped. */
static bool has_a_claim(const struct shapes *shapes, const struct shape *shape, const struct message *message,
                        bool skips)
{
    bool rolled_back = shape->first_wall > shapes->own_first_wall && !MUTANT(drop_what_a_rolled_back_deploy_wanted);
    return shape_is_live(shape) || (message->timestamp <= shape->until_wall && (rolled_back || !skips));
}

struct taker others_taker_of_record(const struct core *core, struct topic *topic, const struct message *message,
                                    bool skips, struct buf *scratch)
{
    others_route(core, topic);
    for (size_t i = 0; i < topic->other_count && !MUTANT(drop_what_another_would_run); i++) {
        const struct shape *shape = topic->others[i].shape;
        if (!has_a_claim(core->others->shapes, shape, message, skips))
            continue;
        const struct type_policy *type = routing_match(&topic->others[i].routing, message, scratch);
        if (type_runs(type))
            return (struct taker){shape, type};
    }
    return (struct taker){0};
}

struct taker others_taker_of_job(const struct core *core, const struct envelope *envelope)
{
    const struct shapes *shapes = core->others->shapes;
    for (const struct shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++) {
        const struct type_policy *type = policy_type(&shape->policy, envelope->type);
        if (shape_is_live(shape) && type != NULL && steps_suit(envelope->steps, type) &&
            (envelope->handed_over != HANDED_RECORD || type_reads(type, envelope->topic)) &&
            !MUTANT(kill_what_another_would_run))
            return (struct taker){shape, type};
    }
    return (struct taker){0};
}

void others_step_aside(struct core *core, const struct shape *shape)
{
    struct others *others = core->others;
    if (!shape->reads_ready || !core_wants_ready(core))
        return;
    others->aside.for_shape = shape->digest;
    others->aside.length_ms = clamp64(2 * others->aside.length_ms, ASIDE_FIRST_MS, ASIDE_MAX_MS);
    others->aside.until_mono = core->now.mono + others->aside.length_ms;
    log_event_add(core, (struct log_event){.level = PENSTOCK_INFO,
                                           .message = "leaves the ready topic for a while to workers of another "
                                                      "configuration, which can run the jobs in it"});
}

bool core_wants_ready(const struct core *core)
{
    return core->now.mono >= core->others->aside.until_mono;
}

/* ---- What earlier owners went by ---- */

bool others_was_live_since(const struct core *core, const struct shape *shape, int64_t since_redis)
{
    return shape_is_live(shape) ||
           earliest_redis_from_wall(&core->now, shape->until_wall) + SHAPES_CLOCK_SLACK_MS >= since_redis;
}

int64_t others_least_keep_ms(const struct core *core, const struct type_policy *type, int64_t since_redis)
{
    const struct shapes *shapes = core->others->shapes;
    int64_t least_ms = type->keep_ms;
    for (const struct shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++) {
        const struct type_policy *theirs = policy_type(&shape->policy, bytes_of(type->name));
        if (theirs != NULL && others_was_live_since(core, shape, since_redis) && !MUTANT(go_by_todays_keep))
            least_ms = min64(least_ms, theirs->keep_ms);
    }
    return least_ms;
}

bool others_left_no_records(const struct core *core, struct topic *topic, int64_t since)
{
    others_route(core, topic);
    return topic->keeps_nothing ||
           (topic->unrecorded_until_wall + ANY_CLOCK_SLACK_MS >= since && !MUTANT(forget_that_keep_was_off));
}

struct bytes others_steps(const struct core *core, uint64_t digest)
{
    const struct shapes *shapes = core->others->shapes;
    for (const struct shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++)
        for (size_t i = 0; i < shape->workflow_count; i++)
            if (digest_fast(shape->steps[i], 0) == digest)
                return shape->steps[i];
    return (struct bytes){0};
}
