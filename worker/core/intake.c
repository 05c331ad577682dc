/* intake.c: a record comes in. Whose is it, is it still to be done, and is there room for it? */
#include "base/digest.h"
#include "base/text.h"
#include "core/state.h"

/* A record, as far as it has been understood. */
struct arrival {
    struct job_source source;
    struct message message;
    struct envelope *envelope;   /* Only in one of our own topics. */
    const char *problem, *where; /* Why it cannot run. */
    const struct selector *selector;
    enum reason reason;
    bool early;
};

static void refuse(struct arrival *arrival, enum reason reason, const char *where, const char *problem)
{
    if (arrival->problem != NULL)
        return;
    arrival->reason = reason;
    arrival->where = where;
    arrival->problem = problem;
}

static struct bytes select_or_refuse(struct arrival *arrival, const struct selector *selector, const char *where,
                                     struct buf *space)
{
    struct bytes found;
    const char *problem = message_select(&arrival->message, *selector, space, &found);
    if (problem != NULL && arrival->problem == NULL) {
        refuse(arrival, REASON_INVALID, where, problem);
        arrival->selector = selector;
    }
    return found;
}

static struct lane *user_lane(struct core *core, const struct topic *topic, struct arrival *arrival)
{
    for (size_t i = 0; i < topic->type_count; i++) {
        struct type *type = topic->types[i];
        if (message_matches(&arrival->message, type->policy, &core->scratch))
            return lane_get(core, type,
                            select_or_refuse(arrival, &type->policy->tenant, "no tenant", &core->tenant_text));
    }
    refuse(arrival, REASON_UNMATCHED, "no job type", "the record meets the `when` of none on this topic");
    return lane_get(core, core->other, (struct bytes){0});
}

static struct lane *own_lane(struct core *core, const struct topic *topic, const struct message *message,
                             struct arrival *arrival)
{
    struct envelope *envelope = arrival->envelope = &core->arriving;
    *envelope = (struct envelope){0};
    const char *problem = envelope_read(message, envelope, &arrival->message, &core->reading);
    if (problem != NULL) {
        refuse(arrival, REASON_INVALID, "not a job", problem);
        return lane_get(core, core->other, (struct bytes){0});
    }
    arrival->source.carried = envelope;
    arrival->source.id = envelope->id;
    arrival->early = envelope->wake > core->wall + 1000 && envelope->wake <= message->timestamp + 1000;
    if (topic->kind == KIND_WAIT)
        return lane_get(core, core->other, (struct bytes){0});
    const struct type_policy *policy = policy_type(core->policy, envelope->type);
    if (policy == NULL) {
        refuse(arrival, REASON_UNMATCHED, "no job type", "the configuration no longer has the one that it names");
        return lane_get(core, core->other, (struct bytes){0});
    }
    if (envelope->id.size == 0 || envelope->tenant.size == 0)
        refuse(arrival, REASON_INVALID, "not a job", "its penstock-id or penstock-tenant is empty");
    return lane_get(core, &core->types[policy - core->policy->types], envelope->tenant);
}

static void find_id(struct core *core, const struct partition *partition, struct arrival *arrival)
{
    const struct type_policy *policy = arrival->source.lane->type->policy;
    if (arrival->source.carried != NULL || arrival->source.lane->type == core->other)
        return;
    if (policy->id.kind != SELECT_DEFAULT) {
        arrival->source.id = select_or_refuse(arrival, &policy->id, "no id", &core->id_text);
        return;
    }
    struct buf *id = &core->id_text;
    const int64_t numbers[] = {partition->number, arrival->message.offset, arrival->message.timestamp};
    buf_clear(id);
    buf_add_bytes(id, partition->topic->name);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        buf_add_char(id, ':');
        buf_add_int(id, numbers[i]);
    }
    arrival->source.id = buf_bytes(id);
}

static bool read_time_header(const struct job *job, const char *name, struct arrival *arrival, int64_t *out)
{
    struct bytes text = message_header(&job->message, name);
    if (text.data == NULL)
        return false;
    if (text_to_time(text, out))
        return true;
    /* A person who redrives it has seen this error, and cannot edit a header. */
    if (job->carried == NULL)
        refuse(arrival, REASON_INVALID, name, "it is not an RFC 3339 time, such as 2030-01-31T09:00:00Z");
    return false;
}

static void set_times(struct core *core, struct job *job, struct arrival *arrival)
{
    const struct type_policy *policy = job_policy(job);
    const struct envelope *carried = job->carried;
    int64_t written = job->message.timestamp, time;
    job->since = written > 0 ? min64(written, core->wall) : core->wall;
    job->expires = NEVER;
    if (carried != NULL) {
        job->since = carried->due != 0 ? carried->due : job->since;
        job->wake = carried->wake;
        job->expires = carried->deadline != 0 ? carried->deadline : NEVER;
    }
    if (read_time_header(job, "penstock-not-before", arrival, &time)) {
        if (policy->ordered && carried == NULL)
            refuse(arrival, REASON_INVALID, "penstock-not-before", "a job type with `order: key` cannot be delayed");
        job->since = max64(job->since, time);
        job->wake = max64(job->wake, time);
    }
    if (read_time_header(job, "penstock-deadline", arrival, &time))
        job->expires = min64(job->expires, time);
    if (policy->workflow != NULL && policy->workflow->first == policy && policy->workflow->deadline_ms > 0)
        job->expires = min64(job->expires, job->since + policy->workflow->deadline_ms);

    /* Whoever redrives a job after its deadline wants it run. A workflow is compensated instead. */
    bool overruled = carried != NULL && carried->entry != 0 && policy->workflow == NULL;
    if (policy->compensates || (overruled && job->expires <= job->since))
        job->expires = NEVER;
    if (overruled)
        job->carried->valid_until = 0;
}

static struct ending_plan plan_of(const struct core *core, const struct job *job, enum verdict verdict)
{
    bool run_over = type_waits(job_policy(job)) && core->wall >= job->expires;
    switch (verdict) {
    case VERDICT_DONE:
        return (struct ending_plan){RECORD_DONE, REASON_NONE};
    case VERDICT_REJECTED:
        return (struct ending_plan){RECORD_REJECTED, REASON_NONE};
    case VERDICT_EXPIRED:
    case VERDICT_EXTENDED:
        if (run_over)
            return (struct ending_plan){RECORD_REJECTED, REASON_DEADLINE};
        return (struct ending_plan){verdict == VERDICT_EXPIRED ? RECORD_DEAD : RECORD_REVIEW, REASON_REVIEW_TIMEOUT};
    default:
        return (struct ending_plan){RECORD_NONE, REASON_NONE};
    }
}

static void take_in_envelope(struct core *core, struct job *job, const struct envelope *envelope)
{
    struct record record;
    record_unpack(envelope->record, &record);
    job->decided = plan_of(core, job, envelope->verdict);
    if (job->decided.state == RECORD_DONE)
        record.output = envelope->output;
    if (job->decided.state == RECORD_DONE || job->decided.state == RECORD_REJECTED) {
        record.unknown = false;
        record.error = (struct bytes){0};
    }
    if (envelope->reason != REASON_NONE) {
        job->decided = (struct ending_plan){RECORD_DEAD, envelope->reason};
        record.error = envelope->error;
    }
    /* Somebody copied an entry here by hand. Redis has its ending, and this copy will find it. */
    if (record.state != RECORD_WAITING)
        record = (struct record){.error = record.error};
    job_set_record(job, &record);
    if (envelope->verdict == VERDICT_NONE && record.state != RECORD_NONE)
        job_set_stored(job, envelope->record);
}

static void end_as_refused(struct core *core, struct job *job, const struct arrival *arrival)
{
    struct buf *error = &core->scratch;
    buf_clear(error);
    buf_add_text(error, arrival->where);
    if (arrival->selector != NULL)
        buf_printf(error, " in %s%s", selector_prefix(*arrival->selector),
                   arrival->selector->kind != SELECT_KEY ? arrival->selector->name : "");
    buf_printf(error, ": %s", arrival->problem);
    job_set_error(job, text_cut(buf_bytes(error), ERROR_MAX));
    ending_without_record(job, RECORD_DEAD, arrival->reason);
    job_proceed(core, job);
}

static void admit(struct core *core, struct partition *partition, struct track *track, struct arrival *arrival)
{
    struct job *job = job_new(core, &arrival->source);
    struct range range = ranges_at(&track->todo, 0);
    job->offset = range.start;
    job->range_end = range.end;
    job->inherited = job->offset < track->inherited;
    job->doubted = job->offset < track->doubt;
    job->partition = partition;
    roster_add(&partition->roster, job);
    job->early = arrival->early;
    job->first_partition = job->carried != NULL ? (int32_t)job->carried->partition : partition->number;
    set_times(core, job, arrival);
    track->head_since = job->since;
    if (job->carried != NULL)
        take_in_envelope(core, job, arrival->envelope);
    job->record.fingerprint = digest_fast(job->message.value, 0);

    if (job_policy(job)->sends_headers && message_size(&job->message) - job->message.value.size > SENT_HEADERS_MAX)
        refuse(arrival, REASON_INVALID, "too large", "its key and headers pass the 32 KiB that a handler can be sent");
    if (arrival->problem != NULL) {
        end_as_refused(core, job, arrival);
    } else if (partition->topic->kind == KIND_WAIT) {
        job->recordless = true;
        ending_move(core, job);
    } else if (job->record.state == RECORD_NONE && job->decided.reason == REASON_REVIEW_TIMEOUT) {
        /* Its entry had no record: a conflict, or one whose record could not be read. */
        job->record.unknown = arrival->envelope->unknown;
        ending_without_record(job, job->decided.state, REASON_REVIEW_TIMEOUT);
        job_proceed(core, job);
    } else {
        operation_key(core->policy->name, job->lane->type->name, job->lane->tenant->limit.name, job->id, job->key);
        job->ordered = job_policy(job)->ordered && job->carried == NULL && job->message.key.data != NULL;
        if (job->ordered && !order_join(core, job))
            job_set_phase(core, job, JOB_BLOCKED);
        else
            job_proceed(core, job);
    }
}

/* A tier is first in, first out, so its first record holds all the others. */
static bool tier_holds(struct core *core, struct partition *partition, const struct message *message,
                       const struct arrival *arrival)
{
    if (partition->topic->kind != KIND_WAIT || arrival->problem != NULL)
        return false;
    if (partition->tier_offset != message->offset) {
        int64_t delay_ms = INT64_C(1000) << 2 * min64(partition->number, WAIT_TIERS - 1);
        int64_t until = min64(min64(message->timestamp, core->wall) + delay_ms, arrival->envelope->wake);
        const struct type_policy *policy = policy_type(core->policy, arrival->envelope->type);
        partition->tier_offset = message->offset;
        partition->tier_until = from_wall_time(core, until);
        partition->head_type = policy != NULL ? &core->types[policy - core->policy->types] : core->other;
        partition->tracks[0]->head_since = arrival->envelope->due;
    }
    return core->now < partition->tier_until;
}

static bool track_wants(const struct partition *partition, const struct track *track, enum reader reader,
                        int64_t offset)
{
    return track_next(track) == offset && (reader == READER_MAIN || track != partition->tracks[0]);
}

/* There is no room for it. Returns whether the reader can go on all the same, leaving the record's track behind. */
static bool pass_over(struct core *core, struct partition *partition, enum reader reader, struct lane *lane,
                      const struct arrival *arrival, int64_t offset)
{
    struct track *track = track_of(partition, lane);
    bool shared = partition->topic->type_count > 1 && lane->type != core->other;
    if (track == partition->tracks[0] && shared && track_split(core, partition, lane, SCOPE_TYPE) != NULL)
        track = track_of(partition, lane);
    const struct envelope *envelope = arrival->envelope;
    int64_t written = envelope != NULL && envelope->due != 0 ? envelope->due : arrival->message.timestamp;
    track->head_since = written > 0 ? min64(written, core->wall) : core->wall;
    if (track == partition->tracks[0]) {
        partition->head_type = partition->readers[reader].full = lane->type;
        return false;
    }
    if (reader == READER_CATCH_UP && !tracks_want_more(core, partition, track))
        return false;
    tracks_advance(core, partition, reader, offset + 1, track);
    return true;
}

static bool consider(struct core *core, struct partition *partition, enum reader reader, const struct message *message)
{
    struct topic *topic = partition->topic;
    int64_t offset = message->offset;
    struct arrival arrival = {.message = *message, .source = {.topic = topic->name, .message = &arrival.message}};
    struct lane *lane = arrival.source.lane =
        topic->kind == KIND_USER ? user_lane(core, topic, &arrival) : own_lane(core, topic, message, &arrival);
    struct track *track = track_of(partition, lane);
    track_bind(core, track, lane);
    if (track_wants(partition, track, reader, offset)) {
        if (tier_holds(core, partition, message, &arrival))
            return false;
        if (!track_has_room(core, track))
            return pass_over(core, partition, reader, lane, &arrival, offset);
        find_id(core, partition, &arrival);
        int64_t size = job_size(&arrival.source);
        bool room = type_has_room(core, lane->type, size) || type_make_room(core, lane->type, size);
        track = track_of(partition, lane); /* Making room may have put this very lane behind. */
        if (track_wants(partition, track, reader, offset)) {
            if (!room)
                return pass_over(core, partition, reader, lane, &arrival, offset);
            admit(core, partition, track, &arrival);
        }
    }
    tracks_advance(core, partition, reader, offset + 1, NULL);
    return true;
}

static bool offer(struct core *core, struct partition *partition, enum reader reader, const struct message *message)
{
    int64_t offset = message->offset;
    const struct type *full = partition->readers[reader].full;
    if (full != NULL && core->now < full->relieve_at && !type_has_room(core, full, 0))
        return false;
    if (offset == partition->tier_offset && core->now < partition->tier_until)
        return false;
    if (offset > partition->readers[reader].position)
        tracks_advance(core, partition, reader, offset, NULL);
    if (reader == READER_CATCH_UP && offset >= partition->readers[READER_MAIN].position)
        return false;

    for (size_t i = 0; i < partition->track_count; i++)
        if (track_wants(partition, partition->tracks[i], reader, offset))
            return consider(core, partition, reader, message);
    tracks_advance(core, partition, reader, offset + 1, NULL);
    if (reader == READER_MAIN && track_next(partition->tracks[0]) > offset + SEEK_DISTANCE)
        reader_seek(core, partition, reader, track_next(partition->tracks[0]));
    return true;
}

bool core_offer(struct core *core, struct partition *partition, enum reader reader, const struct message *message)
{
    int64_t position = partition->readers[reader].position;
    if (core->stopping || partition->readers[reader].seek || position < 0)
        return false;
    bool taken = message->offset < position || offer(core, partition, reader, message);
    reader_set_holding(core, partition, reader, !taken);
    partition->topic->read += taken;
    return taken;
}
