#include "core/job/attempt.h"

#include <stdlib.h>

#include "base/switches.h"
#include "core/dispatch/budget.h"
#include "core/dispatch/dependency.h"
#include "core/dispatch/reservation.h"
#include "core/dispatch/scheduler.h"
#include "core/job/apply.h"
#include "core/job/bundle.h"
#include "core/job/deadlines.h"
#include "core/job/job_history.h"
#include "core/job/lifetime.h"
#include "core/job/outcome.h"
#include "core/job/phase.h"
#include "core/job/ready.h"
#include "core/job/workflow.h"

#define SILENCE_MAX_MS 45000 /* Without word from Redis, calls are cancelled before others may count us as dead. */
#define RETRY_AFTER_MAX_MS (INT64_C(366) * 86400000)

struct attempts {
    struct list starting, running, cancelling; /* The first and the last have an effect to hand out. */
    int64_t latest_deadline_mono;
};

struct attempts *attempts_new(void)
{
    struct attempts *attempts = xcalloc(1, sizeof *attempts);
    list_init(&attempts->starting);
    list_init(&attempts->running);
    list_init(&attempts->cancelling);
    return attempts;
}

void attempts_free(struct attempts *attempts)
{
    free(attempts);
}

int64_t attempts_latest_deadline_mono(const struct attempts *attempts)
{
    return attempts->latest_deadline_mono;
}

/* ---- The claim ---- */

static struct bytes body_of(const struct job *job)
{
    return job->attempt.body.data != NULL ? job->attempt.body : message_body(&job->input.message, job_policy(job));
}

static int64_t reserved(int64_t fixed, double per_byte, const struct job *job)
{
    return per_byte > 0 ? fixed + (int64_t)(per_byte * (double)body_of(job).size) + 1 : fixed;
}

void attempt_write_claim(const struct core *core, const struct job *job, struct record *record)
{
    const struct attempt *attempt = &job->attempt;
    *record = job->known.record;
    record->state = RECORD_RUNNING;
    record->epoch = core->redis.epoch;
    record->owner = core->worker;
    record->token = job->position.serial;
    record->due_redis = redis_from_mono(&core->now, attempt->deadline_mono);
    if (record->first_redis == 0)
        record->first_redis = redis_from_mono(&core->now, core->now.mono);
    if (attempt->kind == CALL_RECONCILE) {
        record->asks++;
    } else {
        record->attempt++;
        record->asks = 0;
        record->target = attempt->target;
        record->deadline_redis = record->due_redis;
    }
}

void attempt_read_claim(const struct core *core, const struct job *job, struct record *record)
{
    if (job->known.stored.size > 0)
        record_unpack(job->known.stored, record);
    else
        attempt_write_claim(core, job, record);
}

bool attempt_needs_record(const struct job *job)
{
    const struct partition *partition = job->position.partition;
    /* An ending that got no answer may be in Redis, though the clock has since gone back and the job goes on. */
    bool may_have_ended = job->outbox.ours && !MUTANT(run_past_an_unanswered_ending);
    return !job_policy(job)->keeps_nothing || job->input.carried != NULL || job->known.touched || may_have_ended ||
           (job->known.doubt.origin != DOUBT_NONE && !MUTANT(run_an_inherited_job_without_a_look)) ||
           partition == NULL || partition->release_mono != 0;
}

int64_t attempt_deadline_mono(const struct core *core, const struct job *job)
{
    const struct view view = job_view(core, job);
    int64_t length_ms = view.policy->attempt_ms;
    if (job->known.record.first_redis == 0 && view.policy->total_ms > 0)
        length_ms = min64(length_ms, view.policy->total_ms);
    return min64(core->now.mono + length_ms, deadlines_last_moment_mono(job, &view));
}

void attempt_plan(struct core *core, struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    struct attempt *attempt = &job->attempt;
    if (policy->workflow != NULL) {
        struct buf body = {0};
        workflow_add_body(job, &body);
        attempt->body = buf_bytes(&body);
    }
    attempt->kind = job_next_call(job, policy);
    attempt->uncapped = job_asks_while_pending(job, policy);
    attempt->started_mono = core->now.mono;
    attempt->deadline_mono = core->now.mono + policy->attempt_ms;
    attempt->tokens = attempt->cost = 0;
    if (attempt->kind != CALL_RECONCILE) {
        const struct reserve *reserve = &policy->targets[attempt->target].reserve;
        attempt->tokens = reserved(reserve->tokens, reserve->tokens_per_byte, job);
        attempt->cost = reserved(reserve->cost, reserve->cost_per_byte, job);
        attempt->deadline_mono = attempt_deadline_mono(core, job);
    }
    core->attempts->latest_deadline_mono = max64(core->attempts->latest_deadline_mono, attempt->deadline_mono);
}

static bool is_wanted(const struct job *job)
{
    bool superseded = job->latest != NULL && job->latest->standing >= LATEST_BEATEN && job_is_unstarted(job);
    return !job->known.record.cancelled && (!superseded || MUTANT(start_a_job_that_was_superseded));
}

bool attempt_may_start(const struct core *core, const struct job *job)
{
    const struct view view = job_view(core, job);
    const struct attempt *attempt = &job->attempt;
    const struct breaker *breaker = job_breaker(core, job);
    int64_t now_mono = core->now.mono;
    bool paused = job_type_of(job)->limit.paused || job->position.lane->tenant->limit.paused ||
                  dependency_of(core, job)->limit.paused;
    return view.tenure == TENURE_HELD && !view.stopping && (!paused || MUTANT(start_a_call_that_was_paused_since)) &&
           now_mono - core->redis.heard_mono < SILENCE_MAX_MS &&
           (now_mono < attempt->deadline_mono || MUTANT(start_a_call_past_its_deadline)) &&
           (attempt->kind == CALL_RECONCILE || (is_wanted(job) && now_mono < deadlines_expiry_mono(job, &view))) &&
           !doubt_distrusts_redis(job, &view) && (!breaker->open || bundle_caller(job)->attempt.trial == breaker);
}

bool attempt_claim_stands(const struct core *core, const struct job *job)
{
    return attempt_may_start(core, job) && (job->known.stored.size > 0 || !attempt_needs_record(job));
}

void attempt_forget(struct core *core, struct job *job)
{
    scheduler_end_privileges(core, job);
    bytes_free(&job->attempt.body);
}

/* ---- The call ---- */

void attempt_begin(struct core *core, struct job *job, const struct record *claim)
{
    job_adopt_record(job, claim, job->known.stored.size > 0 ? FOOTPRINT_RECORD : FOOTPRINT_NONE);
    job_set_phase(core, job, JOB_CALLING);
    job->position.has_turn = job->attempt.cancelled = job->attempt.handed_over = false;
    if (job->attempt.kind == CALL_FIRST && job->attempt.bundle_most == 0) {
        budget_earn(core);
        histogram_add(&job_type_of(job)->counts.queue_wait, core->now.wall - job->input.since_wall);
    }
}

void attempt_start_call(struct core *core, struct job *job)
{
    list_append(&core->attempts->starting, &job->link);
    job_set_timer(core, job, job->attempt.deadline_mono);
    job->attempt.claim_ms = (uint32_t)(core->now.mono - job->attempt.started_mono);
    job->position.lane->running++;
    dependency_of(core, job)->running++;
}

void attempt_describe(const struct clocks *now, struct job *job, struct call *restrict out)
{
    const struct job_input *input = &job->input;
    const struct record *record = &job->known.record;
    int64_t degrade_ms = job_policy(job)->degrade_ms;
    *out = (struct call){
        .job = job,
        .type = job_type_of(job)->index,
        .target = job->attempt.target,
        .reconcile = job->attempt.kind == CALL_RECONCILE,
        .degraded = degrade_ms > 0 && now->wall - input->since_wall >= degrade_ms,
        .attempt = record->attempt > 0 ? record->attempt : 1,
        .key = input->key,
        .tenant = job_tenant(job),
        .id = input->id,
        .topic = input->topic,
        .body = body_of(job),
        .message = &input->message,
        .partition = input->first_partition,
        .deadline_mono = job->attempt.deadline_mono,
        .deadline_wall = wall_from_mono(now, job->attempt.deadline_mono),
        .first_attempt_wall = wall_from_mono(now, min64(record->first_redis - now->skew_high_ms, now->mono)),
        .fire_wall = input->carried != NULL ? input->carried->fire_wall : 0,
    };
}

bool attempts_next_effect(struct core *core, struct effect *out)
{
    struct attempts *attempts = core->attempts;
    bool start = !list_empty(&attempts->starting);
    if (!start && list_empty(&attempts->cancelling))
        return false;
    struct job *job = CONTAINER_OF(start ? attempts->starting.next : attempts->cancelling.next, struct job, link);
    list_remove(&job->link);
    job_prefetch(attempts->starting.next);
    list_append(start && job->attempt.cancelled ? &attempts->cancelling : &attempts->running, &job->link);
    job->attempt.handed_over = true;
    out->kind = start ? EFFECT_CALL : EFFECT_CANCEL;
    if (!start)
        out->cancel = job->attempt.user;
    else if (job->attempt.role == CALLED_FOR_BUNDLE)
        bundle_describe(core, job, &out->call);
    else
        attempt_describe(&core->now, job, &out->call);
    return true;
}

void core_set_call_user(struct job *job, void *user)
{
    job->attempt.user = user;
}

static void cancel(struct core *core, struct job *job)
{
    if (job->attempt.cancelled)
        return;
    job->attempt.cancelled = true;
    job_set_timer(core, job, core->now.mono + CANCEL_GRACE_MS);
    if (job->attempt.handed_over) {
        list_remove(&job->link);
        list_append(&core->attempts->cancelling, &job->link);
    }
}

void attempts_cancel_all(struct core *core)
{
    LIST_EACH (link, &core->attempts->starting)
        cancel(core, CONTAINER_OF(link, struct job, link));
    LIST_EACH (link, &core->attempts->running)
        cancel(core, CONTAINER_OF(link, struct job, link));
}

void attempts_mind_silence(struct core *core)
{
    int64_t limit_mono = core->redis.heard_mono + SILENCE_MAX_MS;
    if (core->phases->counts[JOB_CALLING] == 0)
        return;
    if (core->now.mono >= limit_mono)
        attempts_cancel_all(core);
    else
        core_wake_by(core, limit_mono);
}

/* ---- Its end ---- */

void attempt_conclude_call(struct core *core, struct job *job, const struct result *result)
{
    const struct attempt *attempt = &job->attempt;
    struct type_counts *counts = &job_type_of(job)->counts;
    dependency_hear(core, job, result, outcome_is_failure(attempt->kind, result->outcome));
    scheduler_end_privileges(core, job);
    if (attempt->kind == CALL_RECONCILE)
        return;
    counts->targets[attempt->target].calls++;
    counts->targets[attempt->target].tokens += result->has_tokens ? result->tokens : attempt->tokens;
    counts->targets[attempt->target].cost += result->has_cost ? result->cost : attempt->cost;
}

static void count(const struct core *core, const struct job *job, const struct result *result)
{
    struct type_counts *counts = &job_type_of(job)->counts;
    if (job->attempt.kind == CALL_RECONCILE) {
        counts->reconciles[result->outcome]++;
        return;
    }
    counts->attempts[result->outcome]++;
    histogram_add(&counts->attempt_time, core->now.mono - job->attempt.started_mono);
}

/* The handler still reads the job, and keeps its slot and permits until it returns. */
void attempt_hand_on(struct core *core, struct job *job, const struct result *result)
{
    count(core, job, result);
    struct job *successor = job_new_successor(core, job);
    history_note(core, successor, &job->attempt, result);
    job_set_phase(core, job, JOB_OVERRUN);
    outcome_learn(core, successor, &job->attempt, result);
    job_proceed(core, successor);
}

static void overrun(struct core *core, struct job *job)
{
    const struct result result = {.outcome = PENSTOCK_UNKNOWN,
                                  .error = bytes_of(core->now.mono >= job->attempt.deadline_mono
                                                        ? "the handler did not return by its deadline"
                                                        : "the call was cancelled and the handler did not return")};
    attempt_conclude_call(core, job, &result);
    if (job->attempt.role == CALLED_FOR_BUNDLE)
        bundle_overrun(core, job, &result);
    else
        attempt_hand_on(core, job, &result);
}

void attempt_time_is_up(struct core *core, struct job *job)
{
    if (!job->attempt.cancelled)
        cancel(core, job);
    else if (!job->attempt.handed_over)
        job_set_timer(core, job, core->now.mono + CANCEL_GRACE_MS);
    else
        overrun(core, job);
}

struct result attempt_checked_result(const struct job *job, const struct result *given)
{
    struct result result = *given;
    result.outcome = outcome_fits(job->attempt.kind, result.outcome) ? result.outcome : PENSTOCK_UNKNOWN;
    if (result.outcome == PENSTOCK_PENDING && job->attempt.kind != CALL_RECONCILE && !job_policy(job)->pending) {
        result.outcome = PENSTOCK_UNKNOWN;
        result.error = bytes_of("the handler said `pending`, and its job type does not have `pending: true`");
    }
    result.retry_after_ms = clamp64(result.retry_after_ms, 0, RETRY_AFTER_MAX_MS);
    return result;
}

void attempt_release_call(struct core *core, struct job *job, const struct result *result)
{
    job->position.lane->running--;
    dependency_of(core, job)->running--;
    reservation_release(core, job, result);
}

void attempt_note_result(struct core *core, struct job *job, const struct result *result)
{
    if (job->phase == JOB_CALLING) {
        count(core, job, result);
        history_note(core, job, &job->attempt, result);
    }
    bytes_free(&job->attempt.body);
}

/* The successor has taken a late call as unknown. Only `done` says more than that. */
void attempt_learn_result(struct core *core, struct job *job, const struct result *result)
{
    if (job->phase == JOB_CALLING || result->outcome == PENSTOCK_DONE)
        outcome_learn(core, job, &job->attempt, result);
}

void core_called(struct core *core, struct job *job, const struct result *given)
{
    assert(job->phase == JOB_CALLING || job->phase == JOB_OVERRUN);
    if (job->attempt.role == CALLED_FOR_BUNDLE) {
        bundle_called(core, job, given);
        return;
    }
    const struct result result = attempt_checked_result(job, given);
    ready_hear_of_call(core, core->now.mono - job->attempt.started_mono);
    attempt_release_call(core, job, &result);
    if (job->phase == JOB_CALLING)
        attempt_conclude_call(core, job, &result);
    attempt_note_result(core, job, &result);
    attempt_learn_result(core, job, &result);
    if (job->phase == JOB_CALLING && result.outcome == PENSTOCK_PENDING && job->known.record.pending &&
        !job->attempt.uncapped) {
        job->known.permits = PERMITS_UNTOLD;
        reservation_keep(core, job);
    }
    job_proceed(core, job);
}
