/* promises.c: the judge of each operation: not lost, not retried blindly, in order, never early, and not held up. */
#include "base/switches.h"
#include "tests/sim/sim.h"

#define QUIET_WAIT_MS (5 * SECOND)   /* Enough for a few rebalances at the start, and far less than a flood takes. */
#define RECALL_WAIT_MS (15 * SECOND) /* For the last Retry-After, a trial and a recall. */

bool is_lost(struct sim *sim, struct op *op, int64_t since)
{
    int64_t lost = redis_lost_at(sim, op);
    return lost >= 0 && lost >= since;
}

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
    if (!second_copy || !is_lost(sim, attempt->op, attempt->grant.time))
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
        sim_fail(sim, attempt->op, "%s: the attempt of %.3f may have taken effect", harm,
                 (double)earlier->began / SECOND);
}

static void judge_repeat(struct sim *sim, struct attempt *attempt)
{
    struct op *op = attempt->op;
    uint32_t count = 1;
    for (struct attempt *earlier = op->attempts; earlier != NULL; earlier = earlier->earlier) {
        if (earlier->reconcile)
            continue;
        if (earlier->accepted && earlier->open && op->pending && !is_lost(sim, op, 0) &&
            earlier->grant.redrives == attempt->grant.redrives)
            sim_fail(sim, op, "it is tried again while it is pending");
        if (op->type->on_unknown != UNKNOWN_RETRY)
            judge_against(sim, attempt, earlier, "blind retry");
        count += earlier->grant.redrives == attempt->grant.redrives && !earlier->split;
        if (sim->calm && sim->now < earlier->over + earlier->result.retry_after_ms && !earlier->stubborn &&
            earlier->grant.redrives == attempt->grant.redrives && !is_lost(sim, op, 0))
            sim_fail(sim, op, "a retry came before its Retry-After");
    }
    attempt->retry = count > 1U + op->unrecorded && !is_lost(sim, op, 0);
    if (op->type->retry.max_attempts != 0 && count > op->type->retry.max_attempts + op->unrecorded &&
        !is_lost(sim, op, 0))
        sim_fail(sim, op, "it has had more than max_attempts");
    tally(sim, count > 1 ? TALLY_RETRIES : TALLY_ATTEMPTS);
}

static void judge_order(struct sim *sim, const struct attempt *attempt)
{
    struct op *op = attempt->op;
    if (!op->type->ordered || attempt->grant.redrives > 0 || op->fire_time != 0)
        return;
    if (sim->copies[attempt->reading.copy]->log->life > 0)
        return; /* Until a new log is noticed, it is read from its middle. */
    tally(sim, TALLY_ORDERED);
    for (struct op *ahead = op->ahead; ahead != NULL; ahead = ahead->ahead) {
        if (ahead->bodies_written == 3 && ahead->type->order.parks)
            continue; /* Its later payload may be the one that runs, in that one's turn. */
        if (ahead->ended < 0 && !ahead->deleted)
            sim_fail(sim, op, "out of order: %s, before it with the same key, has not ended", ahead->id);
        /* Its ending released the key, whatever a second copy that came after a loss is doing now. */
        if (ahead->repeated && is_lost(sim, ahead, 0))
            continue;
        if (ahead->type->order.strict && !ahead->done && !ahead->rejected && !ahead->dropped && !ahead->discarded &&
            !ahead->deleted)
            sim_fail(sim, op, "out of order: %s, before it with the same key, awaits a decision", ahead->id);
        for (const struct attempt *other = ahead->attempts; other != NULL; other = other->earlier)
            if (!other->reconcile && other->grant.redrives == 0 && other->over > sim->now && !ahead->deleted &&
                !ahead->done && !ahead->rejected && other->process->heard + MINUTE > sim->now)
                sim_fail(sim, op, "out of order: %s, before it with the same key, is still running", ahead->id);
    }
    if (is_lost(sim, op, 0) || op->deleted || op->unrecorded || (op->bodies_written == 3 && op->type->order.parks))
        return;
    for (const struct op *behind = op->behind; behind != NULL; behind = behind->behind)
        for (const struct attempt *other = behind->attempts; other != NULL; other = other->earlier)
            if (!other->reconcile && other->grant.redrives == 0)
                sim_fail(sim, op, "out of order: %s, after it with the same key, has run already", behind->id);
}

static bool is_paused(const struct sim *sim, const struct attempt *attempt)
{
    const struct pause *pause = &attempt->process->pause;
    const char *names[] = {[PAUSE_ALL] = "",
                           [PAUSE_TENANT] = tenant_names[attempt->op->tenant],
                           [PAUSE_TYPE] = attempt->op->type->name,
                           [PAUSE_DEPENDENCY] = sim->policy->dependencies[attempt->dependency].name};
    return attempt->began > attempt->process->paused_since && bytes_is(pause->name, names[pause->kind]);
}

void judge_call(struct sim *sim, struct attempt *attempt, const struct call *call)
{
    struct op *op = attempt->op;
    const struct copy *copy = sim->copies[attempt->reading.copy];
    if (copy->op->written_as != op->written_as) {
        sim_fail(sim, op, "the call does not carry its record's headers");
        return;
    }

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
        sim_fail(sim, op, "early: it is not due until %.3f", (double)op->not_before / SECOND);
    if (sim->now + sim->skew_max - sim->skew_min < op->due && copy->redrives == 0)
        sim_fail(sim, op, "early: its `delay` lasts until %.3f", (double)op->due / SECOND);
    if (is_paused(sim, attempt))
        sim_fail(sim, op, "a call began while it was paused");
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
    if (sim->flood && !op->floods && op->attempts == NULL && sim->now > op->written + QUIET_WAIT_MS)
        sim_fail(sim, op, "a flood held it up for %lld ms", (long long)(sim->now - op->written));
    if (sim->flood == FLOOD_BROKEN && sim->now > max64(op->written, sim->heals_at) + RECALL_WAIT_MS)
        sim_fail(sim, op, "it starts %lld ms after its receiver came back", (long long)(sim->now - sim->heals_at));
    if (op->cancel == CANCEL_PROMISED)
        sim_fail(sim, op, "it starts, although the answer was `cancelled`");
    if (op->type->supersede.kind != SELECT_DEFAULT)
        judge_overtaken(sim, attempt);
    op->begun_or_ended = op->begun_or_ended != 0 ? op->begun_or_ended : sim->now + 1;
    judge_repeat(sim, attempt);
    judge_order(sim, attempt);
    if (op->twin != NULL)
        judge_twin(sim, attempt);
    if (op->run != NULL)
        judge_step(sim, op);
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
        attempt->op->written_as->bodies_seen |= body_bit(sim->copies[attempt->reading.copy]->message.value);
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

static bool has_cause_for_doubt(const struct sim *sim, const struct op *op)
{
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        if (attempt->stubborn || attempt->accepted || attempt->result.outcome == PENSTOCK_UNKNOWN)
            return true;
    /* With `keep: off`, only a partition's last commit lifts the doubt, and that needs Redis and Kafka to answer. It
     * also needs a record for each call, and two copies of one operation cannot both have that. */
    for (const struct op *other = sim->ops; other != NULL; other = other->previous)
        if (other->repeated && other->unrecorded)
            return true;
    return op->type->keep_ms <= sim->now || (sim->keeps_nothing && !sim->smooth);
}

void judge_write(struct sim *sim, struct op *op, struct bytes before, const struct record *record)
{
    struct record old;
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
    if (op->superseded)
        op->begun_or_ended = 0;
    else if (op->begun_or_ended == 0 && (record->unknown || record_ended(record)))
        op->begun_or_ended = sim->now + 1;
    for (unsigned i = 0; i < 2 && record_ended(record) && record->state < RECORD_DEAD; i++)
        op->written_as->bodies_seen |= op->written_as->fingerprints[i] == record->fingerprint ? 1U << i : 0;
    if (record->state == RECORD_DONE) {
        if (gateway_ledger(sim, op) != PENSTOCK_DONE && !op->vouched)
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

/* For how long, at most, calls for parked jobs have filled the room that the process has for such jobs. */
static int64_t room_full_ms(const struct sim *sim, const struct process *process, int64_t since)
{
    int64_t held_ms = 0;
    for (const struct attempt *attempt = sim->attempts; attempt != NULL; attempt = attempt->previous)
        if (attempt->process == process && sim->copies[attempt->reading.copy]->parked)
            held_ms += max64(min64(attempt->over, sim->now) - max64(attempt->began, since), 0);
    return held_ms / visitors_max(sim);
}

static void judge_pending_entry(struct sim *sim, const struct process *process, const struct copy *entry,
                                const struct envelope *envelope)
{
    struct op *op = entry->op;
    const struct attempt *last = op->attempts;
    if (last != NULL && last->accepted && !switches.tight && op->type->reconciles && !op->repeated &&
        (sim->calm || last->began > sim->heals_at)) {
        int64_t excused_ms = sim->skew_max - sim->skew_min + room_full_ms(sim, process, last->began);
        if (sim->now - last->began > MINUTE + excused_ms)
            sim_fail(sim, op, "it was pending for a minute, and its reconciler was never asked");
    }
    if (envelope->reason == REASON_FAILED && last != NULL && last->grant.redrives < entry->redrives && !op->repeated &&
        !is_lost(sim, op, 0))
        sim_fail(sim, op, "its redrive failed without an attempt");
}

void judge_entry(struct sim *sim, const struct process *process, const struct copy *entry,
                 const struct envelope *envelope, const struct message *job)
{
    struct op *op = entry->op;
    const struct copy *first = entry;
    while (first->parent.copy != 0 && sim->copies[first->parent.copy]->op->written_as == op->written_as)
        first = sim->copies[first->parent.copy];
    if (op->written_as->bodies_written != 0) {
        const struct message *original = &first->message;
        bool same = bytes_equal(job->key, original->key) && bytes_equal(job->value, original->value) &&
                    job->header_count == original->header_count;
        for (size_t i = 1; same && i < job->header_count; i++)
            same = bytes_equal(job->headers[i].name, original->headers[i].name) &&
                   bytes_equal(job->headers[i].value, original->headers[i].value);
        bool renumbered = first->log->life > 0;
        if (!same || (envelope->offset != original->offset && !renumbered) ||
            !bytes_is(envelope->topic, first->log->topic))
            sim_fail(sim, op, "its entry does not keep the record as it was written");
    }
    bool flawed = envelope->reason == REASON_INVALID || envelope->reason == REASON_UNMATCHED;
    if (envelope->reason == REASON_UNMATCHED && op->type != NULL)
        judge_unmatched(sim, process, entry);
    else if (flawed != (op->type == NULL))
        sim_fail(sim, op, "its entry has the wrong reason, %s", reason_name(envelope->reason));
    if (envelope->record.size > 0 && sim->copies[entry->parent.copy]->log->owner != process)
        sim_fail(sim, op, "%s files an entry from a partition that it no longer owns", process->name);
    if (op->type != NULL && op->type->pending)
        judge_pending_entry(sim, process, entry, envelope);
    if (envelope->reason == REASON_FAILED && op->type != NULL && !op->type->compensates)
        judge_failed(sim, op);
    bool nameless = envelope->reason == REASON_UNMATCHED && op->repeated; /* It speaks of its own copy alone. */
    if (envelope->unknown || envelope->reason == REASON_CONFLICT || nameless)
        return;
    for (struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier) {
        if (!attempt->open || attempt->grant.redrives > entry->redrives)
            continue;
        /* A later owner's attempt on the same record shows that this worker should have kept quiet. */
        bool later = attempt->reading.tenure > entry->parent.tenure;
        bool stale = later && attempt->reading.copy == entry->parent.copy;
        /* After a loss, a second copy may run while this entry is on its way; and any copy may publish its ending. */
        bool apart = !follows(sim, entry->parent, attempt);
        if (stale || !(is_excused(sim, attempt, apart || op->repeated || (op->fire_time != 0 && op->type->pending)) ||
                       (apart && is_lost(sim, op, 0))))
            sim_fail(sim, op, "its entry says `applied: no`, but the attempt of %.3f may have taken effect",
                     (double)attempt->began / SECOND);
    }
}

void judge_filed(struct sim *sim, const struct copy *entry, const struct envelope *envelope)
{
    struct op *op = entry->op, *written = op->written_as;
    written->bodies_seen |= body_bit(entry->message.value);
    if (envelope->reason == REASON_CRASHES)
        tally(sim, TALLY_POISONED);
    if (envelope->reason == REASON_CONFLICT)
        written->bodies_in_conflict |= body_bit(entry->message.value);
    /* After a loss each of two payloads can meet the other's record. Both are then with a person. */
    if (envelope->reason != REASON_CONFLICT || (written->bodies_in_conflict == 3 && is_lost(sim, op, 0)))
        op->ended = max64(op->ended, entry->redrives);
    else if (written->bodies_written != 3 && op->run == NULL)
        sim_fail(sim, op, "it is called a conflict, and has only one payload");
}

/* Either twin's ending will do, but a person's decision must be carried out on the one that it was about. */
static bool has_ended(const struct op *op, const struct op *twin)
{
    return op->ended >= op->redrives || (op->redrives == 0 && twin != NULL && twin->ended >= twin->redrives);
}

void judge_passed(struct sim *sim, const struct copy *copy)
{
    struct op *op = copy->op;
    TRACE(sim, copy->log->owner, op, "commits past copy %u", copy->number);
    if (--op->live_copies > 0 || op->deleted || (op->twin != NULL && op->twin->live_copies > 0))
        return;
    /* During a deploy each of two payloads can meet the other's record, under the two job types. */
    if (op->twin != NULL && op->type->skip_conflicts && op->written_as->bodies_written == 3)
        return;
    if (!has_ended(op, op->twin) || (op->twin != NULL && !has_ended(op->twin, op)))
        sim_fail(sim, op, "lost: its last copy is committed, and it has no durable ending");
}

void judge_ending(struct sim *sim)
{
    for (struct op *op = sim->ops; op != NULL; op = op->previous) {
        if (op->copies == 0 || op->deleted)
            continue;
        judge_sequel(sim, op);
        if (op->type == NULL)
            continue;
        bool skipped = op->twin != NULL && op->twin->type->kind == TYPE_SKIP && op->twin->ended >= 0;
        if (op->superseded)
            judge_survivor(sim, op);
        bool replaced = op->type->supersede.kind != SELECT_DEFAULT && op->bodies_seen != 0;
        if ((op->bodies_written & ~op->bodies_seen) != 0 && !op->type->skip_conflicts && !skipped && !replaced)
            sim_fail(sim, op, "lost: one of its payloads was neither run nor filed");
        if (op->state < RECORD_DONE && !(op->state == RECORD_NONE && op->unrecorded) && !is_lost(sim, op, 0) &&
            !op->stranded && op->twin == NULL)
            sim_fail(sim, op, "its record is left unfinished");
        if (op->closer.process != NULL && op->closer.process->core != NULL && op->done && !is_lost(sim, op, 0))
            sim_fail(sim, op, "its entry stays open, although its late result came");
        if (op->fire_time != 0 && op->run == NULL && !op->marked)
            sim_fail(sim, op, "the schedule was never told that it ended");
        int effects = 0;
        for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
            effects += attempt->lands;
        if (effects > 1 && op->type->on_unknown != UNKNOWN_RETRY && !op->second_copy)
            sim_fail(sim, op, "it took effect %d times", effects);
    }
}
