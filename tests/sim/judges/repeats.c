/* repeats.c: the judge of blind retries. An attempt is open while it may have taken effect for all that the fleet has
 * been told, and no other may begin meanwhile. */
#include "tests/sim/judges/judges.h"

/* Whether `reading` carries on from the attempt: it is of the same record, or of one that was made from that record
 * afterwards. Anything else is a second copy, which only Redis can tell about the attempt. */
static bool follows(const struct sim *sim, struct reading reading, const struct attempt *attempt)
{
    int64_t made = NEVER;
    while (reading.copy != 0 && reading.copy != attempt->reading.copy) {
        made = sim->copies[reading.copy]->made;
        reading = sim->copies[reading.copy]->parent;
    }
    return reading.copy != 0 && reading.tenure >= attempt->reading.tenure && made >= attempt->began;
}

/* The edge of promise 2: a second copy that comes after the record expired or was lost. */
static bool is_excused(struct sim *sim, struct attempt *attempt, bool second_copy)
{
    if (!second_copy || !was_lost_since(sim, attempt->op, attempt->grant.time))
        return false;
    tally(sim, TALLY_SECOND_COPIES);
    TRACE(sim, NULL, attempt->op, "(that is a second copy, and the record was lost)");
    attempt->open = false;
    attempt->op->second_copy = true;
    return true;
}

void judge_against(struct sim *sim, const struct attempt *attempt, struct attempt *earlier, const char *harm)
{
    if (earlier->open && !is_excused(sim, earlier, !follows(sim, attempt->reading, earlier)))
        sim_fail(sim, attempt->op, "%s: the attempt of %.3f may have taken effect", harm, in_seconds(earlier->began));
}

void judge_repeat(struct sim *sim, struct attempt *attempt)
{
    struct op *op = attempt->op;
    uint32_t count = 1;
    for (struct attempt *earlier = op->attempts; earlier != NULL; earlier = earlier->earlier) {
        if (earlier->reconcile)
            continue;
        if (earlier->accepted && earlier->open && op->pending && !was_lost(sim, op) &&
            earlier->grant.redrives == attempt->grant.redrives)
            sim_fail(sim, op, "it is tried again while it is pending");
        if (op->type->on_unknown != UNKNOWN_RETRY)
            judge_against(sim, attempt, earlier, "blind retry");
        count += earlier->grant.redrives == attempt->grant.redrives && !earlier->split;
        if (sim->calm && sim->now < earlier->over + earlier->result.retry_after_ms && !earlier->stubborn &&
            earlier->grant.redrives == attempt->grant.redrives && !was_lost(sim, op))
            sim_fail(sim, op, "a retry came before its Retry-After");
    }
    attempt->retry = count > 1U + op->unrecorded && !was_lost(sim, op);
    if (op->type->retry.max_attempts != 0 && count > op->type->retry.max_attempts + op->unrecorded &&
        !was_lost(sim, op))
        sim_fail(sim, op, "it has had more than max_attempts");
    tally(sim, count > 1 ? TALLY_RETRIES : TALLY_ATTEMPTS);
}

void judge_result(struct sim *sim, const struct attempt *attempt)
{
    enum penstock_outcome outcome = attempt->result.outcome;
    if (outcome == PENSTOCK_DONE && attempt->stubborn && record_is_entry(attempt->op->state) &&
        attempt->op->undecided) {
        attempt->op->closer.process = attempt->process;
        attempt->op->closer.job = attempt->job;
    }
    /* Such an ending is durable in the commit that passes it. */
    if (outcome == PENSTOCK_DONE && (attempt->grant.unrecorded || (attempt->op->unrecorded && attempt->op->repeated))) {
        attempt->op->done = true;
        attempt->op->ended = NEVER;
        attempt->op->written_as->bodies_seen |= body_bit(source_of(sim, attempt)->message.value);
    }
    bool harmless = outcome != PENSTOCK_UNKNOWN && outcome != PENSTOCK_DONE && outcome != PENSTOCK_PENDING;
    for (struct attempt *other = attempt->op->attempts; other != NULL; other = other->earlier) {
        bool settled = attempt->began >= other->deadline + attempt->op->type->settle_ms;
        if (outcome == PENSTOCK_ABSENT && other->open && settled) {
            tally(sim, TALLY_ABSENT);
            other->open = false;
        }
        if ((other == attempt && harmless) || (attempt->reconcile && outcome == PENSTOCK_REJECTED))
            other->open = false;
    }
}

void judge_untouched(struct sim *sim, struct op *op, const char *claim)
{
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        if (attempt->open)
            sim_fail(sim, op, "%s, but the attempt of %.3f may have taken effect", claim, in_seconds(attempt->began));
}

void judge_not_applied(struct sim *sim, const struct copy *entry)
{
    struct op *op = entry->op;
    for (struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier) {
        if (!attempt->open || attempt->grant.redrives > entry->redrives)
            continue;
        /* A later owner's attempt on the same record shows that this worker should have kept quiet. */
        bool later = attempt->reading.tenure > entry->parent.tenure;
        bool stale = later && attempt->reading.copy == entry->parent.copy;
        /* After a loss, a second copy may run while this entry is on its way; and any copy may publish its ending. */
        bool apart = !follows(sim, entry->parent, attempt);
        if (stale || !(is_excused(sim, attempt, apart || op->repeated || (op->fire_time != 0 && op->type->pending)) ||
                       (apart && was_lost(sim, op))))
            sim_fail(sim, op, "its entry says `applied: no`, but the attempt of %.3f may have taken effect",
                     in_seconds(attempt->began));
    }
}

void judge_dropped_untouched(struct sim *sim, struct op *op, const char *claim)
{
    /* After a loss, a second copy knows nothing of what the first did. */
    if (!was_lost(sim, op) || op->copies == 1)
        judge_untouched(sim, op, claim);
}
