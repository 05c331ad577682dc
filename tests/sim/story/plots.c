/* plots.c: some faults show only when several unlikely things meet. A plot bends a seed's world so that they often do.
 * It scripts nothing about the workers, and the judges are the same. */
#include "tests/sim/story/story.h"

#define PLOT_PERCENT 22

/* Records expire about when a dead worker's partitions reach their next owner, whose messages are slow. */
static void plot_expiry(struct sim *sim)
{
    struct policy *policy = &sim->setup.policy;
    policy->session_ms = draw(sim, 6 * SECOND, 8 * SECOND);
    for (struct type_policy *type = sim->setup.types; type < types_end(sim); type++) {
        type->queue_ms = draw(sim, 2 * SECOND, 5 * SECOND);
        type->keep_ms = policy->session_ms + draw(sim, 0, 3 * SECOND);
    }
    sim->faults |= 1U << FAULT_CRASH | 1U << FAULT_SLOW;
    sim->mishap_percent = (int)draw(sim, 20, 50);
}

/* A worker sleeps through its call's takeover, and Redis then goes back to when it fell asleep. */
static void plot_sleeper(struct sim *sim)
{
    struct policy *policy = &sim->setup.policy;
    policy->session_ms = draw(sim, 6 * SECOND, 8 * SECOND);
    for (struct type_policy *type = sim->setup.types; type < types_end(sim); type++) {
        type->attempt_ms = draw(sim, 500, 3 * SECOND);
        type->on_unknown = chance(sim, 70) ? UNKNOWN_RETRY : type->on_unknown;
        type->retry = (struct retry_policy){.max_attempts = 6, .base_ms = 4 * SECOND, .cap_ms = 8 * SECOND};
    }
    sim->faults |= 1U << FAULT_FREEZE | 1U << FAULT_REDIS_ROLLBACK;
    sim->sick_percent = (int)draw(sim, 60, 95);
}

/* Ordered calls run on after their partitions have moved and their records are lost, while `timeouts.queue` ends. */
static void plot_straggler(struct sim *sim)
{
    for (struct type_policy *type = sim->setup.types; type < types_end(sim); type++) {
        type->ordered = type->workflow == NULL && type->kind != TYPE_SKIP;
        type->on_unknown = UNKNOWN_RETRY;
        type->attempt_ms = draw(sim, 8 * SECOND, 20 * SECOND);
        type->total_ms += type->attempt_ms;
        type->queue_ms = draw(sim, 2 * SECOND, 15 * SECOND);
    }
    sim->faults |= 1U << FAULT_REBALANCE | 1U << FAULT_REDIS_FLUSH;
    sim->dawdle_percent = (int)draw(sim, 10, 40);
}

/* Linked handlers hang until a person has been asked, and Redis's answer to their late result is lost. */
static void plot_overrun(struct sim *sim)
{
    for (struct type_policy *type = sim->setup.types; type < types_end(sim); type++) {
        type->kind = type->kind == TYPE_CALL ? TYPE_LINKED : type->kind;
        type->on_unknown = UNKNOWN_REVIEW;
        type->settle_ms = draw(sim, 200, SECOND);
    }
    sim->faults |= 1U << FAULT_BATCH;
    sim->sick_percent = (int)draw(sim, 40, 80);
}

/* Breakers open often, and reloads come while their trial calls run. */
static void plot_trial(struct sim *sim)
{
    for (size_t i = 0; i < SIM_DEPENDENCIES; i++)
        sim->setup.dependencies[i].breaker.failures = 2;
    sim->faults |= 1U << FAULT_RELOAD;
    sim->sick_percent = (int)draw(sim, 50, 90);
}

/* More tenants fall behind than a tight build has cursors for, while partitions move and records go. */
static void plot_crowd(struct sim *sim)
{
    struct policy *policy = &sim->setup.policy;
    policy->tenant_count = 1;
    sim->setup.tenants[0].limit = (struct limit_policy){0}; /* Its jobs end far ahead of the others'. */
    policy->default_tenant.limit =
        (struct limit_policy){.concurrency = 1, .requests = {(double)draw(sim, 1, 10) / 10, 1}};
    policy->buffer_jobs = policy->slots + (uint32_t)draw(sim, 8, 16);
    policy->session_ms = draw(sim, 6 * SECOND, 8 * SECOND);
    for (struct type_policy *type = sim->setup.types; type < types_end(sim); type++)
        type->keep_ms = chance(sim, 70) ? draw(sim, 10 * SECOND, 20 * SECOND) : DAY;
    sim->partitions = 1;
    sim->faults |= 1U << FAULT_CRASH | 1U << FAULT_REBALANCE | (unsigned)chance(sim, 50) << FAULT_REDIS_FLUSH;
}

void plot_draw(struct sim *sim)
{
    static void (*const plots[PLOTS])(struct sim *) = {
        [PLOT_EXPIRY] = plot_expiry,   [PLOT_SLEEPER] = plot_sleeper, [PLOT_STRAGGLER] = plot_straggler,
        [PLOT_OVERRUN] = plot_overrun, [PLOT_TRIAL] = plot_trial,     [PLOT_CROWD] = plot_crowd};
    if (sim->calm || !chance(sim, PLOT_PERCENT))
        return;
    sim->plot = (enum plot)draw(sim, PLOT_NONE + 1, PLOTS - 1);
    sim->host_count = (size_t)draw(sim, 2, HOSTS_MAX);
    if (chance(sim, 70))
        sim->faults = 0;
    plots[sim->plot](sim);
}

void plot_ambush(struct sim *sim, const struct attempt *attempt)
{
    struct host *host = attempt->process->host;
    enum penstock_outcome outcome = attempt->result.outcome;
    if (sim->plot == PLOT_EXPIRY && outcome == PENSTOCK_DONE && chance(sim, 15)) {
        faults_plan(sim, attempt->over + draw(sim, 0, 200), FAULT_CRASH, host, 0);
    } else if (sim->plot == PLOT_SLEEPER && (outcome == PENSTOCK_FAILED || outcome == PENSTOCK_DENIED)) {
        int64_t length = sim->policy->session_ms + draw(sim, 2 * SECOND, 10 * SECOND);
        int64_t age = length - draw(sim, 0, SECOND);
        faults_plan(sim, sim->now, FAULT_FREEZE, host, length);
        faults_plan(sim, sim->now + age, FAULT_REDIS_ROLLBACK, host, age);
    } else if (sim->plot == PLOT_TRIAL && chance(sim, 10)) {
        faults_plan(sim, sim->now, FAULT_RELOAD, host, 0);
    }
}
