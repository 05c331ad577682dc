/* history.h: the closed entries, in the audit topic and not in memory. They are kept in sorted runs, and eight runs of
 * a size are merged into one, so finding an entry reads one chunk of each of a few runs. */
#ifndef PENSTOCK_HISTORY_H
#define PENSTOCK_HISTORY_H

#include "base/numbers.h"
#include "ops/index/rows.h"

/* Starts as {0}. */
struct history {
    struct history_run *runs; /* The oldest first. */
    size_t run_count, run_capacity;
    /* Optional: a Bloom filter, which spares a reader that lasts nearly every read for an entry that is not there. */
    uint64_t *filter;
    size_t filter_words;     /* A power of two, which grows with the history. */
    struct numbers filtered; /* The first offset of each run that it holds. */
};

void history_use_filter(struct history *history);
/* Forgets the runs, but keeps the filter, which may only say "perhaps" too often. */
void history_clear(struct history *history);
void history_free(struct history *history);
/* About how many entries it has. */
int64_t history_size(const struct history *history);
/* The lowest offset of the audit topic that it needs, or NEVER. */
int64_t history_oldest(const struct history *history);

/* Writes the closed rows as a new run, and takes them out of the table. */
enum penstock_status history_add(struct history *history, struct ops *ops, struct rows *rows,
                                 struct penstock_error *error);
/* Visits a row with a name, a winner and a place for each place at which one of these was closed. It sorts `names`. */
enum penstock_status history_find(struct history *history, struct ops *ops, struct numbers *names,
                                  void (*visit)(const struct row *closed, void *user), void *user,
                                  struct penstock_error *error);
/* Adds the names of those with this tenant and id, and seldom one that only has the same digests. */
enum penstock_status history_names(struct history *history, struct ops *ops, struct bytes tenant, struct bytes id,
                                   struct numbers *names, struct penstock_error *error);

/* Where its chunks are, as words. */
void history_pack(const struct history *history, struct buf *out);
void history_unpack(struct history *history, struct bytes *words);

#endif
