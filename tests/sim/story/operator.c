/* operator.c: a person who pauses work, reloads the configuration and decides entries, and who tells the truth. */
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

#define REDRIVES_MAX 3

struct decision {
    struct decision *previous;
    uint64_t name;
    struct copy *entry;
    bool closed;
};

static enum verdict choose(struct sim *sim, const struct op *op, const struct envelope *envelope, bool dead)
{
    if (envelope->reason == REASON_APPROVAL || envelope->reason == REASON_EVENT) {
        static const enum verdict answers[] = {VERDICT_REJECTED, VERDICT_EXPIRED, VERDICT_EXTENDED};
        tally(sim, TALLY_APPROVALS);
        return chance(sim, 65) ? VERDICT_DONE : answers[draw_index(sim, COUNT_OF(answers))];
    }
    if (dead)
        return VERDICT_REDRIVE;
    if (op->type->kind == TYPE_APPROVAL || op->type->kind == TYPE_EVENT)
        return VERDICT_DONE;
    if (chance(sim, 15))
        return VERDICT_EXPIRED;
    if (op->type->reconciles && chance(sim, 30))
        return VERDICT_RECHECK;
    if (op->run != NULL && op->attempts != NULL && op->attempts->stubborn && op->attempts->job != NULL)
        return VERDICT_REJECTED; /* The handler hangs, and the person gives up on it. */
    enum penstock_outcome truth = receiver_ledger(sim, op);
    if (truth == PENSTOCK_DONE || (op->twin != NULL && receiver_ledger(sim, op->twin) == PENSTOCK_DONE))
        return VERDICT_DONE;
    return truth == PENSTOCK_ABSENT && chance(sim, 80) ? VERDICT_RETRY : VERDICT_REJECTED;
}

static void decide(struct sim *sim, struct process *unused, void *data)
{
    struct decision *decision = data;
    struct op *op = decision->entry->op;
    if (receiver_ledger(sim, op) == PENSTOCK_PENDING) {
        sim_at(sim, sim->now + 5 * SECOND, decide, unused, data);
        return;
    }
    struct envelope envelope;
    struct message job;
    struct record record;
    bool readable = envelope_read(&decision->entry->message, &envelope, &job, &sim->space) == NULL &&
                    record_unpack(envelope.record, &record);
    assert(readable);
    enum verdict verdict =
        choose(sim, op, &envelope, record.state == RECORD_DEAD || envelope.reason == REASON_UNMATCHED);
    static const char *const names[VERDICTS] = {"",     "redrive",  "retry",   "recheck",
                                                "done", "rejected", "expired", "extended"};
    TRACE(sim, NULL, op, "a person decides entry %u: %s", decision->entry->number, names[verdict]);
    tally(sim, TALLY_VERDICTS);
    op->poison = false;
    op->vouched = op->vouched || verdict == VERDICT_DONE;
    for (struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        attempt->open = attempt->open && verdict != VERDICT_RETRY && verdict != VERDICT_REJECTED;
    op->second_copy |= verdict == VERDICT_REJECTED && receiver_ledger(sim, op) == PENSTOCK_DONE; /* Their mistake. */
    op->closer.process = NULL;

    struct buf packed = {0};
    struct parked_space space = {0};
    envelope_reopen(&envelope, verdict, sim->origin + sim->now, &packed);
    struct message message = envelope.order != 0 ? parked_write_verdict(sim->policy->name, &envelope, &job, &space)
                                                 : envelope_write(&envelope, &job, &space.envelope);
    /* A command that was interrupted is run again. */
    for (int times = mishap(sim, FAULT_PUBLISH) ? 2 : 1; times > 0; times--) {
        struct copy *copy = kafka_copy(sim, &message);
        copy->op = op;
        copy->redrives = record.redrives + (record.state != RECORD_NONE);
        if (envelope.order != 0)
            (void)parked_append(sim, copy);
        else
            kafka_append(sim, sim->policy->topics[TOPIC_READY], -1, copy);
    }
    parked_space_free(&space);
    buf_free(&packed);
    decision->closed = true;
    sim->awaited--;
}

static void discard(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct decision *decision = data;
    tally(sim, TALLY_DISCARDS);
    TRACE(sim, NULL, decision->entry->op, "a person discards entry %u", decision->entry->number);
    decision->closed = decision->entry->op->discarded = true;
}

bool operator_has_closed(const struct sim *sim, uint64_t entry)
{
    for (const struct decision *known = sim->decisions; known != NULL; known = known->previous)
        if (known->name == entry)
            return known->closed;
    return false;
}

void operator_notice(struct sim *sim, struct copy *entry, const struct envelope *envelope)
{
    /* The first decision for an entry wins, however often the entry was published. */
    for (const struct decision *known = sim->decisions; known != NULL; known = known->previous)
        if (known->name == envelope->entry)
            return;
    struct decision *decision = sim_alloc(sim, sizeof *decision);
    *decision = (struct decision){sim->decisions, envelope->entry, entry, false};
    sim->decisions = decision;
    if (entry->op->type == NULL || envelope->type.size == 0 || envelope->reason == REASON_CONFLICT ||
        entry->redrives >= REDRIVES_MAX || chance(sim, 25)) {
        entry->op->undecided |= envelope->reason != REASON_CONFLICT;
        if (envelope->order != 0)
            sim_at(sim, sim->now + draw(sim, 0, 30 * SECOND), discard, NULL, decision);
        return;
    }
    sim->awaited++;
    sim_at(sim, sim->now + draw(sim, 0, chance(sim, 30) ? 20 : 20 * SECOND), decide, NULL, decision);
}

void operator_brief(struct sim *sim, struct process *process, void *data)
{
    (void)data;
    core_set_pauses(process->core, &sim->pause, sim->paused ? 1 : 0);
    process->pause = sim->pause;
    process->paused_since = sim->paused ? sim->now : NEVER;
    if (sim->trusted_epoch != 0)
        core_trust_epoch(process->core, sim->trusted_epoch);
}

void operator_pause(struct sim *sim, bool paused)
{
    const char *names[] = {[PAUSE_ALL] = "",
                           [PAUSE_TENANT] = tenant_names[sim->flood ? 0 : draw_index(sim, 2)],
                           [PAUSE_TYPE] =
                               sim->policy->types[sim->flood ? 0 : draw_index(sim, sim->policy->type_count)].name,
                           [PAUSE_DEPENDENCY] = sim->policy->dependencies[draw_index(sim, SIM_DEPENDENCIES)].name};
    enum pause_kind kind = (enum pause_kind)draw_index(sim, COUNT_OF(names));
    if (sim->flood)
        kind = sim->flood == FLOOD_TENANT ? PAUSE_TENANT : PAUSE_TYPE;
    sim->pause = (struct pause){kind, bytes_of(names[kind])};
    sim->paused = paused;
    if (paused) {
        tally(sim, TALLY_PAUSES);
        TRACE(sim, NULL, NULL, "a person pauses %s", kind == PAUSE_ALL ? "everything" : sim->pause.name.data);
    } else {
        TRACE(sim, NULL, NULL, "nothing is paused");
    }
    for (size_t i = 0; i < sim->host_count; i++)
        if (sim->hosts[i].process != NULL)
            sim_at(sim, sim->now + sim_latency(sim), operator_brief, sim->hosts[i].process, NULL);
}

static void reload(struct sim *sim, struct process *process, void *data)
{
    (void)sim;
    (void)data;
    core_reload(process->core, process->edition->policy);
}

static const struct policy *revise(struct sim *sim, const struct setup *setup, bool generous)
{
    struct setup *copy = setup_copy(sim, setup, 0);
    for (size_t i = 0; i < SIM_DEPENDENCIES && !sim->calm; i++)
        copy->dependencies[i].breaker.per_tenant ^= chance(sim, 40);
    for (size_t i = 0; generous && i < SIM_DEPENDENCIES; i++)
        copy->dependencies[i].limit.cost = 0;
    for (size_t i = 0; generous && i < SIM_TENANTS; i++)
        copy->tenants[i].limit.cost = 0;
    return &copy->policy;
}

void operator_reload(struct sim *sim, bool generous)
{
    tally(sim, TALLY_RELOADS);
    TRACE(sim, NULL, NULL, "the configuration is reloaded");
    for (size_t i = 0; i < COUNT_OF(sim->editions); i++)
        sim->editions[i].policy = revise(sim, sim->editions[i].setup, generous);
    for (size_t i = 0; i < sim->host_count; i++)
        sim_at(sim, sim->now, reload, sim->hosts[i].process, NULL);
}
