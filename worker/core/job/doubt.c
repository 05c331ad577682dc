#include "core/job/doubt.h"

#include "base/switches.h"
#include "core/job/job.h"

void doubt_leave_with(struct doubt_marks *marks, const struct job *job)
{
    if (job->known.doubt.origin >= DOUBT_INHERITED)
        marks->inherited = max64(marks->inherited, job->position.offset + 1);
    if (job->known.doubt.origin == DOUBT_LOST)
        marks->lost = max64(marks->lost, job->position.offset + 1);
}

/* An earlier owner's finished jobs count too, since merging ranges can make them look unfinished again. */
int64_t doubt_lost_below(const struct doubt_marks *marks, const struct handover *handover, uint64_t epoch)
{
    bool lost_since = handover->epoch != epoch && !MUTANT(forget_a_loss_when_ranges_merge);
    return max64(max64(marks->lost_here, marks->lost), lost_since ? marks->inherited : 0);
}

bool doubt_record_may_be_lost(const struct doubt *doubt, const struct handover *handover, uint64_t epoch)
{
    return doubt->origin == DOUBT_LOST || (doubt->origin != DOUBT_NONE && handover->epoch != epoch);
}

/* When the record that an earlier owner may have left could expire. */
static int64_t forgotten_redis(const struct view *view)
{
    return view->handover.since_redis + (MUTANT(trust_a_record_that_may_have_expired) ? NEVER : view->keep_ms);
}

bool doubt_distrusts_redis(const struct job *job, const struct view *view)
{
    if (job->known.doubt.origin == DOUBT_NONE || view->tenure == TENURE_LOST || MUTANT(ignore_doubt))
        return false;
    return doubt_record_may_be_lost(&job->known.doubt, &view->handover, view->epoch) ||
           redis_from_mono(view->now, view->now->mono) >= forgotten_redis(view);
}

/* Another copy of the job may have gone on from this record, in writes that Redis has lost. That is too rare to ask a
 * person about, or to question a person's verdict. */
static bool may_be_out_of_date(const struct job *job, const struct view *view)
{
    const struct record *record = &job->known.record;
    const struct envelope *carried = job->input.carried;
    return record->state == RECORD_WAITING && record->epoch != view->epoch && record->epoch != 0 &&
           view->policy->reconciles && job->known.decided.state == RECORD_NONE &&
           (carried == NULL || carried->verdict == VERDICT_NONE);
}

bool doubt_distrusts_record(const struct job *job, const struct view *view)
{
    return doubt_has_foreign_deadline(&job->known.record, view->epoch) || may_be_out_of_date(job, view);
}

bool doubt_arises(const struct job *job, const struct view *view)
{
    return job->known.doubt.until_mono != 0 || doubt_distrusts_redis(job, view) || doubt_distrusts_record(job, view);
}

void doubt_from_now(struct job *job, const struct view *view)
{
    job->known.doubt.until_mono = max64(view->now->mono + view->policy->attempt_ms, 1);
}

void doubt_ask_a_person(struct job *job, struct bytes type)
{
    struct buf error = {0};
    buf_printf(&error,
               "it may have been started as %s%.*s, under another idempotency key, before a deploy made it this",
               type.data != NULL ? "job type " : "another job type", BYTES_ARG(type));
    job_set_error(job, buf_bytes(&error));
    buf_free(&error);
    job->known.record.state = RECORD_WAITING;
    job->known.record.unknown = true;
    job->known.decided = (struct ending_plan){RECORD_REVIEW, REASON_UNKNOWN};
}

void doubt_assume_attempt(struct job *job, const struct view *view)
{
    const struct type_policy *policy = view->policy;
    struct job_knowledge *known = &job->known;
    struct record *record = &known->record;
    if (doubt_distrusts_redis(job, view)) {
        int64_t until_mono = max64(view->handover.assigned_mono + policy->attempt_ms, 1);
        known->doubt.until_mono = max64(known->doubt.until_mono, until_mono);
    }
    if (doubt_distrusts_record(job, view)) {
        doubt_from_now(job, view);
        if (doubt_has_foreign_deadline(record, view->epoch))
            record->due_redis = 0;
        record->deadline_redis = 0;
        record->epoch = view->epoch;
    }
    if (policy->kind == TYPE_SKIP || type_waits(policy))
        return;
    if (view->has_rivals && !MUTANT(settle_a_doubt_as_another_type))
        doubt_ask_a_person(job, (struct bytes){0});
    if (!record->unknown && known->decided.state == RECORD_NONE)
        job_set_error(job, bytes_of("it may have been started, and Redis has since lost or expired its record"));
    known->unsaved = UNSAVED_RECORD;
    record->state = RECORD_WAITING;
    record->unknown = true;
    record->deadline_redis = max64(record->deadline_redis, redis_from_mono(view->now, known->doubt.until_mono));
    if (record->first_redis == 0)
        record->first_redis = redis_from_mono(view->now, view->now->mono);
    if (policy->on_unknown == UNKNOWN_RETRY)
        record->due_redis = max64(record->due_redis, record->deadline_redis);
}

int64_t doubt_end_mono(const struct job *job, const struct view *view)
{
    const struct record *record = &job->known.record;
    if (job->known.doubt.until_mono != 0 || !doubt_is_in_record(record) ||
        MUTANT(release_a_key_once_the_doubt_is_saved))
        return job->known.doubt.until_mono;
    return mono_from_redis(view->now, record->due_redis);
}

int64_t doubt_void_redis(const struct job *job, const struct view *view)
{
    const struct job_knowledge *known = &job->known;
    bool trusting = known->doubt.origin != DOUBT_NONE && known->doubt.until_mono == 0 && known->stored.size == 0;
    return trusting && view->tenure != TENURE_LOST ? forgotten_redis(view) : 0;
}
