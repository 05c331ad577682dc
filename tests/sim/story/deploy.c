/* deploy.c: a second configuration, which hosts take up and give up, and what the workers learn of each other's. */
#include "model/steps.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

#define LIVE_MS (20 * SECOND) /* After its last worker's last word. */
#define READY_MS (5 * SECOND)
#define CHANGED_TYPE 1 /* The place of the job type that one configuration lacks. */

/* ---- The two configurations ---- */

static struct setup *without_a_type(struct sim *sim)
{
    struct type_policy *kept = &sim->setup.types[0], *changed = &sim->setup.types[CHANGED_TYPE];
    changed->ordered = false; /* Order does not hold across a hand-over. */
    if (sim->change != CHANGE_SPLIT)
        return setup_copy(sim, &sim->setup, 1U << CHANGED_TYPE);

    kept->ordered = false;
    const struct type_policy named = *changed;
    *changed = *kept;
    changed->name = changed->title = named.name;
    changed->when = named.when;
    struct setup *copy = setup_copy(sim, &sim->setup, 1U << CHANGED_TYPE);
    const char **both = (const char **)sim_alloc(sim, 2 * sizeof *both);
    both[0] = kept->name;
    both[1] = changed->name;
    copy->conditions[0] = (struct condition){kept->when->selector, both, 2, false};
    copy->types[0].when = copy->conditions;
    return copy;
}

static struct setup *with_a_longer_keep(struct sim *sim)
{
    struct setup *copy = setup_copy(sim, &sim->setup, 0);
    for (size_t i = 0; i < sim->policy->type_count; i++) {
        sim->setup.types[i].keep_ms = draw(sim, 6 * SECOND, 15 * SECOND);
        copy->types[i].keep_ms = DAY;
        copy->types[i].keeps_nothing = false;
    }
    return copy;
}

static struct setup *without_a_step(struct sim *sim)
{
    uint32_t without = 0;
    for (size_t i = 0; i < sim->policy->type_count; i++)
        without |= (uint32_t)(strstr(sim->setup.types[i].name, "pay") != NULL) << i;
    return setup_copy(sim, &sim->setup, without);
}

void deploy_start(struct sim *sim)
{
    struct edition *second = &sim->editions[1];
    if (sim->change != CHANGE_NONE)
        second->setup = sim->change == CHANGE_KEEP    ? with_a_longer_keep(sim)
                        : sim->change == CHANGE_STEPS ? without_a_step(sim)
                                                      : without_a_type(sim);
    second->policy = &second->setup->policy;
    struct edition *first = &sim->editions[sim->change != CHANGE_NONE && chance(sim, 60)];
    for (size_t i = 0; i < HOSTS_MAX; i++)
        sim->hosts[i].edition = first;
}

const struct type_policy *deploy_twin_type(const struct sim *sim, const struct type_policy *type)
{
    if (type != &sim->setup.types[CHANGED_TYPE] || (sim->change != CHANGE_SKIP && sim->change != CHANGE_SPLIT))
        return NULL;
    return sim->change == CHANGE_SPLIT ? sim->setup.types : policy_type(sim->policy, bytes_of("rest"));
}

static struct edition *other_than(struct sim *sim, const struct edition *edition)
{
    return &sim->editions[edition == sim->editions];
}

void deploy_roll(struct sim *sim, const struct host *host)
{
    struct edition *edition = other_than(sim, host->edition);
    int64_t time = sim->now;
    for (struct host *each = sim->hosts; each < sim->hosts + sim->host_count; each++) {
        if (each->edition == edition || (each != host && chance(sim, 40)))
            continue;
        tally(sim, TALLY_DEPLOYS);
        each->edition = edition;
        faults_plan(sim, time, chance(sim, 50) ? FAULT_CRASH : FAULT_STOP, each, 0);
        time += draw(sim, 0, chance(sim, 50) ? 100 : 10 * SECOND);
    }
}

/* ---- What the state topic says of them ---- */

bool deploy_was_live(const struct sim *sim, int64_t since)
{
    const struct edition *edition = sim->editions;
    return sim->now < edition->live_until && edition->live_since + SHAPES_STALE_MS <= since;
}

static void renew(struct sim *sim, const struct process *process)
{
    struct edition *edition = process->edition;
    if (sim->now >= edition->live_until)
        edition->live_since = sim->now;
    edition->first = min64(edition->first, sim->now);
    edition->live_until = sim->now + LIVE_MS;
    if (process->membership != MEMBER_OUT && process->asks_for_ready)
        edition->ready_until = sim->now + READY_MS;
}

static struct shapes *shapes_with(struct sim *sim, const struct process *process, const struct shape *other)
{
    struct shapes *shapes = sim_alloc(sim, sizeof *shapes);
    struct shape *shape = memcpy(sim_alloc(sim, sizeof *shape), other, sizeof *shape);
    *shapes = (struct shapes){shape, other->first_wall != NEVER, sim->origin + process->edition->first,
                              kafka_log(sim, sim->policy->topics[TOPIC_READY], 1) != NULL ? 2 : 1, NULL};
    if (shape->policy.workflow_count > 0) {
        struct buf text = {0};
        struct bytes *steps = sim_alloc(sim, sizeof *steps);
        steps_write(shape->policy.workflows, &text);
        *steps = sim_keep(sim, buf_bytes(&text));
        buf_free(&text);
        shape->steps = steps;
        shape->workflow_count = 1;
    }
    return shapes;
}

void deploy_tell(struct sim *sim, struct process *process)
{
    if (sim->change == CHANGE_NONE)
        return;
    const struct edition *other = other_than(sim, process->edition);
    const struct shape shape = {.digest = 1,
                                .policy = other->setup->policy,
                                .first_wall = other->first != NEVER ? sim->origin + other->first : NEVER,
                                .until_wall = sim->now < other->live_until ? NEVER : sim->origin + other->live_until,
                                .reads_ready = sim->now < other->ready_until};
    const struct shape *known = process->shapes != NULL ? process->shapes->items : NULL;
    if (known == NULL || known->first_wall != shape.first_wall || known->until_wall != shape.until_wall ||
        known->reads_ready != shape.reads_ready) {
        TRACE(sim, process, NULL, "learns that the other configuration is%s live", shape_is_live(&shape) ? "" : " not");
        process->shapes = shapes_with(sim, process, &shape);
        core_set_shapes(process->core, process->shapes);
    }
    core_confirm_shapes(process->core, sim->now + process->clock);
}

static void keep_in_touch(struct sim *sim, struct process *process, void *data)
{
    bool lags = mishap(sim, FAULT_SLOW); /* Its reader of the state topic does, while the others go on. */
    if (!is_cut_off(sim, process)) {
        renew(sim, process);
        deploy_tell(sim, process);
    }
    if (process->assigned != 0 && process->asks_for_ready != core_wants_ready(process->core))
        group_revoke(sim, process);
    sim_at(sim, sim->now + draw(sim, 200, lags ? 10 * SECOND : SECOND), keep_in_touch, process, data);
}

int64_t deploy_announce(struct sim *sim, struct process *process)
{
    if (sim->change == CHANGE_NONE)
        return sim->now;
    renew(sim, process);
    deploy_tell(sim, process);
    keep_in_touch(sim, process, NULL);
    return max64(sim->now, process->edition->live_since + SHAPES_STALE_MS);
}
