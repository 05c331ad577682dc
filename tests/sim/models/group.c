/* group.c: the consumer group, with its rebalances and session timeouts. */
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

#define PARTING_POLL_MS 20

static void take(struct sim *sim, struct process *process, struct log *log)
{
    struct holding *holding = &process->holdings[log->index];
    *holding = (struct holding){.log = log, .tenure = log->tenure, .memory = log->memory};
    deploy_tell(sim, process);
    log_loss_assign(sim, process, holding, log->committed, buf_bytes(&log->metadata));
}

static void take_assignment(struct sim *sim, struct process *process, void *data)
{
    if (process->generation != *(uint32_t *)data || process->membership != MEMBER_IN || process->revoking ||
        process->assigned != 0)
        return;
    if (is_cut_off(sim, process)) {
        sim_at(sim, process->host->kafka_cut_until, take_assignment, process, data);
        return;
    }
    process->assigned = process->generation;
    process->progress = sim->progress;
    for (size_t i = 0; i < sim->log_count; i++)
        if (sim->logs[i].owner == process)
            take(sim, process, &sim->logs[i]);
}

static bool may_own(const struct sim *sim, const struct process *process, const struct log *log)
{
    return process->asks_for_ready || strcmp(log->topic, sim->policy->topics[TOPIC_READY]) != 0;
}

static void give(struct sim *sim, struct log *log, struct process *const *members, size_t count)
{
    size_t first = draw_index(sim, count);
    log->owner = NULL;
    log->tenure = ++sim->tenures;
    for (size_t i = 0; i < count && log->owner == NULL; i++)
        if (may_own(sim, members[(first + i) % count], log))
            log->owner = members[(first + i) % count];
}

/* A rebalance ends when every member has joined again or was thrown out. */
static void try_to_assign(struct sim *sim)
{
    struct process *members[HOSTS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < sim->log_count; i++)
        if (sim->logs[i].owner != NULL && sim->logs[i].owner->membership == MEMBER_IN)
            return;
    for (size_t i = 0; i < sim->host_count; i++) {
        struct process *process = sim->hosts[i].process;
        if (process != NULL && process->membership == MEMBER_IN)
            return;
        if (process != NULL && process->membership == MEMBER_JOINING)
            members[count++] = process;
    }
    if (count == 0)
        return;
    sim->rebalancing = false;
    uint32_t *generation = sim_alloc(sim, sizeof *generation);
    *generation = ++sim->generation;
    tally(sim, TALLY_REBALANCES);
    TRACE(sim, NULL, NULL, "generation %u begins, with %zu members", *generation, count);
    for (size_t i = 0; i < sim->log_count; i++)
        give(sim, &sim->logs[i], members, count);
    for (size_t i = 0; i < count; i++) {
        members[i]->membership = MEMBER_IN;
        members[i]->generation = *generation;
        sim_at(sim, sim->now + sim_latency(sim), take_assignment, members[i], generation);
    }
}

static void hear_of_rebalance(struct sim *sim, struct process *process, void *data)
{
    if (process->generation != *(uint32_t *)data || process->membership == MEMBER_JOINING)
        return;
    if (is_cut_off(sim, process))
        sim_at(sim, process->host->kafka_cut_until, hear_of_rebalance, process, data);
    else
        group_revoke(sim, process);
}

/* A member learns of it from a heartbeat, so one that wakes up goes on for a moment as if nothing had happened. */
static void tell(struct sim *sim, struct process *process)
{
    uint32_t *generation = sim_alloc(sim, sizeof *generation);
    *generation = process->generation;
    int64_t time = max64(sim->now, process->frozen_until) + draw(sim, 0, chance(sim, 50) ? 20 : 2 * SECOND);
    sim_at(sim, time, hear_of_rebalance, process, generation);
}

void group_rebalance(struct sim *sim)
{
    for (size_t i = 0; i < sim->host_count && !sim->rebalancing; i++) {
        struct process *process = sim->hosts[i].process;
        if (process != NULL && process->membership == MEMBER_IN)
            tell(sim, process);
    }
    sim->rebalancing = true;
    try_to_assign(sim);
}

static void session_ends(struct sim *sim, struct process *unused, void *data)
{
    struct process *process = data;
    if (process->membership == MEMBER_OUT || is_heard(sim, process))
        return;
    if (sim->now < process->heartbeat + sim->policy->session_ms) {
        sim_at(sim, process->heartbeat + sim->policy->session_ms, session_ends, unused, data);
        return;
    }
    TRACE(sim, process, NULL, "loses its session");
    tally(sim, TALLY_EVICTIONS);
    process->membership = MEMBER_OUT;
    tell(sim, process);
    group_rebalance(sim);
}

void group_silence(struct sim *sim, struct process *process)
{
    if (is_heard(sim, process))
        process->heartbeat = max64(process->heartbeat, sim->now - draw(sim, 0, sim->policy->session_ms / 3));
    sim_at(sim, sim->now + 1, session_ends, NULL, process);
}

static void join(struct sim *sim, struct process *process, void *data)
{
    if (is_cut_off(sim, process)) {
        sim_at(sim, process->host->kafka_cut_until, join, process, data);
        return;
    }
    process->revoking = false;
    process->heartbeat = sim->now;
    process->membership = MEMBER_JOINING;
    process->asks_for_ready = core_wants_ready(process->core);
    group_rebalance(sim);
}

void group_join(struct sim *sim, struct process *process)
{
    process->revoking = true;
    sim_at(sim, max64(sim->now, process->last_commit) + sim_latency(sim), join, process, NULL);
}

static void leave(struct sim *sim, struct process *process, void *data)
{
    (void)data;
    bool heard = is_heard(sim, process);
    process_exit(sim, process);
    if (heard && process->membership != MEMBER_OUT) {
        process->membership = MEMBER_OUT;
        group_rebalance(sim);
    }
}

static void give_up(struct sim *sim, struct process *process, struct holding *holding)
{
    const struct commit *last = core_revoke(process->core, holding->partition);
    holding->partition = NULL;
    if (last != NULL && process->membership == MEMBER_IN && process->assigned != 0)
        commits_send_last(sim, process, *last);
}

static void try_to_revoke(struct sim *sim, struct process *process, void *data)
{
    (void)data;
    process->parting = false;
    group_revoke(sim, process);
}

void group_revoke(struct sim *sim, struct process *process)
{
    if (process->revoking || process->parting)
        return;
    for (size_t i = 0; i < sim->log_count && process->membership == MEMBER_IN; i++)
        if (process->holdings[i].partition != NULL)
            process->parting |= !core_release(process->core, process->holdings[i].partition);
    if (process->parting) {
        sim_at(sim, sim->now + draw(sim, 1, PARTING_POLL_MS), try_to_revoke, process, NULL);
        return;
    }
    TRACE(sim, process, NULL, "gives up its partitions");
    for (size_t i = 0; i < sim->log_count; i++)
        if (process->holdings[i].partition != NULL)
            give_up(sim, process, &process->holdings[i]);
    process->assigned = 0;
    if (process->stopping && core_stopped(process->core)) {
        process->revoking = true;
        sim_at(sim, process->last_commit, leave, process, NULL);
    } else {
        group_join(sim, process);
    }
}

/* ---- One partition at a time, as under the cooperative protocols ---- */

struct move {
    struct log *log;
    struct process *to;
    uint32_t tenure; /* If the log has another by now, a rebalance has come between. */
};

static void move_ends(struct sim *sim, struct process *process, void *data)
{
    const struct move *move = data;
    if (is_cut_off(sim, process))
        sim_at(sim, process->host->kafka_cut_until, move_ends, process, data);
    else if (move->log->tenure == move->tenure && process->assigned == sim->generation)
        take(sim, process, move->log);
}

static void move_is_granted(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct move *move = data;
    if (sim->rebalancing || move->log->tenure != move->tenure)
        return;
    tally(sim, TALLY_MOVES);
    move->log->owner = move->to;
    move->log->tenure = move->tenure = ++sim->tenures;
    sim_at(sim, sim->now + sim_latency(sim), move_ends, move->to, move);
}

static void move_begins(struct sim *sim, struct process *process, void *data)
{
    const struct move *move = data;
    struct holding *holding = &process->holdings[move->log->index];
    if (sim->rebalancing || holding->partition == NULL || holding->tenure != move->log->tenure ||
        move->log->tenure != move->tenure || !is_heard(sim, process))
        return;
    if (!core_release(process->core, holding->partition)) {
        sim_at(sim, sim->now + draw(sim, 1, PARTING_POLL_MS), move_begins, process, data);
        return;
    }
    TRACE(sim, process, NULL, "gives up %s/%d", move->log->topic, move->log->partition);
    give_up(sim, process, holding);
    sim_at(sim, process->last_commit, move_is_granted, NULL, data);
}

void group_move(struct sim *sim)
{
    struct log *log = chance(sim, 70) ? kafka_draw_users_log(sim) : &sim->logs[draw_index(sim, sim->log_count)];
    struct process *to = sim->hosts[draw_index(sim, sim->host_count)].process;
    if (sim->rebalancing || log->owner == NULL || to->assigned != sim->generation || !may_own(sim, to, log))
        return;
    struct move *move = sim_alloc(sim, sizeof *move);
    *move = (struct move){log, to, log->tenure};
    sim_at(sim, sim->now, move_begins, log->owner, move);
}
