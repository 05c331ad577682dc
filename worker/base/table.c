#include "base/table.h"

#include <stdlib.h>

static struct table_entry **bucket_of(const struct table *table, uint64_t hash)
{
    return &table->buckets[hash & (table->bucket_count - 1)];
}

struct table_entry *table_find(const struct table *table, uint64_t hash, const struct table_entry *previous)
{
    if (table->count == 0)
        return NULL;
    struct table_entry *entry = previous != NULL ? previous->next : *bucket_of(table, hash);
    while (entry != NULL && entry->hash != hash)
        entry = entry->next;
    return entry;
}

static void link_entry(struct table *table, struct table_entry *entry)
{
    struct table_entry **bucket = bucket_of(table, entry->hash);
    entry->next = *bucket;
    *bucket = entry;
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->bucket_count = old.bucket_count > 0 ? old.bucket_count * 2 : 16;
    table->buckets = xcalloc(table->bucket_count, sizeof(struct table_entry *));
    for (size_t i = 0; i < old.bucket_count; i++) {
        for (struct table_entry *entry = old.buckets[i], *next; entry != NULL; entry = next) {
            next = entry->next;
            link_entry(table, entry);
        }
    }
    free(old.buckets);
}

void table_add(struct table *table, struct table_entry *entry, uint64_t hash)
{
    if (table->count == table->bucket_count)
        grow(table);
    entry->hash = hash;
    link_entry(table, entry);
    table->count++;
}

void table_remove(struct table *table, struct table_entry *entry)
{
    struct table_entry **link = bucket_of(table, entry->hash);
    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
}

void table_free(struct table *table)
{
    free(table->buckets);
    *table = (struct table){0};
}
