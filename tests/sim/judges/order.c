/* order.c: the judge of `order`: the jobs of one key run one at a time, in the order in which they were written. */
#include "tests/sim/judges/judges.h"

/* Its later payload may be the one that runs, in that one's turn. */
static bool has_two_turns(const struct op *op)
{
    return has_two_payloads(op) && op->type->order.parks;
}

/* A person's redrive is outside the order, and a reconciler has no effect. */
static bool is_in_order(const struct attempt *attempt)
{
    return !attempt->reconcile && attempt->grant.redrives == 0;
}

static void judge_ahead(struct sim *sim, const struct op *op, struct op *ahead)
{
    if (has_two_turns(ahead))
        return;
    if (ahead->ended < 0 && !ahead->deleted)
        sim_fail(sim, op, "out of order: %s, before it with the same key, has not ended", ahead->id);
    /* Its ending released the key, whatever a second copy that came after a loss is doing now. */
    if (ahead->repeated && was_lost(sim, ahead))
        return;
    if (ahead->deleted || ahead->done || ahead->rejected)
        return;
    if (ahead->type->order.strict && !ahead->dropped && !ahead->discarded)
        sim_fail(sim, op, "out of order: %s, before it with the same key, awaits a decision", ahead->id);
    for (const struct attempt *other = ahead->attempts; other != NULL; other = other->earlier)
        if (is_in_order(other) && is_running(sim, other))
            sim_fail(sim, op, "out of order: %s, before it with the same key, is still running", ahead->id);
}

void judge_order(struct sim *sim, const struct attempt *attempt)
{
    struct op *op = attempt->op;
    if (!op->type->ordered || !is_in_order(attempt) || op->fire_time != 0)
        return;
    if (source_of(sim, attempt)->log->life > 0)
        return; /* Until a new log is noticed, it is read from its middle. */
    tally(sim, TALLY_ORDERED);
    for (struct op *ahead = op->ahead; ahead != NULL; ahead = ahead->ahead)
        judge_ahead(sim, op, ahead);
    if (was_lost(sim, op) || op->deleted || op->unrecorded || has_two_turns(op))
        return;
    for (const struct op *behind = op->behind; behind != NULL; behind = behind->behind)
        for (const struct attempt *other = behind->attempts; other != NULL; other = other->earlier)
            if (is_in_order(other))
                sim_fail(sim, op, "out of order: %s, after it with the same key, has run already", behind->id);
}
