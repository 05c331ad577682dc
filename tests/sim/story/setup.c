/* setup.c: each seed's configuration. Everything is small, so that a hundred jobs reach every bound. */
#include "model/checkpoint.h"
#include "tests/sim/story/story.h"

const char *const tenant_names[SIM_TENANTS] = {"acme", "bolt", "cora", "default", "echo"};
static const char *const user_topics[USER_TOPICS] = {"charges", "mails", "orders"};
static const char *const dependency_names[SIM_DEPENDENCIES] = {"bank", "post", "shop"};
static const char *const own_topics[OWN_TOPICS] = {"sim.ready", "sim.wait",  "sim.dead",  "sim.review",
                                                   "sim.audit", "sim.state", "sim.parked"};

static int64_t sometimes(struct sim *sim, int percent, int64_t least, int64_t most)
{
    return chance(sim, percent) ? draw(sim, least, most) : 0;
}

static struct rate draw_rate(struct sim *sim, int percent, double unit)
{
    if (!chance(sim, percent))
        return (struct rate){0};
    double per_second = (double)draw(sim, 2, 20);
    return (struct rate){unit * per_second, unit * (double)draw(sim, 1, 6)};
}

static struct limit_policy draw_limit(struct sim *sim, int percent)
{
    struct limit_policy limit = {.concurrency = (uint32_t)sometimes(sim, percent, 1, 4)};
    limit.requests = draw_rate(sim, percent / 3, 1);
    return limit;
}

static void draw_dependency(struct sim *sim, struct dependency_policy *dependency)
{
    dependency->limit = draw_limit(sim, 35);
    dependency->limit.tokens = draw_rate(sim, 10, 100);
    dependency->limit.cost = sometimes(sim, 10, 50, 600);
    dependency->limit.cost_period = chance(sim, 70) ? PERIOD_DAY : PERIOD_MONTH;
    dependency->breaker.failures = (uint32_t)sometimes(sim, 60, 2, 8);
    dependency->breaker.open_ms = draw(sim, 500, 5 * SECOND);
    dependency->breaker.per_tenant = chance(sim, 30);
}

static void draw_timeouts(struct sim *sim, struct type_policy *type)
{
    /* A long attempt outlasts the lease of a worker that is not heard from. */
    type->attempt_ms = chance(sim, 5) ? 90 * SECOND : draw(sim, 500, 8 * SECOND);
    type->settle_ms = draw(sim, 200, 10 * SECOND);
    type->total_ms = type->attempt_ms + draw(sim, 5 * SECOND, chance(sim, 30) ? 30 * SECOND : 5 * MINUTE);
    type->queue_ms = sim->hasty ? draw(sim, 2 * SECOND, 15 * SECOND) : sometimes(sim, 10, 5 * SECOND, MINUTE);
    type->keep_ms =
        chance(sim, sim->hasty ? 60 : 12) ? draw(sim, 10 * SECOND, sim->hasty ? 20 * SECOND : 2 * MINUTE) : DAY;
    type->retry.max_attempts = (uint32_t)sometimes(sim, 90, 1, 6);
    type->retry.base_ms = draw(sim, 20, chance(sim, 25) ? 20 * SECOND : SECOND);
    type->retry.cap_ms = type->retry.base_ms * draw(sim, 1, 6);
    type->retry.jitter = chance(sim, 70);
}

static struct type_policy *add_type(struct sim *sim, const char *name)
{
    struct setup *setup = &sim->setup;
    struct type_policy *type = &setup->types[setup->policy.type_count++];
    *type = (struct type_policy){.name = name, .title = name, .kind = chance(sim, 30) ? TYPE_LINKED : TYPE_CALL};
    type->limit = draw_limit(sim, 25);
    type->target_count = chance(sim, 12) ? 2 : 1;
    size_t dependency = draw_index(sim, SIM_DEPENDENCIES);
    for (size_t i = 0; i < type->target_count; i++) {
        type->targets[i] =
            (struct target){.dependency = (dependency + i) % SIM_DEPENDENCIES, .reserve = {.tokens = 100, .cost = 10}};
        if (type->target_count > 1) {
            type->route = "route";
            type->route_version = "1";
            type->targets[i].model = i == 0 ? "large" : "small";
            type->targets[i].overflow = i > 0 && chance(sim, 50);
        }
    }
    type->priority = chance(sim, 70) ? PRIORITY_NORMAL : (enum priority)draw(sim, PRIORITY_LOW, PRIORITY_HIGH);
    type->promote_ms = sometimes(sim, 15, SECOND, 10 * SECOND);
    type->degrade_ms = sometimes(sim, 10, SECOND, 10 * SECOND);
    type->on_unknown = chance(sim, 50) ? UNKNOWN_RECONCILE : (enum on_unknown)draw(sim, UNKNOWN_RETRY, UNKNOWN_REVIEW);
    type->reconciles = type->on_unknown == UNKNOWN_RECONCILE || chance(sim, 20);
    type->skip_conflicts = chance(sim, 25);
    type->review_exhausted = chance(sim, 25);
    draw_timeouts(sim, type);
    return type;
}

static void feed(struct sim *sim, struct type_policy *type, const char *const *topic, bool shared)
{
    type->topics = (struct topic_choice){.names = topic, .name_count = 1};
    if (shared) {
        struct condition *condition = &sim->setup.conditions[type - sim->setup.types];
        *condition = (struct condition){
            .selector = {.kind = SELECT_HEADER, .name = "type"}, .values = &type->name, .value_count = 1};
        type->when = condition;
        type->when_count = 1;
    }
    if (chance(sim, 85))
        type->id = chance(sim, 70) ? (struct selector){.kind = SELECT_HEADER, .name = "id"}
                                   : (struct selector){.kind = SELECT_JSON, .name = "/id"};
    type->tenanted = chance(sim, 80);
    if (type->tenanted)
        type->tenant = (struct selector){.kind = SELECT_HEADER, .name = "tenant"};
}

static void draw_plain_types(struct sim *sim)
{
    static const char *const names[] = {"charge", "refund", "mail"};
    bool reroutes = sim->change >= CHANGE_ADD && sim->change <= CHANGE_SPLIT;
    size_t count = (size_t)draw(sim, reroutes ? 2 : 1, COUNT_OF(names));
    bool shared = reroutes || chance(sim, 60);
    for (size_t i = 0; i < count; i++) {
        struct type_policy *type = add_type(sim, names[i]);
        bool sharing = shared || (count == COUNT_OF(names) && i < 2);
        feed(sim, type, &user_topics[!sharing && i > 0], sharing);
        type->ordered = chance(sim, 35);
        type->drop_ms = sometimes(sim, 8, 5 * SECOND, 40 * SECOND);
        type->results = chance(sim, 20) ? "results" : NULL;
        if (i > 0 && !reroutes && chance(sim, 5))
            type->kind = TYPE_SKIP;
        type->keeps_nothing = type->kind != TYPE_SKIP && sim->keeps_nothing && chance(sim, 75);
    }
    if (sim->change == CHANGE_SKIP) {
        struct type_policy *rest = add_type(sim, "rest");
        rest->kind = TYPE_SKIP;
        rest->topics = sim->setup.types[0].topics;
        rest->id = (struct selector){.kind = SELECT_HEADER, .name = "id"};
    }
}

static void draw_workflow(struct sim *sim)
{
    static const char *const steps[] = {"reserve", "pay", "approve", "ship"};
    static const char *const compensations[] = {"release", "repay"};
    struct workflow_policy *workflow = &sim->setup.workflow;
    *workflow =
        (struct workflow_policy){.name = "order", .title = "order", .results = chance(sim, 70) ? "results" : NULL};
    workflow->limit.concurrency = (uint32_t)sometimes(sim, 30, 1, 4);
    workflow->deadline_ms = sometimes(sim, 30, 10 * SECOND, 2 * MINUTE);
    sim->setup.policy.workflows = workflow;
    sim->setup.policy.workflow_count = 1;

    struct type_policy *last = NULL;
    const struct type_policy *undo = NULL;
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        bool waits = i == 2;
        if (waits && chance(sim, 50))
            continue;
        struct type_policy *step = add_type(sim, steps[i]);
        if (last == NULL) {
            feed(sim, step, &user_topics[2], false);
            workflow->first = step;
        } else {
            last->next = step;
        }
        step->workflow = workflow;
        step->tenanted = workflow->first->tenanted;
        step->undo = undo;
        if (waits) {
            step->kind = chance(sim, 70) ? TYPE_APPROVAL : TYPE_EVENT;
            step->valid_ms = step->kind == TYPE_APPROVAL ? sometimes(sim, 30, 2 * SECOND, MINUTE) : 0;
        }
        if (i < COUNT_OF(compensations) && chance(sim, 75)) {
            struct type_policy *compensation = add_type(sim, compensations[i]);
            compensation->workflow = workflow;
            compensation->tenanted = step->tenanted;
            compensation->compensates = true;
            compensation->next = undo;
            undo = compensation;
        }
        last = step;
    }
}

static void draw_crowd(struct sim *sim)
{
    struct policy *policy = &sim->setup.policy;
    struct type_policy *type = &sim->setup.types[0];
    sim->partitions = 1;
    policy->tenant_count = 0;
    policy->default_tenant.limit.concurrency = sim->flood == FLOOD_CROWD;
    policy->slots += CROWD_TENANTS;
    policy->budget.min_per_second = 1000;
    type->keep_ms = DAY;
    type->retry = (struct retry_policy){.base_ms = 200, .cap_ms = SECOND};
    for (size_t i = 0; i < SIM_DEPENDENCIES; i++)
        sim->setup.dependencies[i].breaker =
            (struct breaker_policy){.failures = 2, .open_ms = SECOND, .per_tenant = true};
}

static void draw_flood(struct sim *sim)
{
    static const char *const names[] = {"charge", "refund"};
    struct setup *setup = &sim->setup;
    size_t count = sim->flood == FLOOD_TYPE || (sim->flood < FLOOD_CROWD && chance(sim, 40)) ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        struct type_policy *type = add_type(sim, names[i]);
        feed(sim, type, &user_topics[0], count > 1);
        if (sim->flood == FLOOD_TENANT || sim->flood >= FLOOD_CROWD) {
            type->tenanted = true;
            type->tenant = (struct selector){.kind = SELECT_HEADER, .name = "tenant"};
        }
        type->ordered = !flood_fails(sim) && chance(sim, 40);
        type->limit = (struct limit_policy){.concurrency = sim->flood == FLOOD_TYPE && i == 0};
        type->priority = PRIORITY_NORMAL;
        type->queue_ms = type->promote_ms = 0;
        type->total_ms = 60 * MINUTE;
        type->retry.max_attempts = 0;
    }
    setup->tenants[0].limit.concurrency = sim->flood == FLOOD_TENANT;
    setup->policy.slots = (uint32_t)draw(sim, 3, 8);
    setup->policy.buffer_jobs = (uint32_t)draw(sim, 32, 100);
    setup->policy.buffer_bytes = 1 << 25;
    if (sim->flood >= FLOOD_CROWD)
        draw_crowd(sim);
}

void setup_draw(struct sim *sim)
{
    struct setup *setup = &sim->setup;
    struct policy *policy = &setup->policy;
    *policy = (struct policy){.name = "sim",
                              .default_tenant.weight = 1,
                              .tenants = setup->tenants,
                              .tenant_count = 2,
                              .dependencies = setup->dependencies,
                              .dependency_count = SIM_DEPENDENCIES,
                              .types = setup->types};
    memcpy(policy->topics, own_topics, sizeof own_topics);
    sim->policy = policy;
    /* A tight build has too few cursors to tell job types apart. */
    enum flood first_flood = CURSORS_ALLOWED > 2 * SIM_TENANTS ? FLOOD_TENANT : FLOOD_CROWD;
    sim->flood = chance(sim, 6) ? (enum flood)draw(sim, first_flood, FLOOD_BROKEN) : FLOOD_NONE;
    sim->hasty = chance(sim, 15);
    sim->host_count = (size_t)draw(sim, 1, HOSTS_MAX);
    policy->shards = chance(sim, 30) ? (uint32_t)draw(sim, 2, SIM_SHARDS_MAX) : 1;
    sim->partitions = (int32_t)draw(sim, 1, PARTITIONS_MAX);
    /* Shortly before the midnight that ends January 2027, when amounts for the day and the month start again. */
    sim->origin = INT64_C(1801440000000) - draw(sim, 0, 10 * MINUTE);

    policy->slots = (uint32_t)draw(sim, 1, 8);
    policy->buffer_jobs = policy->slots + (uint32_t)draw(sim, 3, chance(sim, 70) ? 24 : 200);
    policy->buffer_bytes = chance(sim, 15) ? draw(sim, 16000, 64000) : 1 << 25;
    policy->shutdown_ms = draw(sim, 500, 10 * SECOND);
    policy->session_ms = draw(sim, 6 * SECOND, chance(sim, 50) ? 12 * SECOND : 45 * SECOND);
    policy->budget.ratio = (double)draw(sim, 0, 3) / 10;
    policy->budget.min_per_second = chance(sim, 40) ? 0.5 : 5;
    policy->budget.window_ms = draw(sim, 2 * SECOND, 10 * SECOND);
    for (size_t i = 0; i < policy->tenant_count; i++)
        setup->tenants[i] = (struct tenant_policy){.name = tenant_names[i], .weight = (uint32_t)draw(sim, 1, 4)};
    for (size_t i = 0; i < SIM_DEPENDENCIES; i++)
        setup->dependencies[i].name = dependency_names[i];
    if (sim->flood) {
        draw_flood(sim);
        return;
    }

    policy->default_tenant.limit = draw_limit(sim, 30);
    for (size_t i = 0; i < policy->tenant_count; i++) {
        setup->tenants[i].limit = draw_limit(sim, 50);
        setup->tenants[i].limit.cost = sometimes(sim, 5, 50, 300);
    }
    for (size_t i = 0; i < SIM_DEPENDENCIES; i++)
        draw_dependency(sim, &setup->dependencies[i]);
    sim->change = chance(sim, 25) ? (enum change)draw(sim, CHANGE_ADD, CHANGE_STEPS) : CHANGE_NONE;
    sim->keeps_nothing = chance(sim, sim->change == CHANGE_KEEP ? 50 : 20);
    draw_plain_types(sim);
    if (sim->change == CHANGE_STEPS || chance(sim, 30))
        draw_workflow(sim);
}

/* A step or compensation that is left out gives its place to the one after it. */
static const struct type_policy *moved(const struct setup *copy, const struct type_policy *type)
{
    while (type != NULL && type_in(copy, type) == NULL)
        type = type->next;
    return type != NULL ? type_in(copy, type) : NULL;
}

struct setup *setup_copy(struct sim *sim, const struct setup *from, uint32_t without)
{
    struct setup *copy = sim_alloc(sim, sizeof *copy);
    *copy = *from;
    copy->policy.types = copy->types;
    copy->policy.tenants = copy->tenants;
    copy->policy.dependencies = copy->dependencies;
    copy->policy.workflows = &copy->workflow;
    copy->policy.type_count = 0;
    for (size_t i = 0; i < from->policy.type_count; i++)
        if ((without >> i & 1U) == 0)
            copy->types[copy->policy.type_count++] = from->types[i];
    copy->workflow.first = moved(copy, copy->workflow.first);
    for (struct type_policy *type = copy->types; type < copy->types + copy->policy.type_count; type++) {
        type->next = moved(copy, type->next);
        type->undo = moved(copy, type->undo);
        type->workflow = type->workflow != NULL ? &copy->workflow : NULL;
    }
    return copy;
}
