/* Read this file from its end: next_step() asks its questions in order, and the first that applies gives the step. */
#include "core/job/decide.h"

#include "base/switches.h"
#include "core/job/deadlines.h"
#include "core/job/epilogue.h"
#include "core/job/permits.h"

#define TAKEOVER_GRACE_MS 1000 /* A live owner records its own timeout well within this. */
#define POLL_MS 10             /* Between looks at another copy, doubled for each earlier look. */
#define REPUBLISH_MS 100       /* Between tries at a publication, doubled for each that has failed. */
#define DOUBLINGS_MAX 6
#define LONG_WAIT_MS 30000  /* From this on, a wait is spent in the wait topic. */
#define MOVE_MARGIN_MS 1000 /* The shortest trip through the wait topic. */
#define VISIT_WAIT_MS 2000  /* From this on, a visitor goes back to its line, */
#define VISIT_GAP_MS 4000   /* and for this long if it is only to make room. */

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

static bool has_anothers_strict_entry(const struct job *job, const struct view *view)
{
    return !job->outbox.ours && job->input.ordered && view->policy->order.strict &&
           record_is_entry(job->known.record.state) && !MUTANT(file_a_strict_entry_from_a_later_copy);
}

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
        bool speaks_for_record = known->recordless ? record_ended(&known->record) : unsent || outbox->publications != 0;
        if (view->tenure == TENURE_LOST)
            return just(STEP_LET_GO);
        if (view->tenure == TENURE_UNSURE && speaks_for_record && !MUTANT(publish_an_entry_without_the_fence))
            return wait_for(WAIT_LEASE, NEVER);
    }

    if (!outbox->filled && permits_are_owed(job, view))
        return save(SAVE_PERMITS);
    /* An entry says where its redrive goes among the jobs of its key. So a later copy leaves it to the first. */
    if (!outbox->filled && unsent && has_anothers_strict_entry(job, view)) {
        if (job->position.key_place == KEY_BEHIND)
            return wait_for(WAIT_KEY, NEVER);
        if (!view->confirmed)
            return save(SAVE_CHECK);
    }
    if (!outbox->filled && (unsent || known->recordless || outbox->closes != 0 || epilogue_of(job, view->policy) != 0))
        return just(STEP_FILL_OUTBOX);
    if (outbox->publications != 0)
        return just(STEP_PUBLISH);
    /* Until its line shows what it wrote, only the job itself keeps later ones from starting. */
    if (job->place != NULL && job->place->written_end > view->parked_end && view->tenure != TENURE_LOST &&
        !MUTANT(leave_before_the_line_shows_it))
        return wait_for(WAIT_PARKED, NEVER);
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
    if (record->pending && !MUTANT(retry_a_pending_job))
        start = view->policy->reconciles
                    ? (struct start){start.mono, start.reason != WAIT_NOTHING ? WAIT_PENDING : WAIT_NOTHING}
                    : (struct start){deadlines_expiry_mono(job, view), WAIT_PENDING};
    int64_t wake_wall = MUTANT(run_delayed_jobs_at_once) ? 0 : job->input.wake_wall;
    if (wake_wall != 0 && mono_from_wall(view->now, wake_wall) > start.mono)
        start = (struct start){mono_from_wall(view->now, wake_wall), WAIT_DUE};
    return start;
}

/* A job that makes room stays away as long as it has been held, or as its breaker stays open. That is
 * rounded down to one tier, so that it takes a single hop and is never between two when it is recalled. */
static int64_t eviction_ms(const struct job *job, const struct view *view, struct start start)
{
    bool held = job->position.eviction == EVICTION_HELD;
    int64_t held_ms = held && start.reason == WAIT_NOTHING ? view->now->wall - job->input.since_wall : 0;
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
    bool evicted = job->position.eviction != EVICTION_NONE;
    if (evicted)
        away_ms = max64(away_ms, eviction_ms(job, view, start));
    if (away_ms == 0 || job->input.ordered || job_is_visitor(job) || job->outbox.fit == FIT_STAYS)
        return 0;
    /* The worker whose clock is ahead would send it straight back, again and again. */
    if (job->input.early && now_mono < job->input.admitted_mono + LONG_WAIT_MS && !MUTANT(bounce_when_clocks_differ))
        return 0;
    away_ms = min64(away_ms, expiry_mono - MOVE_MARGIN_MS - now_mono); /* It is back in time to end when it should. */
    return away_ms >= (evicted ? MOVE_MARGIN_MS : LONG_WAIT_MS) ? away_ms : 0;
}

/* When it should be visited if it is to be parked now, or 0 if it is not. */
static int64_t parked_until_mono(const struct job *job, const struct view *view, struct start start,
                                 int64_t expiry_mono)
{
    const struct record *record = &job->known.record;
    int64_t now_mono = view->now->mono, until_mono = min64(start.mono, expiry_mono);
    bool visits = job_is_visitor(job);
    if (!view->may_park || job->outbox.fit == FIT_STAYS)
        return 0;
    if (view->has_result && record_has_begun(record))
        return now_mono; /* Only a visit brings the result. */
    if (!visits && record->pending)
        return until_mono;
    if (!visits && !job->input.ordered)
        return 0;
    /* Short waits without end would pin the commit. */
    if (!visits && start.reason != WAIT_NOTHING && now_mono >= job->input.admitted_mono + LONG_WAIT_MS)
        return until_mono;
    if (job->position.eviction != EVICTION_NONE)
        return max64(until_mono, min64(now_mono + VISIT_GAP_MS, expiry_mono));
    return until_mono - now_mono >= (visits ? VISIT_WAIT_MS : LONG_WAIT_MS) ? until_mono : 0;
}

static struct step move_away(const struct job *job, const struct view *view, enum step_kind kind, int64_t away_ms)
{
    if (view->tenure != TENURE_HELD)
        return leave_to_owner(view);
    if (!view->confirmed)
        return save(SAVE_CHECK); /* The copy carries the record, in case Redis forgets it. */
    int64_t wake_wall = kind == STEP_PARK && away_ms == 0 ? 0 : max64(job->input.wake_wall, view->now->wall + away_ms);
    return (struct step){kind, .wake_wall = wake_wall};
}

/* A visitor gives up its room meanwhile, if its record has the doubt's end as its due time, and so keeps it. */
static struct step sit_out_doubt(const struct job *job, const struct view *view, int64_t doubt_mono)
{
    int64_t left_ms = doubt_mono - view->now->mono;
    bool unsaved = job->known.unsaved == UNSAVED_RECORD;
    bool record_keeps_it = doubt_is_in_record(&job->known.record) && (unsaved || job->known.doubt.until_mono == 0);
    if (!job_is_visitor(job) || !record_keeps_it || left_ms < VISIT_WAIT_MS || job->outbox.fit == FIT_STAYS)
        return wait_for(WAIT_DOUBT, doubt_mono);
    return unsaved ? save(SAVE_RECORD) : move_away(job, view, STEP_PARK, left_ms);
}

/* No call gave this ending, so it is wrong if another owner has run the job and the record is gone. */
static struct step end_by_deadline(const struct job *job, const struct view *view, struct ending_plan ending)
{
    if (view->tenure != TENURE_HELD)
        return leave_to_owner(view);
    int64_t doubt_mono = MUTANT(release_a_key_while_in_doubt) ? 0 : doubt_end_mono(job, view);
    if (job->input.ordered && doubt_mono > view->now->mono)
        return sit_out_doubt(job, view, doubt_mono); /* Its ending lets the next job of its key start. */
    return save_ending(SAVE_ENDING, ending);
}

/* It tells Redis of itself only after a look at its record, lest a copy of a job that has begun supersede another. */
static struct step meet_latest(const struct job *job, const struct view *view)
{
    if (job->latest->standing == LATEST_BEATEN)
        return end_by_deadline(job, view, (struct ending_plan){RECORD_DROPPED, REASON_SUPERSEDED});
    if (job->latest->standing == LATEST_BEATEN_BY_COPY)
        return just(STEP_YIELD_TO_COPY);
    return save(view->confirmed || MUTANT(let_a_copy_supersede) ? SAVE_LATEST : SAVE_CHECK);
}

static bool is_behind(const struct job *job, const struct view *view)
{
    return job->position.key_place == KEY_BEHIND || (view->line == LINE_BEHIND && !MUTANT(overtake_a_parked_job));
}

/* A job that is behind another of its key does something only to be parked, or dropped. */
static bool steps_out_of_line(const struct job *job, const struct view *view)
{
    return view->may_park && job->outbox.fit != FIT_STAYS &&
           (job->position.eviction != EVICTION_NONE || view->line == LINE_BEHIND);
}

/* In doubt it must wait its turn, or an earlier copy with another payload would end as a conflict and free the key. */
static bool is_dropped_at_once(const struct job *job, const struct view *view)
{
    return job->known.record.cancelled &&
           (!doubt_arises(job, view) || MUTANT(let_a_doubted_cancellation_overtake_its_key));
}

static struct step go_on(const struct job *job, const struct view *view)
{
    const struct job_knowledge *known = &job->known;
    struct start start = next_start(job, view);
    struct ending_plan ending = deadlines_ending(job, view, start.mono);
    bool behind = is_behind(job, view);
    /* It still takes the place of earlier jobs, or a reminder that was moved and then cancelled would be sent. */
    if (ending.reason == REASON_CANCELLED && job->latest != NULL && job->latest->standing == LATEST_UNASKED &&
        job_is_unstarted(job))
        return meet_latest(job, view);
    if (ending.state != RECORD_NONE && (!behind || ending.reason == REASON_CANCELLED))
        return end_by_deadline(job, view, ending);

    if (known->unsaved == UNSAVED_RECORD)
        return save(SAVE_RECORD);
    if (permits_are_owed(job, view))
        return save(SAVE_PERMITS);
    if (behind)
        return steps_out_of_line(job, view) ? move_away(job, view, STEP_PARK, 0) : wait_for(WAIT_KEY, NEVER);
    if (job->latest != NULL && job->latest->standing != LATEST_STANDS && job_is_unstarted(job))
        return meet_latest(job, view);
    /* In the queue it could wait for the very permit that it holds. */
    if (view->policy->pending && known->doubt.origin != DOUBT_NONE && !known->touched && !view->confirmed)
        return save(SAVE_CHECK);

    int64_t expiry_mono = deadlines_expiry_mono(job, view);
    int64_t parked_mono = job->place != NULL ? parked_until_mono(job, view, start, expiry_mono) : 0;
    if (parked_mono != 0)
        return move_away(job, view, STEP_PARK, max64(parked_mono - view->now->mono, 0));
    int64_t away_ms = time_away_ms(job, view, start, expiry_mono);
    if (away_ms > 0)
        return move_away(job, view, STEP_MOVE, away_ms);
    if (start.reason != WAIT_NOTHING)
        return wait_for(start.reason, min64(start.mono, expiry_mono));
    /* No checkpoint covers a visitor, so its own record must tell the next owner that it may have been started. */
    if (job->place != NULL && job->place->how == PLACE_VISITING && job_next_call(job, view->policy) != CALL_RECONCILE &&
        !MUTANT(start_a_visitor_without_a_mark))
        return just(STEP_MARK);
    return (struct step){STEP_QUEUE, .until_mono = expiry_mono};
}

/* ---- Any job ---- */

static struct step pass_on(const struct job *job, const struct view *view)
{
    /* The worker whose clock is ahead would send it straight back, again and again. */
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

    if (known->unsaved == UNSAVED_DONE)
        return save_done(job, view);
    if (record_ended(record) || job->outbox.filled)
        return deliver(job, view);
    /* Other recordless jobs have ended, above. This one has sat out its tier, or is another type's to run. */
    if (known->recordless)
        return pass_on(job, view);

    if (view->line == LINE_UNREAD)
        return wait_for(WAIT_PARKED, NEVER);
    if (view->line == LINE_PARKED)
        return just(STEP_FINISH);
    if (job->position.key_place == KEY_BEHIND && !steps_out_of_line(job, view) && !is_dropped_at_once(job, view) &&
        known->unsaved == UNSAVED_NOTHING)
        return wait_for(WAIT_KEY, NEVER);

    /* A job that is no longer ours, or a worker that is stopping, only writes down what it alone knows. */
    bool leaving = view->tenure == TENURE_LOST || view->stopping;
    bool unsaved = known->unsaved == UNSAVED_RECORD;
    bool has_news = known->touched ? unsaved || decided : unsaved && view->tenure != TENURE_LOST;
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
    if (job_has_result(job))
        return view->confirmed ? just(STEP_TAKE_RESULT) : save(SAVE_CHECK);
    return go_on(job, view);
}

/* ---- Steps that must wait for a commit ---- */

/* A later owner with `keep: off` may have run the user's record, and left nothing in Redis to stop this copy. */
static bool would_copy_it(const struct job *job)
{
    return job->input.foreign && job->input.carried->handed_over == HANDED_RECORD && job->input.carried->hops == 1;
}

/* A later owner may have dropped this very copy as superseded, and nobody would end a record written over that. */
static bool would_revive_it(const struct job *job)
{
    struct record theirs;
    return record_unpack(job->known.stored, &theirs) && theirs.reason == REASON_SUPERSEDED &&
           !MUTANT(revive_a_job_that_the_next_owner_dropped);
}

/* Redis may have lost a later owner's record since our last claim. Ours would then say that nothing took effect. */
static bool would_vouch_for_it(const struct job *job, const struct view *view)
{
    int64_t claimed_mono = job->attempt.started_mono;
    return job->known.stored.size == 0 && !job->known.record.unknown && claimed_mono != 0 &&
           claimed_mono < view->epoch_learnt_mono && !MUTANT(vouch_for_a_job_after_a_loss);
}

/* A worker that may have lost the partition writes down what its own call did, unless that could mislead the owner.
 * It never writes a mere doubt: nobody would end that record, if another owner has done the job and left none. */
static bool needs_tenure(const struct job *job, const struct view *view, struct step step)
{
    if (step.kind == STEP_SAVE && step.save == SAVE_RECORD)
        return !job->known.touched || would_revive_it(job) || would_vouch_for_it(job, view);
    return step.kind == STEP_MARK || (step.kind == STEP_MOVE && would_copy_it(job));
}

/* A next owner with `keep: off` runs what is above the horizon and does not look in Redis. So nothing there may have a
 * copy or an ending, just as nothing there may have been called. */
static bool needs_cover(struct step step)
{
    return step.kind == STEP_MOVE || step.kind == STEP_PARK || step.kind == STEP_FILL_OUTBOX ||
           (step.kind == STEP_SAVE && step.save == SAVE_ENDING);
}

struct step job_decide(const struct job *job, const struct view *view)
{
    const struct step step = next_step(job, view);
    if (view->tenure != TENURE_HELD && needs_tenure(job, view, step))
        return leave_to_owner(view);
    if (!view->covered && needs_cover(step) && !MUTANT(copy_a_job_above_the_horizon))
        return wait_for(WAIT_LEASE, NEVER);
    return step;
}
