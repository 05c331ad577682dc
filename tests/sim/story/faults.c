/* faults.c: what goes wrong and when, and the moment at which it all stops. */
#include "base/switches.h"
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/redis_model.h"
#include "tests/sim/story/story.h"

#define GENTLE_FAULTS                                                                                                  \
    (1U << FAULT_STOP | 1U << FAULT_REBALANCE | 1U << FAULT_REDIS_FULL | 1U << FAULT_OUTAGE | 1U << FAULT_PAUSE |      \
     1U << FAULT_MOVE | 1U << FAULT_RELOAD | 1U << FAULT_COMMIT | 1U << FAULT_PUBLISH)

struct blow {
    enum fault fault;
    struct host *host;
    int64_t length;
    uint32_t shards; /* A bit for each that it strikes, if it is Redis's. */
};

static int64_t draw_length(struct sim *sim)
{
    static const int64_t longest[] = {300, 5 * SECOND, 30 * SECOND, 80 * SECOND};
    return draw(sim, 1, longest[draw_index(sim, COUNT_OF(longest))]);
}

static int64_t draw_skew(struct sim *sim)
{
    int64_t most = chance(sim, 50) ? 2 * SECOND : 2 * MINUTE;
    return draw(sim, -most, most);
}

static void set_clock(struct sim *sim, struct host *host)
{
    host->skew = draw_skew(sim);
    sim->skew_min = min64(sim->skew_min, host->skew);
    sim->skew_max = max64(sim->skew_max, host->skew);
    TRACE(sim, NULL, NULL, "the clock of %c is off by %lld ms", (int)('A' + host->index), (long long)host->skew);
}

static void strike_process(struct sim *sim, const struct blow *blow, struct process *process)
{
    enum fault fault = blow->fault;
    struct host *host = process->host;
    int64_t until = sim->now + blow->length;
    if (fault == FAULT_CRASH) {
        process_crash(sim, process);
    } else if (fault == FAULT_STOP) {
        sim_at(sim, sim->now, process_stop, process, NULL);
    } else if (fault == FAULT_FREEZE && process->frozen_until < sim->now) {
        tally(sim, TALLY_FREEZES);
        TRACE(sim, process, NULL, "freezes until %.3f", in_seconds(until));
        group_silence(sim, process);
        process->frozen_until = until;
    } else if (fault == FAULT_KAFKA_CUT) {
        TRACE(sim, process, NULL, "is cut off from Kafka until %.3f", in_seconds(until));
        group_silence(sim, process);
        host->kafka_cut_until = max64(host->kafka_cut_until, until);
    } else if (fault == FAULT_REDIS_CUT && sim->policy->shards > 1 && chance(sim, 50)) {
        size_t shard = draw_index(sim, sim->policy->shards);
        TRACE(sim, NULL, NULL, "shard %zu is away until %.3f", shard, in_seconds(until));
        sim->shards[shard].cut_until = until;
    } else if (fault == FAULT_REDIS_CUT) {
        TRACE(sim, process, NULL, "is cut off from Redis until %.3f", in_seconds(until));
        host->redis_cut_until = max64(host->redis_cut_until, until);
    } else if (fault == FAULT_CLOCK) {
        tally(sim, TALLY_CLOCK_JUMPS);
        set_clock(sim, host);
    }
}

static void take_snapshot(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    (void)data;
    for (struct shard *shard = sim->shards; shard < sim->shards + sim->policy->shards; shard++) {
        redis_model_free(shard->snapshot);
        shard->snapshot = redis_model_snapshot(shard->model);
        shard->snapshot_at = sim->now;
    }
}

static void strike_shard(struct sim *sim, const struct blow *blow, uint32_t index)
{
    struct shard *shard = &sim->shards[index];
    enum fault fault = blow->fault;
    if (fault == FAULT_REDIS_FULL) {
        shard->full_until = sim->now + blow->length;
        TRACE(sim, NULL, NULL, "shard %u is full until %.3f", index, in_seconds(shard->full_until));
        return;
    }
    if (fault == FAULT_REDIS_FLUSH) {
        tally(sim, TALLY_FLUSHES);
        TRACE(sim, NULL, NULL, "shard %u is flushed", index);
        redis_model_flush(shard->model);
        watch_loss(sim, index, 0);
        return;
    }
    bool keeps_data = fault == FAULT_REDIS_RESTART && chance(sim, 60);
    if (fault == FAULT_REDIS_RESTART) {
        tally(sim, TALLY_RESTARTS);
        TRACE(sim, NULL, NULL, "shard %u restarts %s its data", index, keeps_data ? "with" : "without");
        redis_model_restart(shard->model, keeps_data);
    } else {
        tally(sim, TALLY_ROLLBACKS);
        TRACE(sim, NULL, NULL, "shard %u goes back to %.3f", index, in_seconds(shard->snapshot_at));
        redis_model_restore(shard->model, shard->snapshot);
    }
    if (keeps_data)
        return;
    watch_loss(sim, index, fault == FAULT_REDIS_RESTART ? 0 : shard->snapshot_at);
    if (allowed(sim, FAULT_CLOCK) && chance(sim, 50)) {
        int64_t day = redis_clock(sim, index) / DAY;
        shard->skew = draw_skew(sim);
        sim->days_repeated += index == FIRST_SHARD && redis_clock(sim, index) / DAY < day;
        TRACE(sim, NULL, NULL, "the new server's clock is off by %lld ms", (long long)shard->skew);
    }
}

static void strike(struct sim *sim, struct process *unused, void *data)
{
    const struct blow *blow = data;
    enum fault fault = blow->fault;
    struct process *process = blow->host->process;
    /* A freeze between the last look at the clock and the sending of a request is what a late landing stands for. */
    if (fault == FAULT_FREEZE && process->core != NULL && process->turn_at == sim->now) {
        sim_at(sim, sim->now, strike, unused, data);
        return;
    }
    if (fault == FAULT_FREEZE || fault == FAULT_KAFKA_CUT || fault == FAULT_REDIS_CUT || fault == FAULT_REDIS_FULL)
        sim->struck_until = max64(sim->struck_until, sim->now + blow->length);
    size_t dependency = draw_index(sim, SIM_DEPENDENCIES);
    switch (fault) {
    case FAULT_REBALANCE:
        group_rebalance(sim);
        break;
    case FAULT_REDIS_FULL:
    case FAULT_REDIS_RESTART:
    case FAULT_REDIS_FLUSH:
    case FAULT_REDIS_ROLLBACK:
        for (uint32_t shard = 0; shard < sim->policy->shards; shard++)
            if (blow->shards >> shard & 1)
                strike_shard(sim, blow, shard);
        break;
    case FAULT_OUTAGE:
        sim->outage_until[dependency] = sim->now + blow->length;
        TRACE(sim, NULL, NULL, "%s is down until %.3f", sim->policy->dependencies[dependency].name,
              in_seconds(sim->outage_until[dependency]));
        break;
    case FAULT_PAUSE:
        operator_pause(sim, !sim->paused);
        break;
    case FAULT_RELOAD:
        operator_reload(sim, false);
        break;
    case FAULT_RETENTION:
        kafka_truncate(sim);
        break;
    case FAULT_MOVE:
        group_move(sim);
        break;
    case FAULT_LOG_LOSS:
        log_loss_strike(sim);
        break;
    case FAULT_DEPLOY:
        deploy_roll(sim, blow->host);
        break;
    default:
        if (process->core != NULL)
            strike_process(sim, blow, process);
    }
}

static void heal(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    (void)data;
    TRACE(sim, NULL, NULL, "no more faults begin");
    sim->faults = 0;
    sim->sick_percent /= 4;
    operator_pause(sim, false);
    operator_reload(sim, true);
}

void faults_plan(struct sim *sim, int64_t time, enum fault fault, struct host *host, int64_t length)
{
    if (time >= sim->heals_at)
        return;
    struct blow *blow = sim_alloc(sim, sizeof *blow);
    *blow = (struct blow){fault, host, length, (uint32_t)draw(sim, 1, (1 << sim->policy->shards) - 1)};
    if (fault == FAULT_REDIS_ROLLBACK && length > 0)
        sim_at(sim, time - length, take_snapshot, NULL, NULL);
    sim_at(sim, time, strike, NULL, blow);
}

static void plan_blow(struct sim *sim, int64_t time, struct host *host)
{
    if (sim->faults % (1U << FAULT_STRIKES) == 0)
        return;
    enum fault fault;
    do
        fault = (enum fault)draw_index(sim, FAULT_STRIKES);
    while (!allowed(sim, fault));
    faults_plan(sim, time, fault, host, fault == FAULT_REDIS_ROLLBACK && chance(sim, 30) ? 0 : draw_length(sim));
}

/* Faults that come close together meet each other's recovery. */
static int64_t soon_after(struct sim *sim, int64_t time)
{
    return time + draw(sim, 0, chance(sim, 50) ? 30 : 3 * SECOND);
}

void faults_tempt(struct sim *sim, struct process *process)
{
    if (sim->ambushes == 0 || !chance(sim, 4))
        return;
    sim->ambushes--;
    int64_t time = sim->now + draw(sim, 0, 5);
    for (int64_t count = draw(sim, 1, 3); count > 0; count--, time = soon_after(sim, time))
        plan_blow(sim, time, process->host);
}

static void plan_strikes(struct sim *sim)
{
    int64_t time = 0;
    sim->ambushes = (int)draw(sim, 0, 8);
    for (int64_t count = draw(sim, 0, 12); count > 0; count--) {
        time = chance(sim, 45) ? soon_after(sim, time) : draw(sim, 0, sim->heals_at);
        plan_blow(sim, time, &sim->hosts[draw_index(sim, sim->host_count)]);
    }
}

void faults_start(struct sim *sim)
{
    for (size_t i = 0; i < HOSTS_MAX; i++)
        sim->hosts[i].index = i;
    sim->dawdle_percent = 2;
    sim->heals_at = chance(sim, 12) ? draw(sim, 90 * SECOND, 200 * SECOND) : draw(sim, 5 * SECOND, MINUTE);
    sim_at(sim, sim->heals_at, heal, NULL, NULL);
    sim->calm = sim->flood || (sim->change == CHANGE_NONE && chance(sim, 6));
    if (sim->flood) {
        operator_pause(sim, sim->flood < FLOOD_FAILING && chance(sim, 30));
        return;
    }
    sim->sick_percent = (int)draw(sim, 0, chance(sim, 30) ? 80 : 30);
    sim->mishap_percent = (int)draw(sim, 1, chance(sim, 25) ? 25 : 6);
    int density = (int)draw(sim, 15, 70);
    for (unsigned fault = 0; fault < FAULTS && !sim->calm; fault++)
        if (chance(sim, fault == FAULT_RETENTION ? density / 5 : density))
            sim->faults |= 1U << fault;
    if (chance(sim, 6))
        sim->faults &= GENTLE_FAULTS;
    plot_draw(sim);
    /* The judges tell a job that went with its log from one that was lost only if these come one at a time. */
    sim->loses_logs = allowed(sim, FAULT_LOG_LOSS) && sim->change == CHANGE_NONE && chance(sim, 50);
    sim->faults &= ~(1U << FAULT_LOG_LOSS | 1U << FAULT_DEPLOY);
    if (sim->loses_logs || sim->change != CHANGE_NONE) {
        enum fault fault = sim->loses_logs ? FAULT_LOG_LOSS : FAULT_DEPLOY;
        sim->faults = (sim->faults | 1U << fault) & ~(1U << FAULT_RETENTION);
        for (int64_t count = draw(sim, 1, 3); count > 0; count--)
            faults_plan(sim, draw(sim, 0, sim->heals_at), fault, sim->hosts, 0);
    }
    sim->gentle = (sim->faults & ~GENTLE_FAULTS) == 0;
    sim->smooth = sim->gentle && !allowed(sim, FAULT_COMMIT) && !allowed(sim, FAULT_PUBLISH) &&
                  !allowed(sim, FAULT_REDIS_FULL) && !broker_takes_little(sim) && !switches.tight;
    if (allowed(sim, FAULT_CLOCK)) {
        for (size_t i = 0; i < sim->host_count; i++)
            set_clock(sim, &sim->hosts[i]);
        for (uint32_t i = 0; i < sim->policy->shards; i++)
            sim->shards[i].skew = draw_skew(sim);
    }
    plan_strikes(sim);
}
