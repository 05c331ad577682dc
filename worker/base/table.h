/* table.h: a hash table whose entries live inside their owners. The caller hashes and compares. Starts as {0}. */
#ifndef PENSTOCK_TABLE_H
#define PENSTOCK_TABLE_H

#include "base/base.h"

struct table_entry {
    struct table_entry *next;
    uint64_t hash;
};

struct table {
    struct table_entry **buckets;
    size_t bucket_count, count;
};

/* The next entry with this hash after `previous`, or the first if that is NULL. */
struct table_entry *table_find(const struct table *table, uint64_t hash, const struct table_entry *previous);
void table_add(struct table *table, struct table_entry *entry, uint64_t hash);
void table_remove(struct table *table, struct table_entry *entry);
/* Frees the buckets, not the entries. */
void table_free(struct table *table);

#endif
