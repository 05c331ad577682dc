#include "kafka/limit_table.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/list.h"
#include "base/table.h"
#include "base/text.h"

#define BY_MAX 256

struct item {
    struct table_entry by_name;
    struct list by_age;
    struct live_limit limit;
    int64_t at_wall, offset;
    uint16_t name_size, by_size;
    uint8_t kind, unstored;
    char texts[]; /* The name and then who set it, each with a NUL. */
};

struct limit_table {
    uint64_t seed;
    _Atomic int64_t log, version;
    /* Not a mutex, since a walk of the whole table must not hold up the loop's look-ups. A writer holds it for only one
     * record. */
    pthread_rwlock_t lock;
    struct table by_name;
    struct list by_age; /* The newest first. */
};

struct limit_table *limit_table_new(void)
{
    struct limit_table *table = xcalloc(1, sizeof *table);
    table->seed = clock_seed();
    pthread_rwlock_init(&table->lock, NULL);
    list_init(&table->by_age);
    return table;
}

static void remove_item(struct limit_table *table, struct item *item)
{
    table_remove(&table->by_name, &item->by_name);
    list_remove(&item->by_age);
    free(item);
}

void limit_table_free(struct limit_table *table)
{
    if (table == NULL)
        return;
    LIST_EACH (link, &table->by_age)
        free(CONTAINER_OF(link, struct item, by_age));
    table_free(&table->by_name);
    pthread_rwlock_destroy(&table->lock);
    free(table);
}

static struct limit_row row_of(const struct item *item)
{
    return (struct limit_row){.kind = item->kind,
                              .name = {item->texts, item->name_size},
                              .limit = item->limit,
                              .by = {item->texts + item->name_size + 1, item->by_size},
                              .at_wall = item->at_wall,
                              .offset = item->offset,
                              .unstored = item->unstored};
}

static struct item *find(const struct limit_table *table, enum live_kind kind, struct bytes name)
{
    uint64_t hash = digest_fast(name, table->seed);
    for (struct table_entry *entry = NULL; (entry = table_find(&table->by_name, hash, entry)) != NULL;) {
        struct item *item = CONTAINER_OF(entry, struct item, by_name);
        if (item->kind == kind && bytes_equal((struct bytes){item->texts, item->name_size}, name))
            return item;
    }
    return NULL;
}

/* ---- Writing ---- */

/* Puts a new item, which is the newest, in place of `old`. That may be NULL. */
static struct item *renew(struct limit_table *table, struct item *old, const struct live_record *record,
                          const struct message *message)
{
    struct bytes by = text_cut(record->by, BY_MAX);
    struct item *item = xcalloc(1, sizeof *item + record->name.size + by.size + 2);
    item->kind = (uint8_t)record->kind;
    item->name_size = (uint16_t)record->name.size;
    item->by_size = (uint16_t)by.size;
    item->at_wall = message->timestamp;
    item->offset = message->offset;
    char *at = item->texts;
    bytes_place(&at, record->name);
    bytes_place(&at, by);
    if (old != NULL) {
        item->limit = old->limit;
        item->unstored = old->unstored;
        remove_item(table, old);
    }
    table_add(&table->by_name, &item->by_name, digest_fast(record->name, table->seed));
    list_insert_after(&table->by_age, &item->by_age);
    return item;
}

/* Whether it deletes a value that had lapsed, and someone has set another in its place meanwhile. */
static bool comes_too_late(const struct message *message, const struct live_value *value)
{
    int64_t lapsed_wall = 0;
    return message->value.data == NULL && value->temporary != 0 &&
           bytes_to_int(message_header(message, LIVE_LAPSED_HEADER), &lapsed_wall) && lapsed_wall != value->until_wall;
}

static void take_in(struct limit_table *table, const struct live_record *record, const struct message *message)
{
    struct item *item = find(table, record->kind, record->name);
    if (record->value != 0)
        item = renew(table, item, record, message);
    if (item == NULL)
        return;
    struct live_value *value = &item->limit.of[record->field];
    if (!record->temporary) {
        value->lasting = record->value;
    } else if (comes_too_late(message, value)) {
        item->unstored |= (uint8_t)(1U << record->field);
    } else {
        *value = (struct live_value){value->lasting, record->value, record->until_wall};
        item->unstored &= (uint8_t) ~(1U << record->field);
    }
    if (live_limit_is_empty(&item->limit))
        remove_item(table, item);
}

void limit_table_leave_log(struct limit_table *table, int64_t log)
{
    pthread_rwlock_wrlock(&table->lock);
    if (log == table->log) {
        LIST_EACH (link, &table->by_age)
            remove_item(table, CONTAINER_OF(link, struct item, by_age));
        table->version = 0;
        table->log++;
    }
    pthread_rwlock_unlock(&table->lock);
}

void limit_table_apply(struct limit_table *table, int64_t log, const struct message *record)
{
    struct live_record read;
    if (record->offset < table->version || !live_record_read(record->key, record->value, &read))
        return;
    pthread_rwlock_wrlock(&table->lock);
    if (log == table->log && record->offset >= table->version) {
        take_in(table, &read, record);
        table->version = record->offset + 1;
    }
    pthread_rwlock_unlock(&table->lock);
}

/* ---- Reading ---- */

int64_t limit_table_log(const struct limit_table *table)
{
    return table->log;
}

int64_t limit_table_version(const struct limit_table *table)
{
    return table->version;
}

size_t limit_table_count(struct limit_table *table)
{
    pthread_rwlock_rdlock(&table->lock);
    size_t count = table->by_name.count;
    pthread_rwlock_unlock(&table->lock);
    return count;
}

static void visit_item(const struct item *item, limit_row_fn *visit, void *user)
{
    const struct limit_row row = row_of(item);
    visit(&row, user);
}

void limit_table_each(struct limit_table *table, limit_row_fn *visit, void *user)
{
    pthread_rwlock_rdlock(&table->lock);
    LIST_EACH (link, &table->by_age)
        visit_item(CONTAINER_OF(link, struct item, by_age), visit, user);
    pthread_rwlock_unlock(&table->lock);
}

void limit_table_visit(struct limit_table *table, enum live_kind kind, struct bytes name, limit_row_fn *visit,
                       void *user)
{
    pthread_rwlock_rdlock(&table->lock);
    const struct item *item = find(table, kind, name);
    if (item != NULL)
        visit_item(item, visit, user);
    pthread_rwlock_unlock(&table->lock);
}

static void copy_limit(const struct limit_row *row, void *out)
{
    *(struct live_limit *)out = row->limit;
}

static struct live_limit look_up(void *table, enum live_kind kind, struct bytes name)
{
    struct live_limit limit = {0};
    limit_table_visit(table, kind, name, copy_limit, &limit);
    return limit;
}

struct live_limits limit_table_view(struct limit_table *table)
{
    return (struct live_limits){look_up, table};
}
