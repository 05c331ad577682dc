/* limits.c: the judge of what holds for the whole fleet: concurrency, rates, cost and the retry budget. */
#include <stdlib.h>

#include "tests/sim/judges/judges.h"

#define SLACK 0.01 /* For rounding. */

enum scope { SCOPE_TENANT, SCOPE_TYPE, SCOPE_DEPENDENCY, SCOPE_WORKFLOW, SCOPES };
static const char *const scope_names[SCOPES] = {"tenant", "job type", "dependency", "workflow"};

/* NULL if no limit of that scope applies. */
static const struct limit_policy *limit_of(const struct sim *sim, const struct attempt *attempt, enum scope scope)
{
    const struct type_policy *type = attempt->op->type;
    const struct policy *policy = &sim->setup.policy;
    size_t tenant = attempt->op->tenant;
    if (scope == SCOPE_TENANT && type->tenanted)
        return tenant < policy->tenant_count ? &policy->tenants[tenant].limit : &policy->default_tenant.limit;
    if (scope == SCOPE_TYPE)
        return &type->limit;
    if (scope == SCOPE_DEPENDENCY)
        return &policy->dependencies[attempt->dependency].limit;
    return scope == SCOPE_WORKFLOW && type->workflow != NULL ? &type->workflow->limit : NULL;
}

static bool share(const struct sim *sim, const struct attempt *a, const struct attempt *b, enum scope scope)
{
    return limit_of(sim, a, scope) == limit_of(sim, b, scope) &&
           (scope != SCOPE_TENANT || a->op->tenant == b->op->tenant);
}

/* ---- As each call begins ---- */

/* A pending job keeps its permits: through its worker until that is recorded, and by itself from then on. */
static bool is_held(const struct sim *sim, const struct attempt *attempt)
{
    const struct op *op = attempt->op;
    if (!attempt->accepted || attempt->job != NULL || attempt->result.outcome != PENSTOCK_PENDING ||
        attempt->lands_at <= sim->now || op->repeated || op->lost >= attempt->began)
        return false;
    if (op->begun_or_ended <= sim->now - op->type->total_ms) /* That time may have run from a doubt. */
        return false;
    for (const struct attempt *other = op->attempts; other != NULL; other = other->earlier)
        if (other->grant.time + op->type->total_ms <= sim->now || (other->began > attempt->began && !other->reconcile))
            return false;
    const struct process *process = attempt->process;
    if (op->pending)
        return sim->now < (op->expires != 0 ? op->expires - 2 * MINUTE : NEVER) && op->run == NULL;
    return op->state == RECORD_RUNNING && op->attempts == attempt && sim->now < attempt->deadline &&
           process->core != NULL && sim->now < process->heard + 2 * SECOND;
}

static bool counts(const struct sim *sim, const struct attempt *attempt)
{
    return attempt->needs.losses == sim->losses && !attempt->rides &&
           !(attempt->reconcile && attempt->op->type->pending) && (is_running(sim, attempt) || is_held(sim, attempt));
}

static bool is_live(const struct sim *sim, const struct limit_policy *limit)
{
    return limit == sim->live_cap.over;
}

/* As the process knows it; or 0. */
static uint32_t cap_of(const struct sim *sim, const struct limit_policy *limit, const struct process *process)
{
    return is_live(sim, limit) && process->live_cap.value != 0 ? process->live_cap.value : limit->concurrency;
}

/* Workers hear of a live cap one by one. A call counts, even if it began before there was a cap, once its worker has
 * told Redis of it. A pending job need not. */
static bool counts_for_live_cap(const struct sim *sim, const struct attempt *attempt, const struct attempt *other)
{
    const struct process *process = other->process;
    return is_running(sim, other) &&
           (process == attempt->process || (cap_of(sim, sim->live_cap.over, process) != 0 &&
                                            max64(process->cap_reported, other->needs.time) < attempt->needs.time));
}

static void judge_cap(struct sim *sim, const struct attempt *attempt, enum scope scope)
{
    const struct limit_policy *limit = limit_of(sim, attempt, scope);
    uint32_t cap = limit != NULL ? cap_of(sim, limit, attempt->process) : 0, calls = 1;
    int64_t asked = attempt->deadline - attempt->op->type->attempt_ms;
    if (cap == 0 || (is_live(sim, limit) && asked <= attempt->process->cap_heard))
        return;
    for (const struct attempt *other = sim->attempts; other != NULL; other = other->previous) {
        if (!counts(sim, other) || !share(sim, attempt, other, scope) ||
            (is_live(sim, limit) && !counts_for_live_cap(sim, attempt, other)))
            continue;
        DETAIL(sim, other->process, other->op, "(its call of %.3f counts for the %s)", in_seconds(other->began),
               scope_names[scope]);
        calls++;
    }
    if (calls == cap)
        tally(sim, is_live(sim, limit) ? TALLY_AT_LIVE_CAP : TALLY_AT_CAP);
    if (calls > cap)
        sim_fail(sim, attempt->op, "its %s has %u calls at once, over the limit of %u", scope_names[scope], calls, cap);
}

void judge_concurrency(struct sim *sim, const struct attempt *attempt)
{
    if (attempt->process->calls > sim->policy->slots)
        sim_fail(sim, attempt->op, "%s has more calls than slots", attempt->process->name);
    /* The edge of promise 3: what was claimed before Redis lost data is not counted. */
    if (attempt->needs.losses != sim->losses || (attempt->reconcile && attempt->op->type->pending))
        return;
    for (enum scope scope = 0; scope < SCOPES; scope++)
        judge_cap(sim, attempt, scope);
}

/* ---- When the run is over ---- */

static bool succeeded(const struct attempt *attempt)
{
    return attempt->result.outcome == PENSTOCK_DONE || attempt->result.outcome == PENSTOCK_REJECTED ||
           attempt->accepted;
}

static bool is_failed_retry(const struct attempt *attempt)
{
    return attempt->retry && !succeeded(attempt);
}

static int by_grant(const struct grant *left, const struct grant *right)
{
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return (left->losses > right->losses) - (left->losses < right->losses);
}

/* Within a millisecond, what adds to the retry budget may have come before what takes from it. */
static int by_claim(const void *a, const void *b)
{
    const struct attempt *left = *(const struct attempt *const *)a, *right = *(const struct attempt *const *)b;
    int order = by_grant(&left->grant, &right->grant);
    return order != 0 ? order : is_failed_retry(left) - is_failed_retry(right);
}

/* The attempt that stands for a bundle's call comes before those that ride with it. */
static int by_needs(const void *a, const void *b)
{
    const struct attempt *left = *(const struct attempt *const *)a, *right = *(const struct attempt *const *)b;
    int order = by_grant(&left->needs, &right->needs);
    return order != 0 ? order : left->rides - right->rides;
}

/* Each of these judges the stretches that begin with calls[0]. */

static void judge_rate(struct sim *sim, const struct attempt **calls, size_t count, enum scope scope)
{
    const struct limit_policy *limit = limit_of(sim, calls[0], scope);
    if (limit == NULL || (limit->requests.per_second == 0 && limit->tokens.per_second == 0))
        return;
    double requests = 0;
    double tokens = 0;
    for (size_t i = 0; i < count; i++) {
        if (!share(sim, calls[0], calls[i], scope))
            continue;
        double seconds = in_seconds(calls[i]->needs.time - calls[0]->needs.time);
        requests += !calls[i]->rides;
        tokens += calls[i]->lands && !calls[i]->reconcile ? (double)calls[i]->op->type->targets[0].reserve.tokens : 0;
        if ((limit->requests.per_second > 0 &&
             requests > limit->requests.burst + limit->requests.per_second * seconds + SLACK) ||
            (limit->tokens.per_second > 0 && tokens > limit->tokens.burst + limit->tokens.per_second * seconds + SLACK))
            sim_fail(sim, calls[i]->op, "its %s went over its rate: %.0f calls in the %.3f s from %.3f",
                     scope_names[scope], requests, seconds, in_seconds(calls[0]->needs.time));
    }
}

/* `gains` is all that came in before, which is the most that the bucket could have held on top of its minimum. */
static void judge_budget(struct sim *sim, const struct attempt **calls, size_t count, double gains)
{
    const struct budget_policy *budget = &sim->policy->budget;
    double taken = 0;
    for (size_t i = 0; i < count; i++) {
        double seconds = in_seconds(calls[i]->grant.time - calls[0]->grant.time + budget->window_ms);
        if (is_failed_retry(calls[i]))
            taken++;
        else
            gains += budget->ratio;
        if (taken > gains + budget->min_per_second * seconds + SLACK)
            sim_fail(
                sim, calls[i]->op,
                "the retry budget was overdrawn: %.0f retries, of %.1f gained and %.1f a second, from %.3f to %.3f",
                taken, gains, budget->min_per_second, in_seconds(calls[0]->grant.time),
                in_seconds(calls[i]->grant.time));
    }
}

/* Cost holds through any loss of Redis, until the limits are lifted with the last fault. */
static void judge_cost(struct sim *sim, const struct attempt **calls, size_t count, enum scope scope)
{
    const struct limit_policy *limit = limit_of(sim, calls[0], scope);
    int64_t spent = 0;
    for (size_t i = 0; limit != NULL && limit->cost != 0 && i < count && calls[i]->needs.time < sim->heals_at; i++) {
        if (calls[i]->lands && calls[i]->needs.day == calls[0]->needs.day && share(sim, calls[0], calls[i], scope))
            spent += calls[i]->spent;
        if (spent > limit->cost)
            sim_fail(sim, calls[i]->op, "its %s spent %lld, over the limit of %lld", scope_names[scope],
                     (long long)spent, (long long)limit->cost);
    }
}

void judge_rates(struct sim *sim)
{
    size_t count = 0;
    for (const struct attempt *attempt = sim->attempts; attempt != NULL; attempt = attempt->previous)
        count++;
    const struct attempt **calls = sim_alloc(sim, count * sizeof(struct attempt *));
    size_t filled = 0;
    for (const struct attempt *attempt = sim->attempts; attempt != NULL; attempt = attempt->previous)
        calls[filled++] = attempt;

    /* Buckets start full again when Redis loses data. */
    qsort((void *)calls, count, sizeof(struct attempt *), by_needs);
    for (size_t i = 0, end = 0; i < count; i++) {
        while (end < count && calls[end]->needs.losses == calls[i]->needs.losses)
            end++;
        for (enum scope scope = 0; scope < SCOPES; scope++) {
            judge_rate(sim, calls + i, end - i, scope);
            judge_cost(sim, calls + i, count - i, scope);
        }
    }
    qsort((void *)calls, count, sizeof(struct attempt *), by_claim);
    for (size_t i = 0, end = 0; i < count; i++) {
        while (end < count && calls[end]->grant.losses == calls[i]->grant.losses)
            end++;
        if (!is_failed_retry(calls[i]))
            continue;
        double gains = sim->policy->budget.ratio * (double)i;
        for (size_t j = 0; j < i; j++) /* A retry that succeeds gives its token back with its result. */
            gains += calls[j]->numbered && succeeded(calls[j]) && calls[j]->op->stored >= calls[i]->grant.time;
        judge_budget(sim, calls + i, end - i, gains);
    }
}
