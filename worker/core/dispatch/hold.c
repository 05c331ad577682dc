#include "core/dispatch/hold.h"

#include "base/switches.h"
#include "core/dispatch/dependency.h"
#include "core/read/buffer.h"

static enum hold dependency_hold(const struct core *core, struct dependency *dependency, const struct lane *lane,
                                 unsigned measures, int64_t *until_mono)
{
    const struct breaker *breaker = dependency_breaker(dependency, lane);
    if (dependency->limit.paused)
        return HOLD_PAUSE;
    if (!breaker_allows(breaker, core->now.mono)) {
        if (breaker->until_mono > core->now.mono)
            *until_mono = min64(*until_mono, breaker->until_mono);
        return HOLD_BREAKER;
    }
    if (core->now.mono < dependency->throttled_until_mono) {
        *until_mono = min64(*until_mono, dependency->throttled_until_mono);
        return HOLD_RATE;
    }
    return limit_hold(core, &dependency->limit, measures, until_mono);
}

static struct clearance choose_target(const struct core *core, const struct type_policy *policy,
                                      const struct lane *lane, unsigned measures)
{
    enum hold hold = HOLD_BREAKER;
    int64_t until_mono = NEVER;
    bool busy = false; /* An earlier target is healthy and only at a limit. */
    for (size_t i = 0; i < policy->target_count; i++) {
        const struct target *target = &policy->targets[i];
        if (target->barred || (busy && !target->overflow))
            continue;
        enum hold own = dependency_hold(core, &core->dependencies[target->dependency], lane, measures, &until_mono);
        if (own == HOLD_NONE)
            return (struct clearance){HOLD_NONE, (uint8_t)i, until_mono};
        hold = busy ? hold : own;
        busy |= own != HOLD_PAUSE && own != HOLD_BREAKER;
    }
    return (struct clearance){hold, 0, until_mono};
}

struct clearance hold_check_some(const struct core *core, const struct job_type *type, const struct lane *lane,
                                 unsigned measures)
{
    if (type->limit.paused || (lane != NULL && lane->tenant->limit.paused && !MUTANT(ignore_a_tenants_pause)))
        return (struct clearance){HOLD_PAUSE, 0, NEVER};
    if (type->output_bytes > 0 && buffer_is_full_of_outputs(core, type))
        return (struct clearance){HOLD_PUBLISH, 0, NEVER};
    struct clearance found = choose_target(core, type->policy, lane, measures);
    if (found.hold == HOLD_NONE)
        found.hold = limit_hold(core, &type->limit, measures, &found.until_mono);
    if (found.hold == HOLD_NONE && type->workflow != NULL)
        found.hold = limit_hold(core, type->workflow, measures, &found.until_mono);
    if (found.hold == HOLD_NONE && lane != NULL && type->policy->tenanted)
        found.hold = limit_hold(core, &lane->tenant->limit, measures, &found.until_mono);
    return found;
}
