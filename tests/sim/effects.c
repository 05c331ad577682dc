/* effects.c: one digest of all that the cores do in a run, to show that a refactoring has changed none of it. */
#include "tests/sim/sim.h"

static void add_bytes(struct sim *sim, struct bytes bytes)
{
    sim->effects = digest_fast(bytes, sim->effects + (bytes.data == NULL));
}

#define ADD_NUMBERS(sim, ...)                                                                                          \
    add_bytes(sim, (struct bytes){(const char *)(const int64_t[]){__VA_ARGS__}, sizeof((const int64_t[]){__VA_ARGS__})})

static void add_message(struct sim *sim, const struct message *message)
{
    add_bytes(sim, message->key);
    add_bytes(sim, message->value);
    for (size_t i = 0; i < message->header_count; i++) {
        add_bytes(sim, message->headers[i].name);
        add_bytes(sim, message->headers[i].value);
    }
}

static void add_batch(struct sim *sim, const struct batch *batch)
{
    ADD_NUMBERS(sim, batch->shard, (int64_t)batch->sequence, batch->lease_ms, batch->void_redis, batch->all_or_none,
                (int64_t)batch->epoch);
    for (const struct batch_op *op = batch->ops; op < batch->ops + batch->op_count; op++) {
        ADD_NUMBERS(sim, op->kind, op->keep_ms, op->needs);
        add_bytes(sim, (struct bytes){(const char *)op->key, sizeof op->key});
        add_bytes(sim, op->expected);
        add_bytes(sim, op->value);
    }
    for (const struct batch_meter *meter = batch->meters; meter < batch->meters + batch->meter_count; meter++) {
        ADD_NUMBERS(sim, meter->kind, meter->held, (int64_t)(meter->adjust * 1000), (int64_t)(meter->gain * 1000));
        add_bytes(sim, meter->name);
    }
}

void effects_add(struct sim *sim, const struct process *process, const struct effect *effect)
{
    ADD_NUMBERS(sim, sim->now, (int64_t)process->host->index, effect->kind);
    switch (effect->kind) {
    case EFFECT_SEEK:
        ADD_NUMBERS(sim, effect->seek.reader, effect->seek.offset);
        break;
    case EFFECT_COMMIT:
        for (size_t i = 0; i < effect->commits->count; i++)
            add_bytes(sim, effect->commits->items[i].metadata);
        break;
    case EFFECT_STORE:
        add_batch(sim, effect->batch);
        break;
    case EFFECT_PUBLISH:
        ADD_NUMBERS(sim, effect->publish.partition);
        add_bytes(sim, bytes_of(effect->publish.topic));
        add_message(sim, &effect->publish.message);
        break;
    case EFFECT_CALL: {
        const struct call *call = &effect->call;
        ADD_NUMBERS(sim, (int64_t)call->type, (int64_t)call->target, call->reconcile, call->degraded, call->attempt,
                    call->deadline_wall, call->first_attempt_wall, call->fire_wall);
        add_bytes(sim, call->id);
        add_bytes(sim, call->body);
        break;
    }
    case EFFECT_FETCH:
        ADD_NUMBERS(sim, effect->fetch.job_at, effect->fetch.result_at);
        break;
    case EFFECT_CANCEL:
        break;
    case EFFECT_LOG:
        ADD_NUMBERS(sim, effect->log.level);
        add_bytes(sim, bytes_of(effect->log.message));
        add_bytes(sim, effect->log.id);
        add_bytes(sim, effect->log.detail);
        break;
    }
}
