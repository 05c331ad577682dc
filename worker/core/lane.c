/* lane.c: tenants and their lanes, made when a record names them and forgotten some time after their last job. */
#include <stdlib.h>

#include "base/digest.h"
#include "core/state.h"

/* Idle tenants are kept so that their breakers outlive their jobs. Past this many, the longest idle goes. */
#define IDLE_TENANTS_MAX 4096

bool core_is_paused(const struct core *core, enum pause_kind kind, struct bytes name)
{
    for (size_t i = 0; i < core->pause_count; i++)
        if (core->pauses[i].kind == kind && (kind == PAUSE_ALL || bytes_equal(core->pauses[i].name, name)))
            return true;
    return false;
}

static void tenant_configure(struct core *core, struct tenant *tenant)
{
    const struct tenant_policy *policy = policy_tenant(core->policy, tenant->limit.name);
    tenant->limit.policy = &policy->limit;
    tenant->limit.paused = core_is_paused(core, PAUSE_TENANT, tenant->limit.name);
    tenant->weight = policy->weight > 0 ? policy->weight : 1;
    for (size_t i = 0; tenant->breakers != NULL && i < core->policy->dependency_count; i++)
        if (core->policy->dependencies[i].breaker.failures == 0)
            tenant->breakers[i] = (struct breaker){0};
    tenant_wake(core, tenant);
}

static void tenant_free(struct core *core, struct tenant *tenant)
{
    for (struct lane *lane = tenant->lanes, *sibling; lane != NULL; lane = sibling) {
        sibling = lane->sibling;
        free(lane);
    }
    table_remove(&core->tenant_table, &tenant->entry);
    heap_remove(&core->tenant_timers, &tenant->timer);
    list_remove(&tenant->link);
    /* A permit that goes unreported lapses with the lease that it was taken under. */
    list_remove(&tenant->limit.unreported);
    list_remove(&tenant->limit.holding);
    free(tenant->breakers);
    free(tenant);
}

static struct tenant *tenant_get(struct core *core, struct bytes name)
{
    uint64_t hash = digest_fast(name, core->table_seed);
    for (struct table_entry *entry = NULL; (entry = table_find(&core->tenant_table, hash, entry)) != NULL;) {
        struct tenant *tenant = CONTAINER_OF(entry, struct tenant, entry);
        if (bytes_equal(tenant->limit.name, name))
            return tenant;
    }
    for (; core->idle_tenant_count >= IDLE_TENANTS_MAX; core->idle_tenant_count--)
        tenant_free(core, CONTAINER_OF(core->idle_tenants.next, struct tenant, link));

    struct tenant *tenant = xcalloc(1, sizeof *tenant + name.size + 1);
    if (name.size > 0)
        memcpy(tenant->name, name.data, name.size);
    limit_init(&tenant->limit, LIMIT_TENANT, (struct bytes){tenant->name, name.size}, NULL);
    tenant_configure(core, tenant);
    table_add(&core->tenant_table, &tenant->entry, hash);
    list_append(&core->idle_tenants, &tenant->link);
    core->idle_tenant_count++;
    return tenant;
}

struct lane *lane_get(struct core *core, struct type *type, struct bytes tenant_name)
{
    struct tenant *tenant = tenant_get(core, tenant_name);
    struct lane *lane = tenant->lanes;
    while (lane != NULL && lane->type != type)
        lane = lane->sibling;
    if (lane != NULL)
        return lane;
    lane = xmalloc(sizeof *lane);
    *lane = (struct lane){
        .type = type, .tenant = tenant, .sibling = tenant->lanes, .digest = digest_fast(tenant_name, type->digest)};
    list_init(&lane->jobs);
    list_init(&lane->fresh);
    list_init(&lane->again);
    list_init(&lane->starved);
    tenant->lanes = lane;
    return lane;
}

void lane_retain(struct core *core, struct lane *lane)
{
    if (lane->tenant->references++ > 0)
        return;
    list_remove(&lane->tenant->link);
    list_append(&core->tenants, &lane->tenant->link);
    core->idle_tenant_count--;
}

void lane_release(struct core *core, struct lane *lane)
{
    if (--lane->tenant->references > 0)
        return;
    list_remove(&lane->tenant->link);
    list_append(&core->idle_tenants, &lane->tenant->link);
    core->idle_tenant_count++;
}

void lane_refresh(struct core *core, struct lane *lane)
{
    struct type *type = lane->type;
    if (lane->parked || (list_empty(&lane->fresh) && list_empty(&lane->again)))
        heap_remove(&type->queued, &lane->node);
    else if (lane->node.place == 0)
        heap_set(&type->queued, &lane->node, lane->pass);

    if (type->queued.count == 0)
        list_remove(&type->turn);
    else if (!list_linked(&type->turn))
        list_append(&core->queued_types, &type->turn);

    if (list_empty(&lane->starved))
        list_remove(&lane->turn);
    else if (!list_linked(&lane->turn))
        list_append(&core->starved_lanes, &lane->turn);
}

void lane_park(struct core *core, struct lane *lane, int64_t until)
{
    lane->parked = true;
    lane_refresh(core, lane);
    struct heap_node *timer = &lane->tenant->timer;
    if (until < (timer->place != 0 ? core->tenant_timers.slots[timer->place].key : NEVER))
        heap_set(&core->tenant_timers, timer, until);
}

void tenant_wake(struct core *core, struct tenant *tenant)
{
    heap_remove(&core->tenant_timers, &tenant->timer);
    for (struct lane *lane = tenant->lanes; lane != NULL; lane = lane->sibling) {
        if (!lane->parked)
            continue;
        lane->parked = false;
        lane->pass = max64(lane->pass, lane->type->pass); /* Time spent parked earns no extra turns. */
        lane_refresh(core, lane);
    }
}

void tenants_configure(struct core *core)
{
    LIST_EACH (link, &core->tenants)
        tenant_configure(core, CONTAINER_OF(link, struct tenant, link));
    LIST_EACH (link, &core->idle_tenants)
        tenant_configure(core, CONTAINER_OF(link, struct tenant, link));
}

void tenants_free(struct core *core)
{
    assert(list_empty(&core->tenants));
    LIST_EACH (link, &core->idle_tenants)
        tenant_free(core, CONTAINER_OF(link, struct tenant, link));
    table_free(&core->tenant_table);
}
