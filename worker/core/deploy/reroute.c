#include "core/deploy/reroute.h"

#include "core/deploy/others.h"
#include "core/dispatch/lane.h"
#include "core/read/cursor.h"

/* The entries that judged some records, as a bit for each. */
typedef uint64_t entry_set;
_Static_assert(CURSORS_MAX <= 64, "each entry has a bit");

/* NULL stands for records of no job type. */
static uint64_t digest_of(const struct type_policy *type)
{
    return type_digest(bytes_of(type != NULL ? type->name : ""));
}

static size_t entry_of(const struct checkpoint *checkpoint, const struct type_policy *type)
{
    for (size_t i = 1; i < checkpoint->count; i++)
        if (checkpoint->entries[i].scope.kind == SCOPE_TYPE && checkpoint->entries[i].scope.digest == digest_of(type))
            return i;
    return 0;
}

/* A lane's digest does not tell its type, so each may be this one's. */
static entry_set lanes_of(const struct checkpoint *checkpoint, const struct type_policy *type)
{
    entry_set lanes = 0;
    for (size_t i = 1; i < checkpoint->count && type != NULL && type->tenanted; i++)
        lanes |= (entry_set)(checkpoint->entries[i].scope.kind == SCOPE_LANE) << i;
    return lanes;
}

static entry_set entries_of(const struct checkpoint *checkpoint, const struct type_policy *type)
{
    return (entry_set)1 << entry_of(checkpoint, type) | lanes_of(checkpoint, type);
}

static void raise_horizon(struct checkpoint_entry *entry, int64_t horizon)
{
    ranges_add(&entry->unfinished, min64(entry->horizon, horizon), horizon);
    ranges_sort(&entry->unfinished);
    entry->horizon = max64(entry->horizon, horizon);
}

/* Afterwards `into` has as finished only what all of them have, and as never started likewise. */
static void widen(struct checkpoint_entry *into, const struct checkpoint *from, entry_set set)
{
    for (size_t i = 0; i < from->count; i++) {
        const struct checkpoint_entry *other = &from->entries[i];
        if ((set >> i & 1) == 0)
            continue;
        int64_t horizon = max64(into->horizon, other->horizon);
        ranges_add_all(&into->unfinished, &other->unfinished, NEVER);
        ranges_add(&into->unfinished, min64(into->horizon, other->horizon), horizon);
        ranges_sort(&into->unfinished);
        into->horizon = horizon;
        into->doubt = max64(into->doubt, other->doubt);
    }
}

static void copy_entry(struct checkpoint_entry *to, const struct checkpoint_entry *from, struct scope scope)
{
    *to = (struct checkpoint_entry){scope, from->horizon, from->doubt, to->unfinished};
    ranges_clear(&to->unfinished);
    ranges_add_all(&to->unfinished, &from->unfinished, NEVER);
}

/* A job type of this worker's, or NULL, takes records that `donors` judged. */
struct gain {
    const struct type_policy *type;
    entry_set donors;
    bool is_new; /* It had no records before, and so no lanes. */
};

/* Returns whether finished jobs will be read again. */
static bool take_in(struct checkpoint *out, const struct checkpoint *old, struct gain gain)
{
    size_t own = entry_of(old, gain.type);
    entry_set lanes = gain.is_new ? 0 : lanes_of(old, gain.type);
    if (gain.donors == 0 || (gain.donors == (entry_set)1 << own && lanes == 0))
        return false;
    bool adds = own == 0 && out->count < CURSORS_ALLOWED; /* With no room, the main entry covers it. */
    size_t base = gain.is_new && adds ? (size_t)__builtin_ctzll(gain.donors) : own;
    if (adds)
        copy_entry(&out->entries[own = out->count++], &old->entries[base],
                   (struct scope){SCOPE_TYPE, digest_of(gain.type)});
    widen(&out->entries[own], old, gain.donors);
    for (size_t i = 1; i < old->count; i++)
        if (lanes >> i & 1)
            widen(&out->entries[i], old, gain.donors);
        else if (lanes_of(old, gain.type) >> i & 1) /* It may be left over from before the type was removed. */
            raise_horizon(&out->entries[i], out->entries[own].horizon);
    return gain.donors != (entry_set)1 << base || lanes != 0;
}

static bool is_routed_to(const struct routing *routing, const struct type_policy *type)
{
    for (size_t i = 0; i < routing->count; i++)
        if (digest_of(routing->types[i]) == digest_of(type))
            return true;
    return false;
}

static struct gain gain_in_users_topic(const struct checkpoint *old, const struct routing *before,
                                       const struct routing *now, const struct type_policy *type)
{
    struct gain gain = {type, 0, type != NULL && !is_routed_to(before, type)};
    for (size_t i = 0; i <= before->count; i++)
        if (routing_may_move(before, before->types[i], now, type))
            gain.donors |= entries_of(old, before->types[i]);
    return gain;
}

/* There a job names its type, and one that a worker does not know is of none. Any shape may have been the owner. */
static struct gain gain_in_ready_topic(const struct core *core, const struct checkpoint *old,
                                       const struct type_policy *type)
{
    const struct shapes *shapes = core->others->shapes;
    struct gain gain = {type, 0, false};
    /* Before a loss, the time was another server's, and may be ahead of every time that is known now. */
    bool dated = old->epoch == core->redis.epoch;
    for (const struct shape *shape = shapes->items; shape < shapes->items + shapes->count; shape++) {
        const struct policy *theirs = &shape->policy;
        if (dated && !others_was_live_since(core, shape, old->since_redis))
            continue;
        if (type != NULL && policy_type(theirs, bytes_of(type->name)) == NULL)
            gain.donors |= entries_of(old, NULL);
        for (size_t i = 0; type == NULL && i < theirs->type_count; i++)
            if (policy_type(core->policy, bytes_of(theirs->types[i].name)) == NULL)
                gain.donors |= entries_of(old, &theirs->types[i]);
    }
    return gain;
}

static const struct routing *find_routing(const struct core *core, struct topic *topic, uint64_t digest)
{
    others_route(core, topic);
    for (size_t i = 0; i < topic->other_count; i++)
        if (topic->others[i].routing.digest == digest)
            return &topic->others[i].routing;
    return NULL;
}

bool reroute_is_due(const struct topic *topic, const struct checkpoint *checkpoint)
{
    return checkpoint->count > 1 && (checkpoint->routing != topic->routing.digest || topic->kind == KIND_READY);
}

bool reroute_checkpoint(const struct core *core, struct topic *topic, struct checkpoint *checkpoint)
{
    bool ready = topic->kind == KIND_READY;
    if (!reroute_is_due(topic, checkpoint) || MUTANT(keep_the_old_lanes))
        return true;
    const struct routing *before = ready ? NULL : find_routing(core, topic, checkpoint->routing);
    if (!ready && before == NULL)
        return false;

    struct checkpoint out = *checkpoint;
    memset(out.entries, 0, sizeof out.entries);
    for (size_t i = 0; i < checkpoint->count; i++)
        copy_entry(&out.entries[i], &checkpoint->entries[i], checkpoint->entries[i].scope);
    bool rereads = false;
    for (size_t i = 0; i <= topic->type_count; i++) {
        const struct type_policy *type = NULL;
        if (i < topic->type_count)
            type = ready ? &core->policy->types[i] : topic->routing.types[i];
        rereads |= take_in(&out, checkpoint,
                           ready ? gain_in_ready_topic(core, checkpoint, type)
                                 : gain_in_users_topic(checkpoint, before, &topic->routing, type));
    }
    if (rereads)
        out.since_redis = out.oldest_redis;
    bool may_have_lost = core->redis.epoch == 0 || core->redis.epoch_redis > out.oldest_redis;
    if (rereads && (may_have_lost || others_left_no_records(core, topic, out.oldest_redis)))
        out.epoch = NO_SUCH_EPOCH; /* Redis may not know that some of them have finished. */
    checkpoint_free(checkpoint);
    *checkpoint = out;
    return true;
}

static size_t unbound_lane(const struct partition *partition, const uint64_t *digest)
{
    for (size_t i = 1; i < partition->cursor_count; i++) {
        const struct cursor *cursor = partition->cursors[i];
        if (cursor->scope.kind == SCOPE_LANE && cursor->lane == NULL &&
            (digest == NULL || *digest == cursor->scope.digest))
            return i;
    }
    return 0;
}

void reroute_drop_old_lane(struct core *core, struct partition *partition, const struct message *message)
{
    struct topic *topic = partition->topic;
    if (topic->kind != KIND_USER || unbound_lane(partition, NULL) == 0 || MUTANT(keep_a_removed_types_lane))
        return;
    others_route(core, topic);
    struct buf scratch = {0};
    for (size_t i = 0; i < topic->other_count; i++) {
        const struct type_policy *type = routing_match(&topic->others[i].routing, message, &scratch);
        if (type == NULL || !type->tenanted || is_routed_to(&topic->routing, type))
            continue;
        struct bytes tenant = {0};
        message_select(message, type->tenant, &scratch, &tenant);
        uint64_t digest = lane_digest(digest_of(type), tenant);
        size_t index = unbound_lane(partition, &digest);
        if (index != 0)
            cursor_remove(core, partition, index);
    }
    buf_free(&scratch);
}
