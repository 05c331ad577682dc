#include "core/store/shards.h"

#include <stdlib.h>

#include "base/arena.h"
#include "base/switches.h"
#include "model/shard.h"

#define OPS_MAX (2 * BATCH_OPS_MAX)
#define LOCK_MARGIN_MS 100 /* For clocks that run at different speeds. */

enum round { ROUND_NONE, ROUND_LIMITS, ROUND_LOCKS, ROUND_GUARDS, ROUND_RECORDS, ROUND_OVER };

/* What a shard last said. */
struct shard {
    uint64_t epoch;     /* 0 until it has answered. */
    int64_t epoch_mono; /* That was made no later than this. */
    int64_t epoch_redis;
    int64_t skew_low_ms; /* Its clock less ours is at least this. */
    uint64_t sequence;
};

/* One batch on its way. */
struct trip {
    struct batch *whole;
    bool heartbeat;
    enum round round;
    size_t awaited;           /* Parts of this round. */
    enum batch_status status; /* The worst of any part. */
    bool wrote;               /* A swap or a claim may have been written. */
    int64_t sent_mono, void_mono;
    struct arena *found; /* NULL until something is. */

    struct batch *parts; /* One for each shard. */
    struct batch_op ops[OPS_MAX];
    uint16_t origins[OPS_MAX]; /* For each of those, its place in the whole. */
    uint64_t clock_epoch;      /* Of the server that gave the time. */
};

struct shards {
    const struct clocks *now;
    uint32_t count;
    struct shard *each;
    struct trip trips[BATCHES_MAX];
    uint64_t submitted, answered;
    struct batch **ready; /* A ring of the parts to send. */
    uint64_t made, sent;
};

struct shards *shards_new(uint32_t count, const struct clocks *now)
{
    struct shards *shards = xcalloc(1, sizeof *shards);
    shards->now = now;
    shards->count = count;
    shards->each = xcalloc(count, sizeof *shards->each);
    shards->ready = xcalloc((size_t)count * BATCHES_MAX, sizeof(struct batch *));
    for (size_t i = 0; i < BATCHES_MAX; i++)
        shards->trips[i].parts = xcalloc(count, sizeof(struct batch));
    return shards;
}

void shards_free(struct shards *shards)
{
    if (shards == NULL)
        return;
    for (size_t i = 0; i < BATCHES_MAX; i++) {
        arena_free(shards->trips[i].found);
        free(shards->trips[i].parts);
    }
    free(shards->each);
    free(shards->ready);
    free(shards);
}

/* 0 until every shard has answered. */
static uint64_t fleet_epoch(const struct shards *shards)
{
    uint64_t epoch = 0;
    for (uint32_t i = 0; i < shards->count; i++) {
        if (shards->each[i].epoch == 0)
            return 0;
        if (i == FIRST_SHARD || !MUTANT(go_by_the_first_shards_epoch))
            epoch ^= epoch_part(i, shards->each[i].epoch);
    }
    return epoch;
}

int64_t shards_meters_since_redis(const struct shards *shards)
{
    return shards->each[FIRST_SHARD].epoch_redis;
}

/* ---- What each round asks ---- */

static const struct batch_op *guarded_by(const struct batch_op *guard)
{
    while (guard->kind == OP_GUARD)
        guard++;
    return guard;
}

/* The first of the operation's guards that differs, or NULL. */
static const struct batch_op *objection_to(const struct batch *whole, const struct batch_op *op)
{
    const struct batch_op *first = NULL;
    for (; op > whole->ops && op[-1].kind == OP_GUARD; op--)
        first = op[-1].result == OP_DIFFERS ? op - 1 : first;
    return first;
}

/* Both rivals make the same key of their two. The one that holds it may take it again. */
static struct batch_op lock_for(const struct batch_op *guard)
{
    const struct batch_op *own = guarded_by(guard);
    struct batch_op lock = {OP_SWAP, .value = {(const char *)own->key, sizeof own->key}, .keep_ms = RIVALS_LOCK_MS};
    for (size_t i = 0; i < sizeof lock.key; i++)
        lock.key[i] = own->key[i] ^ guard->key[i];
    return lock;
}

/* Returns whether the operation has a share in this round. */
static bool share_of(const struct trip *trip, const struct batch_op *op, struct batch_op *out)
{
    if (trip->status != BATCH_OK && op->kind != OP_PUT)
        return false;
    *out = *op;
    if (trip->round == ROUND_LIMITS) {
        out->kind = op->kind == OP_HOLD ? OP_HOLD : OP_TAKE;
        out->expected = (struct bytes){0};
        return op_has_needs(op) || op->kind == OP_HOLD;
    }
    if (trip->round != ROUND_RECORDS) {
        if (op->kind != OP_GUARD || guarded_by(op)->result != OP_OK)
            return false;
        if (trip->round == ROUND_LOCKS)
            *out = lock_for(op);
        return trip->round == ROUND_GUARDS || !MUTANT(guard_across_shards_without_a_lock);
    }
    if (op->kind == OP_GUARD || op->kind == OP_TAKE || op->kind == OP_HOLD || op->result != OP_OK)
        return false;
    out->needs = 0;
    if (op->expected.size == 0 && objection_to(trip->whole, op) != NULL) {
        out->kind = OP_SWAP; /* It only looks for a record of its own. */
        out->value = (struct bytes){0};
    }
    return true;
}

static uint32_t shard_for(const struct shards *shards, const struct trip *trip, const struct batch_op *share)
{
    return trip->round == ROUND_LIMITS ? FIRST_SHARD : shard_of(share->key, shards->count);
}

/* Sorts the round's operations into the parts, keeping their order. */
static void deal(const struct shards *shards, struct trip *trip)
{
    const struct batch *whole = trip->whole;
    struct batch_op share, *next = trip->ops;
    for (uint32_t i = 0; i < shards->count; i++)
        trip->parts[i] = (struct batch){.shard = i};
    for (size_t i = 0; i < whole->op_count; i++)
        if (share_of(trip, &whole->ops[i], &share))
            trip->parts[shard_for(shards, trip, &share)].op_count++;
    for (struct batch *part = trip->parts; part < trip->parts + shards->count; part++) {
        part->ops = next;
        next += part->op_count;
        part->op_count = 0;
    }
    for (size_t i = 0; i < whole->op_count; i++) {
        if (!share_of(trip, &whole->ops[i], &share))
            continue;
        struct batch *part = &trip->parts[shard_for(shards, trip, &share)];
        trip->origins[part->ops - trip->ops + (ptrdiff_t)part->op_count] = (uint16_t)i;
        part->ops[part->op_count++] = share;
    }
}

static void send_part(struct shards *shards, struct trip *trip, struct batch *part)
{
    static struct batch_needs no_needs;
    const struct batch *whole = trip->whole;
    struct shard *shard = &shards->each[part->shard];
    bool limits = trip->round == ROUND_LIMITS;
    part->worker = whole->worker;
    part->sequence = whole->sequence != 0 ? ++shard->sequence : 0;
    part->lease_ms = whole->lease_ms;
    part->epoch = trip->status == BATCH_OK ? shard->epoch : 0;
    if (trip->round == ROUND_RECORDS && trip->void_mono < NEVER && part->op_count > 0)
        part->void_redis = max64(trip->void_mono + shard->skew_low_ms, 1);
    part->meters = whole->meters;
    part->meter_count = limits ? whole->meter_count : 0;
    part->needs = limits ? whole->needs : &no_needs;
    part->needs_count = limits ? whole->needs_count : 1;
    part->all_or_none = whole->all_or_none && batch_suits_all_or_none(part);
    shards->ready[shards->made++ % ((uint64_t)shards->count * BATCHES_MAX)] = part;
    trip->awaited++;
}

static void begin_round(struct shards *shards, struct trip *trip)
{
    trip->round++;
    if (trip->round == ROUND_OVER || trip->status == BATCH_LOST)
        return;
    if (trip->whole->epoch == 0 || trip->whole->epoch != fleet_epoch(shards))
        trip->status = BATCH_EPOCH;
    deal(shards, trip);
    bool to_all = trip->round == ROUND_RECORDS && (trip->heartbeat || trip->status == BATCH_EPOCH);
    for (struct batch *part = trip->parts; part < trip->parts + shards->count; part++)
        if (part->op_count > 0 || (part->shard == FIRST_SHARD ? trip->round == ROUND_LIMITS : to_all))
            send_part(shards, trip, part);
    if (trip->round == ROUND_LOCKS && trip->awaited > 0)
        trip->void_mono = min64(trip->void_mono, shards->now->mono + RIVALS_LOCK_MS - LOCK_MARGIN_MS);
}

static void move_on(struct shards *shards)
{
    enum round most = ROUND_OVER;
    for (uint64_t number = shards->answered; number < shards->submitted; number++) {
        struct trip *trip = &shards->trips[number % BATCHES_MAX];
        while (trip->awaited == 0 && trip->round < most)
            begin_round(shards, trip);
        most = trip->round;
    }
}

void shards_submit(struct shards *shards, struct batch *batch, bool heartbeat)
{
    assert(shards->submitted - shards->answered < BATCHES_MAX);
    struct trip *trip = &shards->trips[shards->submitted++ % BATCHES_MAX];
    trip->whole = batch;
    trip->heartbeat = heartbeat;
    trip->round = ROUND_NONE;
    trip->status = BATCH_OK;
    trip->wrote = false;
    trip->sent_mono = shards->now->mono;
    trip->void_mono = batch->void_redis != 0 ? batch->void_redis - shards->now->skew_high_ms : NEVER;
    arena_free(trip->found);
    trip->found = NULL;
    move_on(shards);
}

struct batch *shards_next_part(struct shards *shards)
{
    return shards->sent < shards->made ? shards->ready[shards->sent++ % ((uint64_t)shards->count * BATCHES_MAX)] : NULL;
}

/* ---- The answers ---- */

static void learn(struct shard *shard, const struct batch *part, int64_t now_mono)
{
    shard->skew_low_ms = part->time_redis - now_mono - 1;
    int64_t epoch_mono = part->epoch_redis - shard->skew_low_ms;
    shard->epoch_mono = part->epoch == shard->epoch ? min64(shard->epoch_mono, epoch_mono) : epoch_mono;
    shard->epoch = part->epoch;
    shard->epoch_redis = part->epoch_redis;
}

static void keep_found(struct trip *trip, struct batch_op *op, const struct batch_op *answer)
{
    op->result = answer->result;
    op->owner_alive = answer->owner_alive;
    if (answer->found.size == 0 || bytes_equal(answer->found, op->expected)) {
        op->found = answer->found.size > 0 ? op->expected : (struct bytes){0};
        return;
    }
    if (trip->found == NULL)
        trip->found = arena_new();
    op->found = (struct bytes){arena_text(trip->found, answer->found), answer->found.size};
}

static void take_op(struct trip *trip, struct batch_op *op, const struct batch_op *answer)
{
    if (trip->round == ROUND_LIMITS) {
        op->result = answer->result;
        op->refused_by = answer->refused_by;
        op->needs_taken = answer->result == OP_OK;
    } else if (trip->round == ROUND_LOCKS) {
        op->result = answer->result;
    } else if (trip->round == ROUND_GUARDS) {
        if (answer->result == OP_DIFFERS)
            keep_found(trip, op, answer);
    } else {
        keep_found(trip, op, answer);
        trip->wrote |= op->kind != OP_PUT && op->result == OP_OK && answer->value.size > 0;
        bool has_none = op->found.size == 0 && (op->result == OP_DIFFERS || op->expected.size == 0);
        if (has_none && objection_to(trip->whole, op) != NULL)
            op->result = OP_UNTRIED;
    }
}

static struct trip *trip_of(struct shards *shards, const struct batch *part)
{
    struct trip *trip = shards->trips;
    while (part != &trip->parts[part->shard])
        trip++;
    return trip;
}

void shards_take_answer(struct shards *shards, const struct batch *part)
{
    struct trip *trip = trip_of(shards, part);
    trip->status = part->status > trip->status ? part->status : trip->status;
    if (part->status != BATCH_LOST) {
        learn(&shards->each[part->shard], part, shards->now->mono);
        if (trip->round == ROUND_LIMITS) {
            trip->whole->time_redis = part->time_redis;
            trip->clock_epoch = part->epoch;
        }
        for (const struct batch_op *op = part->ops; op < part->ops + part->op_count; op++)
            if (part->status == BATCH_OK || op->kind == OP_PUT)
                take_op(trip, &trip->whole->ops[trip->origins[op - trip->ops]], op);
    }
    trip->awaited--;
    move_on(shards);
}

struct batch *shards_next_answered(struct shards *shards)
{
    const struct trip *trip = &shards->trips[shards->answered % BATCHES_MAX];
    if (shards->answered == shards->submitted || trip->round != ROUND_OVER)
        return NULL;
    shards->answered++;
    struct batch *whole = trip->whole;
    uint64_t epoch = fleet_epoch(shards);
    whole->status = trip->status == BATCH_OK && whole->epoch != epoch ? BATCH_EPOCH : trip->status;
    /* One shard refused its part, and another had carried out its own. */
    if (whole->status == BATCH_EPOCH && trip->wrote)
        whole->status = BATCH_LOST;
    /* The first shard was replaced meanwhile, and the time is its predecessor's. */
    if (trip->clock_epoch != shards->each[FIRST_SHARD].epoch && !MUTANT(date_a_new_epoch_by_the_old_clock))
        whole->status = BATCH_LOST;
    whole->epoch = epoch;
    whole->epoch_redis = shards->each[FIRST_SHARD].epoch_redis;
    for (const struct shard *shard = shards->each + 1; shard < shards->each + shards->count; shard++)
        whole->epoch_redis = max64(whole->epoch_redis, shard->epoch_mono + whole->time_redis - trip->sent_mono + 1);
    return whole;
}
