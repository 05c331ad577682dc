#include "ops/watch.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/heap.h"
#include "ops/docket.h"
#include "ops/vet.h"

/* The word of an undecided entry holds its time, and below that its row. */
#define ROW_BITS 10
#define TIME_MAX (INT64_MAX >> (ROW_BITS + MARK_BITS))
_Static_assert(2 * (TYPES_MAX + 1) <= 1 << ROW_BITS, "every row has a number");

struct limit {
    struct heap_node node;
    uint64_t entry;
    struct position place;
};

struct watch {
    struct ops *ops;
    struct ledger ledger;
    struct kafka_cursor dead, review;
    struct heap limits; /* By when they pass. */
    size_t prune_at;
    struct open_entries *rows;
    size_t row_count;
    uint64_t counted; /* ledger.changes when the rows were made. */
};

struct watch *watch_new(struct ops *ops)
{
    const struct policy *policy = &ops->config->policy;
    struct watch *watch = xcalloc(1, sizeof *watch);
    watch->ops = ops;
    ledger_init(&watch->ledger);
    watch->row_count = 2 * (policy->type_count + 1);
    watch->rows = xcalloc(watch->row_count, sizeof *watch->rows);
    for (size_t i = 0; i < watch->row_count; i++) {
        watch->rows[i].queue = i % 2 == 0 ? TOPIC_DEAD : TOPIC_REVIEW;
        watch->rows[i].type = i / 2 < policy->type_count ? policy->types[i / 2].name : "";
    }
    return watch;
}

static struct limit *take_limit(struct heap *limits)
{
    struct heap_node *node = heap_first(limits);
    heap_remove(limits, node);
    return CONTAINER_OF(node, struct limit, node);
}

void watch_free(struct watch *watch)
{
    if (watch == NULL)
        return;
    while (watch->limits.count > 0)
        free(take_limit(&watch->limits));
    heap_free(&watch->limits);
    ledger_free(&watch->ledger);
    kafka_cursor_free(&watch->dead);
    kafka_cursor_free(&watch->review);
    free(watch->rows);
    free(watch);
}

/* A limit of days would otherwise be kept for days after its answer. */
static void prune_limits(struct watch *watch)
{
    struct heap kept = {0};
    while (watch->limits.count > 0) {
        int64_t expires = heap_first_key(&watch->limits);
        struct limit *limit = take_limit(&watch->limits);
        if (ledger_winner(&watch->ledger, limit->entry) < 0)
            heap_set(&kept, &limit->node, expires);
        else
            free(limit);
    }
    heap_free(&watch->limits);
    watch->limits = kept;
    watch->prune_at = 2 * kept.count;
}

static bool note_entry(const struct entry *entry, void *user)
{
    struct watch *watch = user;
    const struct envelope *envelope = &entry->envelope;
    if (marks_get(&watch->ledger.marks, envelope->entry) != 0)
        return true;
    const struct policy *policy = &watch->ops->config->policy;
    const struct type_policy *type = policy_type(policy, envelope->type);
    bool review = entry->place.queue == TOPIC_REVIEW;
    uint64_t row = 2 * (type != NULL ? (size_t)(type - policy->types) : policy->type_count) + review;
    uint64_t time = (uint64_t)clamp64(entry->time, 1, TIME_MAX);
    marks_set(&watch->ledger.marks, envelope->entry, (time << ROW_BITS | row) << MARK_BITS | MARK_SEEN);
    watch->ledger.changes++;
    if (review && envelope->expires != 0) {
        struct limit *limit = xmalloc(sizeof *limit);
        *limit = (struct limit){.entry = envelope->entry, .place = entry->place};
        heap_set(&watch->limits, &limit->node, envelope->expires);
    }
    return true;
}

enum penstock_status watch_refresh(struct watch *watch, struct penstock_error *error)
{
    enum penstock_status status = ledger_refresh(&watch->ledger, watch->ops, watch->ops->kafka, error);
    if (status == PENSTOCK_OK)
        status = entries_scan(watch->ops, TOPIC_REVIEW, &watch->review, note_entry, watch, error);
    if (status == PENSTOCK_OK)
        status = entries_scan(watch->ops, TOPIC_DEAD, &watch->dead, note_entry, watch, error);
    if (watch->limits.count > watch->prune_at)
        prune_limits(watch);
    return status;
}

static void count_word(uint64_t word, void *rows)
{
    if (word & MARK_DECIDED)
        return;
    struct open_entries *row = (struct open_entries *)rows + (word >> MARK_BITS) % (1U << ROW_BITS);
    int64_t time = (int64_t)(word >> (MARK_BITS + ROW_BITS));
    row->oldest = row->count++ == 0 ? time : min64(row->oldest, time);
}

const struct open_entries *watch_rows(struct watch *watch, size_t *count)
{
    if (watch->counted != watch->ledger.changes) {
        for (size_t i = 0; i < watch->row_count; i++)
            watch->rows[i].count = watch->rows[i].oldest = 0;
        marks_each(&watch->ledger.marks, count_word, watch->rows);
        watch->counted = watch->ledger.changes;
    }
    *count = watch->row_count;
    return watch->rows;
}

json_t *watch_rows_json(const struct open_entries *rows, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        if (rows[i].count == 0)
            continue;
        json_t *row = json_pack("{ssss}", "queue", ops_queue_name(rows[i].queue), "job", rows[i].type);
        field_set_int(row, "count", rows[i].count);
        field_set_time(row, "oldest", rows[i].oldest);
        json_array_append_new(list, row);
    }
    return list;
}

struct expiring {
    struct docket docket;
    int64_t *expired;
    enum penstock_status status;
    struct penstock_error *error;
};

static void count_expired(const struct entry *entry, bool won, void *user)
{
    (void)entry;
    *((struct expiring *)user)->expired += won;
}

static bool expire(const struct entry *entry, void *user)
{
    struct expiring *expiring = user;
    struct docket *docket = &expiring->docket;
    json_t *decision = vet_timeout(&docket->ops->config->policy, entry, clock_wall_ms());
    docket_add(docket, entry, decision, (struct bytes){0}, (struct bytes){0});
    if (docket_is_full(docket))
        expiring->status = docket_flush(docket, expiring->error);
    return expiring->status == PENSTOCK_OK;
}

static enum penstock_status apply_limits(struct watch *watch, int64_t *expired, struct penstock_error *error)
{
    struct heap passed = {0};
    struct positions places = {0};
    for (int64_t now = clock_wall_ms(); heap_first_key(&watch->limits) <= now && watch->limits.count > 0;) {
        struct limit *limit = take_limit(&watch->limits);
        heap_set(&passed, &limit->node, 0);
        if (ledger_winner(&watch->ledger, limit->entry) < 0)
            positions_add(&places, limit->place);
    }
    struct expiring expiring = {.expired = expired, .error = error};
    expiring.docket =
        (struct docket){.ops = watch->ops, .ledger = &watch->ledger, .settled = count_expired, .user = &expiring};
    enum penstock_status status = entries_fetch(watch->ops, &places, expire, &expiring, error);
    if (status == PENSTOCK_OK)
        status = expiring.status != PENSTOCK_OK ? expiring.status : docket_flush(&expiring.docket, error);
    while (passed.count > 0) {
        struct limit *limit = take_limit(&passed);
        if (status != PENSTOCK_OK)
            heap_set(&watch->limits, &limit->node, 0);
        else
            free(limit);
    }
    heap_free(&passed);
    docket_free(&expiring.docket);
    free(places.items);
    return status;
}

enum penstock_status watch_act(struct watch *watch, int64_t *finished, int64_t *expired, struct penstock_error *error)
{
    /* Neither waits for the other to stop failing. */
    enum penstock_status limits = apply_limits(watch, expired, error);
    enum penstock_status status =
        docket_finish(watch->ops, &watch->ledger, clock_wall_ms() - DOCKET_ABANDONED_MS, finished, error);
    return status != PENSTOCK_OK ? status : limits;
}
