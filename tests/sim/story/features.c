/* features.c: what some seeds add to their configurations: the features that control one job, and `batch`. */
#include "tests/sim/story/story.h"

static void draw_for(struct sim *sim, struct type_policy *type)
{
    bool has_records = !type->keeps_nothing;
    type->ordered |= type->workflow == NULL && chance(sim, 25);
    type->order.parks = type->ordered && chance(sim, 80);
    type->order.strict = type->order.parks && has_records && chance(sim, 60);
    type->pending = has_records && chance(sim, 30);
    type->order.parks |= type->ordered && type->pending; /* As in config/timing.c. */
    if (type->ordered || !type_has_topic(type))
        return;
    if (has_records && chance(sim, 35))
        type->supersede = (struct selector){.kind = SELECT_KEY, .name = ""};
    if (chance(sim, 30))
        type->delay_ms = draw(sim, 1, chance(sim, 40) ? 90 * SECOND : 10 * SECOND);
    if (type->delay_ms > MINUTE / 2 && chance(sim, 50))
        type->keep_ms = draw(sim, 10 * SECOND, 20 * SECOND);
}

static void form_group(struct type_policy *first, struct type_policy *second)
{
    first->order.group = second->order.group = "group";
    second->tenanted = first->tenanted;
    second->tenant = first->tenant;
}

void controls_draw(struct sim *sim)
{
    struct type_policy *types = sim->setup.types;
    sim->controls = may_have_controls(sim) && sim->change == CHANGE_NONE;
    if (!sim->controls)
        return;
    for (struct type_policy *type = sim->setup.types; type < types_end(sim); type++) {
        if (sim->flood == FLOOD_FAILING)
            type->ordered = type->order.parks = true;
        else if (sim->flood)
            type->order.parks = type->ordered;
        else if (type->kind != TYPE_SKIP && !type_waits(type))
            draw_for(sim, type);
    }
    if (sim->flood)
        return;
    if (types[0].order.parks && types[1].order.parks && types[0].topics.names == types[1].topics.names)
        form_group(&types[0], &types[1]);
    sim->cancel_percent = chance(sim, 50) ? (int)draw(sim, 1, 40) : 0;
}

void bundles_draw(struct sim *sim)
{
    if (!has_bundles(sim))
        return;
    for (struct type_policy *type = sim->setup.types; type < types_end(sim); type++) {
        if (type->kind == TYPE_SKIP || type_waits(type) || chance(sim, 15))
            continue;
        type->pending = false;
        type->bundle.size = (uint32_t)draw(sim, 1, SIM_BUNDLE_MAX);
        type->bundle.wait_ms = draw(sim, 0, sim->flood || chance(sim, 40) ? 100 : 8 * SECOND);
    }
}
