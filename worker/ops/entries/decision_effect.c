#include "ops/entries/decision_effect.h"

#include "base/text.h"
#include "model/cancellation.h"
#include "model/parked.h"

enum verdict decision_effect_verdict(const struct audit_record *decision)
{
    static const struct {
        enum audit_action action;
        enum audit_outcome outcome;
        enum verdict verdict;
    } meanings[] = {
        {AUDIT_REDRIVE, AUDIT_NO_OUTCOME, VERDICT_REDRIVE},   {AUDIT_RETRY, AUDIT_NO_OUTCOME, VERDICT_RETRY},
        {AUDIT_RECHECK, AUDIT_NO_OUTCOME, VERDICT_RECHECK},   {AUDIT_DONE, AUDIT_NO_OUTCOME, VERDICT_DONE},
        {AUDIT_APPROVED, AUDIT_NO_OUTCOME, VERDICT_DONE},     {AUDIT_EVENT, AUDIT_NO_OUTCOME, VERDICT_DONE},
        {AUDIT_REJECTED, AUDIT_NO_OUTCOME, VERDICT_REJECTED}, {AUDIT_TIMEOUT, AUDIT_TO_DEAD, VERDICT_EXPIRED},
        {AUDIT_TIMEOUT, AUDIT_TO_REJECT, VERDICT_REJECTED},   {AUDIT_TIMEOUT, AUDIT_TO_ESCALATE, VERDICT_EXTENDED},
        {AUDIT_TIMEOUT, AUDIT_TO_REVIEW, VERDICT_EXTENDED},   {AUDIT_CANCELLED, AUDIT_NO_OUTCOME, VERDICT_REDRIVE},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (decision->action == meanings[i].action && decision->outcome == meanings[i].outcome)
            return meanings[i].verdict;
    return VERDICT_NONE;
}

static enum penstock_status send_job(struct ops *ops, const struct envelope *envelope, const struct message *job,
                                     int64_t *offset, struct penstock_error *error)
{
    struct parked_space space = {0};
    struct message message = envelope->order != 0
                                 ? parked_write_verdict(ops->config->policy.name, envelope, job, &space)
                                 : envelope_write(envelope, job, &space.envelope);
    enum penstock_status status =
        kafka_send(ops->kafka, ops_topic(ops, envelope->order != 0 ? TOPIC_PARKED : TOPIC_READY),
                   envelope->order != 0 ? 0 : -1, &message, offset, error);
    parked_space_free(&space);
    return status;
}

/* It keeps the entry's name, from which the worker tells any entry that it makes from this one. */
static enum penstock_status send_new_operation(struct ops *ops, const struct audit_record *decision,
                                               const struct entry *entry, int64_t *offset, struct penstock_error *error)
{
    const struct envelope *old = &entry->envelope;
    struct envelope envelope = {
        .type = decision->to.job,
        .tenant = decision->to.tenant,
        .id = decision->to.id,
        .topic = old->topic,
        .partition = old->partition,
        .offset = old->offset,
        .timestamp = old->timestamp,
        .due_wall = decision->at_wall,
        .entry = old->entry,
        .omitted = old->omitted,
    };
    if (bytes_equal(envelope.type, old->type)) {
        envelope.deadline_wall = old->deadline_wall;
        envelope.order = old->order;
        envelope.steps = old->steps;
        envelope.outputs = old->outputs;
        envelope.cause = old->cause;
        envelope.valid_until_wall = old->valid_until_wall;
        envelope.schedule = old->schedule;
        envelope.fire_wall = old->fire_wall;
    }
    /* A job that was never read as an operation has not yet waited for its producer's time. */
    int64_t not_before_wall = 0;
    if (text_to_time(message_header(&entry->job, "penstock-not-before"), &not_before_wall) &&
        not_before_wall > envelope.due_wall)
        envelope.due_wall = envelope.wake_wall = not_before_wall;
    return send_job(ops, &envelope, &entry->job, offset, error);
}

static enum penstock_status send_verdict(struct ops *ops, const struct audit_record *decision, enum verdict verdict,
                                         const struct entry *entry, int64_t *offset, struct penstock_error *error)
{
    struct envelope envelope = entry->envelope;
    struct buf record = {0}, approval = {0};
    envelope_reopen(&envelope, verdict, decision->at_wall, &record);
    if (decision->action == AUDIT_CANCELLED)
        cancellation_mark_envelope(&envelope, &record);
    if (decision->action == AUDIT_APPROVED) {
        audit_record_pack_approval(decision, &approval);
        envelope.output = buf_bytes(&approval);
    }
    enum penstock_status status = send_job(ops, &envelope, &entry->job, offset, error);
    buf_free(&record);
    buf_free(&approval);
    return status;
}

enum penstock_status decision_effect_send(struct ops *ops, const struct audit_record *decision,
                                          const struct entry *entry, int64_t offsets[2], struct penstock_error *error)
{
    offsets[0] = offsets[1] = 0;
    enum verdict verdict = decision_effect_verdict(decision);
    if (decision->renamed) {
        enum penstock_status status = send_new_operation(ops, decision, entry, &offsets[0], error);
        /* A record in review never expires, so the operation that is left behind must be ended. */
        if (status != PENSTOCK_OK ||
            (decision->action != AUDIT_TIMEOUT && (entry->place.queue != TOPIC_REVIEW || entry_is_stray(entry))))
            return status;
        verdict = decision->action == AUDIT_TIMEOUT ? verdict : VERDICT_REJECTED;
    }
    return send_verdict(ops, decision, verdict, entry, &offsets[1], error);
}
