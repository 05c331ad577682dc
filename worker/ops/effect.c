#include "ops/effect.h"

#include "base/text.h"

enum verdict effect_verdict(const json_t *decision)
{
    static const struct {
        const char *action, *outcome;
        enum verdict verdict;
    } meanings[] = {
        {"redrive", NULL, VERDICT_REDRIVE},      {"retry", NULL, VERDICT_RETRY},
        {"recheck", NULL, VERDICT_RECHECK},      {"done", NULL, VERDICT_DONE},
        {"approved", NULL, VERDICT_DONE},        {"event", NULL, VERDICT_DONE},
        {"rejected", NULL, VERDICT_REJECTED},    {"timeout", "dead", VERDICT_EXPIRED},
        {"timeout", "reject", VERDICT_REJECTED}, {"timeout", "escalate", VERDICT_EXTENDED},
        {"timeout", "review", VERDICT_EXTENDED},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (field_is(decision, "action", meanings[i].action) && field_is(decision, "outcome", meanings[i].outcome))
            return meanings[i].verdict;
    return VERDICT_NONE;
}

static enum penstock_status send_job(struct ops *ops, const struct envelope *envelope, const struct message *job,
                                     int64_t *offset, struct penstock_error *error)
{
    struct envelope_space space = {0};
    struct message message = envelope_write(envelope, job, &space);
    enum penstock_status status =
        kafka_send(ops->kafka, ops->config->policy.topics[TOPIC_READY], -1, &message, offset, error);
    envelope_space_free(&space);
    return status;
}

/* It keeps the entry's name, from which the worker tells any entry that it makes from this one. */
static enum penstock_status send_new_operation(struct ops *ops, const json_t *decision, const struct entry *entry,
                                               int64_t *offset, struct penstock_error *error)
{
    const json_t *to = json_object_get(decision, "to");
    const struct envelope *old = &entry->envelope;
    struct envelope envelope = {
        .type = field_exact(to, "job"),
        .tenant = field_exact(to, "tenant"),
        .id = field_exact(to, "id"),
        .topic = old->topic,
        .partition = old->partition,
        .offset = old->offset,
        .timestamp = old->timestamp,
        .due = field_time(decision, "at"),
        .entry = old->entry,
    };
    if (bytes_equal(envelope.type, old->type)) {
        envelope.deadline = old->deadline;
        envelope.outputs = old->outputs;
        envelope.cause = old->cause;
        envelope.valid_until = old->valid_until;
        envelope.schedule = old->schedule;
        envelope.fire_time = old->fire_time;
    }
    /* A job that was never read as an operation has not yet waited for its producer's time. */
    int64_t not_before = 0;
    if (text_to_time(message_header(&entry->job, "penstock-not-before"), &not_before) && not_before > envelope.due)
        envelope.due = envelope.wake = not_before;
    enum penstock_status status = send_job(ops, &envelope, &entry->job, offset, error);
    bytes_free(&envelope.type);
    bytes_free(&envelope.tenant);
    bytes_free(&envelope.id);
    return status;
}

static void describe_approval(struct buf *out, const json_t *decision)
{
    static const char *const kept[] = {"by", "at", "note"};
    json_t *approval = json_object();
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        field_set_bytes(approval, kept[i], field_bytes(decision, kept[i]));
    fields_write(out, approval);
    json_decref(approval);
}

static enum penstock_status send_verdict(struct ops *ops, const json_t *decision, const struct entry *entry,
                                         int64_t *offset, struct penstock_error *error)
{
    struct envelope envelope = entry->envelope;
    struct buf record = {0}, approval = {0};
    envelope_reopen(&envelope, effect_verdict(decision), field_time(decision, "at"), &record);
    if (field_is(decision, "action", "approved")) {
        describe_approval(&approval, decision);
        envelope.output = buf_bytes(&approval);
    }
    enum penstock_status status = send_job(ops, &envelope, &entry->job, offset, error);
    buf_free(&record);
    buf_free(&approval);
    return status;
}

enum penstock_status effect_send(struct ops *ops, const json_t *decision, const struct entry *entry, int64_t offsets[2],
                                 struct penstock_error *error)
{
    offsets[0] = offsets[1] = 0;
    bool timeout = field_is(decision, "action", "timeout");
    if (json_object_get(decision, "to") != NULL) {
        enum penstock_status status = send_new_operation(ops, decision, entry, &offsets[0], error);
        if (status != PENSTOCK_OK || !timeout)
            return status;
    }
    return send_verdict(ops, decision, entry, &offsets[1], error);
}
