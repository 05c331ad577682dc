/* limits.c: the judge of the fleet: concurrency, rates, cost, the retry budget and memory. */
#include <stdlib.h>

#include "tests/sim/sim.h"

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

/* A pending job keeps its permits: through its worker until that is recorded, and by itself from then on. */
static bool is_held(const struct sim *sim, const struct attempt *attempt)
{
    const struct op *op = attempt->op;
    if (!attempt->accepted || attempt->job != NULL || attempt->result.outcome != PENSTOCK_PENDING ||
        attempt->lands_at <= sim->now || op->repeated || op->lost >= attempt->began)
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
    bool runs = attempt->over > sim->now && attempt->process->heard + MINUTE > sim->now;
    return attempt->needs.losses == sim->losses && !attempt->rides &&
           !(attempt->reconcile && attempt->op->type->pending) && (runs || is_held(sim, attempt));
}

void judge_concurrency(struct sim *sim, const struct attempt *attempt)
{
    if (attempt->process->calls > sim->policy->slots)
        sim_fail(sim, attempt->op, "%s has more calls than slots", attempt->process->name);
    /* The edge of promise 3: what was claimed before Redis lost data is not counted. */
    if (attempt->needs.losses != sim->losses || (attempt->reconcile && attempt->op->type->pending))
        return;
    uint32_t running[SCOPES] = {0};
    for (const struct attempt *other = sim->attempts; other != NULL; other = other->previous) {
        if (!counts(sim, other))
            continue;
        DETAIL(sim, other->process, other->op, "(its call of %.3f is still running)", (double)other->began / SECOND);
        for (enum scope scope = 0; scope < SCOPES; scope++)
            running[scope] += share(sim, attempt, other, scope);
    }
    for (enum scope scope = 0; scope < SCOPES; scope++) {
        const struct limit_policy *limit = limit_of(sim, attempt, scope);
        if (limit == NULL || limit->concurrency == 0)
            continue;
        if (running[scope] + 1 == limit->concurrency)
            tally(sim, TALLY_AT_CAP);
        if (running[scope] >= limit->concurrency)
            sim_fail(sim, attempt->op, "its %s has %u calls at once, over the limit of %u", scope_names[scope],
                     running[scope] + 1, limit->concurrency);
    }
}

bool judge_gauges(struct sim *sim, struct process *process)
{
    process_set_time(sim, process);
    struct report *report = core_report(process->core);
    /* A handler that overruns keeps the record that it was given, while the job goes on with a copy. */
    uint32_t overruns = (uint32_t)min64(process->overruns,
                                        (int64_t)sim->policy->slots * (sim->seed > BUNDLE_SEEDS ? SIM_BUNDLE_MAX : 1));
    /* Parked jobs have an eighth on top, and so have those that are leaving with their partitions. */
    uint32_t visitors = sim->controls ? 2 * visitors_max(sim) : 0;
    int64_t most_bytes = sim->policy->buffer_bytes + (sim->controls ? sim->policy->buffer_bytes / 8 + 4096 : 0);
    if (report->buffer_jobs > sim->policy->buffer_jobs + overruns + visitors || report->buffer_bytes > most_bytes)
        sim_fail(sim, NULL, "%s holds %u jobs of %lld bytes, more than its buffer", process->name, report->buffer_jobs,
                 (long long)report->buffer_bytes);
    bool idle = report->buffer_jobs == 0 && report->buffer_bytes == 0 && report->running == 0 &&
                report->lane_count == 0 && process->calls == 0;
    for (size_t i = 0; i < report->dependency_count; i++)
        idle = idle && report->dependencies[i].running == 0;
    DETAIL(sim, process, NULL, "holds %u jobs in %zu lanes, %u running", report->buffer_jobs, report->lane_count,
           report->running);
    report_free(report);
    return idle;
}

static bool succeeded(const struct attempt *attempt)
{
    return attempt->result.outcome == PENSTOCK_DONE || attempt->result.outcome == PENSTOCK_REJECTED ||
           attempt->accepted;
}

static bool is_failed_retry(const struct attempt *attempt)
{
    return attempt->retry && !succeeded(attempt);
}

/* Within a millisecond, what adds to the retry budget may have come before what takes from it. */
static int by_claim(const void *a, const void *b)
{
    const struct attempt *left = *(const struct attempt *const *)a, *right = *(const struct attempt *const *)b;
    if (left->grant.time != right->grant.time)
        return left->grant.time < right->grant.time ? -1 : 1;
    if (left->grant.losses != right->grant.losses)
        return left->grant.losses < right->grant.losses ? -1 : 1;
    return is_failed_retry(left) - is_failed_retry(right);
}

/* The attempt that stands for a bundle's call comes before those that ride with it. */
static int by_needs(const void *a, const void *b)
{
    const struct attempt *left = *(const struct attempt *const *)a, *right = *(const struct attempt *const *)b;
    if (left->needs.time != right->needs.time)
        return left->needs.time < right->needs.time ? -1 : 1;
    if (left->needs.losses != right->needs.losses)
        return left->needs.losses < right->needs.losses ? -1 : 1;
    return left->rides - right->rides;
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
        double seconds = (double)(calls[i]->needs.time - calls[0]->needs.time) / SECOND;
        requests += !calls[i]->rides;
        tokens += calls[i]->lands && !calls[i]->reconcile ? (double)calls[i]->op->type->targets[0].reserve.tokens : 0;
        if ((limit->requests.per_second > 0 &&
             requests > limit->requests.burst + limit->requests.per_second * seconds + SLACK) ||
            (limit->tokens.per_second > 0 && tokens > limit->tokens.burst + limit->tokens.per_second * seconds + SLACK))
            sim_fail(sim, calls[i]->op, "its %s went over its rate: %.0f calls in the %.3f s from %.3f",
                     scope_names[scope], requests, seconds, (double)calls[0]->needs.time / SECOND);
    }
}

/* `gains` is all that came in before, which is the most that the bucket could have held on top of its minimum. */
static void judge_budget(struct sim *sim, const struct attempt **calls, size_t count, double gains)
{
    const struct budget_policy *budget = &sim->policy->budget;
    double taken = 0;
    for (size_t i = 0; i < count; i++) {
        double seconds = (double)(calls[i]->grant.time - calls[0]->grant.time + budget->window_ms) / SECOND;
        if (is_failed_retry(calls[i]))
            taken++;
        else
            gains += budget->ratio;
        if (taken > gains + budget->min_per_second * seconds + SLACK)
            sim_fail(
                sim, calls[i]->op,
                "the retry budget was overdrawn: %.0f retries, of %.1f gained and %.1f a second, from %.3f to %.3f",
                taken, gains, budget->min_per_second, (double)calls[0]->grant.time / SECOND,
                (double)calls[i]->grant.time / SECOND);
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
