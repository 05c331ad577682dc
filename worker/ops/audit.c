#include "ops/audit.h"

#include "base/clock.h"

struct audit_record audit_new(enum audit_action action, struct ops_actor actor, int64_t now_wall)
{
    return (struct audit_record){.format = AUDIT_FORMAT,
                                 .action = action,
                                 .by = bytes_of(actor.name),
                                 .note = bytes_of(actor.note),
                                 .at_wall = now_wall};
}

struct audit_record audit_new_decision(enum audit_action action, const struct entry *entry, struct ops_actor actor,
                                       int64_t now_wall)
{
    const struct envelope *envelope = &entry->envelope;
    struct audit_record record = audit_new(action, actor, now_wall);
    record.entry = envelope->entry;
    record.operation = (struct operation_name){envelope->type, envelope->tenant, envelope->id};
    record.reason = reason_name(envelope->reason);
    record.place = entry->place;
    return record;
}

enum penstock_status audit_check_actor(struct ops_actor actor, struct penstock_error *error)
{
    assert(actor.name != NULL);
    if (bytes_of(actor.note).size > OPS_NOTE_MAX)
        return error_set(error, PENSTOCK_ECONFIG, "the note has %zu bytes; the most is %d", strlen(actor.note),
                         OPS_NOTE_MAX);
    return PENSTOCK_OK;
}

enum penstock_status audit_send(struct ops *ops, const struct audit_record *record, int64_t *offset,
                                struct penstock_error *error)
{
    struct buf value = {0};
    audit_record_pack(record, &value);
    struct entry_name name = entry_name(record->entry);
    struct message message = {.key = bytes_of(audit_record_has_entry(record) ? name.text : NULL),
                              .value = buf_bytes(&value)};
    enum penstock_status status = kafka_send(ops->kafka, ops_topic(ops, TOPIC_AUDIT), 0, &message, offset, error);
    buf_free(&value);
    return status;
}

enum penstock_status audit_publish(struct ops *ops, const struct audit_record *record, struct penstock_error *error)
{
    enum penstock_status status = audit_send(ops, record, NULL, error);
    return ops_flush(ops, status, error);
}

enum penstock_status audit_send_applied(struct ops *ops, uint64_t entry, const char *trouble,
                                        struct penstock_error *error)
{
    struct audit_record mark = audit_new(AUDIT_APPLIED, (struct ops_actor){.note = trouble}, clock_wall_ms());
    mark.entry = entry;
    return audit_send(ops, &mark, NULL, error);
}

enum penstock_status audit_pick(struct ops *ops, const int64_t *offsets, size_t count, kafka_visit_fn *visit,
                                void *user, struct penstock_error *error)
{
    struct kafka_spot *spots = xcalloc(count + 1, sizeof *spots);
    for (size_t i = 0; i < count; i++)
        spots[i].offset = offsets[i];
    enum penstock_status status = kafka_pick(ops->kafka, ops_topic(ops, TOPIC_AUDIT), spots, count, visit, user, error);
    free(spots);
    return status;
}

struct reading {
    struct arena *arena;
    const struct audit_record *found;
};

static bool keep_record(void *user, int32_t partition, const struct message *message)
{
    (void)partition;
    struct reading *reading = user;
    struct audit_record *record = arena_alloc(reading->arena, 1, sizeof *record);
    if (audit_record_unpack(reading->arena, message->value, record) && record->action != AUDIT_APPLIED)
        reading->found = record;
    return true;
}

enum penstock_status audit_read(struct ops *ops, int64_t offset, const struct audit_record **out,
                                struct penstock_error *error)
{
    struct reading reading = {.arena = ops->results};
    enum penstock_status status = audit_pick(ops, &offset, offset >= 0, keep_record, &reading, error);
    *out = reading.found;
    return status;
}
