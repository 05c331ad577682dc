/* redis.c: the way to the Redis model and back, on which batches are delayed and lost. */
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/redis_model.h"
#include "tests/sim/story/story.h"

struct exchange {
    struct process *process;
    struct batch *original;
    struct batch copy; /* It may reach Redis after the core has given up on it, or died. */
    int64_t sent;
    bool lost;
};

int64_t redis_clock(const struct sim *sim, uint32_t shard)
{
    return sim->origin + sim->now + sim->shards[shard].skew;
}

static void trace_meters(struct sim *sim, const struct process *process, const struct batch *batch)
{
    for (size_t i = 0; i < batch->meter_count; i++) {
        const struct batch_meter *meter = &batch->meters[i];
        if (meter->kind == METER_BUDGET && batch->op_count > 0)
            DETAIL(sim, process, NULL, "adds %.1f to the retry budget; %.1f are left", meter->gain + meter->adjust,
                   meter->left);
        else if (meter->kind == METER_PERMITS)
            DETAIL(sim, process, NULL, "reports %u of %.*s, for %lld ms; %.0f are left", meter->held,
                   BYTES_ARG(meter->name), (long long)batch->lease_ms, meter->left);
    }
}

/* Keeps what it found for the answer, and shows the judges what it did. */
static void note_op(struct sim *sim, const struct exchange *exchange, struct batch_op *op)
{
    bool is_put = op->kind == OP_PUT;
    op->found = op->result == OP_DIFFERS || is_put ? sim_keep(sim, op->found) : (struct bytes){0};
    if (op->result == OP_OK && op->kind == OP_TAKE && !exchange->lost)
        watch_take(sim, exchange->process, op);
    else if (op->result == OP_OK && op->kind == OP_RAISE)
        judge_raise(sim, op);
    else if (op->result == OP_OK && op->kind != OP_TAKE && op->value.size > 0)
        watch_write(sim, exchange->process, op);
    if (op->result == OP_NO_ROOM)
        tally(sim, TALLY_FULL_BATCHES);
    if (op->result == OP_REFUSED)
        tally(sim, TALLY_REFUSALS);
    if (exchange->copy.all_or_none && !is_put)
        tally(sim, op->result == OP_OK ? TALLY_CLAIMED_AT_ONCE : TALLY_UNTRIED);
}

static void batch_arrives(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct exchange *exchange = data;
    struct process *process = exchange->process;
    struct batch *batch = &exchange->copy;
    const struct shard *shard = &sim->shards[batch->shard];
    redis_model_set_full(shard->model, shard->full_until > sim->now);
    redis_model_run(shard->model, batch, redis_clock(sim, batch->shard), &sim->answers);
    bool heard = batch->status == BATCH_OK;
    exchange->lost |= batch->status == BATCH_LOST;
    if (heard && batch->shard == FIRST_SHARD) {
        process->heard = max64(process->heard, exchange->sent);
        bool only_a_probe = batch->op_count + batch->meter_count == 0; /* Of whether Redis is back. */
        if (exchange->sent > process->cap_heard && !only_a_probe)
            process->cap_reported = min64(process->cap_reported, sim->now);
    }
    if (batch->void_redis != 0 && batch->time_redis >= batch->void_redis)
        tally(sim, TALLY_VOID_BATCHES);
    if (exchange->lost)
        DETAIL(sim, process, NULL, "a batch arrives whose answer is lost");
    if (heard)
        trace_meters(sim, process, batch);
    if (sim->trusted_epoch == 0 && batch->status != BATCH_LOST && batch->shard == FIRST_SHARD)
        sim->trusted_epoch = batch->epoch;
    /* Puts come first, and take effect even if the rest is refused. */
    for (size_t i = 0; i < batch->op_count; i++)
        if (batch->ops[i].kind == OP_PUT)
            note_op(sim, exchange, &batch->ops[i]);
    for (size_t i = 0; i < batch->op_count && heard; i++)
        if (batch->ops[i].kind != OP_PUT)
            note_op(sim, exchange, &batch->ops[i]);
}

static void batch_answered(struct sim *sim, struct process *process, void *data)
{
    const struct exchange *exchange = data;
    const struct batch *answer = &exchange->copy;
    struct batch *batch = exchange->original;
    batch->status = exchange->lost ? BATCH_LOST : answer->status;
    if (exchange->lost) {
        DETAIL(sim, process, NULL, "has no answer from Redis");
    } else {
        batch->epoch = answer->epoch;
        batch->time_redis = answer->time_redis;
        batch->epoch_redis = answer->epoch_redis;
        for (size_t i = 0; i < batch->op_count; i++) {
            batch->ops[i].result = answer->ops[i].result;
            batch->ops[i].found = answer->ops[i].found;
            batch->ops[i].owner_alive = answer->ops[i].owner_alive;
            batch->ops[i].refused_by = answer->ops[i].refused_by;
        }
        for (size_t i = 0; i < batch->meter_count; i++) {
            batch->meters[i].left = answer->meters[i].left;
            batch->meters[i].wait_ms = answer->meters[i].wait_ms;
        }
    }
    uint64_t epoch = core_epoch(process->core);
    core_stored(process->core, batch);
    if (epoch != core_epoch(process->core) && !is_cut_off(sim, process))
        deploy_tell(sim, process);
    if (epoch == 0 && sim->trusted_epoch != 0)
        core_trust_epoch(process->core, sim->trusted_epoch);
}

static void *duplicate(struct sim *sim, const void *array, size_t size)
{
    return size > 0 ? memcpy(sim_alloc(sim, size), array, size) : NULL;
}

static struct batch copy_batch(struct sim *sim, const struct batch *batch)
{
    struct batch copy = *batch;
    copy.ops = duplicate(sim, batch->ops, batch->op_count * sizeof *batch->ops);
    copy.meters = duplicate(sim, batch->meters, batch->meter_count * sizeof *batch->meters);
    copy.needs = duplicate(sim, batch->needs, batch->needs_count * sizeof *batch->needs);
    for (size_t i = 0; i < copy.op_count; i++) {
        copy.ops[i].expected = sim_keep(sim, copy.ops[i].expected);
        copy.ops[i].value = sim_keep(sim, copy.ops[i].value);
    }
    for (size_t i = 0; i < copy.meter_count; i++)
        copy.meters[i].name = sim_keep(sim, copy.meters[i].name);
    return copy;
}

void redis_send(struct sim *sim, struct process *process, struct batch *batch)
{
    struct exchange *exchange = sim_alloc(sim, sizeof *exchange);
    int64_t *last_batch = &process->last_batch[batch->shard], *last_answer = &process->last_answer[batch->shard];
    bool cut = max64(process->host->redis_cut_until, sim->shards[batch->shard].cut_until) > sim->now;
    *exchange = (struct exchange){.process = process, .original = batch, .lost = cut || mishap(sim, FAULT_BATCH)};
    exchange->sent = sim->now;
    int64_t arrives = max64(*last_batch, sim->now + sim_latency(sim));
    int64_t answered = arrives + (exchange->lost ? draw(sim, 0, SECOND) : sim_latency(sim));
    *last_batch = arrives;
    *last_answer = max64(*last_answer, answered);
    if (exchange->lost)
        tally(sim, TALLY_LOST_BATCHES);
    if (!exchange->lost || (!cut && chance(sim, 60))) {
        /* What was sent on a connection that has been given up can be overtaken by what is sent on the next. */
        if (exchange->lost && allowed(sim, FAULT_STRAY) && chance(sim, 50)) {
            arrives = answered + draw(sim, 0, 5 * SECOND);
            tally(sim, TALLY_STRAY_BATCHES);
        }
        exchange->copy = copy_batch(sim, batch);
        sim_at(sim, arrives, batch_arrives, NULL, exchange);
    }
    sim_at(sim, *last_answer, batch_answered, process, exchange);
}
