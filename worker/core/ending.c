/* ending.c: how a job leaves. An ending that others must hear of is recorded as unsent, then published and
 * acknowledged, then marked as sent; only then may the offset be committed. A crash anywhere repeats a publication at
 * worst, and never loses one. */
#include <inttypes.h>

#include "base/digest.h"
#include "base/text.h"
#include "core/state.h"

/* They go out one at a time, in this order. */
enum publication {
    PUBLISH_MOVE = 1,
    PUBLISH_ENTRY = 2,
    PUBLISH_LATE_RESULT = 4,
    PUBLISH_NEXT_STEP = 8,
    PUBLISH_RESULT = 16,
    PUBLISH_RUN_RESULT = 32,
    PUBLISH_RUN_ENDED = 64
};

static bool is_entry(enum record_state state)
{
    return state == RECORD_DEAD || state == RECORD_REVIEW;
}

static unsigned publications_of(const struct job *job, enum record_state state)
{
    const struct type_policy *policy = job_policy(job);
    unsigned bits = is_entry(state) ? PUBLISH_ENTRY : 0;
    if (state == RECORD_REVIEW && type_waits(policy))
        return bits;
    if (policy->results != NULL)
        bits |= PUBLISH_RESULT;
    if (workflow_next(policy, state) != NULL)
        return bits | PUBLISH_NEXT_STEP;
    if (policy->workflow != NULL && policy->workflow->results != NULL)
        bits |= PUBLISH_RUN_RESULT;
    if (job->carried != NULL && job->carried->schedule.size > 0)
        bits |= PUBLISH_RUN_ENDED;
    return bits;
}

/* The operation, its first place and what it was carrying. */
static struct envelope envelope_of(const struct core *core, const struct job *job)
{
    struct envelope envelope = job->carried != NULL ? *job->carried : (struct envelope){0};
    if (job->lane->type != core->other) {
        envelope.type = job->lane->type->name;
        envelope.tenant = job->lane->tenant->limit.name;
        envelope.deadline = job->expires < NEVER ? max64(job->expires, 1) : 0;
        envelope.verdict = VERDICT_NONE;
    }
    envelope.id = job->id;
    envelope.topic = job->topic;
    envelope.partition = job->first_partition;
    envelope.offset = job->message.offset;
    envelope.timestamp = job->message.timestamp;
    envelope.due = job->since;
    return envelope;
}

/* Every copy of a job arrives at the same name, and each decision about it leads to a new one. */
static uint64_t entry_name(const struct core *core, const struct job *job, enum record_state state)
{
    struct envelope envelope = envelope_of(core, job);
    struct buf numbers = {0};
    buf_printf(&numbers, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRIu32 " %" PRIu64 " %d %d", envelope.partition,
               envelope.offset, envelope.timestamp, job->record.redrives, envelope.entry, (int)state, job->recordless);
    const struct bytes parts[] = {envelope.topic, envelope.type, envelope.tenant, envelope.id, buf_bytes(&numbers)};
    uint64_t name = digest_parts64(parts, COUNT_OF(parts));
    buf_free(&numbers);
    return name != 0 ? name : 1;
}

struct record ending_trimmed(const struct record *record)
{
    return (struct record){.state = record->state,
                           .reason = record->reason,
                           .unknown = record->unknown,
                           .attempt = record->attempt,
                           .redrives = record->redrives,
                           .fingerprint = record->fingerprint,
                           .entry = record->entry};
}

struct record ending_record(const struct core *core, const struct job *job)
{
    struct record record = job->record;
    record.state = job->ending.state;
    record.reason = job->ending.reason;
    record.epoch = core->epoch;
    record.unknown &= record.state != RECORD_DONE;
    record.entry = is_entry(record.state) ? entry_name(core, job, record.state) : 0;
    record.unsent = publications_of(job, record.state) != 0;
    return record.unsent ? record : ending_trimmed(&record);
}

int64_t ending_keep_ms(const struct job *job, const struct record *record)
{
    return record_ended(record) && record->state != RECORD_REVIEW && !record->unsent ? job_policy(job)->keep_ms : 0;
}

void ending_without_record(struct job *job, enum record_state state, enum reason reason)
{
    job->recordless = job->ours = true;
    job->record.state = state;
    job->record.reason = reason;
}

static void count_ending(struct core *core, const struct job *job)
{
    static const enum ending endings[RECORD_STATES] = {[RECORD_DONE] = ENDING_DONE,
                                                       [RECORD_REJECTED] = ENDING_REJECTED,
                                                       [RECORD_DROPPED] = ENDING_DROPPED,
                                                       [RECORD_DEAD] = ENDING_DEAD,
                                                       [RECORD_REVIEW] = ENDING_REVIEW};
    const struct type_policy *policy = job_policy(job);
    const struct record *record = &job->record;
    struct type_counts *counts = &job->lane->type->counts;
    bool skipped_conflict = record->state == RECORD_DROPPED && record->reason == REASON_CONFLICT;
    if (!job->ours) {
        counts->endings[ENDING_DUPLICATE][REASON_NONE] += job->partition != NULL;
        return;
    }
    counts->endings[endings[record->state]][record->reason]++;
    if (record->reason == REASON_SKIP || skipped_conflict)
        return;
    if (record->state == RECORD_REVIEW && type_waits(policy)) {
        note_job(core, PENSTOCK_INFO, "step is waiting", job, reason_name(record->reason), (struct bytes){0});
        return;
    }
    if (policy->slo_objective > 0) {
        bool good = record->state <= RECORD_REJECTED && core->wall - job->since <= policy->slo_within_ms;
        *(good ? &counts->good : &counts->bad) += 1;
    }
    if (record->state > RECORD_REJECTED)
        note_job(core, PENSTOCK_WARNING,
                 record->state == RECORD_DEAD     ? "job is dead"
                 : record->state == RECORD_REVIEW ? "job needs review"
                                                  : "job was dropped",
                 job, reason_name(record->reason), record->error);
}

void ending_finish(struct core *core, struct job *job)
{
    if (record_ended(&job->record))
        count_ending(core, job);
    if (job->partition != NULL)
        commit_soon(core, job->partition);
    struct job *next = order_leave(core, job);
    job_free(core, job);
    if (next != NULL)
        job_proceed(core, next);
}

static void publish_next(struct core *core, struct job *job)
{
    if (job->publications != 0) {
        job_set_phase(core, job, JOB_PUBLISHING);
        list_append(&core->publishing, &job->link);
    } else if (job->record.unsent && !job->recordless) {
        job_save(core, job, SAVE_SENT);
    } else {
        ending_finish(core, job);
    }
}

void ending_publish(struct core *core, struct job *job)
{
    const struct record *record = &job->record;
    /* The partition's next owner reads the job again and does this. Only a late `done` may have no such copy. */
    if (job->partition == NULL && record->state != RECORD_DONE) {
        job_free(core, job);
        return;
    }
    /* Another owner may have settled it otherwise, in a record that Redis has lost. Nothing can overturn `done`. */
    if (!job->recordless && record->state != RECORD_DONE && (record->unsent || job->publications != 0) &&
        commit_fences(core, job))
        return;
    if (job->publications == 0 && job->recordless) {
        commit_take(core, job);
        job->record.entry = entry_name(core, job, record->state);
        unsigned allowed = PUBLISH_ENTRY | (record->reason == REASON_CONFLICT ? 0U : PUBLISH_RUN_ENDED);
        job->publications = (uint8_t)(publications_of(job, record->state) & allowed);
    } else if (job->publications == 0) {
        job->publications = (uint8_t)((record->unsent ? publications_of(job, record->state) : 0) |
                                      (job->closes != 0 ? PUBLISH_LATE_RESULT : 0));
        job->ours |= record->unsent;
    }
    job->touched = true;
    publish_next(core, job);
}

void ending_move(struct core *core, struct job *job)
{
    commit_take(core, job);
    job->publications = PUBLISH_MOVE;
    job->touched = true;
    publish_next(core, job);
}

void core_published(struct core *core, struct job *job, const char *error)
{
    assert(job->phase == JOB_PUBLISHING);
    if (error == NULL) {
        job->publications &= (uint8_t)(job->publications - 1);
        job->tries = 0;
        publish_next(core, job);
        return;
    }
    if (job->tries == 0)
        note_job(core, PENSTOCK_ERROR, "cannot publish; the job stays uncommitted and this is tried again", job, NULL,
                 bytes_of(error));
    job->tries = (uint8_t)min64(job->tries + 1, 6);
    job_sleep(core, job, core->now + (INT64_C(100) << job->tries));
}

static struct bytes packed(struct core *core, struct record record)
{
    buf_clear(&core->scratch);
    if (record.state != RECORD_NONE)
        record_pack(&record, &core->scratch);
    return buf_bytes(&core->scratch);
}

/* The longest tier that does not pass the job's time, or -1 if that is less than a second away. */
static int32_t tier_for(int64_t wait_ms)
{
    int32_t tier = -1;
    while (tier + 1 < WAIT_TIERS && INT64_C(1000) << 2 * (tier + 1) <= wait_ms)
        tier++;
    return tier;
}

static void fill_move(struct core *core, const struct job *job, struct envelope *envelope, struct effect *out)
{
    if (!job->recordless)
        envelope->record = job->stored.size > 0 ? job->stored : packed(core, job->record);
    envelope->wake = job->wake;
    envelope->unknown = job->record.unknown;
    out->publish.partition = tier_for(job->wake - core->wall);
    out->publish.topic = core->policy->topics[out->publish.partition < 0 ? TOPIC_READY : TOPIC_WAIT];
}

static void fill_entry(struct core *core, const struct job *job, struct envelope *envelope, struct effect *out)
{
    const struct type_policy *policy = job_policy(job);
    struct record record = job->record;
    envelope->entry = record.entry;
    envelope->reason = record.reason;
    envelope->unknown = record.unknown;
    envelope->error = record.error;
    envelope->attempts = record.attempt;
    envelope->verdict = VERDICT_NONE;
    envelope->wake = 0;
    int64_t expires = type_waits(policy) ? job->expires : NEVER;
    if (policy->review_ms > 0 && record.reason != REASON_REVIEW_TIMEOUT)
        expires = min64(expires, core->wall + policy->review_ms);
    envelope->expires = record.state == RECORD_REVIEW && expires < NEVER ? expires : 0;

    record.unsent = false;
    record.error = record.output = (struct bytes){0};
    /* A job whose type is gone keeps its history, so that a redrive still settles what was unknown. */
    bool has_history = !job->recordless || (record.reason == REASON_UNMATCHED && envelope->record.size > 0);
    envelope->record = has_history ? packed(core, record) : (struct bytes){0};
    out->publish.topic = core->policy->topics[record.state == RECORD_DEAD ? TOPIC_DEAD : TOPIC_REVIEW];
}

static void fill_notice(struct core *core, const struct job *job, unsigned publication, struct effect *out)
{
    const struct type_policy *policy = job_policy(job);
    struct buf *key = &core->key_text, *value = &core->scratch;
    buf_clear(key);
    buf_clear(value);
    if (publication == PUBLISH_LATE_RESULT) {
        buf_printf(key, "%016" PRIx64, job->closes);
        buf_printf(value, "{\"format\":1,\"entry\":\"%s\",\"action\":\"late-result\",\"by\":\"penstock\",\"at\":\"",
                   key->data);
        text_add_time(value, core->wall);
        buf_add_text(value, "\",\"applied\":true}");
        out->publish.topic = core->policy->topics[TOPIC_AUDIT];
    } else if (publication == PUBLISH_RUN_ENDED) {
        buf_printf(key, "ended/%.*s", BYTES_ARG(job->carried->schedule));
        buf_printf(value, "{\"format\":1,\"fire_time\":%" PRId64 "}", job->carried->fire_time);
        out->publish.topic = core->policy->topics[TOPIC_STATE];
    } else {
        buf_add_bytes(key, job->id);
        workflow_add_result(job, publication == PUBLISH_RUN_RESULT, value);
        out->publish.topic = publication == PUBLISH_RUN_RESULT ? policy->workflow->results : policy->results;
    }
    out->publish.message = (struct message){.key = buf_bytes(key), .value = buf_bytes(value)};
}

bool ending_next(struct core *core, struct effect *out)
{
    if (list_empty(&core->publishing))
        return false;
    struct job *job = CONTAINER_OF(core->publishing.next, struct job, link);
    list_remove(&job->link);
    out->kind = EFFECT_PUBLISH;
    out->publish.job = job;
    out->publish.partition = -1;

    unsigned publication = job->publications & (0U - job->publications);
    struct envelope envelope = envelope_of(core, job);
    if (publication == PUBLISH_MOVE) {
        fill_move(core, job, &envelope, out);
    } else if (publication == PUBLISH_ENTRY) {
        fill_entry(core, job, &envelope, out);
    } else if (publication == PUBLISH_NEXT_STEP) {
        workflow_pass_on(job, &envelope, &core->scratch, &core->key_text);
        envelope.due = core->wall;
        out->publish.topic = core->policy->topics[TOPIC_READY];
    } else {
        fill_notice(core, job, publication, out);
        return true;
    }
    out->publish.message = envelope_write(&envelope, &job->message, &core->writing);
    return true;
}
