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
    int64_t staged_offset, decision_offset, effect_offsets[2];
};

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
    item.record = message_copy(&record, xmalloc(message_size(&record)));
    docket->bytes += message_size(&record);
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

/* NULL if it has lost, or was applied. */
static struct unapplied *to_apply(const struct docket *docket, const struct docket_item *item)
{
    return has_won(docket, item) ? ledger_unapplied(docket->ledger, item->name) : NULL;
}

static bool took_effect(const struct docket_item *item)
{
    return item->effect_offsets[0] >= 0 && item->effect_offsets[1] >= 0;
}

static enum penstock_status mark_applied(struct docket *docket, struct penstock_error *error)
{
    struct docket_item *end = docket->items + docket->count;
    enum penstock_status status = PENSTOCK_OK;
    for (struct docket_item *item = docket->items; item < end && status == PENSTOCK_OK; item++)
        if (to_apply(docket, item) != NULL && took_effect(item))
            status = audit_send_applied(docket->ops, item->name, NULL, error);
    return await(docket->ops, status, error);
}

/* Kafka refuses a whole batch for one record in it, so what failed before goes alone. What was written before is not
 * written again while only its mark fails: a copy that came after `keep` would run. */
static enum penstock_status send_effects(struct docket *docket, struct envelope_space *space,
                                         struct penstock_error *error)
{
    struct docket_item *end = docket->items + docket->count;
    enum penstock_status status = PENSTOCK_OK;
    for (struct docket_item *item = docket->items; item < end; item++) {
        const struct unapplied *unapplied = to_apply(docket, item);
        if (unapplied == NULL || unapplied->stage == UNAPPLIED_WRITTEN)
            continue;
        struct entry entry;
        entry_read(&entry, item->place, &item->record, space);
        if (effect_send(docket->ops, item->decision, &entry, item->effect_offsets, error) != PENSTOCK_OK)
            status = PENSTOCK_EFAILED;
        if (unapplied->stage == UNAPPLIED_FAILED)
            status = await(docket->ops, status, error);
    }
    status = await(docket->ops, status, error);
    for (struct docket_item *item = docket->items; item < end; item++) {
        struct unapplied *unapplied = to_apply(docket, item);
        if (unapplied != NULL)
            unapplied->stage = took_effect(item) ? UNAPPLIED_WRITTEN : UNAPPLIED_FAILED;
    }
    return status;
}

/* A job that Kafka refuses leaves its own decision unapplied, and holds up no other for long. */
static enum penstock_status apply(struct docket *docket, struct penstock_error *error)
{
    struct docket_item *end = docket->items + docket->count;
    struct envelope_space space = {0};
    struct entry entry;
    enum penstock_status sent = send_effects(docket, &space, error);
    enum penstock_status marked = mark_applied(docket, error);
    for (struct docket_item *item = docket->items; item < end && marked == PENSTOCK_OK; item++) {
        if (!took_effect(item))
            continue;
        if (has_won(docket, item))
            ledger_close(docket->ledger, item->name);
        if (docket->settled != NULL) {
            entry_read(&entry, item->place, &item->record, &space);
            docket->settled(&entry, has_won(docket, item), docket->user);
        }
    }
    envelope_space_free(&space);
    return marked != PENSTOCK_OK ? marked : sent;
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
    struct docket docket;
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

static void apply_found(struct finishing *finishing)
{
    if (apply(&finishing->docket, finishing->error) != PENSTOCK_OK)
        finishing->status = PENSTOCK_EFAILED;
    clear(&finishing->docket);
}

static bool take_up(const struct entry *entry, void *user)
{
    struct finishing *finishing = user;
    struct docket *docket = &finishing->docket;
    uint64_t name = entry->envelope.entry;
    const struct unapplied *unapplied = ledger_unapplied(docket->ledger, name);
    marks_set(&finishing->found, name, MARK_SEEN);
    if (unapplied == NULL || entry->foreign)
        return true;
    docket_add(docket, entry, fields_parse(unapplied->record), (struct bytes){0}, (struct bytes){0});
    docket->items[docket->count - 1].decision_offset = ledger_winner(docket->ledger, name);
    if (docket_is_full(docket))
        apply_found(finishing);
    return true;
}

/* What a later release decided is left for it. */
static bool locate(const struct unapplied *unapplied, int64_t before, struct position *place)
{
    json_t *decision = unapplied->time <= before ? fields_parse(unapplied->record) : NULL;
    bool ours = field_int(decision, "format") == AUDIT_FORMAT && effect_verdict(decision) != VERDICT_NONE;
    *place = place_of(decision);
    json_decref(decision);
    return ours;
}

enum penstock_status docket_finish(struct ops *ops, struct ledger *ledger, int64_t before, int64_t *finished,
                                   struct penstock_error *error)
{
    struct positions places = {0};
    struct position place;
    LIST_EACH (link, &ledger->unapplied) {
        if (locate(CONTAINER_OF(link, struct unapplied, link), before, &place))
            positions_add(&places, place);
    }
    size_t unapplied_before = ledger->unapplied_by_name.count;
    struct finishing finishing = {.docket = {.ops = ops, .ledger = ledger}, .error = error};
    enum penstock_status status = entries_fetch(ops, &places, take_up, &finishing, error);
    apply_found(&finishing);
    *finished += (int64_t)(unapplied_before - ledger->unapplied_by_name.count);
    LIST_EACH (link, &ledger->unapplied) {
        const struct unapplied *unapplied = CONTAINER_OF(link, struct unapplied, link);
        uint64_t name = unapplied->by_name.hash;
        if (status == PENSTOCK_OK && marks_get(&finishing.found, name) == 0 && locate(unapplied, before, &place))
            status = audit_send_applied(ops, name, "the entry had been deleted from its topic", error);
    }
    status = await(ops, status, error);
    docket_free(&finishing.docket);
    marks_free(&finishing.found);
    free(places.items);
    return status != PENSTOCK_OK ? status : finishing.status;
}
