/* live_cap.c: a person who sets, changes and clears a live `concurrency` for one tenant, job type or dependency. */
#include "tests/sim/story/story.h"

static struct live_limit find(void *user, enum live_kind kind, struct bytes name)
{
    const struct live_cap *cap = user;
    struct live_limit limit = {0};
    if (kind == cap->kind && bytes_is(name, cap->name))
        limit.of[LIVE_CONCURRENCY].lasting = cap->value;
    return limit;
}

void live_cap_hear(struct sim *sim, struct process *process, void *data)
{
    (void)data;
    if (process->live_cap.value == sim->live_cap.value)
        return;
    TRACE(sim, process, NULL, "hears that the live cap is %u", sim->live_cap.value);
    process->live_cap = sim->live_cap;
    process->cap_heard = sim->now;
    process->cap_reported = NEVER;
    core_set_live_limits(process->core, (struct live_limits){find, &process->live_cap});
}

static void change(struct sim *sim, struct process *unused, void *data)
{
    sim->live_cap.value = chance(sim, 35) ? 0 : (uint32_t)draw(sim, 1, 3);
    TRACE(sim, NULL, NULL, "a person sets the live cap of %s to %u", sim->live_cap.name, sim->live_cap.value);
    for (size_t i = 0; i < sim->host_count; i++)
        sim_at(sim, sim->now + sim_latency(sim), live_cap_hear, sim->hosts[i].process, NULL);
    if (sim->now < sim->heals_at)
        sim_at(sim, sim->now + draw(sim, 1, 6 * SECOND), change, unused, data);
}

void live_cap_start(struct sim *sim)
{
    if (sim->seed <= LIVE_CAP_SEEDS || sim->flood)
        return;
    const struct type_policy *type = sim->setup.types;
    const struct tenant_policy *tenant = sim->setup.tenants;
    const struct dependency_policy *dependency = &sim->setup.dependencies[type->targets[0].dependency];
    const struct live_cap choices[] = {{LIVE_TENANT, tenant->name, &tenant->limit, 0},
                                       {LIVE_JOB, type->name, &type->limit, 0},
                                       {LIVE_DEPENDENCY, dependency->name, &dependency->limit, 0}};
    sim->live_cap = choices[draw_index(sim, COUNT_OF(choices))];
    sim->dawdle_percent = (int)draw(sim, sim->dawdle_percent, 50); /* So that calls outlast a change. */
    sim_at(sim, draw(sim, 0, 3 * SECOND), change, NULL, NULL);
}
