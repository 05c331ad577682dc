/* run.c: one run, from its seed to its verdict. */
#include <stdlib.h>

#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/redis_model.h"
#include "tests/sim/story/story.h"

#define PATIENCE (120 * MINUTE)
#define EVENTS_MAX 5000000

static const struct copy *first_uncommitted(const struct sim *sim, const struct log **behind)
{
    for (size_t i = 0; i < sim->log_count; i++) {
        const struct log *log = &sim->logs[i];
        if (max64(log->committed, log->start) < log->end || log->memory.life < log->same_since) {
            *behind = log;
            return log->passed < log->count ? log->copies[log->passed] : NULL;
        }
    }
    return NULL;
}

/* Watches the gauges throughout, and ends the run once the faults are over and nothing is left to do. */
static void inspect(struct sim *sim, struct process *unused, void *data)
{
    const struct log *behind = NULL;
    const struct copy *copy = first_uncommitted(sim, &behind);
    bool drained = sim->now > sim->heals_at && sim->awaited == 0 && behind == NULL;
    bool late = sim->now > sim->heals_at + PATIENCE;
    bool idle = true;
    for (size_t i = 0; i < sim->host_count; i++) {
        struct process *process = sim->hosts[i].process;
        if (process->core == NULL || process->frozen_until > sim->now)
            idle = false;
        else if (drained || late || sim->now < sim->heals_at)
            idle = judge_gauges(sim, process) && idle;
    }
    if (drained && idle) {
        judge_endings(sim);
        judge_rates(sim);
        sim->finished = true;
    } else if (late && behind != NULL) {
        sim_fail(sim, copy != NULL ? copy->op : NULL, "work never ends: %s/%d is committed to %lld of %lld",
                 behind->topic, behind->partition, (long long)behind->committed, (long long)behind->end);
    } else if (late && parked_first_job(sim) != NULL) {
        sim_fail(sim, parked_first_job(sim)->op, "work never ends: it stays parked");
    } else if (late) {
        sim_fail(sim, NULL, "all is committed, but the gauges never read zero");
    }
    sim_at(sim, sim->now + draw(sim, SECOND, 4 * SECOND), inspect, unused, data);
}

static void world_free(struct sim *sim)
{
    for (size_t i = 0; i < sim->host_count && !sim->skipped; i++)
        if (sim->hosts[i].process->core != NULL)
            core_free(sim->hosts[i].process->core);
    for (size_t i = 0; i < sim->log_count; i++) {
        free(sim->logs[i].copies);
        buf_free(&sim->logs[i].metadata);
    }
    free(sim->copies);
    free(sim->parked.copies);
    envelope_space_free(&sim->space);
    for (uint32_t i = 0; i < sim->policy->shards; i++) {
        redis_model_free(sim->shards[i].model);
        redis_model_free(sim->shards[i].snapshot);
    }
    buf_free(&sim->answers);
    table_free(&sim->op_table);
    sim_free_memory(sim);
}

static bool is_wanted(const struct sim *sim)
{
    const struct {
        const char *word;
        bool has;
    } traits[] = {
        {"shards", sim->policy->shards > 1},
        {"controls", sim->controls},
        {"cancels", sim->cancel_percent > 0},
        {"flood", sim->flood != FLOOD_NONE},
        {"calm", sim->calm},
        {"keep-off", sim->keeps_nothing},
        {"add", sim->change == CHANGE_ADD},
        {"skip", sim->change == CHANGE_SKIP},
        {"split", sim->change == CHANGE_SPLIT},
        {"keep", sim->change == CHANGE_KEEP},
        {"logs", sim->loses_logs},
        {"crash", allowed(sim, FAULT_CRASH)},
        {"flush", allowed(sim, FAULT_REDIS_FLUSH)},
        {"rollback", allowed(sim, FAULT_REDIS_ROLLBACK)},
        {"clock", allowed(sim, FAULT_CLOCK)},
        {"slow", allowed(sim, FAULT_SLOW)},
        {"pause", allowed(sim, FAULT_PAUSE)},
    };
    bool has_all = true;
    for (struct bytes rest = bytes_of(sim->wanted); rest.size > 0 && has_all;) {
        struct bytes word = bytes_take_until(&rest, ' ');
        has_all = false;
        for (size_t i = 0; i < COUNT_OF(traits); i++)
            has_all |= traits[i].has && bytes_is(word, traits[i].word);
    }
    return has_all;
}

void sim_run(struct sim *sim)
{
    sim->random = sim->seed;
    sim->random = random_next(&sim->random);
    setup_draw(sim);
    for (struct shard *shard = sim->shards; shard < sim->shards + sim->policy->shards; shard++) {
        shard->model = redis_model_new(random_next(&sim->random));
        shard->snapshot = redis_model_snapshot(shard->model);
    }
    kafka_start(sim);
    sim->editions[0] = sim->editions[1] = (struct edition){&sim->setup, sim->policy, .first = NEVER};
    faults_start(sim);
    controls_draw(sim);
    bundles_draw(sim);
    sim->skipped = !is_wanted(sim);
    if (sim->skipped) {
        world_free(sim);
        return;
    }
    deploy_start(sim);
    producer_start(sim);
    leader_start(sim);
    live_cap_start(sim);
    for (size_t i = 0; i < sim->host_count; i++)
        process_start(sim, &sim->hosts[i]);
    sim_at(sim, SECOND, inspect, NULL, NULL);
    while (!sim->finished) {
        sim_step(sim);
        if (sim->event_count > EVENTS_MAX)
            sim_fail(sim, NULL, "the fleet is busy without end");
    }
    world_free(sim);
}
