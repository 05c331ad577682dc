/* cancels.c: a person who cancels jobs as `penstock cancel` does, and the judge of what they were told. */
#include "model/cancellation.h"
#include "tests/sim/redis_model.h"
#include "tests/sim/sim.h"

static void add_key(const struct sim *sim, const struct op *op, unsigned char key[OPERATION_KEY_SIZE])
{
    const char *name = op->run != NULL ? op->type->workflow->name : op->type->name;
    operation_key(sim->policy->name, bytes_of(name), bytes_of(tenant_names[op->tenant]), bytes_of(op->id), key);
}

void cancels_follow(struct sim *sim, struct process *process, void *data)
{
    if (process->host->kafka_cut_until <= sim->now) {
        unsigned char(*keys)[OPERATION_KEY_SIZE] = xcalloc(sim->op_count + 1, sizeof *keys);
        size_t count = 0;
        for (const struct op *op = sim->ops; op != NULL; op = op->previous)
            if (op->cancel != CANCEL_UNASKED && type_has_topic(op->type))
                add_key(sim, op, keys[count++]);
        if (count > process->cancellations)
            core_set_cancellations(process->core, keys, count);
        else
            free(keys);
        process->cancellations = count;
        core_confirm_shapes(process->core, sim->now + process->clock);
    }
    sim_at(sim, sim->now + draw(sim, 100, mishap(sim, FAULT_SLOW) ? 5 * SECOND : SECOND), cancels_follow, process,
           data);
}

static void judge_untouched(struct sim *sim, struct op *op, const char *claim)
{
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        if (attempt->open)
            sim_fail(sim, op, "%s, but the attempt of %.3f may have taken effect", claim,
                     (double)attempt->began / SECOND);
}

void judge_cancelled(struct sim *sim, struct op *op)
{
    tally(sim, TALLY_CANCELLED);
    if (op->cancel == CANCEL_UNASKED)
        sim_fail(sim, op, "it is dropped as cancelled, and nobody cancelled it");
    /* After a loss, a second copy knows nothing of what the first did. */
    if (!is_lost(sim, op, 0) || op->copies == 1)
        judge_untouched(sim, op, "it is dropped as cancelled");
}

static void mark(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct op *op = data;
    uint32_t shard = shard_of(op->key, sim->policy->shards);
    struct redis_model *model = sim->shards[shard].model;
    int64_t now_redis = redis_clock(sim, shard);
    struct record record = {0};
    struct buf marked = {0};
    sim->pending--;
    (void)record_unpack(redis_model_get(model, op->key, now_redis), &record);
    if (cancellation_mark(&record, &marked)) {
        redis_model_set(model, op->key, buf_bytes(&marked));
        op->stored = sim->now;
        (void)record_unpack(buf_bytes(&marked), &record);
        TRACE(sim, NULL, op, "its record is marked");
    }
    /* An ending that is saved has been judged, and a record that has expired is past what is promised. */
    uint64_t epoch = redis_model_epoch(model);
    bool expired = is_lost(sim, op, 0) && op->type->keep_ms < DAY;
    if (sim->policy->shards == 1 && op->run == NULL && epoch != 0 && !expired && !record_ended(&record) &&
        !(op->repeated && is_lost(sim, op, 0)) &&
        cancellation_judge(&record, epoch, epoch == sim->trusted_epoch && !op->type->keeps_nothing) ==
            CANCEL_CANCELLED) {
        tally(sim, TALLY_TOLD_CANCELLED);
        TRACE(sim, NULL, op, "the person is told that it is cancelled");
        op->cancel = CANCEL_PROMISED;
        judge_untouched(sim, op, "the answer is `cancelled`");
    }
    buf_free(&marked);
}

static void cancel_step(struct sim *sim, struct op *op)
{
    op->cancel = CANCEL_ASKED;
    if (mishap(sim, FAULT_BATCH))
        return;
    sim->pending++;
    sim_at(sim, sim->now + sim_latency(sim), mark, NULL, op);
}

static void cancel(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct op *op = data;
    sim->pending--;
    TRACE(sim, NULL, op, "a person cancels it");
    if (op->run == NULL)
        cancel_step(sim, op);
    for (size_t i = 0; op->run != NULL && i < SIM_TYPES_MAX; i++)
        if (op->run[i] != NULL && !op->run[i]->type->compensates)
            cancel_step(sim, op->run[i]);
}

void cancels_consider(struct sim *sim, struct op *op)
{
    if (sim->cancel_percent == 0 || !chance(sim, sim->cancel_percent))
        return;
    sim->pending++;
    sim_at(sim, sim->now + draw(sim, 0, chance(sim, 40) ? 50 : 30 * SECOND), cancel, NULL, op);
}
