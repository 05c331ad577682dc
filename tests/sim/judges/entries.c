/* entries.c: the judge of dead letters and review items: each keeps its record untouched, and gives a true reason. */
#include "base/switches.h"
#include "tests/sim/judges/judges.h"

static void judge_failed(struct sim *sim, struct op *op)
{
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        if (attempt->result.outcome == PENSTOCK_FAILED && !attempt->split)
            return;
    if (op->attempts != NULL && op->attempts->split)
        sim_fail(sim, op, "it is dead as failed, and only its batch as a whole has failed");
}

/* For how long, at most, calls have filled the process's slots, or its room for parked jobs. */
static int64_t room_full_ms(const struct sim *sim, const struct process *process, int64_t since)
{
    int64_t calls_ms = 0, parked_ms = 0;
    for (const struct attempt *attempt = sim->attempts; attempt != NULL; attempt = attempt->previous) {
        int64_t held_ms = min64(attempt->over, sim->now) - max64(attempt->began, since);
        if (attempt->process != process || held_ms <= 0)
            continue;
        calls_ms += held_ms;
        parked_ms += source_of(sim, attempt)->parked ? held_ms : 0;
    }
    return max64(calls_ms / sim->policy->slots, parked_ms / visitors_max(sim));
}

static void judge_pending_entry(struct sim *sim, const struct process *process, const struct copy *entry,
                                const struct envelope *envelope)
{
    struct op *op = entry->op;
    const struct attempt *last = op->attempts;
    if (last != NULL && last->accepted && !switches.tight && op->type->reconciles && !op->repeated &&
        last->grant.redrives == entry->redrives && (sim->calm || last->began > sim->heals_at)) {
        int64_t since = max64(last->began, sim->struck_until);
        if (sim->now - since > MINUTE + sim->skew_max - sim->skew_min + room_full_ms(sim, process, since))
            sim_fail(sim, op, "it was pending for a minute, and its reconciler was never asked");
    }
    if (envelope->reason == REASON_FAILED && last != NULL && last->grant.redrives < entry->redrives && !op->repeated &&
        !was_lost(sim, op))
        sim_fail(sim, op, "its redrive failed without an attempt");
}

static void judge_kept(struct sim *sim, const struct copy *entry, const struct envelope *envelope,
                       const struct message *job)
{
    const struct op *written = entry->op->written_as;
    if (written->bodies_written == 0)
        return; /* No producer wrote it. */
    const struct copy *first = entry;
    while (first->parent.copy != 0 && parent_of(sim, first)->op->written_as == written)
        first = parent_of(sim, first);
    const struct message *original = &first->message;
    bool same = bytes_equal(job->key, original->key) && bytes_equal(job->value, original->value) &&
                job->header_count == original->header_count;
    for (size_t i = 1; same && i < job->header_count; i++)
        same = bytes_equal(job->headers[i].name, original->headers[i].name) &&
               bytes_equal(job->headers[i].value, original->headers[i].value);
    bool renumbered = first->log->life > 0;
    if (!same || (envelope->offset != original->offset && !renumbered) || !bytes_is(envelope->topic, first->log->topic))
        sim_fail(sim, entry->op, "its entry does not keep the record as it was written");
}

void judge_entry(struct sim *sim, const struct process *process, const struct copy *entry,
                 const struct envelope *envelope, const struct message *job)
{
    struct op *op = entry->op;
    judge_kept(sim, entry, envelope, job);
    bool flawed = envelope->reason == REASON_INVALID || envelope->reason == REASON_UNMATCHED;
    if (envelope->reason == REASON_UNMATCHED && op->type != NULL)
        judge_unmatched(sim, process, entry);
    else if (flawed != (op->type == NULL))
        sim_fail(sim, op, "its entry has the wrong reason, %s", reason_name(envelope->reason));
    if (envelope->record.size > 0 && parent_of(sim, entry)->log->owner != process)
        sim_fail(sim, op, "%s files an entry from a partition that it no longer owns", process->name);
    if (op->type != NULL && op->type->pending)
        judge_pending_entry(sim, process, entry, envelope);
    if (envelope->reason == REASON_FAILED && op->type != NULL && !op->type->compensates)
        judge_failed(sim, op);
    bool nameless = envelope->reason == REASON_UNMATCHED && op->repeated; /* It speaks of its own copy alone. */
    if (!envelope->unknown && envelope->reason != REASON_CONFLICT && !nameless)
        judge_not_applied(sim, entry);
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
    if (envelope->reason != REASON_CONFLICT || (written->bodies_in_conflict == BOTH_BODIES && was_lost(sim, op)))
        op->ended = max64(op->ended, entry->redrives);
    else if (!has_two_payloads(written) && op->run == NULL)
        sim_fail(sim, op, "it is called a conflict, and has only one payload");
}
