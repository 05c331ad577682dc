/* merge.c: Redis holds something other than what a job expected. Which of the two is right?
 * Within one epoch Redis is. Across epochs either may be ahead, and whatever cannot be told apart is unknown. */
#include "core/state.h"

static bool unsettled(const struct record *record)
{
    return record->unknown || record->state == RECORD_RUNNING;
}

static void doubt_from_now(const struct core *core, struct job *job)
{
    job->doubt_until = max64(core->now + job_policy(job)->attempt_ms, 1);
}

/* What the job knows is to be written over what is there. */
static void keep_ours(struct job *job)
{
    job->dirty |= job->record.state != RECORD_NONE;
}

static void take_theirs(struct job *job, const struct record *theirs, bool owner_alive)
{
    job->ours = job->ours && job->ending.state == theirs->state;
    job->decided = (struct ending_plan){RECORD_NONE, REASON_NONE};
    job->dirty = false;
    job_set_record(job, theirs);
    if (theirs->state == RECORD_RUNNING && !owner_alive)
        job->record.due = 0;
}

static void conflict(struct job *job)
{
    bool skip = job_policy(job)->skip_conflicts;
    job_set_error(job, bytes_of("this id was already used with another payload"));
    ending_without_record(job, skip ? RECORD_DROPPED : RECORD_REVIEW, REASON_CONFLICT);
}

static void found_none(const struct core *core, struct job *job)
{
    struct record *ours = &job->record;
    bool reopening = job->carried != NULL && job->carried->verdict != VERDICT_NONE && !job->touched;
    /* Only an ended record expires, so another copy may have finished it. */
    if (ours->state != RECORD_NONE && ours->epoch == core->epoch && !reopening)
        doubt_from_now(core, job);
    if (ours->state == RECORD_RUNNING) {
        ours->state = RECORD_WAITING;
        ours->unknown = true;
    }
    keep_ours(job);
}

/* A decision must take effect, or its entry would be closed and the job gone. But whoever made it knew nothing of what
 * another copy has done since Redis lost the entry's record. */
static void reopen(const struct core *core, struct job *job, const struct record *theirs)
{
    bool decided_on =
        job->carried != NULL && theirs->entry == job->carried->entry && theirs->attempt <= job->record.attempt;
    if (unsettled(theirs) && !decided_on)
        doubt_from_now(core, job);
    keep_ours(job);
}

static void found_other(struct core *core, struct job *job, const struct record *theirs, bool owner_alive)
{
    struct record *ours = &job->record;
    bool current = theirs->epoch == core->epoch, ahead = ours->redrives > theirs->redrives;
    if (ahead && theirs->state != RECORD_DONE) {
        reopen(core, job, theirs);
        return;
    }
    if (theirs->fingerprint != ours->fingerprint && !ahead) {
        conflict(job);
        return;
    }
    bool same_history = current && ours->epoch == core->epoch;
    if (record_ended(theirs) || same_history || theirs->redrives > ours->redrives) {
        take_theirs(job, theirs, owner_alive);
        return;
    }
    bool theirs_wins =
        theirs->attempt > ours->attempt || ours->state == RECORD_NONE || (current && theirs->state == RECORD_RUNNING);
    const struct record *winner = theirs_wins ? theirs : ours, *loser = theirs_wins ? ours : theirs;
    /* An attempt made since the loss of data knew nothing of the ones before it. */
    if (unsettled(loser) && (loser->attempt >= winner->attempt || loser->epoch != winner->epoch))
        doubt_from_now(core, job);
    if (theirs_wins)
        take_theirs(job, theirs, owner_alive);
    else
        keep_ours(job);
}

void job_merge(struct core *core, struct job *job, struct bytes found, bool owner_alive)
{
    struct record theirs;
    job_set_stored(job, found);
    if (!record_unpack(found, &theirs)) {
        job->record.unknown = true;
        job_set_error(job, bytes_of("its record in Redis is damaged, or was written by a newer release"));
        ending_without_record(job, RECORD_REVIEW, REASON_UNKNOWN);
    } else if (theirs.state == RECORD_NONE)
        found_none(core, job);
    else if (theirs.state == RECORD_RUNNING && theirs.owner == core->worker && theirs.token == job->serial)
        job_take_back_claim(job);
    else
        found_other(core, job, &theirs, owner_alive);
    job->touched = job->checked = true;
    job_proceed(core, job);
}
