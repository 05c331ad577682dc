/* records.c: the judge of what workers write to Redis. It also notes the endings that those writes make durable. */
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"

static bool moved_after_its_cancellation(const struct sim *sim, const struct op *op)
{
    return op->cancel != CANCEL_UNASKED && op->attempts != NULL &&
           source_of(sim, op->attempts)->log->tenure != op->attempts->reading.tenure;
}

static bool has_cause_for_doubt(const struct sim *sim, const struct op *op)
{
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        if (attempt->stubborn || attempt->accepted || attempt->result.outcome == PENSTOCK_UNKNOWN)
            return true;
    /* With `keep: off`, only a partition's last commit lifts the doubt, and that needs Redis and Kafka to answer. It
     * also needs a record for each call, which neither a second copy nor a job that was marked as cancelled can get. */
    for (const struct op *other = sim->ops; other != NULL; other = other->previous)
        if (other->unrecorded && (other->repeated || moved_after_its_cancellation(sim, other)))
            return true;
    return op->type->keep_ms <= sim->now || (sim->keeps_nothing && !sim->smooth);
}

static void judge_cancelled(struct sim *sim, struct op *op)
{
    tally(sim, TALLY_CANCELLED);
    if (op->cancel == CANCEL_UNASKED)
        sim_fail(sim, op, "it is dropped as cancelled, and nobody cancelled it");
    judge_dropped_untouched(sim, op, "it is dropped as cancelled");
}

static void judge_ending_record(struct sim *sim, struct op *op, const struct record *record)
{
    if (record->state == RECORD_DONE) {
        if (receiver_ledger(sim, op) != PENSTOCK_DONE && !op->vouched)
            sim_fail(sim, op, "it is recorded as done, and never took effect");
        op->done = true;
        op->ended = NEVER;
    } else if (record->state == RECORD_REJECTED || record->state == RECORD_DROPPED) {
        op->dropped |= record->state == RECORD_DROPPED;
        if (record->reason == REASON_CANCELLED)
            judge_cancelled(sim, op);
        else if (record->reason == REASON_SUPERSEDED)
            judge_superseded(sim, op);
        else if (record->state == RECORD_DROPPED && op->type->kind != TYPE_SKIP && op->type->drop_ms == 0)
            sim_fail(sim, op, "it was dropped, and no policy says so");
        if (record->state == RECORD_DROPPED && op != op->written_as && op->type->kind == TYPE_SKIP)
            judge_drop(sim, op->written_as);
        op->rejected = op->rejected || record->state == RECORD_REJECTED;
        op->ended = max64(op->ended, record->redrives);
    }
}

static bool was_attempted(const struct op *op)
{
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        if (!attempt->reconcile)
            return true;
    return false;
}

void judge_write(struct sim *sim, struct op *op, struct bytes before, const struct record *record)
{
    struct record old = {0};
    if (record_unpack(before, &old) && old.state == RECORD_DONE && record->state != RECORD_DONE)
        sim_fail(sim, op, "`done` was overwritten");
    if (sim->calm && record->state == RECORD_DONE && op->copies == 1 && op->attempts != NULL &&
        op->attempts->earlier == NULL && op->attempts->grant.unrecorded && !op->attempts->stubborn &&
        sim->host_count == 1 && op->attempts->over < op->attempts->deadline)
        sim_fail(sim, op, "it was done at its first attempt with `keep: off`, and has a record");
    if (sim->gentle && record->unknown && !has_cause_for_doubt(sim, op))
        sim_fail(sim, op, "it is called unknown, and nothing has happened that would make it so");
    op->state = record->state;
    op->pending = record->pending && !record_ended(record);
    op->superseded = record->reason == REASON_SUPERSEDED;
    bool doubt_lifted = old.unknown && !record_has_begun(record) && !was_attempted(op);
    if (op->superseded || doubt_lifted)
        op->begun_or_ended = NEVER;
    if (!op->superseded && (record->unknown || record_ended(record)))
        op->begun_or_ended = min64(op->begun_or_ended, sim->now);
    for (unsigned i = 0; i < 2 && record_ended(record) && record->state < RECORD_DEAD; i++)
        op->written_as->bodies_seen |= op->written_as->fingerprints[i] == record->fingerprint ? 1U << i : 0;
    judge_ending_record(sim, op, record);
}
