/* process.c: one worker's life, and the loop that gives its core events and carries out its effects. */
#include <stdio.h>

#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

#define SPINS_MAX 2000

void process_set_time(struct sim *sim, struct process *process)
{
    core_set_time(process->core, sim->now + process->clock, wall_clock(sim, process));
}

static void carry_out(struct sim *sim, struct process *process, struct effect *effect)
{
    if (sim->digesting)
        effects_add(sim, process, effect);
    switch (effect->kind) {
    case EFFECT_SEEK:
        readers_seek(sim, process, effect->seek.user, effect->seek.reader, effect->seek.offset);
        break;
    case EFFECT_COMMIT:
        commits_send(sim, process, effect->commits);
        break;
    case EFFECT_STORE:
        redis_send(sim, process, effect->batch);
        break;
    case EFFECT_PUBLISH:
        publish_send(sim, process, effect);
        break;
    case EFFECT_CALL:
        gateway_call(sim, process, &effect->call);
        break;
    case EFFECT_CANCEL:
        gateway_cancel(sim, process, effect->cancel);
        break;
    case EFFECT_FETCH:
        parked_fetch(sim, process, effect->fetch);
        break;
    case EFFECT_LOG:
        DETAIL(sim, process, NULL, "logs: %s %.*s %.*s %.*s", effect->log.message, BYTES_ARG(effect->log.id),
               BYTES_ARG(effect->log.reason), BYTES_ARG(effect->log.detail));
        break;
    }
}

static void take_turn(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct process *process = data;
    if (process->core == NULL || process->turn_at != sim->now)
        return;
    process->turn_at = NEVER;
    if (process->frozen_until > sim->now) {
        process_wake(sim, process, process->frozen_until);
        return;
    }
    process_set_time(sim, process);
    bool again = readers_read(sim, process);
    core_advance(process->core);
    struct effect effect;
    while (process->core != NULL && !sim->finished && core_next_effect(process->core, &effect)) {
        carry_out(sim, process, &effect);
        if (effect.kind == EFFECT_CALL || effect.kind == EFFECT_PUBLISH)
            faults_tempt(sim, process);
    }
    if (process->core == NULL)
        return;
    recall_tell(sim, process);
    parked_hurry(sim, process);
    if (process->stopping && core_stopped(process->core))
        group_revoke(sim, process);

    int64_t wake = core_wake_mono(process->core) - process->clock;
    process->spins = wake <= sim->now ? process->spins + 1 : 0;
    if (process->spins > SPINS_MAX)
        sim_fail(sim, NULL, "%s never sleeps", process->name);
    process_wake(sim, process, again ? sim->now + draw(sim, 0, 1) : wake);
}

void process_wake(struct sim *sim, struct process *process, int64_t time)
{
    time = max64(time, sim->now);
    if (process->core == NULL || time >= process->turn_at || time > NEVER / 2)
        return;
    process->turn_at = time;
    sim_at(sim, time, take_turn, NULL, process);
}

static void print_move(const struct job_trace *move, void *user)
{
    const struct process *process = user;
    printf("%9s %-5s %.*s/%.*s/%.*s: %s%s%s\n", "", process->name, BYTES_ARG(move->type), BYTES_ARG(move->tenant),
           BYTES_ARG(move->id), move->phase, move->reason != NULL ? " for " : "",
           move->reason != NULL ? move->reason : "");
}

void process_start(struct sim *sim, struct host *host)
{
    struct process *process = sim_alloc(sim, sizeof *process);
    process->host = host;
    process->edition = host->edition;
    process->core = core_new(process->edition->policy, random_next(&sim->random));
    process->clock = draw(sim, 1, INT64_C(1) << 32);
    process->turn_at = process->paused_since = NEVER;
    (void)snprintf(process->name, sizeof process->name, "%c%u", (int)('A' + host->index), ++host->lives);
    core_set_name(process->core, process->name);
    host->process = process;
    TRACE(sim, process, NULL, "starts%s", process->edition != sim->editions ? " with the second configuration" : "");
    if (sim->tracing == TRACE_ALL)
        core_set_trace(process->core, print_move, process);
    process_set_time(sim, process);
    operator_brief(sim, process, NULL);
    live_cap_hear(sim, process, NULL);
    recall_hear(sim, process, NULL);
    if (policy_parks(sim->policy) != NULL)
        sim_at(sim, sim->now + draw(sim, 0, 2 * SECOND), parked_follow, process, NULL);
    if (sim->cancel_percent > 0) {
        core_confirm_shapes(process->core, 0);
        cancels_follow(sim, process, NULL);
    }
    process->last_commit = deploy_announce(sim, process); /* It joins after that. */
    group_join(sim, process);
    if (sim->loses_logs)
        log_loss_survey(sim, process, NULL);
    process_wake(sim, process, sim->now);
}

static void restart(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    process_start(sim, data);
}

void process_exit(struct sim *sim, struct process *process)
{
    TRACE(sim, process, NULL, "is gone");
    group_silence(sim, process);
    core_free(process->core);
    process->core = NULL;
    sim_at(sim, sim->now + draw(sim, 1, chance(sim, 80) ? SECOND : 30 * SECOND), restart, NULL, process->host);
}

void process_stop(struct sim *sim, struct process *process, void *data)
{
    (void)data;
    if (process->stopping)
        return;
    tally(sim, TALLY_STOPS);
    TRACE(sim, process, NULL, "is asked to stop");
    process->stopping = true;
    core_stop(process->core);
}

void process_crash(struct sim *sim, struct process *process)
{
    tally(sim, TALLY_CRASHES);
    TRACE(sim, process, NULL, "crashes");
    process_exit(sim, process);
}
