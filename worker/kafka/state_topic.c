#include "kafka/state_topic.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/list.h"
#include "base/table.h"
#include "kafka/limit_table.h"

#define PAUSE_PREFIX "pause/"
#define PARKED_KEY "parked"
#define TRUSTED_EPOCH_KEY "trusted-epoch"
#define FIRST_EPOCH_PREFIX "manifest/epoch/"

struct item {
    struct state_entry entry;
    struct table_entry by_key;
    struct list by_age;
};

struct state {
    const char *topic, *left_out;
    struct limit_table *limits;
    int64_t limits_log; /* Which of the table's logs the trail is in. */
    struct kafka_trail trail;
    struct table table;
    struct list items;
    uint64_t seed;
};

struct state *state_new(const char *topic)
{
    struct state *state = xcalloc(1, sizeof *state);
    state->topic = topic;
    state->seed = clock_seed();
    list_init(&state->items);
    return state;
}

void state_leave_out(struct state *state, const char *prefix)
{
    state->left_out = prefix;
}

void state_feed_limits(struct state *state, struct limit_table *limits)
{
    state->limits = limits;
}

static void remove_item(struct state *state, struct item *item)
{
    table_remove(&state->table, &item->by_key);
    list_remove(&item->by_age);
    bytes_free(&item->entry.key);
    bytes_free(&item->entry.value);
    free(item);
}

static void rewind_trail(struct state *state)
{
    free(state->trail.steps);
    state->trail = (struct kafka_trail){0};
}

void state_forget(struct state *state)
{
    LIST_EACH (link, &state->items) {
        remove_item(state, CONTAINER_OF(link, struct item, by_age));
    }
    table_free(&state->table);
    rewind_trail(state);
}

void state_copy(struct state *state, const struct state *original)
{
    assert(state->limits == NULL); /* Its table would miss what the original has read. */
    state_forget(state);
    state->trail = original->trail;
    state->trail.steps = xcalloc((size_t)state->trail.partitions + 1, sizeof *state->trail.steps);
    for (int32_t i = 0; i < state->trail.partitions; i++)
        state->trail.steps[i] = original->trail.steps[i];
    for (const struct state_entry *entry = NULL; (entry = state_next(original, "", entry)) != NULL;) {
        const struct message message = {
            .key = entry->key, .value = entry->value, .offset = entry->offset, .timestamp = entry->written_wall};
        state_apply(state, &message);
    }
}

void state_free(struct state *state)
{
    if (state == NULL)
        return;
    state_forget(state);
    free(state);
}

static struct item *find(const struct state *state, struct bytes key)
{
    uint64_t hash = digest_fast(key, state->seed);
    struct table_entry *entry = NULL;
    while ((entry = table_find(&state->table, hash, entry)) != NULL) {
        struct item *item = CONTAINER_OF(entry, struct item, by_key);
        if (bytes_equal(item->entry.key, key))
            return item;
    }
    return NULL;
}

void state_apply(struct state *state, const struct message *message)
{
    struct bytes key = message->key;
    if (key.data == NULL || (state->left_out != NULL && bytes_take_prefix(&key, state->left_out)))
        return;
    if (bytes_take_prefix(&key, LIVE_LIMIT_PREFIX)) {
        if (state->limits != NULL)
            limit_table_apply(state->limits, state->limits_log, message);
        return;
    }
    struct item *item = find(state, message->key);
    if (item != NULL)
        remove_item(state, item);
    if (message->value.data == NULL)
        return;
    item = xcalloc(1, sizeof *item);
    item->entry =
        (struct state_entry){bytes_copy(message->key), bytes_copy(message->value), message->offset, message->timestamp};
    table_add(&state->table, &item->by_key, digest_fast(message->key, state->seed));
    list_append(&state->items, &item->by_age);
}

static bool apply_each(void *user, int32_t partition, const struct message *message)
{
    (void)partition;
    state_apply(user, message);
    return true;
}

/* Pauses and live limits must be those that a command lists, so they go with the old log. The rest guards jobs, and is
 * kept until the new log says otherwise. */
static void begin_new_log(struct state *state)
{
    LIST_EACH (link, &state->items) {
        struct item *item = CONTAINER_OF(link, struct item, by_age);
        struct bytes key = item->entry.key;
        if (bytes_take_prefix(&key, PAUSE_PREFIX))
            remove_item(state, item);
    }
    rewind_trail(state);
    if (state->limits != NULL) {
        limit_table_leave_log(state->limits, state->limits_log);
        state->limits_log = limit_table_log(state->limits);
    }
}

enum penstock_status state_refresh_through(struct state *state, struct kafka *kafka, kafka_visit_fn *visit, void *user,
                                           struct penstock_error *error)
{
    if (state->limits != NULL && limit_table_log(state->limits) != state->limits_log)
        begin_new_log(state);
    enum penstock_status status = kafka_follow(kafka, state->topic, &state->trail, visit, user, error);
    if (state->trail.state != TRAIL_LOST)
        return status;
    /* A broker that is starting may not know the topic, so only another log in its place counts as a loss. */
    int32_t partitions = 0;
    state->trail.state = TRAIL_KEPT;
    status = kafka_partitions(kafka, state->topic, &partitions, error);
    if (status != PENSTOCK_OK || partitions == 0)
        return status;
    begin_new_log(state);
    return kafka_follow(kafka, state->topic, &state->trail, visit, user, error);
}

enum penstock_status state_refresh(struct state *state, struct kafka *kafka, struct penstock_error *error)
{
    return state_refresh_through(state, kafka, apply_each, state, error);
}

struct bytes state_get(const struct state *state, struct bytes key)
{
    const struct item *item = find(state, key);
    return item != NULL ? item->entry.value : (struct bytes){0};
}

const struct state_entry *state_next(const struct state *state, const char *prefix, const struct state_entry *previous)
{
    size_t size = strlen(prefix);
    const struct list *link = previous != NULL ? &CONTAINER_OF(previous, struct item, entry)->by_age : &state->items;
    for (link = link->next; link != &state->items; link = link->next) {
        const struct state_entry *entry = &CONTAINER_OF(link, struct item, by_age)->entry;
        if (strncmp(entry->key.data, prefix, size) == 0)
            return entry;
    }
    return NULL;
}

bool state_has_at_least(const struct state *state, const char *prefix, size_t least)
{
    if (state->table.count < least)
        return false;
    size_t count = 0;
    for (const struct state_entry *entry = NULL; (entry = state_next(state, prefix, entry)) != NULL;)
        count++;
    return count >= least;
}

enum penstock_status state_put(const struct state *state, struct kafka *kafka, struct bytes key, struct bytes value,
                               struct penstock_error *error)
{
    const struct message message = {.key = key, .value = value};
    return kafka_publish(kafka, state->topic, 0, &message, NULL, error);
}

bool state_has_parked_topic(const struct state *state)
{
    return find(state, bytes_of(PARKED_KEY)) != NULL;
}

enum penstock_status state_put_parked_topic(const struct state *state, struct kafka *kafka,
                                            struct penstock_error *error)
{
    return state_put(state, kafka, bytes_of(PARKED_KEY), bytes_of("1"), error);
}

/* ---- Pauses ---- */

const char *state_pause_kind_name(enum state_pause_kind kind)
{
    static const char *const names[STATE_PAUSE_KINDS] = {"all", "tenant", "job", "dependency", "schedule"};
    return names[kind];
}

static struct buf pause_key(enum state_pause_kind kind, struct bytes name)
{
    struct buf key = {0};
    buf_printf(&key, PAUSE_PREFIX "%s/", state_pause_kind_name(kind));
    if (kind != STATE_PAUSE_ALL)
        buf_add_bytes(&key, name);
    return key;
}

static bool read_pause(const struct state_entry *entry, struct state_pause *out)
{
    const char *rest = entry->key.data + strlen(PAUSE_PREFIX);
    for (enum state_pause_kind kind = 0; kind < STATE_PAUSE_KINDS; kind++) {
        size_t size = strlen(state_pause_kind_name(kind));
        if (strncmp(rest, state_pause_kind_name(kind), size) != 0 || rest[size] != '/')
            continue;
        struct bytes name = {rest + size + 1, entry->key.size - strlen(PAUSE_PREFIX) - size - 1};
        *out = (struct state_pause){kind, name, entry->value, entry->written_wall};
        return true;
    }
    return false;
}

struct state_pause *state_pauses(const struct state *state, size_t *count)
{
    struct state_pause *pauses = NULL;
    size_t capacity = 0;
    *count = 0;
    const struct state_entry *entry = NULL;
    while ((entry = state_next(state, PAUSE_PREFIX, entry)) != NULL) {
        pauses = xgrow(pauses, *count, &capacity, sizeof *pauses);
        *count += read_pause(entry, &pauses[*count]);
    }
    return pauses;
}

uint64_t state_pauses_digest(const struct state *state)
{
    uint64_t digest = 0;
    for (const struct state_entry *entry = NULL; (entry = state_next(state, PAUSE_PREFIX, entry)) != NULL;)
        digest += digest_fast(entry->key, 0);
    return digest >> 12 | 1; /* It is posted as a JSON number. */
}

bool state_is_paused(const struct state *state, enum state_pause_kind kind, struct bytes name)
{
    struct buf key = pause_key(kind, name);
    bool paused = find(state, buf_bytes(&key)) != NULL;
    buf_free(&key);
    return paused;
}

enum penstock_status state_put_pause(const struct state *state, struct kafka *kafka, enum state_pause_kind kind,
                                     struct bytes name, struct bytes detail, struct penstock_error *error)
{
    struct buf key = pause_key(kind, name);
    enum penstock_status status = state_put(state, kafka, buf_bytes(&key), detail, error);
    buf_free(&key);
    return status;
}

/* ---- Epochs, as 16 hex digits ---- */

uint64_t state_first_epoch(const struct state *state)
{
    const struct state_entry *first = state_next(state, FIRST_EPOCH_PREFIX, NULL);
    return first != NULL ? strtoull(first->value.data, NULL, 16) : 0;
}

uint64_t state_trusted_epoch(const struct state *state)
{
    struct bytes value = state_get(state, bytes_of(TRUSTED_EPOCH_KEY));
    return value.data != NULL ? strtoull(value.data, NULL, 16) : state_first_epoch(state);
}

static enum penstock_status put_epoch(const struct state *state, struct kafka *kafka, const char *key, uint64_t epoch,
                                      struct penstock_error *error)
{
    char value[17];
    (void)snprintf(value, sizeof value, "%016" PRIx64, epoch);
    return state_put(state, kafka, bytes_of(key), bytes_of(value), error);
}

enum penstock_status state_put_trusted_epoch(const struct state *state, struct kafka *kafka, uint64_t epoch,
                                             struct penstock_error *error)
{
    return put_epoch(state, kafka, TRUSTED_EPOCH_KEY, epoch, error);
}

enum penstock_status state_put_first_epoch(const struct state *state, struct kafka *kafka, uint64_t writer,
                                           uint64_t epoch, struct penstock_error *error)
{
    char key[sizeof FIRST_EPOCH_PREFIX + 16];
    (void)snprintf(key, sizeof key, FIRST_EPOCH_PREFIX "%016" PRIx64, writer);
    return put_epoch(state, kafka, key, epoch, error);
}
