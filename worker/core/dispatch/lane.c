#include "core/dispatch/lane.h"

#include <stdlib.h>

#include "model/checkpoint.h"

#define STRIDE 720720 /* Divided by the weight. */
/* However many lanes are behind, they get only as many turns as this many would. Else every other lane would wait for a
 * whole round of the crowd before each of its jobs. */
#define CROWD_WEIGHT 32

struct lanes *lanes_new(void)
{
    struct lanes *lanes = xmalloc(sizeof *lanes);
    list_init(&lanes->queued_types);
    list_init(&lanes->starved);
    return lanes;
}

void lanes_free(struct lanes *lanes)
{
    free(lanes);
}

struct lane *lane_get(struct core *core, struct job_type *type, struct bytes tenant_name)
{
    struct tenant *tenant = tenant_get(core, tenant_name);
    struct lane *lane = tenant->lanes;
    while (lane != NULL && lane->type != type)
        lane = lane->sibling;
    if (lane != NULL)
        return lane;
    lane = xmalloc(sizeof *lane);
    *lane = (struct lane){
        .type = type, .tenant = tenant, .sibling = tenant->lanes, .digest = lane_digest(type->digest, tenant_name)};
    list_init(&lane->jobs);
    list_init(&lane->fresh);
    list_init(&lane->again);
    list_init(&lane->starved);
    tenant->lanes = lane;
    return lane;
}

void lane_add_job(struct core *core, struct job *job)
{
    struct lane *lane = job->position.lane;
    if (list_empty(&lane->jobs)) {
        tenant_retain(core->tenants, lane->tenant);
        list_append(&lane->type->lanes, &lane->link);
        lane->share.arrived = 0;
        lane->arrived_from = lane->type->share.arrived;
    }
    lane->share.arrived++;
    lane->type->share.arrived++;
    list_append(&lane->jobs, &job->position.in_lane);
}

void lane_remove_job(struct core *core, struct job *job)
{
    struct lane *lane = job->position.lane;
    list_remove(&job->position.in_lane);
    if (list_empty(&lane->jobs)) {
        list_remove(&lane->link);
        tenant_release(core->tenants, lane->tenant);
    }
}

void lane_refresh(struct core *core, struct lane *lane)
{
    struct job_type *type = lane->type;
    if (lane->parked || (list_empty(&lane->fresh) && list_empty(&lane->again)))
        heap_remove(&type->queued, &lane->node);
    else if (lane->node.place == 0)
        heap_set(&type->queued, &lane->node, lane->pass);

    if (type->queued.count == 0)
        list_remove(&type->turn);
    else if (!list_linked(&type->turn))
        list_append(&core->lanes->queued_types, &type->turn);

    if (list_empty(&lane->starved))
        list_remove(&lane->turn);
    else if (!list_linked(&lane->turn))
        list_append(&core->lanes->starved, &lane->turn);
}

static int64_t stride_of(const struct lane *lane)
{
    int64_t stride = STRIDE / lane->tenant->weight;
    return lane->cursors == 0 ? stride : stride * max64(CROWD_WEIGHT, lane->type->lanes_behind) / CROWD_WEIGHT;
}

static void set_pass(struct lane *lane, int64_t pass)
{
    lane->pass = pass;
    if (lane->node.place != 0)
        heap_set(&lane->type->queued, &lane->node, pass);
}

void lane_charge(struct lane *lane, int sign)
{
    set_pass(lane, lane->pass + sign * stride_of(lane));
}

/* Each goes to the end of the round, so that the crowd's turns do not all come at once. */
void lane_join_crowd(struct lane *lane)
{
    if (lane->type->lanes_behind > CROWD_WEIGHT)
        set_pass(lane, max64(lane->pass, lane->type->pass + stride_of(lane)));
}

void lane_park(struct core *core, struct lane *lane, int64_t until_mono)
{
    lane->parked = true;
    lane_refresh(core, lane);
    struct heap *timers = &core->tenants->timers;
    struct heap_node *timer = &lane->tenant->timer;
    if (until_mono < (timer->place != 0 ? timers->slots[timer->place].key : NEVER))
        heap_set(timers, timer, until_mono);
}

void lanes_wake(struct core *core, struct tenant *tenant)
{
    heap_remove(&core->tenants->timers, &tenant->timer);
    for (struct lane *lane = tenant->lanes; lane != NULL; lane = lane->sibling) {
        if (!lane->parked)
            continue;
        lane->parked = false;
        lane->pass = max64(lane->pass, lane->type->pass); /* Time spent parked earns no extra turns. */
        lane_refresh(core, lane);
    }
}

void lanes_wake_due(struct core *core)
{
    struct heap *timers = &core->tenants->timers;
    while (heap_first_key(timers) <= core->now.mono)
        lanes_wake(core, CONTAINER_OF(heap_first(timers), struct tenant, timer));
}
