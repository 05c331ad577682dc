#include "core/read/admit.h"

#include "base/text.h"
#include "core/deploy/hand_over.h"
#include "core/dispatch/key_order.h"
#include "core/job/apply.h"
#include "core/job/cancellations.h"
#include "core/job/supersede.h"
#include "core/job/workflow.h"
#include "core/park/parking.h"
#include "model/fingerprint.h"

/* Nothing but its producer has had a say in it. */
static bool is_users_record(const struct job *job)
{
    return job->input.carried == NULL || job->input.carried->handed_over == HANDED_RECORD;
}

static bool read_time_header(const struct job *job, const char *name, struct arrival *arrival, int64_t *out_wall)
{
    struct bytes text = message_header(&job->input.message, name);
    if (text.data == NULL)
        return false;
    if (text_to_time(text, out_wall))
        return true;
    /* A person who redrives it has seen this error, and cannot edit a header. */
    if (is_users_record(job))
        arrival_refuse(arrival, REASON_INVALID, name, "it is not an RFC 3339 time, such as 2030-01-31T09:00:00Z");
    return false;
}

static void set_times(struct job *job, struct arrival *arrival, int64_t now_wall)
{
    const struct type_policy *policy = job_policy(job);
    struct job_input *input = &job->input;
    struct envelope *carried = input->carried;
    int64_t written_wall = input->message.timestamp, header_wall;
    input->since_wall = written_wall > 0 ? min64(written_wall, now_wall) : now_wall;
    input->expires_wall = NEVER;
    if (carried != NULL) {
        input->since_wall = carried->due_wall != 0 ? carried->due_wall : input->since_wall;
        input->wake_wall = carried->wake_wall;
        input->expires_wall = carried->deadline_wall != 0 ? carried->deadline_wall : NEVER;
    }
    if (input->foreign || (carried != NULL && job_type_is_other(job_type_of(job))))
        return;
    bool is_new = carried == NULL || (carried->wake_wall == 0 && carried->entry == 0 && carried->record.size == 0);
    if (policy->delay_ms > 0 && is_new && !MUTANT(ignore_the_delay))
        input->wake_wall = input->since_wall += policy->delay_ms;
    if (read_time_header(job, "penstock-not-before", arrival, &header_wall)) {
        if (policy->ordered && is_users_record(job))
            arrival_refuse(arrival, REASON_INVALID, "penstock-not-before", "a job type with `order` cannot be delayed");
        input->since_wall = max64(input->since_wall, header_wall);
        input->wake_wall = max64(input->wake_wall, header_wall);
    }
    if (read_time_header(job, "penstock-deadline", arrival, &header_wall))
        input->expires_wall = min64(input->expires_wall, header_wall);
    if (policy->workflow != NULL && input->begins_run && policy->workflow->deadline_ms > 0)
        input->expires_wall = min64(input->expires_wall, input->since_wall + policy->workflow->deadline_ms);

    /* Whoever redrives a job after its deadline wants it run. A workflow is compensated instead. */
    bool overruled = carried != NULL && carried->entry != 0 && policy->workflow == NULL;
    if (policy->compensates || (overruled && input->expires_wall <= input->since_wall))
        input->expires_wall = NEVER;
    if (overruled)
        carried->valid_until_wall = 0;
}

static struct ending_plan plan_of(const struct job *job, enum verdict verdict, int64_t now_wall)
{
    switch (verdict) {
    case VERDICT_DONE:
        return (struct ending_plan){RECORD_DONE, REASON_NONE};
    case VERDICT_REJECTED:
        return (struct ending_plan){RECORD_REJECTED, REASON_NONE};
    case VERDICT_EXPIRED:
    case VERDICT_EXTENDED:
        if (type_waits(job_policy(job)) && now_wall >= job->input.expires_wall)
            return (struct ending_plan){RECORD_REJECTED, REASON_DEADLINE};
        return (struct ending_plan){verdict == VERDICT_EXPIRED ? RECORD_DEAD : RECORD_REVIEW, REASON_REVIEW_TIMEOUT};
    default:
        return (struct ending_plan){RECORD_NONE, REASON_NONE};
    }
}

static void take_in_envelope(struct job *job, const struct envelope *envelope, const struct clocks *now)
{
    struct ending_plan *decided = &job->known.decided;
    struct record record;
    record_unpack(envelope->record, &record);
    *decided = plan_of(job, envelope->verdict, now->wall);
    if (decided->state == RECORD_DONE)
        record.output = envelope->output;
    if (decided->state == RECORD_DONE || decided->state == RECORD_REJECTED) {
        record.unknown = false;
        record.error = (struct bytes){0};
    }
    if (envelope->reason != REASON_NONE) {
        *decided = (struct ending_plan){RECORD_DEAD, envelope->reason};
        record.error = envelope->error;
    }
    /* It ended as this job type and is here to publish that. If Redis has lost the ending, it must not run afresh. */
    if (record.unsent && (record.state == RECORD_DONE || record.unknown))
        doubt_from_now(job, &(struct view){.now = now, .policy = job_policy(job)});
    /* That, or somebody copied an entry here by hand. Redis has its ending, and this copy will find it. */
    if (record.state != RECORD_WAITING)
        record = (struct record){.error = record.error};
    job_set_record(job, &record);
    job->known.history = envelope->history.size > 0 ? bytes_copy(envelope->history) : (struct bytes){0};
    if (envelope->verdict == VERDICT_NONE && record.state != RECORD_NONE)
        job_set_stored(job, envelope->record);
}

static void check_payload(const struct job *job, struct arrival *arrival)
{
    const struct type_policy *policy = job_policy(job);
    const struct message *message = &job->input.message;
    if (policy->sends_headers && message_size_beside_value(message) > SENT_HEADERS_MAX)
        arrival_refuse(arrival, REASON_INVALID, "too large",
                       "its key and headers pass the 32 KiB that a handler can be sent");
    if (job->known.decided.state != RECORD_NONE)
        return;
    if (job->input.carried != NULL && job->input.carried->omitted != 0)
        arrival_refuse(arrival, REASON_INVALID, "no value", "it was too large to copy from where it was first written");
    struct bytes json;
    bool undecoded =
        policy->body == BODY_DECODED && message->decoding != NULL && message->decoding->value.trouble.data != NULL;
    const char *cause =
        policy->body == BODY_JSON || (undecoded && job->input.begins_run) ? message_valid_json(message, &json) : NULL;
    if (cause != NULL)
        arrival_refuse(arrival, REASON_INVALID, "no JSON body", cause);
}

static void end_as_refused(struct job *job, const struct arrival *arrival)
{
    struct buf error = {0};
    arrival_add_problem(arrival, &error);
    job_set_error(job, text_cut(buf_bytes(&error), ERROR_MAX));
    buf_free(&error);
    job_end_without_record(job, RECORD_DEAD, arrival->problem.reason);
}

static void place(struct job *job, struct partition *partition, const struct cursor *cursor)
{
    struct range range = ranges_at(&cursor->todo, 0);
    job->position.partition = partition;
    job->position.offset = range.start;
    job->position.range_end = range.end;
    job->known.doubt.origin = doubt_at(&cursor->doubt, range.start);
    open_offsets_add(&partition->open, job);
}

/* ---- Order, and the latest ---- */

static void name_its_key(struct core *core, struct job *job, struct arrival *arrival)
{
    const struct type_policy *policy = job_policy(job);
    const char *cause = key_order_name(core, job, &core->arriving->scratch);
    arrival_refuse_selection(arrival, &policy->order.by, "nothing to order by", cause);
}

static void name_what_it_supersedes(struct core *core, struct job *job, struct arrival *arrival)
{
    const struct selector *selector = &job_policy(job)->supersede;
    struct bytes value;
    const char *cause = message_select(&job->input.message, *selector, &core->arriving->scratch, &value);
    if (cause == NULL)
        supersede_begin(core, job, value);
    else if (is_users_record(job))
        arrival_refuse_selection(arrival, selector, "nothing to supersede by", cause);
}

/* A record that is invalid never waits. It joins its key only if its entry is to hold the later jobs back. */
static void join_its_key(struct core *core, struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    bool blocks = policy->order.strict && job->known.record.state == RECORD_DEAD && job_tenant(job).size > 0;
    job->input.ordered &= !job->known.recordless || blocks;
    if (job->input.ordered && !MUTANT(ignore_key_order))
        key_order_join(core, job);
    /* One that was handed over is ordered only among those that are in memory with it. */
    if (job->input.ordered ? policy->order.parks && job->input.carried == NULL
                           : policy->pending && !job->known.recordless)
        parking_give_place(job);
}

/* ---- The whole ---- */

static void begin(struct core *core, struct job *job, struct arrival *arrival, enum topic_kind from)
{
    const struct envelope *envelope = arrival->source.carried;
    const struct type_policy *policy = job_policy(job);
    struct job_input *input = &job->input;
    struct job_knowledge *known = &job->known;
    if (known->doubt.origin == DOUBT_NONE && envelope != NULL && envelope->inherited_epoch != 0)
        known->doubt.origin = DOUBT_BROUGHT;
    input->early = arrival->early;
    input->foreign = arrival->fate == ARRIVAL_FOREIGN;
    input->begins_run = true;
    if (policy->workflow != NULL && !input->foreign)
        workflow_begin_step(job);
    input->first_partition = envelope != NULL ? (int32_t)envelope->partition : job->position.partition->number;
    set_times(job, arrival, core->now.wall);
    if (envelope != NULL)
        take_in_envelope(job, envelope, &core->now);
    if (envelope == NULL || envelope->omitted == 0)
        known->record.fingerprint = fingerprint_of(&input->message, policy);
    if (!input->foreign && from != KIND_WAIT) {
        check_payload(job, arrival);
        operation_key(core->policy->name, job_type_of(job)->name, job_tenant(job), input->id, input->key);
        if (policy->ordered && is_users_record(job))
            name_its_key(core, job, arrival);
        if (policy->supersede.kind != SELECT_DEFAULT && input->begins_run && (envelope == NULL || envelope->entry == 0))
            name_what_it_supersedes(core, job, arrival);
    }

    if (arrival->fate == ARRIVAL_TOMBSTONE) {
        job_end_without_record(job, RECORD_DROPPED, REASON_SKIP);
    } else if (arrival->problem.reason != REASON_NONE) {
        if (input->foreign)
            hand_over_give_up(core, job);
        end_as_refused(job, arrival);
    } else if (input->foreign) {
        hand_over_begin(core, job, arrival->taker.shape);
    } else if (from == KIND_WAIT) {
        known->recordless = true;
    } else if (envelope != NULL && known->record.state == RECORD_NONE &&
               known->decided.reason == REASON_REVIEW_TIMEOUT) {
        /* Its entry had no record: a conflict, or one whose record could not be read. */
        known->record.unknown = envelope->unknown;
        job_end_without_record(job, known->decided.state, REASON_REVIEW_TIMEOUT);
    } else {
        cancellations_tell(core, job);
    }
}

void admit(struct core *core, struct partition *partition, struct cursor *cursor, struct arrival *arrival)
{
    struct job *job = job_new(core, &arrival->source);
    place(job, partition, cursor);
    begin(core, job, arrival, partition->topic->kind);
    cursor->head_since_wall = job->input.since_wall;
    join_its_key(core, job);
    job_proceed(core, job);
}

void admit_visitor(struct core *core, struct partition *home, const struct parked *parked, struct arrival *arrival,
                   const struct fact *result)
{
    struct job *job = job_new(core, &arrival->source);
    job->position.partition = home;
    job->position.offset = VISITORS_OFFSET;
    job->position.range_end = NEVER;
    open_offsets_add(&home->open, job);
    begin(core, job, arrival, KIND_READY);
    parking_give_visitors_place(core, job, parked, result);
    job_proceed(core, job);
}
