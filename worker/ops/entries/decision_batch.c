#include "ops/entries/decision_batch.h"

#include <stdlib.h>

#include "ops/entries/decision_effect.h"
#include "ops/index/open_set.h"

#define BATCH_ENTRIES 2000
#define BATCH_BYTES (8 << 20)

/* In the handle's `effects`. */
enum { EFFECT_FAILED = 1, EFFECT_WRITTEN };

struct batch_item {
    struct position place;
    uint64_t name;
    struct message record; /* The entry's, or its staged copy. */
    struct audit_record decision;
    int64_t decision_offset, effect_offsets[2];
    enum entry_stage stage;
    int64_t winner;
};

static struct arena *arena_of(struct decision_batch *batch)
{
    if (batch->arena == NULL)
        batch->arena = arena_new();
    return batch->arena;
}

static struct operation_name copy_name(struct arena *arena, struct operation_name name)
{
    return (struct operation_name){results_copy(arena, name.job), results_copy(arena, name.tenant),
                                   results_copy(arena, name.id)};
}

void decision_batch_add(struct decision_batch *batch, const struct entry *entry, struct audit_record decision,
                        struct bytes payload, struct bytes output)
{
    struct arena *arena = arena_of(batch);
    decision.operation = copy_name(arena, decision.operation);
    decision.to = copy_name(arena, decision.to);
    decision.staged = !decision.applied && (payload.data != NULL || output.data != NULL);
    struct batch_item item = {
        .place = entry->place, .name = entry->envelope.entry, .decision = decision, .decision_offset = -1};
    struct entry amended = *entry;
    if (decision.staged) {
        amended.envelope.verdict = decision_effect_verdict(&decision);
        amended.envelope.output = output;
        amended.job.value = payload.data != NULL ? payload : entry->job.value;
        amended.envelope.omitted = payload.data != NULL ? 0 : entry->envelope.omitted;
    }
    struct envelope_space space = {0};
    struct message record = entry->foreign ? entry->job : envelope_write(&amended.envelope, &amended.job, &space);
    record.timestamp = entry->at_wall;
    item.record = message_copy(&record, arena_alloc(arena, message_size(&record), 1));
    batch->bytes += message_size(&record);
    envelope_space_free(&space);
    batch->items = xgrow(batch->items, batch->count, &batch->capacity, sizeof *batch->items);
    batch->items[batch->count++] = item;
}

void decision_batch_add_won(struct decision_batch *batch, const struct entry *entry, struct audit_record decision,
                            int64_t offset)
{
    decision_batch_add(batch, entry, decision, (struct bytes){0}, (struct bytes){0});
    struct batch_item *item = &batch->items[batch->count - 1];
    item->decision.by = results_copy(batch->arena, decision.by);
    item->decision.note = results_copy(batch->arena, decision.note);
    item->decision_offset = item->winner = offset;
    item->stage = STAGE_DECIDING;
}

bool decision_batch_is_full(const struct decision_batch *batch)
{
    return batch->count >= BATCH_ENTRIES || batch->bytes >= BATCH_BYTES;
}

static enum penstock_status look_up(struct decision_batch *batch, enum freshness freshness,
                                    struct penstock_error *error)
{
    struct numbers names = {0};
    struct row *rows = xcalloc(batch->count, sizeof *rows);
    for (size_t i = 0; i < batch->count; i++)
        numbers_add(&names, (int64_t)batch->items[i].name);
    enum penstock_status status = open_set_find(batch->ops, freshness, names.items, names.count, rows, error);
    for (size_t i = 0; i < batch->count; i++) {
        batch->items[i].stage = rows[i].stage;
        batch->items[i].winner = rows[i].stage > STAGE_OPEN ? rows[i].winner : -1;
    }
    numbers_free(&names);
    free(rows);
    return status;
}

/* What is known to have lost is not written at all. */
static enum penstock_status propose(struct decision_batch *batch, struct penstock_error *error)
{
    struct ops *ops = batch->ops;
    struct batch_item *end = batch->items + batch->count;
    enum penstock_status status = look_up(batch, AS_LAST_READ, error);
    for (struct batch_item *item = batch->items; item < end && status == PENSTOCK_OK; item++)
        if (item->winner < 0 && item->decision.staged)
            status = kafka_send(ops->kafka, ops_topic(ops, item->place.queue), item->place.partition, &item->record,
                                &item->decision.staged_offset, error);
    status = ops_flush(ops, status, error);
    for (struct batch_item *item = batch->items; item < end && status == PENSTOCK_OK; item++)
        if (item->winner < 0)
            status = audit_send(ops, &item->decision, &item->decision_offset, error);
    status = ops_flush(ops, status, error);
    if (status == PENSTOCK_OK)
        status = look_up(batch, WITH_NEW_DECISIONS, error);
    for (struct batch_item *item = batch->items; item < end && status == PENSTOCK_OK; item++)
        if (item->winner < 0)
            status = error_set(error, PENSTOCK_EFAILED,
                               "a decision was written to %s but could not be read back; run the command again",
                               ops_topic(ops, TOPIC_AUDIT));
    return status;
}

static bool has_won(const struct batch_item *item)
{
    return item->winner == item->decision_offset;
}

static bool is_to_apply(const struct batch_item *item)
{
    return has_won(item) && item->stage == STAGE_DECIDING;
}

static bool took_effect(const struct batch_item *item)
{
    return item->effect_offsets[0] >= 0 && item->effect_offsets[1] >= 0;
}

static enum penstock_status mark_applied(struct decision_batch *batch, struct penstock_error *error)
{
    struct batch_item *end = batch->items + batch->count;
    enum penstock_status status = PENSTOCK_OK;
    for (struct batch_item *item = batch->items; item < end && status == PENSTOCK_OK; item++)
        if (is_to_apply(item) && took_effect(item))
            status = audit_send_applied(batch->ops, item->name, NULL, error);
    return ops_flush(batch->ops, status, error);
}

/* Kafka refuses a whole batch for one record in it, so what failed before goes alone. What was written before is not
 * written again while only its mark fails: a copy that came after `keep` would run. */
static enum penstock_status send_effects(struct decision_batch *batch, struct envelope_space *space,
                                         struct penstock_error *error)
{
    struct batch_item *end = batch->items + batch->count;
    enum penstock_status status = PENSTOCK_OK;
    for (struct batch_item *item = batch->items; item < end; item++) {
        uint64_t earlier = marks_get(&batch->ops->effects, item->name);
        if (!is_to_apply(item) || earlier == EFFECT_WRITTEN)
            continue;
        struct entry entry;
        entry_read(&entry, item->place, &item->record, space);
        if (decision_effect_send(batch->ops, &item->decision, &entry, item->effect_offsets, error) != PENSTOCK_OK)
            status = PENSTOCK_EFAILED;
        if (earlier == EFFECT_FAILED)
            status = ops_flush(batch->ops, status, error);
    }
    return ops_flush(batch->ops, status, error);
}

static void clear(struct decision_batch *batch)
{
    arena_free(batch->arena);
    batch->arena = NULL;
    batch->count = batch->bytes = 0;
}

/* A job that Kafka refuses leaves its own decision unapplied, and holds up no other for long. */
enum penstock_status decision_batch_apply(struct decision_batch *batch, struct penstock_error *error)
{
    if (batch->count == 0)
        return PENSTOCK_OK;
    struct envelope_space space = {0};
    enum penstock_status sent = send_effects(batch, &space, error);
    enum penstock_status marked = mark_applied(batch, error);
    for (const struct batch_item *item = batch->items; item < batch->items + batch->count; item++) {
        if (marked != PENSTOCK_OK || !took_effect(item)) {
            if (is_to_apply(item))
                marks_set(&batch->ops->effects, item->name, took_effect(item) ? EFFECT_WRITTEN : EFFECT_FAILED);
        } else if (batch->settled != NULL) {
            struct entry entry;
            entry_read(&entry, item->place, &item->record, &space);
            entry.envelope.entry = item->name;
            entry.winner = item->winner;
            batch->settled(&entry, has_won(item), batch->user);
        }
    }
    envelope_space_free(&space);
    clear(batch);
    return marked != PENSTOCK_OK ? marked : sent;
}

enum penstock_status decision_batch_flush(struct decision_batch *batch, struct penstock_error *error)
{
    enum penstock_status status = batch->count > 0 ? propose(batch, error) : PENSTOCK_OK;
    if (status == PENSTOCK_OK)
        status = decision_batch_apply(batch, error);
    clear(batch);
    return status;
}

void decision_batch_free(struct decision_batch *batch)
{
    clear(batch);
    free(batch->items);
}
