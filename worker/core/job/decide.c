/* Read this file from its end: next_step() asks its questions in order, and the first that applies gives the step. */
#include "core/job/decide.h"

#include "base/switches.h"
#include "core/job/deadlines.h"

#define TAKEOVER_GRACE_MS 1000 /* A live owner records its own timeout well within this. */
#define POLL_MS 10             /* Between looks at another copy, doubled for each earlier look. */
#define REPUBLISH_MS 100       /* Between tries at a publication, doubled for each that has failed. */
#define DOUBLINGS_MAX 6
#define LONG_WAIT_MS 30000  /* From this on, a wait is spent in the wait topic. */
#define MOVE_MARGIN_MS 1000 /* The shortest trip through the wait topic. */

static struct step just(enum step_kind kind)
{
    return (struct step){.kind = kind};
}

static struct step wait_for(enum wait_reason reason, int64_t until_mono)
{
    return (struct step){STEP_WAIT, .wait = reason, .until_mono = until_mono};
}

static struct step save(enum save_kind kind)
{
    return (struct step){STEP_SAVE, .save = kind};
}

static struct step save_ending(enum save_kind kind, struct ending_plan ending)
{
    return (struct step){STEP_SAVE, .save = kind, .ending = ending};
}

/* For a step that only the partition's owner may take, when we may not be that. */
static struct step leave_to_owner(const struct view *view)
{
    return view->tenure == TENURE_LOST ? just(STEP_LET_GO) : wait_for(WAIT_LEASE, NEVER);
}

static int64_t doubled_ms(int64_t first_ms, const struct job *job)
{
    return first_ms << min64(job->tries, DOUBLINGS_MAX);
}

/* ---- A job that has ended, or is moving to the wait topic ---- */

/* An ending is saved as unsent, then published, then marked as sent, and only then is the offset committed. A crash
 * anywhere repeats a publication at worst, and never loses one. */
static struct step deliver(const struct job *job, const struct view *view)
{
    const struct job_knowledge *known = &job->known;
    const struct job_outbox *outbox = &job->outbox;
    bool unsent = known->record.unsent && !known->recordless;

    if (job->phase == JOB_PUBLISHING && job->tries > 0) /* Kafka has just refused it. */
        return wait_for(WAIT_TOPIC, view->now->mono + doubled_ms(REPUBLISH_MS, job));

    /* Another owner may have settled it otherwise, in a record that Redis has lost. Nothing can overturn `done`. */
    bool under_way = outbox->filled && job->phase != JOB_WAITING;
    bool took_effect = known->record.state == RECORD_DONE ||
                       (known->decided.state == RECORD_DONE && known->record.reason == REASON_CONFLICT);
    if (!under_way && !took_effect) {
        bool speaks_for_record = known->recordless ? job->input.foreign && record_ended(&known->record)
                                                   : unsent || outbox->publications != 0;
        if (view->tenure == TENURE_LOST)
            return just(STEP_LET_GO);
        if (view->tenure == TENURE_UNSURE && speaks_for_record && !MUTANT(publish_an_entry_without_the_fence))
            return wait_for(WAIT_LEASE, NEVER);
    }

    if (!outbox->filled && (unsent || known->recordless || outbox->closes != 0))
        return just(STEP_FILL_OUTBOX);
    if (outbox->publications != 0)
        return just(STEP_PUBLISH);
    return unsent ? save(SAVE_SENT) : just(STEP_FINISH);
}

/* Whoever learns that a call took effect writes it down, however late. But by then a person may have been asked, or
 * have answered, so a late one looks first: the answer to the write itself could be lost. */
static struct step save_done(const struct job *job, const struct view *view)
{
    const struct job_knowledge *known = &job->known;
    bool unrecorded = known->footprint == FOOTPRINT_NONE && known->stored.size == 0;
    bool late = job->attempt.cancelled || view->now->mono > job->attempt.deadline_mono ||
                (known->footprint != FOOTPRINT_RECORD && view->tenure != TENURE_HELD);
    if (unrecorded && !late && known->decided.reason == REASON_NONE)
        return just(STEP_END_UNRECORDED);
    if (late && !view->confirmed && !MUTANT(write_a_late_result_without_a_look))
        return save(SAVE_CHECK);
    return save_ending(SAVE_DONE, job->known.decided);
}

/* ---- A job whose record says that another copy is being called ---- */

static struct step watch_other_copy(const struct job *job, const struct view *view)
{
    int64_t over_mono = mono_from_redis(view->now, job->known.record.due_redis) + TAKEOVER_GRACE_MS;
    if (!view->confirmed)
        return save(SAVE_CHECK);
    if (view->now->mono < over_mono)
        return wait_for(WAIT_COPY, min64(over_mono, view->now->mono + doubled_ms(POLL_MS, job)));
    return just(STEP_TAKE_OVER);
}

/* ---- A job that needs another call, unless it has run out of time or attempts ---- */

/* When its next call may start, and what it waits for until then. */
struct start {
    int64_t mono;
    enum wait_reason reason;
};

static struct start next_start(const struct job *job, const struct view *view)
{
    const struct record *record = &job->known.record;
    struct start start = {view->now->mono, WAIT_NOTHING};
    if (record->due_redis != 0 && mono_from_redis(view->now, record->due_redis) > start.mono)
        start = (struct start){mono_from_redis(view->now, record->due_redis),
                               doubt_end_mono(job, view) != 0 ? WAIT_DOUBT : WAIT_BACKOFF};
    int64_t wake_wall = MUTANT(run_delayed_jobs_at_once) ? 0 : job->input.wake_wall;
    if (wake_wall != 0 && mono_from_wall(view->now, wake_wall) > start.mono)
        start = (struct start){mono_from_wall(view->now, wake_wall), WAIT_DUE};
    return start;
}

/* A job that makes room stays away as long as it has been held, or as its breaker stays open. That is
 * rounded down to one tier, so that it takes a single hop and is never between two when it is recalled. */
static int64_t eviction_ms(const struct job *job, const struct view *view, struct start start)
{
    int64_t held_ms = start.reason != WAIT_NOTHING ? 0 : view->now->wall - job->input.since_wall;
    if (view->shut_until_mono != 0)
        held_ms = max64(held_ms, view->shut_until_mono - view->now->mono);
    int32_t tier = EVICTION_TIER_MIN;
    while (tier < EVICTION_TIER_MAX && wait_tier_ms(tier + 1) <= held_ms)
        tier++;
    return wait_tier_ms(tier);
}

/* How long it should spend in the wait topic, or 0 if it stays in memory. */
static int64_t time_away_ms(const struct job *job, const struct view *view, struct start start, int64_t expiry_mono)
{
    int64_t now_mono = view->now->mono, away_ms = start.mono - now_mono;
    bool evicted = job->position.evicted;
    if (evicted)
        away_ms = max64(away_ms, eviction_ms(job, view, start));
    if (away_ms == 0 || job->input.ordered || job->outbox.fit == FIT_STAYS)
        return 0;
    /* The worker whose clock is ahead would send it straight back, again and again. */
    if (job->input.early && now_mono < job->input.admitted_mono + LONG_WAIT_MS && !MUTANT(bounce_when_clocks_differ))
        return 0;
    away_ms = min64(away_ms, expiry_mono - MOVE_MARGIN_MS - now_mono); /* It is back in time to end when it should. */
    return away_ms >= (evicted ? MOVE_MARGIN_MS : LONG_WAIT_MS) ? away_ms : 0;
}

static struct step move_away(const struct job *job, const struct view *view, int64_t away_ms)
{
    if (view->tenure != TENURE_HELD)
        return leave_to_owner(view);
    if (!view->confirmed)
        return save(SAVE_CHECK); /* The copy carries the record, in case Redis forgets it. */
    return (struct step){STEP_MOVE, .wake_wall = max64(job->input.wake_wall, view->now->wall + away_ms)};
}

/* No call gave this ending, so it is wrong if another owner has run the job and the record is gone. */
static struct step end_by_deadline(const struct job *job, const struct view *view, struct ending_plan ending)
{
    if (view->tenure != TENURE_HELD)
        return leave_to_owner(view);
    int64_t doubt_mono = MUTANT(release_a_key_while_in_doubt) ? 0 : doubt_end_mono(job, view);
    if (job->input.ordered && doubt_mono > view->now->mono)
        return wait_for(WAIT_DOUBT, doubt_mono); /* Its ending lets the next job of its key start. */
    return save_ending(SAVE_ENDING, ending);
}

static struct step go_on(const struct job *job, const struct view *view)
{
    struct start start = next_start(job, view);
    struct ending_plan ending = deadlines_ending(job, view, start.mono);
    if (ending.state != RECORD_NONE)
        return end_by_deadline(job, view, ending);
    /* A mere doubt is the owner's to write down. Nobody would end that record if the job is done and left none. */
    if (job->known.unsaved == UNSAVED_RECORD)
        return job->known.touched || view->tenure == TENURE_HELD ? save(SAVE_RECORD) : leave_to_owner(view);

    int64_t expiry_mono = deadlines_expiry_mono(job, view), away_ms = time_away_ms(job, view, start, expiry_mono);
    if (away_ms > 0)
        return move_away(job, view, away_ms);
    if (start.reason != WAIT_NOTHING)
        return wait_for(start.reason, min64(start.mono, expiry_mono));
    return (struct step){STEP_QUEUE, .until_mono = expiry_mono};
}

/* ---- Any job ---- */

/* The worker whose clock is ahead would send it straight back, again and again. */
static struct step pass_on(const struct job *job, const struct view *view)
{
    int64_t until_mono =
        min64(mono_from_wall(view->now, job->input.wake_wall), job->input.admitted_mono + LONG_WAIT_MS);
    if (job->input.early && view->now->mono < until_mono && view->tenure != TENURE_LOST && !view->stopping &&
        !MUTANT(pass_on_at_once_when_clocks_differ))
        return wait_for(WAIT_DUE, until_mono);
    return (struct step){STEP_MOVE, .wake_wall = job->input.wake_wall};
}

static struct step next_step(const struct job *job, const struct view *view)
{
    const struct job_knowledge *known = &job->known;
    const struct record *record = &known->record;
    bool decided = known->decided.state != RECORD_NONE;

    if (job->position.key_place == KEY_BEHIND)
        return wait_for(WAIT_KEY, NEVER);
    if (known->unsaved == UNSAVED_DONE)
        return save_done(job, view);
    if (record_ended(record) || job->outbox.filled)
        return deliver(job, view);
    /* Other recordless jobs have ended, above. This one has sat out its tier, or is another type's to run. */
    if (known->recordless)
        return pass_on(job, view);

    /* A job that is no longer ours, or a worker that is stopping, only writes down what it alone knows. */
    bool leaving = view->tenure == TENURE_LOST || view->stopping;
    bool has_news = known->unsaved == UNSAVED_RECORD || (decided && known->touched);
    if (leaving && !has_news)
        return view->tenure == TENURE_LOST ? just(STEP_LET_GO) : wait_for(WAIT_STOPPING, NEVER);
    if (view->epoch == 0)
        return wait_for(WAIT_STORE, NEVER);

    /* A rollback of Redis can bring back the very claim that a result expects, after another owner has gone on. */
    if (decided && record->epoch != view->epoch && view->tenure != TENURE_HELD && !MUTANT(write_an_old_epochs_result))
        return leave_to_owner(view);
    if (record->state == RECORD_RUNNING && record->epoch == view->epoch)
        return watch_other_copy(job, view);
    if (!view->doubt_weighed && doubt_arises(job, view))
        return just(STEP_ASSUME_ATTEMPT);

    if (decided)
        return save_ending(SAVE_ENDING, known->decided);
    if (leaving)
        return save(SAVE_RECORD);
    return go_on(job, view);
}

/* A next owner with `keep: off` runs what is above the horizon and does not look in Redis. So nothing there may have a
 * copy or an ending, just as nothing there may have been called. */
struct step job_decide(const struct job *job, const struct view *view)
{
    const struct step step = next_step(job, view);
    bool leaves_a_mark =
        step.kind == STEP_MOVE || step.kind == STEP_FILL_OUTBOX || (step.kind == STEP_SAVE && step.save == SAVE_ENDING);
    return leaves_a_mark && !view->covered && !MUTANT(copy_a_job_above_the_horizon) ? wait_for(WAIT_LEASE, NEVER)
                                                                                    : step;
}
