#include "core/job/merge.h"

#include "base/switches.h"
#include "core/dispatch/lane.h"
#include "model/cancellation.h"
#include "model/fingerprint.h"

static bool unsettled(const struct record *record)
{
    return record->unknown || record->state == RECORD_RUNNING;
}

/* What the job knows is to be written over what is there. */
static void keep_ours(struct job *job)
{
    if (job->known.record.state != RECORD_NONE)
        job->known.unsaved = UNSAVED_RECORD;
}

static void take_theirs(struct job *job, const struct record *theirs, bool owner_alive)
{
    job->outbox.ours = job->outbox.ours && job->save.ending.state == theirs->state;
    job->known.decided = (struct ending_plan){RECORD_NONE, REASON_NONE};
    job->known.unsaved = UNSAVED_NOTHING;
    job_set_record(job, theirs);
    if (theirs->state == RECORD_RUNNING && !owner_alive)
        job->known.record.due_redis = 0;
}

static void found_none(struct job *job, const struct view *view, bool may_have_expired)
{
    const struct envelope *carried = job->input.carried;
    struct record *ours = &job->known.record;
    bool reopening = carried != NULL && carried->verdict != VERDICT_NONE && !job->known.touched;
    /* Only an ended record expires, so another copy may have finished it. With `keep: off` there may have been none. */
    bool had_record = job->known.footprint == FOOTPRINT_RECORD || MUTANT(miss_a_record_that_was_never_written);
    bool expired = may_have_expired && had_record && ours->epoch == view->epoch;
    if (ours->state != RECORD_NONE && expired && !reopening)
        doubt_from_now(job, view);
    if (ours->state == RECORD_RUNNING) {
        ours->state = RECORD_WAITING;
        ours->unknown = true;
    }
    keep_ours(job);
}

/* A decision must take effect, or its entry would be closed and the job gone. But whoever made it knew nothing of what
 * another copy has done since Redis lost the entry's record. */
static void reopen(struct job *job, const struct view *view, const struct record *theirs)
{
    const struct envelope *carried = job->input.carried;
    bool decided_on =
        carried != NULL && theirs->entry == carried->entry && theirs->attempt <= job->known.record.attempt;
    if (unsettled(theirs) && !decided_on && !MUTANT(redrive_over_an_unknown_attempt))
        doubt_from_now(job, view);
    keep_ours(job);
}

/* Redis lost data between the two, so neither follows from the other. */
static void weigh_histories(struct job *job, const struct view *view, const struct record *theirs, bool owner_alive)
{
    const struct record *ours = &job->known.record;
    bool theirs_wins = theirs->attempt > ours->attempt || ours->state == RECORD_NONE ||
                       (theirs->epoch == view->epoch && theirs->state == RECORD_RUNNING);
    const struct record *winner = theirs_wins ? theirs : ours, *loser = theirs_wins ? ours : theirs;
    /* An attempt made since the loss knew nothing of the ones before it. */
    if (unsettled(loser) && (loser->attempt >= winner->attempt || loser->epoch != winner->epoch))
        doubt_from_now(job, view);
    if (theirs_wins)
        take_theirs(job, theirs, owner_alive);
    else
        keep_ours(job);
}

/* Neither payload will run, so nobody need choose between them. */
static bool both_superseded(const struct job *job, const struct record *theirs)
{
    return theirs->reason == REASON_SUPERSEDED && job->latest != NULL && job->latest->standing == LATEST_BEATEN;
}

static void found_other(struct job *job, const struct view *view, const struct record *theirs, bool owner_alive)
{
    const struct record *ours = &job->known.record;
    bool redriven_since = ours->redrives > theirs->redrives;
    bool final = (theirs->state == RECORD_DONE && !MUTANT(overwrite_done_with_a_redrive)) ||
                 (MUTANT(let_a_record_swallow_a_redrive) && !record_ended(theirs));
    bool same_history = theirs->epoch == view->epoch && ours->epoch == view->epoch;
    /* No claim kept the two copies apart, so theirs knows nothing of our attempt. */
    if (job->known.footprint != FOOTPRINT_RECORD && ours->unknown && !MUTANT(forget_an_unrecorded_attempt))
        doubt_from_now(job, view);
    if (redriven_since && !final) {
        reopen(job, view, theirs);
    } else if (fingerprints_conflict(theirs->fingerprint, ours->fingerprint) && !redriven_since &&
               !both_superseded(job, theirs) && !MUTANT(take_a_conflict_for_a_copy)) {
        job_set_error(job, bytes_of("this id was already used with another payload"));
        job_end_without_record(job, view->policy->skip_conflicts ? RECORD_DROPPED : RECORD_REVIEW, REASON_CONFLICT);
    } else if (record_ended(theirs) || same_history || theirs->redrives > ours->redrives) {
        take_theirs(job, theirs, owner_alive);
    } else {
        weigh_histories(job, view, theirs, owner_alive);
    }
}

/* All that it has seen is another copy's first claim. If that copy is then superseded, the claim was taken back. */
static bool saw_only_a_first_claim(const struct job *job, const struct view *view)
{
    const struct record *ours = &job->known.record;
    return ours->state == RECORD_RUNNING && ours->attempt == 1 && !ours->unknown && ours->epoch == view->epoch &&
           !MUTANT(count_a_claim_that_was_taken_back);
}

/* An earlier record of its operation was superseded. This one may be the latest, even if it has shared a doubt. */
static bool may_overrule(const struct job *job, const struct view *view, const struct record *theirs)
{
    return theirs->reason == REASON_SUPERSEDED && job->latest != NULL && job->latest->standing < LATEST_BEATEN &&
           !(theirs->unsent && MUTANT(let_an_unsent_ending_swallow_the_latest)) &&
           (job->known.record.attempt == 0 || saw_only_a_first_claim(job, view)) &&
           !MUTANT(let_a_superseded_record_swallow_the_latest);
}

static void overrule(struct job *job, const struct view *view)
{
    if (saw_only_a_first_claim(job, view))
        job_set_record(job, &(struct record){.state = RECORD_WAITING,
                                             .fingerprint = job->known.record.fingerprint,
                                             .epoch = view->epoch});
    /* That ending took the place of the record that we knew, unless there was time for a `done` to expire between. */
    bool was_time = job->input.carried != NULL || view->now->mono - job->input.admitted_mono >= view->policy->keep_ms;
    found_none(job, view, was_time || MUTANT(take_a_superseded_record_for_an_expired_one));
}

static void set_all_but_texts(struct job *job, struct record record)
{
    record.error = job->known.record.error;
    record.output = job->known.record.output;
    job_set_record(job, &record);
}

/* Its `dropped` must come before our own result. We cannot wait for the earlier copy, which may never send it. */
static void send_theirs_first(struct job *job, const struct record *theirs)
{
    struct job_latest *latest = job->latest;
    latest->sends_for_another = true;
    latest->aside = job->known.record;
    latest->aside.error = latest->aside.output = (struct bytes){0};
    set_all_but_texts(job, *theirs);
}

bool merge_sends_for_another(const struct job *job)
{
    return job->latest != NULL && job->latest->sends_for_another && !job->known.recordless;
}

void merge_resume(struct job *job)
{
    job->latest->sends_for_another = false;
    set_all_but_texts(job, job->latest->aside);
}

void merge_found(struct job *job, const struct view *view, struct bytes found, bool owner_alive)
{
    struct record theirs;
    job_set_stored(job, found);
    if (!record_unpack(found, &theirs)) {
        job->known.record.unknown = true;
        job_set_error(job, bytes_of("its record in Redis is damaged, or was written by a newer release"));
        job_end_without_record(job, RECORD_REVIEW, REASON_UNKNOWN);
    } else if (theirs.state == RECORD_NONE || record_is_only_a_mark(&theirs)) {
        found_none(job, view, true);
    } else if (may_overrule(job, view, &theirs)) {
        if (theirs.unsent)
            send_theirs_first(job, &theirs);
        else
            overrule(job, view);
    } else if (theirs.state == RECORD_RUNNING && theirs.owner == view->worker && theirs.token == job->position.serial) {
        job_take_back_claim(job);
    } else {
        found_other(job, view, &theirs, owner_alive);
    }
    job->known.record.cancelled |= theirs.cancelled;
    job->known.touched = true;
}

void merge_displaced(struct job *job, struct bytes found)
{
    struct record old;
    /* Usually our own claim, which need not be unpacked. */
    if (bytes_equal(found, job->known.stored) || !record_unpack(found, &old))
        return;
    if (record_is_entry(old.state))
        job->outbox.closes = old.entry;
    const struct type_policy *policy = job_policy(job);
    if ((old.state != RECORD_REJECTED && old.reason != REASON_CANCELLED) || policy->workflow == NULL ||
        policy->compensates || MUTANT(carry_on_a_run_that_was_rejected))
        return;
    job->known.unsaved = UNSAVED_NOTHING;
    job->known.record.unknown = true;
    job->outbox.closes = 0;
    job_set_error(job, bytes_of("this step took effect after it was rejected; its run has ended without it, so it must "
                                "be undone by hand"));
    job_end_without_record(job, RECORD_REVIEW, REASON_CONFLICT);
}

void merge_take_over(struct job *job, const struct view *view)
{
    struct record *record = &job->known.record;
    if (view->policy->kind == TYPE_LINKED && record->owner != view->worker && record->crashes < UINT8_MAX)
        record->crashes++;
    record->state = RECORD_WAITING;
    record->unknown |= !MUTANT(take_over_as_if_without_effect);
    record->due_redis = 0;
    job->known.unsaved = UNSAVED_RECORD;
    job_set_error(job, bytes_of("its worker died or stalled during the call"));
}
