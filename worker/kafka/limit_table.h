/* limit_table.h: the live limits that have been read from the state topic. They can be hundreds of thousands, so all of
 * a worker's threads share one table. Any thread may call these. */
#ifndef PENSTOCK_LIMIT_TABLE_H
#define PENSTOCK_LIMIT_TABLE_H

#include "model/live_limit.h"
#include "model/message.h"

struct limit_table;

struct limit_row {
    enum live_kind kind;
    struct bytes name;
    struct live_limit limit; /* With any temporary values that have lapsed. */
    struct bytes by;         /* These three are of the last value that was set. */
    int64_t at_wall, offset;
    unsigned
        unstored; /* A bit for each field whose temporary value holds, though the topic's last record deletes it. */
};

struct limit_table *limit_table_new(void);
/* Accepts NULL. */
void limit_table_free(struct limit_table *table);

/* Which log of the state topic it holds, counted from 0. */
int64_t limit_table_log(const struct limit_table *table);
/* A reader has found that log replaced. Empties the table for the next, unless another reader has done so. */
void limit_table_leave_log(struct limit_table *table, int64_t log);
/* Takes in a record, unless it has already or has left that log. So several readers may feed it, if each gives every
 * record in order. */
void limit_table_apply(struct limit_table *table, int64_t log, const struct message *record);
/* The offset after the last record that it took in, or 0. */
int64_t limit_table_version(const struct limit_table *table);
size_t limit_table_count(struct limit_table *table);

/* For look-ups, as long as the table lasts. */
struct live_limits limit_table_view(struct limit_table *table);
/* The row is borrowed, and the table is locked meanwhile. */
typedef void limit_row_fn(const struct limit_row *row, void *user);
/* The one that was set last comes first. */
void limit_table_each(struct limit_table *table, limit_row_fn *visit, void *user);
/* Visits one, if it is there. */
void limit_table_visit(struct limit_table *table, enum live_kind kind, struct bytes name, limit_row_fn *visit,
                       void *user);

#endif
