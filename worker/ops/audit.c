#include "ops/audit.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/json_scan.h"

#define APPLIED "applied"
#define RECENT_MAX 1000

static const char *audit_topic(const struct ops *ops)
{
    return ops->config->policy.topics[TOPIC_AUDIT];
}

json_t *audit_new(const char *action, const struct entry *entry, struct ops_actor actor, int64_t now)
{
    json_t *record = json_object();
    field_set_int(record, "format", AUDIT_FORMAT);
    if (entry != NULL)
        field_set_text(record, "entry", entry_name(entry->envelope.entry).text);
    field_set_text(record, "action", action);
    field_set_text(record, "by", actor.name);
    field_set_time(record, "at", now);
    field_set_text(record, "note", actor.note);
    if (entry == NULL)
        return record;
    field_set_bytes(record, "job", entry->envelope.type);
    field_set_bytes(record, "tenant", entry->envelope.tenant);
    field_set_bytes(record, "id", entry->envelope.id);
    field_set_text(record, "reason", reason_name(entry->envelope.reason));
    field_set_text(record, "queue", ops_queue_name(entry->place.queue));
    field_set_int(record, "partition", entry->place.partition);
    field_set_int(record, "offset", entry->place.offset);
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

enum penstock_status audit_send(struct ops *ops, const json_t *record, int64_t *offset, struct penstock_error *error)
{
    struct buf value = {0};
    fields_write(&value, record);
    struct message message = {.key = field_bytes(record, "entry"), .value = buf_bytes(&value)};
    enum penstock_status status = kafka_send(ops->kafka, audit_topic(ops), 0, &message, offset, error);
    buf_free(&value);
    return status;
}

enum penstock_status audit_publish(struct ops *ops, json_t *record, struct penstock_error *error)
{
    enum penstock_status status = audit_send(ops, record, NULL, error);
    json_decref(record);
    return status != PENSTOCK_OK ? status : kafka_flush(ops->kafka, error);
}

enum penstock_status audit_send_applied(struct ops *ops, uint64_t entry, const char *trouble,
                                        struct penstock_error *error)
{
    json_t *record = audit_new(APPLIED, NULL, (struct ops_actor){.note = trouble}, clock_wall_ms());
    field_set_text(record, "entry", entry_name(entry).text);
    enum penstock_status status = audit_send(ops, record, NULL, error);
    json_decref(record);
    return status;
}

static bool keep_record(void *array, int32_t partition, const struct message *message)
{
    (void)partition;
    json_t *record = fields_parse(message->value);
    if (record != NULL && !field_is(record, "action", APPLIED))
        json_array_append(array, record);
    json_decref(record);
    return true;
}

enum penstock_status ops_audit(struct ops *ops, size_t count, json_t **out, struct penstock_error *error)
{
    json_t *newest = json_array();
    int32_t partitions = 0;
    int64_t start = 0, end = 0;
    count = count < RECENT_MAX ? count : RECENT_MAX;
    enum penstock_status status = kafka_partitions(ops->kafka, audit_topic(ops), &partitions, error);
    if (status == PENSTOCK_OK && partitions > 0)
        status = kafka_watermarks(ops->kafka, audit_topic(ops), 0, &start, &end, error);
    while (status == PENSTOCK_OK && end > start && json_array_size(newest) < count) {
        int64_t from = max64(start, end - (int64_t)RECENT_MAX * 4);
        json_t *part = json_array();
        status = kafka_read(ops->kafka, audit_topic(ops), 0, from, end, keep_record, part, error);
        for (size_t i = json_array_size(part); i > 0 && json_array_size(newest) < count; i--)
            json_array_append(newest, json_array_get(part, i - 1));
        json_decref(part);
        end = from;
    }
    return ops_return(status, newest, out);
}

void ledger_init(struct ledger *ledger)
{
    *ledger = (struct ledger){0};
    list_init(&ledger->unapplied);
}

static void forget(struct ledger *ledger, struct unapplied *unapplied)
{
    table_remove(&ledger->unapplied_by_name, &unapplied->by_name);
    list_remove(&unapplied->link);
    bytes_free(&unapplied->record);
    free(unapplied);
}

void ledger_free(struct ledger *ledger)
{
    LIST_EACH (link, &ledger->unapplied)
        forget(ledger, CONTAINER_OF(link, struct unapplied, link));
    table_free(&ledger->unapplied_by_name);
    marks_free(&ledger->marks);
    kafka_cursor_free(&ledger->cursor);
    buf_free(&ledger->scratch);
}

struct unapplied *ledger_unapplied(const struct ledger *ledger, uint64_t entry)
{
    struct table_entry *found = table_find(&ledger->unapplied_by_name, entry, NULL);
    return found != NULL ? CONTAINER_OF(found, struct unapplied, by_name) : NULL;
}

void ledger_close(struct ledger *ledger, uint64_t entry)
{
    marks_set(&ledger->marks, entry, marks_get(&ledger->marks, entry) | MARK_CLOSED);
    struct unapplied *unapplied = ledger_unapplied(ledger, entry);
    if (unapplied != NULL)
        forget(ledger, unapplied);
}

static struct bytes peek(struct ledger *ledger, struct bytes record, const char *pointer)
{
    buf_clear(&ledger->scratch);
    return json_scan_field(record, pointer, &ledger->scratch) == NULL ? buf_bytes(&ledger->scratch) : (struct bytes){0};
}

void ledger_take(struct ledger *ledger, const struct message *message)
{
    uint64_t entry = 0;
    if (!entry_name_parse(message->key, &entry))
        return;
    struct bytes action = peek(ledger, message->value, "/action");
    if (action.data == NULL)
        return;
    bool is_mark = bytes_is(action, APPLIED);
    uint64_t word = marks_get(&ledger->marks, entry);
    bool first = !(word & MARK_DECIDED);
    /* A mark can come first, once the start of the topic has been deleted. */
    if (first) {
        marks_set(&ledger->marks, entry, (uint64_t)message->offset << MARK_BITS | (word & MARK_SEEN) | MARK_DECIDED);
        ledger->changes++;
    }
    if (is_mark || (first && bytes_is(peek(ledger, message->value, "/" APPLIED), "true"))) {
        ledger_close(ledger, entry);
    } else if (first) {
        struct unapplied *unapplied = xcalloc(1, sizeof *unapplied);
        unapplied->time = message->timestamp;
        unapplied->record = bytes_copy(message->value);
        table_add(&ledger->unapplied_by_name, &unapplied->by_name, entry);
        list_append(&ledger->unapplied, &unapplied->link);
    }
}

static bool take_record(void *ledger, int32_t partition, const struct message *message)
{
    (void)partition;
    ledger_take(ledger, message);
    return true;
}

enum penstock_status ledger_refresh(struct ledger *ledger, struct ops *ops, struct kafka *kafka,
                                    struct penstock_error *error)
{
    return kafka_scan(kafka, audit_topic(ops), &ledger->cursor, take_record, ledger, error);
}

int64_t ledger_winner(const struct ledger *ledger, uint64_t entry)
{
    uint64_t word = marks_get(&ledger->marks, entry);
    return word & MARK_DECIDED ? (int64_t)(word >> MARK_BITS) : -1;
}

enum penstock_status ledger_add_decision(const struct ledger *ledger, struct ops *ops, uint64_t entry, json_t *object,
                                         struct penstock_error *error)
{
    int64_t offset = ledger_winner(ledger, entry);
    if (offset < 0)
        return PENSTOCK_OK;
    json_t *found = json_array();
    enum penstock_status status =
        kafka_read(ops->kafka, audit_topic(ops), 0, offset, offset + 1, keep_record, found, error);
    if (json_array_size(found) > 0)
        json_object_set(object, "decision", json_array_get(found, 0));
    json_decref(found);
    return status;
}
