/* latest.c: the judge of `supersede`: the latest of its kind runs, and no earlier one starts once that was read. */
#include "tests/sim/judges/judges.h"

static bool are_rivals(const struct op *op, const struct op *other)
{
    return other != op && other->type == op->type && other->tenant == op->tenant && other->slot == op->slot &&
           other->bodies_written != 0;
}

void judge_raise(struct sim *sim, const struct batch_op *raise)
{
    struct latest latest;
    memcpy(&latest, raise->value.data, sizeof latest);
    for (struct op *op = sim->ops; op != NULL; op = op->previous) {
        if (op->type == NULL || operation_digest(op->key) != le64toh(latest.words[LATEST_OPERATION]))
            continue;
        TRACE(sim, NULL, op, "is the latest");
        op->raised = min64(op->raised, sim->now);
    }
}

void judge_overtaken(struct sim *sim, const struct attempt *attempt)
{
    const struct op *op = attempt->op;
    if (op->attempts != NULL || attempt->grant.redrives > 0 || attempt->numbered || sim->any_loss || op->repeated ||
        op->begun_or_ended != NEVER || op->fire_time != 0)
        return;
    for (const struct op *other = sim->ops; other != NULL; other = other->previous) {
        bool remembered = attempt->grant.time + (sim->skew_max != sim->skew_min ? 10 * MINUTE : 0) <
                          max64(other->not_before, other->due) + op->type->keep_ms;
        if (are_rivals(op, other) && other->number > op->number && other->raised < attempt->grant.time && remembered)
            sim_fail(sim, op, "it starts, although %s had superseded it", other->id);
    }
}

/* Its producer has written it since then, and before it had begun or ended, as far as Redis knew. */
static bool is_new_since(struct sim *sim, struct op *op, int64_t since)
{
    for (size_t i = 0; i < sim->copy_count; i++) {
        const struct copy *copy = sim->copies[i];
        if (copy->op == op && copy->parent.copy == 0 && copy->made >= since && copy->made <= op->last_written &&
            (op->begun_or_ended >= copy->made - SECOND || was_lost(sim, op)))
            return true;
    }
    return false;
}

void judge_superseded(struct sim *sim, struct op *op)
{
    bool has_cause = op->fire_time != 0;
    tally(sim, TALLY_SUPERSEDED);
    for (struct op *other = sim->ops; other != NULL; other = other->previous)
        has_cause |= are_rivals(op, other) && (other->number > op->number || is_new_since(sim, other, op->written));
    if (!has_cause)
        sim_fail(sim, op, "it is dropped as superseded, and nothing new came after it");
    judge_dropped_untouched(sim, op, "it is dropped as superseded");
}

void judge_survivor(struct sim *sim, const struct op *op)
{
    for (const struct op *other = sim->ops; other != NULL; other = other->previous)
        if (are_rivals(op, other) && other->last_written >= op->last_written)
            return;
    /* Its second payload may have met a claim of the first, which makes it a conflict even if that is taken back. */
    if (has_two_payloads(op) && (op->type->skip_conflicts || op->bodies_in_conflict != 0))
        return;
    if (op->fire_time == 0 && !sim->any_loss && op->type->keep_ms == DAY && !sim->loses_logs)
        sim_fail(sim, op, "it is the latest of its kind, and stays superseded");
}
