#include "ops/docket.h"

#include <stdlib.h>

#include "ops/effect.h"

#define BATCH_ENTRIES 2000
#define BATCH_BYTES (8 << 20)

struct docket_item {
    struct position place;
    uint64_t name;
    struct message record; /* The entry's, or its staged copy. Its headers and all its bytes are one allocation. */
    json_t *decision;
    bool staged;
    int64_t staged_offset, decision_offset;
};

static struct bytes pack(char **at, struct bytes bytes)
{
    if (bytes.data == NULL)
        return bytes;
    struct bytes copy = {memcpy(*at, bytes.data, bytes.size), bytes.size};
    *at += bytes.size;
    return copy;
}

static struct message copy_record(const struct message *record, size_t *total)
{
    size_t size = record->header_count * sizeof(struct header) + record->key.size + record->value.size;
    for (size_t i = 0; i < record->header_count; i++)
        size += record->headers[i].name.size + record->headers[i].value.size;
    *total += size;
    struct header *headers = xmalloc(size);
    char *at = (char *)(headers + record->header_count);
    struct message copy = *record;
    copy.headers = headers;
    copy.key = pack(&at, record->key);
    copy.value = pack(&at, record->value);
    for (size_t i = 0; i < record->header_count; i++) {
        headers[i].name = pack(&at, record->headers[i].name);
        headers[i].value = pack(&at, record->headers[i].value);
    }
    return copy;
}

void docket_add(struct docket *docket, const struct entry *entry, json_t *decision, struct bytes payload,
                struct bytes output)
{
    struct docket_item item = {.place = entry->place, .name = entry->envelope.entry, .decision = decision};
    struct entry amended = *entry;
    item.staged = !field_flag(decision, "applied") && (payload.data != NULL || output.data != NULL);
    if (item.staged) {
        amended.envelope.verdict = effect_verdict(decision);
        amended.envelope.output = output;
        amended.job.value = payload.data != NULL ? payload : entry->job.value;
    }
    struct envelope_space space = {0};
    struct message record = entry->foreign ? entry->job : envelope_write(&amended.envelope, &amended.job, &space);
    record.timestamp = entry->time;
    item.record = copy_record(&record, &docket->bytes);
    envelope_space_free(&space);
    docket->items = xgrow(docket->items, docket->count, &docket->capacity, sizeof *docket->items);
    docket->items[docket->count++] = item;
}

bool docket_is_full(const struct docket *docket)
{
    return docket->count >= BATCH_ENTRIES || docket->bytes >= BATCH_BYTES;
}

/* Waits even after a failure, so that no offset is written into an item that is gone. */
static enum penstock_status await(struct ops *ops, enum penstock_status status, struct penstock_error *error)
{
    struct penstock_error second;
    enum penstock_status flushed = kafka_flush(ops->kafka, status == PENSTOCK_OK ? error : &second);
    return status != PENSTOCK_OK ? status : flushed;
}

static enum penstock_status propose(struct docket *docket, struct penstock_error *error)
{
    struct ops *ops = docket->ops;
    struct docket_item *end = docket->items + docket->count;
    enum penstock_status status = PENSTOCK_OK;
    for (struct docket_item *item = docket->items; item < end && status == PENSTOCK_OK; item++)
        if (item->staged)
            status = kafka_send(ops->kafka, ops->config->policy.topics[item->place.queue], item->place.partition,
                                &item->record, &item->staged_offset, error);
    status = await(ops, status, error);
    for (struct docket_item *item = docket->items; item < end && status == PENSTOCK_OK; item++) {
        if (item->staged)
            field_set_int(item->decision, "staged", item->staged_offset);
        status = audit_send(ops, item->decision, &item->decision_offset, error);
    }
    status = await(ops, status, error);
    if (status == PENSTOCK_OK)
        status = ledger_refresh(docket->ledger, ops, ops->inner, error);
    for (struct docket_item *item = docket->items; item < end && status == PENSTOCK_OK; item++)
        if (ledger_winner(docket->ledger, item->name) < 0)
            status = error_set(error, PENSTOCK_EFAILED,
                               "a decision was written to %s but could not be read back; run the command again",
                               ops->config->policy.topics[TOPIC_AUDIT]);
    return status;
}

static bool has_won(const struct docket *docket, const struct docket_item *item)
{
    return ledger_winner(docket->ledger, item->name) == item->decision_offset;
}

static bool needs_applying(const struct docket *docket, const struct docket_item *item)
{
    return has_won(docket, item) && ledger_unapplied(docket->ledger, item->name) != NULL;
}

static enum penstock_status apply(struct docket *docket, struct penstock_error *error)
{
    struct docket_item *end = docket->items + docket->count;
    struct envelope_space space = {0};
    struct entry entry;
    enum penstock_status status = PENSTOCK_OK;
    for (struct docket_item *item = docket->items; item < end && status == PENSTOCK_OK; item++)
        if (needs_applying(docket, item)) {
            entry_read(&entry, item->place, &item->record, &space);
            status = effect_send(docket->ops, item->decision, &entry, error);
        }
    status = await(docket->ops, status, error);
    for (struct docket_item *item = docket->items; item < end && status == PENSTOCK_OK; item++)
        if (needs_applying(docket, item))
            status = audit_send_applied(docket->ops, item->name, NULL, error);
    status = await(docket->ops, status, error);
    for (struct docket_item *item = docket->items; item < end && status == PENSTOCK_OK; item++) {
        if (has_won(docket, item))
            ledger_close(docket->ledger, item->name);
        if (docket->settled != NULL) {
            entry_read(&entry, item->place, &item->record, &space);
            docket->settled(&entry, has_won(docket, item), docket->user);
        }
    }
    envelope_space_free(&space);
    return status;
}

static void clear(struct docket *docket)
{
    for (size_t i = 0; i < docket->count; i++) {
        json_decref(docket->items[i].decision);
        free((void *)docket->items[i].record.headers);
    }
    docket->count = docket->bytes = 0;
}

enum penstock_status docket_flush(struct docket *docket, struct penstock_error *error)
{
    if (docket->count == 0)
        return PENSTOCK_OK;
    enum penstock_status status = propose(docket, error);
    if (status == PENSTOCK_OK)
        status = apply(docket, error);
    clear(docket);
    return status;
}

void docket_free(struct docket *docket)
{
    clear(docket);
    free(docket->items);
}

struct finishing {
    struct ops *ops;
    struct ledger *ledger;
    struct marks found;
    enum penstock_status status;
    struct penstock_error *error;
};

static struct position place_of(const json_t *decision)
{
    return (struct position){
        .queue = field_is(decision, "queue", "dead") ? TOPIC_DEAD : TOPIC_REVIEW,
        .partition = (int32_t)clamp64(field_int(decision, "partition"), 0, INT32_MAX),
        .offset = max64(0, field_int(decision, json_object_get(decision, "staged") != NULL ? "staged" : "offset")),
    };
}

static bool finish_one(const struct entry *entry, void *user)
{
    struct finishing *finishing = user;
    const struct unapplied *unapplied = ledger_unapplied(finishing->ledger, entry->envelope.entry);
    json_t *decision = unapplied != NULL && !entry->foreign ? fields_parse(unapplied->record) : NULL;
    if (decision != NULL && place_of(decision).offset == entry->place.offset) {
        finishing->status = effect_send(finishing->ops, decision, entry, finishing->error);
        marks_set(&finishing->found, entry->envelope.entry, MARK_SEEN);
    }
    json_decref(decision);
    return finishing->status == PENSTOCK_OK;
}

enum penstock_status docket_finish(struct ops *ops, struct ledger *ledger, int64_t before, int64_t *finished,
                                   struct penstock_error *error)
{
    struct positions places = {0};
    uint64_t *names = xcalloc(ledger->unapplied_by_name.count, sizeof *names);
    LIST_EACH (link, &ledger->unapplied) {
        const struct unapplied *unapplied = CONTAINER_OF(link, struct unapplied, link);
        json_t *decision = unapplied->time <= before ? fields_parse(unapplied->record) : NULL;
        /* What a later release decided is left for it. */
        if (field_int(decision, "format") == AUDIT_FORMAT && effect_verdict(decision) != VERDICT_NONE) {
            names[places.count] = unapplied->by_name.hash;
            positions_add(&places, place_of(decision));
        }
        json_decref(decision);
    }
    struct finishing finishing = {.ops = ops, .ledger = ledger, .error = error};
    enum penstock_status status = entries_fetch(ops, &places, finish_one, &finishing, error);
    status = await(ops, status != PENSTOCK_OK ? status : finishing.status, error);
    for (size_t i = 0; i < places.count && status == PENSTOCK_OK; i++) {
        bool found = marks_get(&finishing.found, names[i]) != 0;
        status = audit_send_applied(ops, names[i], found ? NULL : "the entry had been deleted from its topic", error);
    }
    status = await(ops, status, error);
    for (size_t i = 0; i < places.count && status == PENSTOCK_OK; i++) {
        ledger_close(ledger, names[i]);
        ++*finished;
    }
    marks_free(&finishing.found);
    free(places.items);
    free(names);
    return status;
}
