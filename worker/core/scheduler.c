/* scheduler.c: which job gets the next slot. Job types go by priority and then in turn; a type's lanes go by weight.
 * What holds a whole type is checked once for the type, and a lane that is held leaves the heap until it is woken, so
 * no pick walks the tenants. */
#include "core/state.h"

#define STRIDE 720720 /* Divided by the weight. */
#define TRIAL_SEARCH 64

static bool has_history(const struct job *job)
{
    return job->record.attempt > job->record.attempt_base || job->record.unknown;
}

void job_enqueue(struct core *core, struct job *job, bool front)
{
    struct lane *lane = job->lane;
    bool starved = job_is_retry(job) && !job->has_turn;
    job_set_phase(core, job, starved ? JOB_STARVED : JOB_QUEUED);
    struct list *queue = starved ? &lane->starved : has_history(job) ? &lane->again : &lane->fresh;
    list_insert_after(front ? queue : queue->prev, &job->link);
    if (lane->node.place == 0 && !front)
        lane->pass = max64(lane->pass, lane->type->pass); /* Time spent empty earns no extra turns. */
    lane_refresh(core, lane);
    int64_t expiry = job_expiry(core, job);
    if (expiry < NEVER)
        heap_set(&core->job_timers, &job->timer, max64(expiry, core->now + 1));
}

/* NULL if the breaker is for each tenant and there is no lane, or that tenant has never failed. */
static struct breaker *find_breaker(const struct core *core, size_t dependency, const struct lane *lane)
{
    if (!core->dependencies[dependency].policy->breaker.per_tenant)
        return &core->dependencies[dependency].breaker;
    return lane != NULL && lane->tenant->breakers != NULL ? &lane->tenant->breakers[dependency] : NULL;
}

struct breaker *breaker_of(const struct core *core, const struct job *job)
{
    return find_breaker(core, job_policy(job)->targets[job->target].dependency, job->lane);
}

static enum hold target_hold(const struct core *core, size_t index, const struct lane *lane, int64_t *until)
{
    const struct dependency *dependency = &core->dependencies[index];
    const struct breaker *breaker = find_breaker(core, index, lane);
    if (dependency->limit.paused)
        return HOLD_PAUSE;
    if (breaker != NULL && !breaker_allows(breaker, core->now)) {
        if (breaker->until > core->now)
            *until = min64(*until, breaker->until);
        return HOLD_BREAKER;
    }
    if (core->now < dependency->throttled_until) {
        *until = min64(*until, dependency->throttled_until);
        return HOLD_RATE;
    }
    return limit_hold(core, &dependency->limit, until);
}

static enum hold choose_target(const struct core *core, const struct type_policy *policy, const struct lane *lane,
                               int64_t *until, size_t *target)
{
    enum hold hold = HOLD_BREAKER;
    bool busy = false; /* An earlier target is healthy and only at a limit. */
    for (*target = 0; *target < policy->target_count; ++*target) {
        const struct target *candidate = &policy->targets[*target];
        if (candidate->barred || (busy && !candidate->overflow))
            continue;
        enum hold own = target_hold(core, candidate->dependency, lane, until);
        if (own == HOLD_NONE)
            return HOLD_NONE;
        hold = busy ? hold : own;
        busy |= own != HOLD_PAUSE && own != HOLD_BREAKER;
    }
    return hold;
}

enum hold scheduler_hold(const struct core *core, const struct type *type, const struct lane *lane, int64_t *until,
                         size_t *target)
{
    if (core->all_paused || type->limit.paused || (lane != NULL && lane->tenant->limit.paused))
        return HOLD_PAUSE;
    enum hold hold = choose_target(core, type->policy, lane, until, target);
    if (hold == HOLD_NONE)
        hold = limit_hold(core, &type->limit, until);
    if (hold == HOLD_NONE && type->workflow != NULL)
        hold = limit_hold(core, type->workflow, until);
    if (hold == HOLD_NONE && lane != NULL && type->policy->tenanted)
        hold = limit_hold(core, &lane->tenant->limit, until);
    return hold;
}

static struct job *first_of(const struct list *queue)
{
    return CONTAINER_OF(queue->next, struct job, link);
}

static struct job *head_of(const struct lane *lane)
{
    return first_of(list_empty(&lane->again) ? &lane->fresh : &lane->again);
}

static struct lane *lane_at(const struct type *type, size_t place)
{
    return CONTAINER_OF(type->queued.slots[place].node, struct lane, node);
}

static enum priority priority_of(const struct core *core, const struct type *type)
{
    const struct type_policy *policy = type->policy;
    if (policy->promote_ms > 0 && core->wall - head_of(lane_at(type, 1))->since >= policy->promote_ms)
        return PRIORITY_HIGH;
    return policy->priority;
}

static struct type *next_type(struct core *core)
{
    struct type *best = NULL;
    enum priority best_priority = PRIORITY_LOW;
    LIST_EACH (link, &core->queued_types) {
        struct type *type = CONTAINER_OF(link, struct type, turn);
        enum priority priority = priority_of(core, type);
        size_t target;
        if ((best == NULL || priority > best_priority) &&
            scheduler_hold(core, type, NULL, &core->wake_at, &target) == HOLD_NONE) {
            best = type;
            best_priority = priority;
        }
    }
    return best;
}

/* A trial should say something about the dependency, so it goes to a tenant and a job that have not failed yet. */
static struct job *choose_trial(const struct core *core, const struct lane *first, size_t target)
{
    const struct type *type = first->type;
    struct job *best = list_empty(&first->fresh) ? head_of(first) : first_of(&first->fresh);
    int best_faults = 2 * has_history(best) + first->failing;
    bool shared = !core->dependencies[type->policy->targets[target].dependency].policy->breaker.per_tenant;
    for (size_t place = 2; shared && place <= type->queued.count && place <= TRIAL_SEARCH; place++) {
        const struct lane *lane = lane_at(type, place);
        int faults = 2 * list_empty(&lane->fresh) + lane->failing;
        int64_t until = NEVER;
        size_t its_target;
        if (faults < best_faults && scheduler_hold(core, type, lane, &until, &its_target) == HOLD_NONE &&
            its_target == target) {
            best = list_empty(&lane->fresh) ? head_of(lane) : first_of(&lane->fresh);
            best_faults = faults;
        }
    }
    return best;
}

static void charge(struct lane *lane, int sign)
{
    lane->pass += sign * (int64_t)(STRIDE / lane->tenant->weight);
    if (lane->node.place != 0)
        heap_set(&lane->type->queued, &lane->node, lane->pass);
}

/* Tenants take turns at the tokens that Redis last said there were. The claim takes the real one. */
static void share_budget(struct core *core)
{
    for (; core->budget.credit > 0 && !list_empty(&core->starved_lanes); core->budget.credit--) {
        struct lane *lane = CONTAINER_OF(core->starved_lanes.next, struct lane, turn);
        struct job *job = first_of(&lane->starved);
        list_remove(&lane->turn);
        job->has_turn = true;
        job_enqueue(core, job, false);
    }
}

/* The job that is next in line, still in its queue, with its target set. */
static struct job *peek(struct core *core)
{
    for (struct type *type; (type = next_type(core)) != NULL;) {
        struct lane *lane = lane_at(type, 1);
        int64_t until = NEVER;
        size_t target;
        if (scheduler_hold(core, type, lane, &until, &target) != HOLD_NONE) {
            /* With a route, what frees the lane may be another tenant's doing, which wakes nobody. */
            lane_park(core, lane, type->policy->target_count > 1 ? min64(until, core->now + 50) : until);
            continue;
        }
        const struct breaker *breaker = find_breaker(core, type->policy->targets[target].dependency, lane);
        bool trial = breaker != NULL && breaker->open;
        struct job *job = trial ? choose_trial(core, lane, target) : head_of(lane);
        job->target = (uint8_t)target;
        return job;
    }
    return NULL;
}

struct job *scheduler_next(struct core *core)
{
    share_budget(core);
    for (struct job *job; core->alone == NULL && core_slots_used(core) < core->policy->slots && (job = peek(core));) {
        struct lane *lane = job->lane;
        struct type *type = lane->type;
        if (job_is_in_doubt(core, job) || job_has_foreign_deadline(core, job)) {
            job_proceed(core, job);
            continue;
        }
        bool alone = job->record.crashes >= CRASHES_ALONE;
        if (alone && core_slots_used(core) > core->phases[JOB_LATE])
            return NULL;

        bool may_start = commit_take(core, job);
        type->pass = max64(type->pass, heap_first_key(&type->queued));
        list_remove(&type->turn); /* lane_refresh() puts it back, last. */
        job_set_phase(core, job, may_start ? JOB_CLAIMING : JOB_GATED);
        charge(lane, 1);
        job_prefetch(lane->fresh.next);
        if (!may_start) {
            list_append(&core->gated, &job->link);
            continue;
        }
        struct breaker *breaker = breaker_of(core, job);
        job->trial = breaker != NULL && breaker->open;
        if (job->trial)
            breaker->trying = true;
        core->alone = alone ? job : NULL;
        return job;
    }
    return NULL;
}

void scheduler_undo(struct core *core, struct job *job)
{
    charge(job->lane, -1);
    if (job->partition == NULL || job->dirty)
        job_proceed(core, job);
    else
        job_enqueue(core, job, true);
}

void scheduler_open_gate(struct core *core)
{
    while (!list_empty(&core->gated))
        scheduler_undo(core, CONTAINER_OF(core->gated.prev, struct job, link));
}
