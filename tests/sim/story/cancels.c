/* cancels.c: a person who cancels jobs as `penstock cancel` does, and what that command promises them. */
#include "model/cancellation.h"
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/redis_model.h"
#include "tests/sim/story/story.h"

static void add_key(const struct sim *sim, const struct op *op, unsigned char key[OPERATION_KEY_SIZE])
{
    const char *name = op->run != NULL ? op->type->workflow->name : op->type->name;
    operation_key(sim->policy->name, bytes_of(name), bytes_of(tenant_names[op->tenant]), bytes_of(op->id), key);
}

void cancels_follow(struct sim *sim, struct process *process, void *data)
{
    if (!is_cut_off(sim, process)) {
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

static void mark(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct op *op = data;
    uint32_t shard = shard_of_op(sim, op);
    struct redis_model *model = sim->shards[shard].model;
    int64_t now_redis = redis_clock(sim, shard);
    struct record record = {0};
    struct buf marked = {0};
    sim->awaited--;
    (void)record_unpack(redis_model_get(model, op->key, now_redis), &record);
    if (cancellation_mark(&record, &marked)) {
        redis_model_set(model, op->key, buf_bytes(&marked));
        op->stored = sim->now;
        (void)record_unpack(buf_bytes(&marked), &record);
        TRACE(sim, NULL, op, "its record is marked");
    }
    /* An ending that is saved has been judged, and a record that has expired is past what is promised. */
    uint64_t epoch = redis_model_epoch(model);
    bool expired = was_lost(sim, op) && op->type->keep_ms < DAY;
    if (sim->policy->shards == 1 && op->run == NULL && epoch != 0 && !expired && !record_ended(&record) &&
        !(op->repeated && was_lost(sim, op)) &&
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
    sim->awaited++;
    sim_at(sim, sim->now + sim_latency(sim), mark, NULL, op);
}

static void cancel(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct op *op = data;
    sim->awaited--;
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
    sim->awaited++;
    sim_at(sim, sim->now + draw(sim, 0, chance(sim, 40) ? 50 : 30 * SECOND), cancel, NULL, op);
}
