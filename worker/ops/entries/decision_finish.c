/* Finishing the decisions of commands that were interrupted. */
#include "ops/entries/decision_batch.h"
#include "ops/entries/decision_effect.h"
#include "ops/index/open_set.h"

struct unapplied {
    struct audit_record decision;
    int64_t offset;
    struct position place; /* Of the entry, or of its staged copy, when it was decided. */
    bool found;
};

struct finishing {
    int64_t before_wall;
    struct arena *arena;
    struct unapplied *all;
    size_t count;
    struct marks numbers; /* Each entry's index in those, plus one. */
    struct decision_batch batch;
    int64_t *finished;
    enum penstock_status status;
    struct penstock_error *error;
};

/* What a later release decided is left for it. */
static bool take_decision(void *user, int32_t partition, const struct message *message)
{
    (void)partition;
    struct finishing *finishing = user;
    struct unapplied unapplied = {.offset = message->offset};
    const struct audit_record *decision = &unapplied.decision;
    uint64_t name = 0;
    if (message->timestamp > finishing->before_wall || !entry_name_parse(message->key, &name) ||
        !audit_record_unpack(finishing->arena, message->value, &unapplied.decision) ||
        decision->format != AUDIT_FORMAT || decision_effect_verdict(decision) == VERDICT_NONE)
        return true;
    unapplied.decision.entry = name;
    unapplied.place = decision->place;
    if (decision->staged)
        unapplied.place.offset = decision->staged_offset;
    *RESULTS_APPEND(finishing->arena, finishing->all, finishing->count) = unapplied;
    marks_set(&finishing->numbers, name, finishing->count);
    return true;
}

static enum penstock_status read_unapplied(struct ops *ops, struct finishing *finishing)
{
    enum penstock_status status = open_set_hold(ops, AS_LAST_READ, finishing->error);
    if (status != PENSTOCK_OK)
        return status;
    struct numbers offsets = {0};
    const struct rows *rows = open_set_rows(ops);
    for (size_t i = 0; i < rows->count; i++)
        if (rows->items[i].stage == STAGE_DECIDING)
            numbers_add(&offsets, rows->items[i].winner);
    open_set_release(ops);
    if (offsets.count == 0)
        marks_free(&ops->effects);
    status = audit_pick(ops, offsets.items, offsets.count, take_decision, finishing, finishing->error);
    numbers_free(&offsets);
    return status;
}

static void count_finished(const struct entry *entry, bool won, void *user)
{
    (void)entry;
    *((struct finishing *)user)->finished += won;
}

static void apply_found(struct finishing *finishing)
{
    if (decision_batch_apply(&finishing->batch, finishing->error) != PENSTOCK_OK)
        finishing->status = PENSTOCK_EFAILED;
}

static bool take_up(const struct entry *entry, void *user)
{
    struct finishing *finishing = user;
    uint64_t number = marks_get(&finishing->numbers, entry->envelope.entry);
    struct unapplied *unapplied = number > 0 ? &finishing->all[number - 1] : NULL;
    if (unapplied == NULL || unapplied->found ||
        (unapplied->decision.staged ? entry->first_offset != unapplied->place.offset : entry_is_staged(entry)))
        return true;
    unapplied->found = true;
    if (!entry->foreign)
        decision_batch_add_won(&finishing->batch, entry, unapplied->decision, unapplied->offset);
    if (decision_batch_is_full(&finishing->batch))
        apply_found(finishing);
    return true;
}

/* An erasure writes what is not closed again, further on in its partition, before it deletes it. */
static enum penstock_status look_further(struct ops *ops, struct finishing *finishing)
{
    struct marks scanned = {0};
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < finishing->count && status == PENSTOCK_OK; i++) {
        struct position from = {finishing->all[i].place.queue, finishing->all[i].place.partition, 0};
        uint64_t key = (uint64_t)from.partition << 8 | from.queue;
        int32_t partitions = 0;
        if (finishing->all[i].found || marks_get(&scanned, key) != 0)
            continue;
        marks_set(&scanned, key, 1);
        status = kafka_partitions(ops->kafka, ops_topic(ops, from.queue), &partitions, finishing->error);
        if (status == PENSTOCK_OK && from.partition < partitions)
            status = entries_scan(ops, from, NEVER, take_up, finishing, finishing->error);
    }
    marks_free(&scanned);
    return status;
}

static enum penstock_status finish_all(struct ops *ops, struct finishing *finishing)
{
    struct positions places = {0};
    for (size_t i = 0; i < finishing->count; i++)
        positions_add(&places, finishing->all[i].place);
    enum penstock_status status = entries_fetch(ops, &places, take_up, finishing, finishing->error);
    free(places.items);
    if (status == PENSTOCK_OK)
        status = look_further(ops, finishing);
    apply_found(finishing);
    for (size_t i = 0; i < finishing->count && status == PENSTOCK_OK; i++)
        if (!finishing->all[i].found)
            status = audit_send_applied(ops, finishing->all[i].decision.entry,
                                        "the entry had been deleted from its topic", finishing->error);
    status = ops_flush(ops, status, finishing->error);
    /* So that they show as closed at once. */
    return status != PENSTOCK_OK ? status : open_set_read(ops, WITH_NEW_DECISIONS, finishing->error);
}

enum penstock_status decision_batch_finish(struct ops *ops, int64_t before_wall, int64_t *finished,
                                           struct penstock_error *error)
{
    struct finishing finishing = {.before_wall = before_wall, .arena = arena_new(), .error = error};
    finishing.finished = finished;
    finishing.batch = (struct decision_batch){.ops = ops, .settled = count_finished, .user = &finishing};
    enum penstock_status status = read_unapplied(ops, &finishing);
    if (status == PENSTOCK_OK && finishing.count > 0)
        status = finish_all(ops, &finishing);
    decision_batch_free(&finishing.batch);
    marks_free(&finishing.numbers);
    arena_free(finishing.arena);
    return status != PENSTOCK_OK ? status : finishing.status;
}
