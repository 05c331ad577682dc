#include "core/job/publication.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/switches.h"
#include "base/text.h"
#include "core/deploy/hand_over.h"
#include "core/dispatch/key_order.h"
#include "core/dispatch/lane.h"
#include "core/job/workflow.h"
#include "core/read/partition.h"

#define BY_KEY (-1)
#define EVICTION_SLACK_MS 500 /* Its time away was one whole tier when that was decided, a moment ago. */

static bool has_lost_its_output(const struct job *job)
{
    const struct job_knowledge *known = &job->known;
    enum reason reason = known->record.state == RECORD_DONE ? known->record.reason : known->decided.reason;
    return reason == REASON_INVALID && !job_policy(job)->compensates;
}

unsigned publications_of(const struct job *job, enum record_state state)
{
    const struct type_policy *policy = job_policy(job);
    unsigned bits = record_is_entry(state) ? PUBLISH_ENTRY : 0;
    if (state == RECORD_REVIEW && type_waits(policy))
        return bits;
    if (policy->results != NULL)
        bits |= PUBLISH_RESULT;
    if (policy->workflow != NULL && workflow_next(job, state).data != NULL)
        return bits | PUBLISH_NEXT_STEP;
    /* No next step is there to be dead in its place. */
    if (state == RECORD_DONE && has_lost_its_output(job))
        bits |= PUBLISH_ENTRY;
    if (policy->workflow != NULL && workflow_of(job)->results != NULL)
        bits |= PUBLISH_RUN_RESULT;
    if (job->input.carried != NULL && job->input.carried->schedule.size > 0)
        bits |= PUBLISH_RUN_ENDED;
    return bits;
}

/* The operation, its first place and what it was carrying. */
static struct envelope envelope_of(const struct job *job)
{
    const struct job_input *input = &job->input;
    struct envelope envelope = input->carried != NULL ? *input->carried : (struct envelope){0};
    if (!job_type_is_other(job_type_of(job)) && !input->foreign) {
        envelope.type = job_type_of(job)->name;
        envelope.tenant = job_tenant(job);
        envelope.steps = workflow_steps(job);
        envelope.deadline_wall = input->expires_wall < NEVER ? max64(input->expires_wall, 1) : 0;
        envelope.verdict = VERDICT_NONE;
        envelope_arrive(&envelope);
    } else if (envelope.verdict == VERDICT_DONE) {
        envelope.output = job->known.record.output;
    }
    envelope.move = envelope.order = 0;
    envelope.history = job->known.history;
    envelope.id = input->id;
    envelope.topic = input->topic;
    envelope.partition = input->first_partition;
    envelope.offset = input->message.offset;
    envelope.timestamp = input->message.timestamp;
    envelope.due_wall = input->since_wall;
    return envelope;
}

uint64_t publication_entry_name(const struct job *job, enum record_state state)
{
    struct envelope envelope = envelope_of(job);
    struct buf numbers = {0};
    buf_printf(&numbers, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRIu32 " %" PRIu64 " %d %d", envelope.partition,
               envelope.offset, envelope.timestamp, job->known.record.redrives, envelope.entry, (int)state,
               job->known.recordless);
    const struct bytes parts[] = {envelope.topic, envelope.type, envelope.tenant, envelope.id, buf_bytes(&numbers)};
    uint64_t name = digest_parts64(parts, COUNT_OF(parts));
    buf_free(&numbers);
    return name != 0 ? name : 1;
}

/* ---- The job itself, in an envelope ---- */

/* An entry says where the value is. Any other job is made dead by its reader, since it cannot run. */
static void leave_value_out(const struct job *job, struct envelope *envelope, struct message *message, struct buf *note)
{
    const struct partition *read_from = job->position.partition;
    buf_clear(note);
    if (envelope->error.size > 0)
        buf_printf(note, "%.*s; ", BYTES_ARG(text_cut(envelope->error, ERROR_MAX / 2)));
    buf_printf(note,
               "its value of %zu bytes is too large to copy, and is only in topic %.*s, partition %" PRId32
               ", at offset %" PRId64,
               message->value.size, BYTES_ARG(read_from != NULL ? read_from->topic->name : job->input.topic),
               read_from != NULL ? read_from->number : job->input.first_partition,
               read_from != NULL ? job->position.offset : message->offset);
    envelope->error = buf_bytes(note);
    envelope->omitted = max64((int64_t)message->value.size, 1);
    if (envelope->reason == REASON_NONE)
        envelope->reason = REASON_INVALID;
    message->value = (struct bytes){0};
    if (message_size_beside_value(message) > SENT_HEADERS_MAX)
        *message = (struct message){0};
}

static struct publication enveloped(struct job *job, struct envelope *envelope, const char *topic, int32_t partition,
                                    struct publication_space *space)
{
    struct message message = job->input.message;
    if (job->outbox.fit == FIT_WITHOUT_VALUE)
        leave_value_out(job, envelope, &message, &space->note);
    return (struct publication){job, topic, partition, envelope_write(envelope, &message, &space->envelope)};
}

/* To the wait topic's tier, or with -1 to the ready topic. Copies must meet in one partition to be seen as that. */
static struct publication moved(const struct core *core, struct job *job, struct envelope *envelope, int32_t tier,
                                struct publication_space *space)
{
    const uint64_t numbers[] = {core->worker, job->position.serial, job->known.record.attempt, job->known.record.state};
    envelope->move = digest_fast((struct bytes){(const char *)numbers, sizeof numbers}, 0) | (uint64_t)1 << 63;
    if (tier >= 0)
        return enveloped(job, envelope, core->policy->topics[TOPIC_WAIT], tier, space);
    int32_t partition = hand_over_partition(core, envelope);
    if (partition < 0 && job->input.message.key.data == NULL)
        partition = (int32_t)(envelope->move % (uint64_t)core->others->shapes->ready_partitions);
    return enveloped(job, envelope, core->policy->topics[TOPIC_READY], partition, space);
}

static struct bytes packed(const struct record *record, struct buf *out)
{
    if (record->state != RECORD_NONE)
        record_pack(record, out);
    return buf_bytes(out);
}

/* The longest tier that does not pass the job's time, or -1 if that is less than a second away. */
static int32_t tier_for(int64_t wait_ms)
{
    int32_t tier = -1;
    while (tier + 1 < WAIT_TIERS && wait_tier_ms(tier + 1) <= wait_ms)
        tier++;
    return tier;
}

static struct publication write_move(const struct core *core, struct job *job, struct publication_space *space)
{
    const struct job_knowledge *known = &job->known;
    struct envelope envelope = envelope_of(job);
    if (!known->recordless && !MUTANT(move_without_the_record))
        envelope.record = known->stored.size > 0 ? known->stored : packed(&known->record, &space->first);
    envelope.wake_wall = job->outbox.wake_wall;
    envelope.unknown = known->record.unknown;
    if (job->outbox.as != NULL) {
        envelope.type = job->outbox.as->type;
        envelope.tenant = job->outbox.as->tenant;
        envelope.id = job->outbox.as->id;
        envelope.record = job->outbox.as->record;
        envelope.steps = (struct bytes){0};
    }
    int64_t wait_ms =
        job->outbox.wake_wall - core->now.wall + (job->position.eviction != EVICTION_NONE ? EVICTION_SLACK_MS : 0);
    return moved(core, job, &envelope, tier_for(wait_ms), space);
}

static struct publication write_parked(const struct core *core, struct job *job, enum publication_kind kind,
                                       struct publication_space *space)
{
    const struct job_knowledge *known = &job->known;
    const struct job_place *place = job->place;
    const struct record *record = &known->record;
    struct publication out = {job, core->policy->topics[TOPIC_PARKED], 0, {.timestamp = 0}};
    if (kind == PUBLISH_UNPARK) {
        out.message = parked_write_deletion(place->at, &space->parked);
        return out;
    }
    struct parked parked = {place->at,
                            (job->input.ordered ? PARKED_ORDERED : 0U) |
                                (record_has_begun(record) ? PARKED_BEGUN : 0U) |
                                (record->pending ? PARKED_PENDING : 0U) | (record->cancelled ? PARKED_CANCELLED : 0U),
                            place->topic,
                            place->partition,
                            operation_digest(job->input.key),
                            job->outbox.wake_wall,
                            job->input.ordered ? key_order_label(job, &space->second) : (struct bytes){0}};
    struct envelope envelope = envelope_of(job);
    envelope.wake_wall = 0;
    if (kind == PUBLISH_BLOCK) {
        parked.place.tag = record->entry;
        parked.traits = PARKED_BLOCK | PARKED_ORDERED;
        envelope.record = envelope.history = (struct bytes){0};
    } else {
        envelope.record = packed(record, &space->first);
    }
    if (kind == PUBLISH_MARK) {
        envelope.inherited_epoch = core->redis.epoch;
        envelope.inherited_redis = core->redis.time_redis;
    }
    const struct message *message = kind == PUBLISH_BLOCK ? &out.message : &job->input.message;
    out.message = parked_write(&parked, &envelope, message, &space->parked);
    return out;
}

static struct publication write_entry(const struct core *core, struct job *job, struct publication_space *space)
{
    const struct type_policy *policy = job_policy(job);
    struct record record = job->known.record;
    struct envelope envelope = envelope_of(job);
    /* It took effect. As unknown, it is not repeated by a redrive even after Redis has forgotten that. */
    if (record.state == RECORD_DONE) {
        record.state = RECORD_DEAD;
        record.unknown = true;
        record.entry = publication_entry_name(job, RECORD_DEAD);
    }
    envelope.entry = record.entry;
    envelope.order = job_holds_key_back(job, policy) ? job->place->at.order : 0;
    envelope.reason = record.reason;
    envelope.unknown = record.unknown || envelope.inherited_epoch != 0;
    envelope.error = record.error;
    envelope.attempts = record.attempt;
    envelope.verdict = VERDICT_NONE;
    envelope.output = (struct bytes){0};
    envelope.wake_wall = envelope.hops = 0;
    envelope.handed_over = HANDED_NOT;
    int64_t expires_wall = type_waits(policy) ? job->input.expires_wall : NEVER;
    if (policy->review_ms > 0 && record.reason != REASON_REVIEW_TIMEOUT)
        expires_wall = min64(expires_wall, core->now.wall + policy->review_ms);
    envelope.expires_wall = record.state == RECORD_REVIEW && expires_wall < NEVER ? expires_wall : 0;

    record.unsent = false;
    record.error = record.output = (struct bytes){0};
    /* A job whose type is gone keeps its history, so that a redrive still settles what was unknown. */
    bool has_history = !job->known.recordless || (record.reason == REASON_UNMATCHED && envelope.record.size > 0);
    envelope.record = has_history ? packed(&record, &space->first) : (struct bytes){0};
    const char *topic = core->policy->topics[record.state == RECORD_DEAD ? TOPIC_DEAD : TOPIC_REVIEW];
    return enveloped(job, &envelope, topic, BY_KEY, space);
}

static struct publication write_next_step(const struct core *core, struct job *job, struct publication_space *space)
{
    struct envelope envelope = envelope_of(job);
    workflow_pass_on(job, &envelope, &space->first, &space->second);
    envelope.due_wall = core->now.wall;
    return moved(core, job, &envelope, -1, space);
}

/* ---- Word about the job, as a key and a JSON value ---- */

static struct publication write_notice(const struct core *core, struct job *job, enum publication_kind kind,
                                       struct publication_space *space)
{
    const struct type_policy *policy = job_policy(job);
    struct buf *key = &space->first, *value = &space->second;
    const char *topic;
    if (kind == PUBLISH_LATE_RESULT) {
        buf_printf(key, "%016" PRIx64, job->outbox.closes);
        buf_printf(value, "{\"format\":1,\"entry\":\"%s\",\"action\":\"late-result\",\"by\":\"penstock\",\"at\":\"",
                   key->data);
        text_add_time(value, core->now.wall);
        buf_add_text(value, "\",\"applied\":true}");
        topic = core->policy->topics[TOPIC_AUDIT];
    } else if (kind == PUBLISH_RUN_ENDED) {
        buf_printf(key, "ended/%.*s", BYTES_ARG(job->input.carried->schedule));
        buf_printf(value, "{\"format\":1,\"fire_time\":%" PRId64 "}", job->input.carried->fire_wall);
        topic = core->policy->topics[TOPIC_STATE];
    } else {
        buf_add_bytes(key, job->input.id);
        bool of_run = kind == PUBLISH_RUN_RESULT || (kind == PUBLISH_ECHO && policy->workflow != NULL);
        (kind == PUBLISH_ECHO ? workflow_add_echo : workflow_add_result)(job, of_run, value);
        topic = of_run ? policy->workflow->results : policy->results;
        topic = kind == PUBLISH_RUN_RESULT ? workflow_of(job)->results : topic;
    }
    return (struct publication){job, topic, BY_KEY, {.key = buf_bytes(key), .value = buf_bytes(value)}};
}

struct publication publication_write(const struct core *core, struct job *job, enum publication_kind kind,
                                     struct publication_space *space)
{
    buf_clear(&space->first);
    buf_clear(&space->second);
    switch (kind) {
    case PUBLISH_MOVE:
        return write_move(core, job, space);
    case PUBLISH_ENTRY:
        return write_entry(core, job, space);
    case PUBLISH_NEXT_STEP:
        return write_next_step(core, job, space);
    case PUBLISH_PARK:
    case PUBLISH_MARK:
    case PUBLISH_BLOCK:
    case PUBLISH_UNPARK:
        return write_parked(core, job, kind, space);
    default:
        return write_notice(core, job, kind, space);
    }
}

void publication_space_free(struct publication_space *space)
{
    buf_free(&space->first);
    buf_free(&space->second);
    buf_free(&space->note);
    envelope_space_free(&space->envelope);
    parked_space_free(&space->parked);
}
