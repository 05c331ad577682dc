/* call.c: one call of a handler or reconciler, from its claim to what its outcome means. */
#include <stdlib.h>

#include "base/digest.h"
#include "base/text.h"
#include "core/state.h"

#define CANCEL_GRACE_MS 250 /* A handler that minds its deadline gets this long to say what happened. */
#define SETTLE_SLACK_MS 20
#define WARNING_INTERVAL_MS 10000
#define RETRY_AFTER_MAX_MS (INT64_C(366) * 86400000)
#define THROTTLE_MAX_MS 3600000

static struct bytes body_of(const struct job *job)
{
    return job_policy(job)->workflow != NULL ? job->body : job->message.value;
}

static int64_t reserved(int64_t fixed, double per_byte, size_t size)
{
    return per_byte > 0 ? fixed + (int64_t)(per_byte * (double)size) + 1 : fixed;
}

struct record call_claim(struct core *core, struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    if (policy->workflow != NULL) {
        struct buf body = {0};
        workflow_add_body(job, &body);
        job->body = buf_bytes(&body);
    }
    const struct reserve *reserve = &policy->targets[job->target].reserve;
    job->reconcile = job_needs_reconciling(job);
    job->retry = job_is_retry(job);
    job->started = core->now;
    job->deadline = core->now + policy->attempt_ms;
    job->tokens = job->reconcile ? 0 : reserved(reserve->tokens, reserve->tokens_per_byte, body_of(job).size);
    job->cost = job->reconcile ? 0 : reserved(reserve->cost, reserve->cost_per_byte, body_of(job).size);

    struct record record = job->record;
    record.state = RECORD_RUNNING;
    record.epoch = core->epoch;
    record.owner = core->worker;
    record.token = job->serial;
    if (record.first == 0)
        record.first = to_store_time(core, core->now);
    if (job->reconcile) {
        record.asks++;
    } else {
        job->deadline = min64(job->deadline, job_last_moment(core, job));
        if (job->record.first == 0 && policy->total_ms > 0)
            job->deadline = min64(job->deadline, core->now + policy->total_ms);
        record.attempt++;
        record.asks = 0;
        record.target = job->target;
        record.deadline = to_store_time(core, job->deadline);
    }
    record.due = to_store_time(core, job->deadline);
    core->latest_deadline = max64(core->latest_deadline, job->deadline);
    return record;
}

/* The claim took time, perhaps a long one if the process was frozen. */
bool call_may_start(const struct core *core, const struct job *job)
{
    const struct breaker *breaker = breaker_of(core, job);
    return job->partition != NULL && !core->stopping && core->now < job->deadline &&
           core->now - core->heard_at < SILENCE_MAX_MS && commit_is_fresh(core, job->partition) &&
           !job_is_in_doubt(core, job) && (job->reconcile || core->now < job_expiry(core, job)) &&
           (breaker == NULL || !breaker->open || job->trial);
}

/* Gives up what only one call may have at a time. */
static void end_privileges(struct core *core, struct job *job)
{
    struct breaker *breaker = job->trial ? breaker_of(core, job) : NULL;
    if (breaker != NULL) {
        breaker->trying = false;
        tenant_wake(core, job->lane->tenant);
    }
    job->trial = false;
    if (core->alone == job)
        core->alone = NULL;
}

void call_forget(struct core *core, struct job *job)
{
    end_privileges(core, job);
    bytes_free(&job->body);
}

void call_start(struct core *core, struct job *job)
{
    job_set_phase(core, job, JOB_CALLING);
    list_append(&core->starting, &job->link);
    heap_set(&core->job_timers, &job->timer, job->deadline);
    job->has_turn = job->cancelled = job->handed_over = false;
    job->lane->running++;
    dependency_of(core, job)->running++;
    if (!job->reconcile && !job->retry) {
        core->budget.gain += core->policy->budget.ratio;
        histogram_add(&job->lane->type->counts.queue_wait, core->wall - job->since);
    }
}

static void describe(const struct core *core, struct job *job, struct call *restrict out)
{
    const struct type_policy *policy = job_policy(job);
    *out = (struct call){
        .job = job,
        .type = job->lane->type->index,
        .target = job->target,
        .reconcile = job->reconcile,
        .degraded = policy->degrade_ms > 0 && core->wall - job->since >= policy->degrade_ms,
        .attempt = job->record.attempt > 0 ? job->record.attempt : 1,
        .key = job->key,
        .tenant = job->lane->tenant->limit.name,
        .id = job->id,
        .topic = job->topic,
        .body = body_of(job),
        .message = &job->message,
        .partition = job->first_partition,
        .deadline = job->deadline,
        .deadline_wall = core->wall + (job->deadline - core->now),
        .first_attempt_wall = core->wall + min64(job->record.first - core->skew_high - core->now, 0),
        .fire_time = job->carried != NULL ? job->carried->fire_time : 0,
    };
}

bool call_next(struct core *core, struct effect *out)
{
    bool start = !list_empty(&core->starting);
    if (!start && list_empty(&core->cancelling))
        return false;
    struct job *job = CONTAINER_OF(start ? core->starting.next : core->cancelling.next, struct job, link);
    list_remove(&job->link);
    job_prefetch(core->starting.next);
    list_append(start && job->cancelled ? &core->cancelling : &core->calling, &job->link);
    job->handed_over = true;
    out->kind = start ? EFFECT_CALL : EFFECT_CANCEL;
    if (start)
        describe(core, job, &out->call);
    else
        out->cancel = job->user;
    return true;
}

void core_set_call_user(struct job *job, void *user)
{
    job->user = user;
}

static void cancel(struct core *core, struct job *job)
{
    if (job->cancelled)
        return;
    job->cancelled = true;
    heap_set(&core->job_timers, &job->timer, core->now + CANCEL_GRACE_MS);
    if (job->handed_over) {
        list_remove(&job->link);
        list_append(&core->cancelling, &job->link);
    }
}

void calls_cancel_all(struct core *core)
{
    LIST_EACH (link, &core->starting)
        cancel(core, CONTAINER_OF(link, struct job, link));
    LIST_EACH (link, &core->calling)
        cancel(core, CONTAINER_OF(link, struct job, link));
}

static bool is_answer(enum penstock_outcome outcome)
{
    return outcome == PENSTOCK_DONE || outcome == PENSTOCK_REJECTED || outcome == PENSTOCK_ABSENT ||
           outcome == PENSTOCK_PENDING;
}

static void tell_breaker(struct core *core, struct job *job, const struct result *result)
{
    struct lane *lane = job->lane;
    struct dependency *dependency = dependency_of(core, job);
    const struct breaker_policy *policy = &dependency->policy->breaker;
    enum penstock_outcome outcome = result->outcome;
    lane->failing = job->reconcile
                        ? !is_answer(outcome)
                        : outcome == PENSTOCK_RETRY || outcome == PENSTOCK_DENIED || outcome == PENSTOCK_UNKNOWN;
    if (result->throttle_ms > 0)
        dependency->throttled_until =
            max64(dependency->throttled_until, core->now + min64(result->throttle_ms, THROTTLE_MAX_MS));
    if (lane->failing && policy->per_tenant && lane->tenant->breakers == NULL)
        lane->tenant->breakers = xcalloc(core->policy->dependency_count, sizeof(struct breaker));

    struct breaker *breaker = breaker_of(core, job);
    if (breaker == NULL ||
        !breaker_record(breaker, policy, job->trial, lane->failing, result->retry_after_ms, core->now))
        return;
    note_add(core, (struct note){breaker->open ? PENSTOCK_WARNING : PENSTOCK_INFO,
                                 breaker->open ? "breaker opened" : "breaker closed", .type = lane->type->name,
                                 .tenant = policy->per_tenant ? lane->tenant->limit.name : (struct bytes){0},
                                 .detail = dependency->limit.name});
}

static void count(struct core *core, struct job *job, const struct result *result)
{
    struct type_counts *counts = &job->lane->type->counts;
    tell_breaker(core, job, result);
    end_privileges(core, job);
    if (job->reconcile) {
        counts->reconciles[result->outcome]++;
        return;
    }
    counts->attempts[result->outcome]++;
    histogram_add(&counts->attempt_time, core->now - job->started);
    counts->targets[job->target].calls++;
    counts->targets[job->target].tokens += result->has_tokens ? result->tokens : job->tokens;
    counts->targets[job->target].cost += result->has_cost ? result->cost : job->cost;
}

static int64_t backoff_ms(struct core *core, const struct job *job)
{
    const struct retry_policy *retry = &job_policy(job)->retry;
    int64_t longest = policy_backoff_ms(retry, job->record.attempt - job->record.attempt_base);
    return retry->jitter ? random_upto(&core->random, longest) : longest;
}

static void record_done(struct core *core, struct job *job, const struct result *result)
{
    const struct type_policy *policy = job_policy(job);
    struct record record = job->record;
    bool wanted = policy->workflow != NULL || policy->results != NULL;
    bool too_large = wanted && result->output.size > OUTPUT_MAX;
    record.output = wanted && !too_large ? result->output : (struct bytes){0};
    record.error = too_large ? bytes_of("its output is larger than 64 KiB") : (struct bytes){0};
    job_set_record(job, &record);
    job->ending = (struct ending_plan){RECORD_DONE, too_large ? REASON_INVALID : REASON_NONE};
    job->ours = true;
    job_save(core, job, SAVE_DONE);
}

static struct ending_plan rejection(const struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    if (policy->compensates)
        return (struct ending_plan){RECORD_DEAD, REASON_FAILED}; /* There is nothing left to fall back on. */
    if (policy->workflow != NULL && job->record.unknown)
        return (struct ending_plan){RECORD_REVIEW, REASON_UNKNOWN};
    return (struct ending_plan){RECORD_REJECTED, REASON_NONE};
}

/* An outage fails every call alike, so one in a while is a warning, and the rest are for debugging. */
static void note_failure(struct core *core, const struct job *job, const char *message)
{
    struct type *type = job->lane->type;
    bool warn = core->now >= type->quiet_until;
    if (warn)
        type->quiet_until = core->now + WARNING_INTERVAL_MS;
    note_job(core, warn ? PENSTOCK_WARNING : PENSTOCK_DEBUG, message, job, NULL, job->record.error);
}

/* Returns how long to wait before the next call. */
static int64_t judge_attempt(struct core *core, struct job *job, const struct result *result)
{
    switch (result->outcome) {
    case PENSTOCK_REJECTED:
        job->decided = rejection(job);
        return 0;
    case PENSTOCK_FAILED:
        job->decided = (struct ending_plan){RECORD_DEAD, REASON_FAILED};
        return 0;
    case PENSTOCK_DENIED:
        job->decided = (struct ending_plan){RECORD_DEAD, REASON_DENIED};
        return 0;
    case PENSTOCK_REVIEW:
        job->decided = (struct ending_plan){RECORD_REVIEW, REASON_ASKED};
        return 0;
    case PENSTOCK_RETRY:
        note_failure(core, job, "attempt had no effect");
        return backoff_ms(core, job) + result->retry_after_ms;
    default:
        job->record.unknown = true;
        note_job(core, PENSTOCK_WARNING, "attempt may have taken effect", job, NULL, job->record.error);
        return job_needs_reconciling(job) ? 0 : backoff_ms(core, job) + result->retry_after_ms;
    }
}

static int64_t judge_answer(struct core *core, struct job *job, const struct result *result)
{
    const struct type_policy *policy = job_policy(job);
    struct record *record = &job->record;
    int64_t settled_at = from_store_time(core, record->deadline) + policy->settle_ms;
    if (result->outcome == PENSTOCK_REJECTED) {
        record->unknown = false;
        job->decided = rejection(job);
        return 0;
    }
    /* Until it has settled, a request may still be on its way to the receiver. */
    if (result->outcome == PENSTOCK_ABSENT && job->started >= settled_at && !job_has_foreign_deadline(core, job)) {
        record->unknown = false;
        if (job_is_retry(job))
            return backoff_ms(core, job);
        record->first = 0;
        return 0;
    }
    if (!is_answer(result->outcome))
        note_failure(core, job, "the reconciler gave no answer");
    int64_t longest = max64(policy_backoff_ms(&policy->retry, record->asks), 2);
    int64_t wait = longest / 2 + random_upto(&core->random, longest / 2) + result->retry_after_ms;
    return job->started < settled_at ? min64(wait, settled_at + SETTLE_SLACK_MS - core->now) : wait;
}

static void judge(struct core *core, struct job *job, const struct result *result)
{
    if (result->outcome == PENSTOCK_DONE) {
        record_done(core, job, result);
        return;
    }
    /* A reconciler's plain answer says less than the error that led to it. */
    if (!job->reconcile || (result->error.size > 0 && result->outcome != PENSTOCK_ABSENT))
        job_set_error(job, text_cut(result->error, ERROR_MAX));
    job->record.state = RECORD_WAITING;
    job->dirty = true;
    int64_t wait = job->reconcile ? judge_answer(core, job, result) : judge_attempt(core, job, result);
    job->record.due = wait > 0 ? to_store_time(core, core->now + wait) : 0;
    job_proceed(core, job);
}

/* The call is over for the job, but its slot and permits stay taken until the handler returns. */
static void abandon(struct core *core, struct job *late)
{
    const struct result result = {.outcome = PENSTOCK_UNKNOWN,
                                  .error = bytes_of(core->now >= late->deadline
                                                        ? "the handler did not return by its deadline"
                                                        : "the call was cancelled and the handler did not return")};
    count(core, late, &result);
    struct job *job = job_replace(core, late);
    job->reconcile = late->reconcile;
    job->started = late->started;
    job_set_phase(core, late, JOB_LATE);
    judge(core, job, &result);
}

void call_timer(struct core *core, struct job *job)
{
    if (!job->cancelled)
        cancel(core, job);
    else if (!job->handed_over)
        heap_set(&core->job_timers, &job->timer, core->now + CANCEL_GRACE_MS);
    else
        abandon(core, job);
}

void core_called(struct core *core, struct job *job, const struct result *given)
{
    assert(job->phase == JOB_CALLING || job->phase == JOB_LATE);
    struct result result = *given;
    bool fits = job->reconcile ? is_answer(result.outcome) : (unsigned)result.outcome <= PENSTOCK_REVIEW;
    result.outcome = fits ? result.outcome : PENSTOCK_UNKNOWN;
    result.retry_after_ms = clamp64(result.retry_after_ms, 0, RETRY_AFTER_MAX_MS);

    job->lane->running--;
    dependency_of(core, job)->running--;
    limits_release(core, job, &result);
    if (job->phase == JOB_CALLING)
        count(core, job, &result);
    bytes_free(&job->body);
    if (job->phase == JOB_CALLING || result.outcome == PENSTOCK_DONE)
        judge(core, job, &result);
    else
        job_free(core, job);
}
