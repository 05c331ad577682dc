/* calls.c: the judge of each call as it begins: it is claimed, due, not paused and not held up. The judges of repeats,
 * order and the rest are asked from here. */
#include "tests/sim/judges/judges.h"

#define QUIET_WAIT_MS (5 * SECOND)   /* Enough for a few rebalances at the start, and far less than a flood takes. */
#define RECALL_WAIT_MS (15 * SECOND) /* For the last Retry-After, a trial and a recall. */

static bool is_paused(const struct sim *sim, const struct attempt *attempt)
{
    const struct pause *pause = &attempt->process->pause;
    const char *names[] = {[PAUSE_ALL] = "",
                           [PAUSE_TENANT] = tenant_names[attempt->op->tenant],
                           [PAUSE_TYPE] = attempt->op->type->name,
                           [PAUSE_DEPENDENCY] = sim->policy->dependencies[attempt->dependency].name};
    return attempt->began > attempt->process->paused_since && bytes_is(pause->name, names[pause->kind]);
}

/* What holds for a question to the reconciler too. */
static void judge_permission(struct sim *sim, const struct attempt *attempt)
{
    const struct op *op = attempt->op;
    const struct copy *copy = source_of(sim, attempt);
    if (attempt->grant.time < 0)
        sim_fail(sim, op, "a call began without a claim");
    if (attempt->grant.unrecorded) {
        tally(sim, TALLY_UNRECORDED);
        if (!type_in(attempt->process->edition->setup, op->type)->keeps_nothing ||
            (copy->parent.copy != 0 && !op->written_as->repeated))
            sim_fail(sim, op, "it is called with no record, and needs one");
    }
    if (copy->log->owner != attempt->process)
        sim_fail(sim, op, "%s began a call for a partition that it no longer owns", attempt->process->name);
    if (attempt->deadline <= sim->now || attempt->deadline > attempt->grant.time + op->type->attempt_ms)
        sim_fail(sim, op, "a call began past its deadline, or has too long");
    if (sim->now + sim->skew_max < op->not_before && copy->redrives == 0)
        sim_fail(sim, op, "early: it is not due until %.3f", in_seconds(op->not_before));
    if (sim->now + sim->skew_max - sim->skew_min < op->due && copy->redrives == 0)
        sim_fail(sim, op, "early: its `delay` lasts until %.3f", in_seconds(op->due));
    if (is_paused(sim, attempt))
        sim_fail(sim, op, "a call began while it was paused");
}

static void judge_wait(struct sim *sim, const struct op *op)
{
    if (sim->flood && !op->floods && op->attempts == NULL && sim->now > op->written + QUIET_WAIT_MS)
        sim_fail(sim, op, "a flood held it up for %lld ms", (long long)(sim->now - op->written));
    if (sim->flood == FLOOD_BROKEN && sim->now > max64(op->written, sim->heals_at) + RECALL_WAIT_MS)
        sim_fail(sim, op, "it starts %lld ms after its receiver came back", (long long)(sim->now - sim->heals_at));
}

void judge_call(struct sim *sim, struct attempt *attempt, const struct call *call)
{
    struct op *op = attempt->op;
    const struct copy *copy = source_of(sim, attempt);
    if (copy->op->written_as != op->written_as) {
        sim_fail(sim, op, "the call does not carry its record's headers");
        return;
    }
    judge_permission(sim, attempt);
    if (call->target > 0)
        tally(sim, TALLY_FALLBACKS);
    if (call->reconcile) {
        tally(sim, TALLY_RECONCILES);
        if (op->attempts == NULL)
            tally(sim, TALLY_DOUBTED);
        return;
    }
    if (sim->calm && op->expires != 0 && attempt->deadline > op->expires && copy->redrives == 0)
        sim_fail(sim, op, "an attempt outlives the producer's deadline");
    judge_wait(sim, op);
    if (op->cancel == CANCEL_PROMISED)
        sim_fail(sim, op, "it starts, although the answer was `cancelled`");
    if (op->type->supersede.kind != SELECT_DEFAULT)
        judge_overtaken(sim, attempt);
    op->begun_or_ended = min64(op->begun_or_ended, sim->now);
    judge_repeat(sim, attempt);
    judge_order(sim, attempt);
    if (op->twin != NULL)
        judge_twin(sim, attempt);
    if (op->run != NULL)
        judge_step(sim, op);
}

void judge_company(struct sim *sim, const struct handling *bundle, const struct attempt *attempt)
{
    struct op *op = attempt->op;
    for (size_t i = 0; i < bundle->count; i++) {
        const struct attempt *other = bundle->attempts[i];
        if (other->op == op)
            sim_fail(sim, op, "it is in one batch twice");
        if (other->op->type != op->type || (op->type->tenanted && other->op->tenant != op->tenant) ||
            other->deadline != attempt->deadline)
            sim_fail(sim, op, "its batch holds %s, which has another job type, tenant or deadline", other->op->id);
    }
}
