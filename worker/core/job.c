/* job.c: given what is known about a job, what comes next? Every path of a job leads back to job_proceed().
 *
 * What it knows may be stale. That is safe, because each step that matters (a claim, an ending, a move) is made by a
 * compare-and-set on the record, and when that fails the job learns what is there and comes here again. */
#include "core/state.h"

#define LONG_WAIT_MS 30000 /* From this on, a wait is spent in the wait topic. */
#define HELD_WAIT_MIN_MS 4000
#define HELD_WAIT_MAX_MS 300000
#define TAKEOVER_GRACE_MS 1000 /* A live owner records its own timeout well within this. */

static const struct ending_plan no_ending = {RECORD_NONE, REASON_NONE};

bool job_needs_reconciling(const struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    const struct record *record = &job->record;
    bool redriven = record->redrives > 0 && record->attempt == record->attempt_base;
    return record->unknown && policy->reconciles && (policy->on_unknown == UNKNOWN_RECONCILE || redriven);
}

bool job_is_retry(const struct job *job)
{
    return job->record.attempt > job->record.attempt_base && !job_needs_reconciling(job);
}

bool job_has_foreign_deadline(const struct core *core, const struct job *job)
{
    const struct record *record = &job->record;
    return record->epoch != core->epoch && (record->state == RECORD_RUNNING || (record->unknown && record->epoch != 0));
}

/* On Redis's clock: when the record that an earlier owner may have left for an inherited job could expire. */
static int64_t forgotten_at(const struct job *job)
{
    return job->partition->since + job_policy(job)->keep_ms;
}

bool job_is_in_doubt(const struct core *core, const struct job *job)
{
    const struct partition *partition = job->partition;
    if (partition == NULL || !(job->inherited || job->doubted))
        return false;
    return job->doubted || partition->epoch != core->epoch || to_store_time(core, core->now) >= forgotten_at(job);
}

void job_take_back_claim(struct job *job)
{
    job->record.state = RECORD_WAITING;
    job->dirty = job->touched = true;
}

static int64_t total_end(const struct core *core, const struct job *job)
{
    int64_t total_ms = job_policy(job)->total_ms;
    return job->record.first != 0 && total_ms > 0 ? from_store_time(core, job->record.first) + total_ms : NEVER;
}

int64_t job_last_moment(const struct core *core, const struct job *job)
{
    return min64(total_end(core, job), from_wall_time(core, job->expires));
}

/* When no attempt may start any more: by an approval's `valid_for`, or a schedule's `late`. */
static int64_t valid_end(const struct core *core, const struct job *job, bool *late)
{
    const struct type_policy *policy = job_policy(job);
    *late = policy->workflow == NULL || policy->workflow->first == policy;
    if (job->carried == NULL || job->carried->valid_until == 0 || policy->compensates ||
        (*late && (job->record.attempt > 0 || job->record.redrives > 0)))
        return NEVER;
    return from_wall_time(core, job->carried->valid_until);
}

/* The end of a limit on the wait for a first attempt. */
static int64_t wait_end(const struct core *core, const struct job *job, int64_t limit_ms)
{
    return limit_ms > 0 && !job_is_retry(job) ? from_wall_time(core, job->since + limit_ms) : NEVER;
}

/* It leaves time for one question after `settle`, the first whose `absent` can be believed. */
static int64_t reconcile_end(const struct core *core, const struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    return max64(total_end(core, job),
                 from_store_time(core, job->record.deadline) + policy->settle_ms + policy->attempt_ms);
}

int64_t job_expiry(const struct core *core, const struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    if (job_needs_reconciling(job))
        return reconcile_end(core, job);
    bool late;
    int64_t wait = min64(wait_end(core, job, policy->queue_ms), wait_end(core, job, policy->drop_ms));
    return min64(min64(job_last_moment(core, job), valid_end(core, job, &late)), wait);
}

static struct ending_plan past_deadline(const struct job *job)
{
    if (!type_goes_forward(job_policy(job)))
        return (struct ending_plan){RECORD_DEAD, REASON_DEADLINE};
    /* Nothing is compensated while a step may have taken effect. */
    return job->record.unknown ? (struct ending_plan){RECORD_REVIEW, REASON_UNKNOWN}
                               : (struct ending_plan){RECORD_REJECTED, REASON_DEADLINE};
}

/* Whether the job ends here, given that its next call could be made at `start`. */
static struct ending_plan plan_ending(const struct core *core, const struct job *job, int64_t start)
{
    const struct type_policy *policy = job_policy(job);
    const struct record *record = &job->record;
    const struct ending_plan unsettled = {RECORD_REVIEW, REASON_UNKNOWN};
    enum record_state exhausted = policy->review_exhausted ? RECORD_REVIEW : RECORD_DEAD;

    if (policy->kind == TYPE_SKIP)
        return (struct ending_plan){RECORD_DROPPED, REASON_SKIP};
    if (type_waits(policy) && core->wall >= job->expires)
        return past_deadline(job);
    if (type_waits(policy))
        return start > core->now
                   ? no_ending
                   : (struct ending_plan){RECORD_REVIEW, policy->kind == TYPE_EVENT ? REASON_EVENT : REASON_APPROVAL};
    if (record->crashes >= 2 * CRASHES_ALONE)
        return (struct ending_plan){RECORD_DEAD, REASON_CRASHES};
    if (job_needs_reconciling(job))
        return core->now >= reconcile_end(core, job) ? unsettled : no_ending;
    if (record->unknown && policy->on_unknown != UNKNOWN_RETRY)
        return unsettled;

    if (policy->retry.max_attempts > 0 && record->attempt - record->attempt_base >= policy->retry.max_attempts)
        return (struct ending_plan){exhausted, REASON_ATTEMPTS};
    if (start >= from_wall_time(core, job->expires))
        return past_deadline(job);
    if (start >= total_end(core, job))
        return (struct ending_plan){exhausted, REASON_DEADLINE};
    bool late;
    if (start >= valid_end(core, job, &late) && !late)
        return past_deadline(job);
    /* A job that may have taken effect is never dropped in silence. */
    enum record_state dropped = record->unknown ? RECORD_DEAD : RECORD_DROPPED;
    if (start >= valid_end(core, job, &late))
        return (struct ending_plan){dropped, REASON_QUEUE_TIMEOUT};
    int64_t queue_end = wait_end(core, job, policy->queue_ms), drop_end = wait_end(core, job, policy->drop_ms);
    if (core->now < min64(queue_end, drop_end))
        return no_ending;
    return drop_end <= queue_end ? (struct ending_plan){dropped, REASON_DROP_AFTER}
                                 : (struct ending_plan){RECORD_DEAD, REASON_QUEUE_TIMEOUT};
}

void job_sleep(struct core *core, struct job *job, int64_t until)
{
    job_set_phase(core, job, JOB_SLEEPING);
    if (until < NEVER)
        heap_set(&core->job_timers, &job->timer, max64(until, core->now + 1));
}

void job_save(struct core *core, struct job *job, enum save save)
{
    if (job->partition != NULL && save != SAVE_DONE)
        commit_take(core, job);
    job_set_phase(core, job, JOB_SAVING);
    job->save = save;
    /* A claim is looked at again when it is granted. A save cannot be taken back, so Redis must refuse a late one. */
    bool trusting = job->partition != NULL && job->inherited && job->doubt_until == 0 && job->stored.size == 0;
    job->void_at = trusting && (save == SAVE_RECORD || save == SAVE_ENDING) ? forgotten_at(job) : 0;
    list_append(&core->saving, &job->link);
}

/* Another copy of the job holds the record. Returns whether its call is over, so that this one takes it over. */
static bool take_over(struct core *core, struct job *job, bool checked)
{
    struct record *record = &job->record;
    int64_t over_at = from_store_time(core, record->due) + TAKEOVER_GRACE_MS;
    if (!checked) {
        job_save(core, job, SAVE_CHECK);
        return false;
    }
    if (core->now < over_at) {
        job->tries = (uint8_t)min64(job->tries + 1, 7);
        job_sleep(core, job, min64(over_at, core->now + (INT64_C(5) << job->tries)));
        return false;
    }
    if (job_policy(job)->kind == TYPE_LINKED && record->owner != core->worker && record->crashes < UINT8_MAX)
        record->crashes++;
    record->state = RECORD_WAITING;
    record->unknown = job->dirty = true;
    record->due = 0;
    job_set_error(job, bytes_of("its worker died or stalled during the call"));
    note_job(core, PENSTOCK_WARNING, "taking over a call that gave no result", job, NULL, (struct bytes){0});
    return true;
}

/* Where a missing or old record proves nothing, assume an attempt that began as late as one could have. */
static void apply_doubt(struct core *core, struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    struct record *record = &job->record;
    if (job_is_in_doubt(core, job)) {
        job->doubt_until = max64(job->doubt_until, job->partition->assigned_at + policy->attempt_ms);
        job->doubt_until += job->doubt_until == 0;
    }
    if (job_has_foreign_deadline(core, job)) {
        job->doubt_until = max64(core->now + policy->attempt_ms, 1);
        record->deadline = record->due = 0;
        record->epoch = core->epoch;
    }
    if (job->doubt_until == 0 || policy->kind == TYPE_SKIP || type_waits(policy))
        return;
    if (!record->unknown && job->decided.state == RECORD_NONE)
        job_set_error(job, bytes_of("it may have been started, and Redis has since lost or expired its record"));
    record->state = RECORD_WAITING;
    record->unknown = job->dirty = true;
    record->deadline = max64(record->deadline, to_store_time(core, job->doubt_until));
    if (record->first == 0)
        record->first = to_store_time(core, core->now);
    if (policy->on_unknown == UNKNOWN_RETRY)
        record->due = max64(record->due, record->deadline);
}

/* How long a job that makes room stays away: as long as it has been held, or as its breaker stays open. */
static int64_t eviction_ms(const struct core *core, const struct job *job, int64_t start)
{
    int64_t held_ms = start > core->now ? 0 : core->wall - job->since, trial_at = NEVER;
    size_t target;
    if (scheduler_hold(core, job->lane->type, job->lane, &trial_at, &target) == HOLD_BREAKER && trial_at < NEVER)
        held_ms = max64(held_ms, trial_at - core->now);
    return clamp64(held_ms, HELD_WAIT_MIN_MS, HELD_WAIT_MAX_MS);
}

/* Returns whether the job is on its way to the wait topic. */
static bool move_if_worthwhile(struct core *core, struct job *job, int64_t start, bool checked)
{
    int64_t until = job->evicted ? max64(start, core->now + eviction_ms(core, job, start)) : start;
    if (job->ordered || until <= core->now)
        return false;
    /* The same worker would send it straight back, again and again. */
    if (job->early && core->now < job->admitted_at + LONG_WAIT_MS)
        return false;
    /* It comes back in time to end when it should. */
    until = min64(until, job_expiry(core, job) - 1000);
    if (until - core->now < (job->evicted ? 1000 : LONG_WAIT_MS))
        return false;
    if (commit_fences(core, job))
        return true;
    if (!checked) {
        job_save(core, job, SAVE_CHECK);
        return true;
    }
    job->wake = max64(job->wake, core->wall + (until - core->now));
    ending_move(core, job);
    return true;
}

/* A rollback can bring back the very claim that a result expects, after another owner has gone on from it. So only the
 * partition's owner writes an ending from another epoch. Returns whether the job was freed or put to sleep. */
static bool holds_back_old_result(struct core *core, struct job *job)
{
    if (job->decided.state == RECORD_NONE || job->record.epoch == core->epoch)
        return false;
    if (job->partition != NULL)
        return commit_fences(core, job);
    job_free(core, job);
    return true;
}

/* Until when an attempt that is only assumed may be running, or 0. Once that is saved, it is the record's `due`. */
static int64_t doubt_end(const struct core *core, const struct job *job)
{
    const struct record *record = &job->record;
    bool saved = record->unknown && record->due != 0 && record->due == record->deadline;
    return job->doubt_until != 0 || !saved ? job->doubt_until : from_store_time(core, record->due);
}

void job_proceed(struct core *core, struct job *job)
{
    struct record *record = &job->record;
    bool checked = job->checked;
    job->checked = false;
    if (record_ended(record) || job->publications != 0) {
        ending_publish(core, job);
        return;
    }
    /* A job that is no longer ours, or a worker that is leaving, only writes down what it alone knows. */
    bool leaving = job->partition == NULL || core->stopping;
    bool has_news = job->dirty || (job->touched && job->decided.state != RECORD_NONE);
    if ((leaving && !has_news) || core->epoch == 0) {
        if (job->partition == NULL)
            job_free(core, job);
        else
            job_sleep(core, job, NEVER);
        return;
    }
    if (holds_back_old_result(core, job))
        return;
    if (record->state == RECORD_RUNNING && record->epoch == core->epoch && !take_over(core, job, checked))
        return;
    apply_doubt(core, job);

    int64_t start = core->now;
    if (record->due != 0)
        start = max64(start, from_store_time(core, record->due));
    if (job->wake != 0)
        start = max64(start, from_wall_time(core, job->wake));
    job->ending = job->decided.state != RECORD_NONE || leaving ? job->decided : plan_ending(core, job, start);
    /* An ending that rests on the record alone is wrong if another owner has run the job and the record is gone. */
    bool inferred = job->ending.state != job->decided.state;
    if (inferred && commit_fences(core, job))
        return;
    if (inferred && job->ordered && core->now < doubt_end(core, job)) {
        /* An ending releases the key, and an attempt may still be running. */
        job_sleep(core, job, doubt_end(core, job));
    } else if (job->ending.state != RECORD_NONE) {
        job_save(core, job, SAVE_ENDING);
    } else if (job->dirty) {
        job_save(core, job, SAVE_RECORD);
    } else if (!move_if_worthwhile(core, job, start, checked)) {
        job->evicted = false;
        if (start > core->now)
            job_sleep(core, job, min64(start, job_expiry(core, job)));
        else
            job_enqueue(core, job, false);
    }
}
