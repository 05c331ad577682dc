/* key_order.h: jobs with the same key, lane and partition go one at a time, in the order they were read. The lanes of
 * one `group` count as one. These set each job's `key_place`. */
#ifndef PENSTOCK_KEY_ORDER_H
#define PENSTOCK_KEY_ORDER_H

#include "core/job/job.h"
#include "core/parts.h"

/* Gives the job its `order`, if it has a key. Returns NULL, or why its `by` selects nothing. */
const char *key_order_name(struct core *core, struct job *job, struct buf *scratch);
void key_order_join(struct core *core, struct job *job);

/* Returns the job whose turn it now is, or NULL. */
struct job *key_order_leave(struct core *core, struct job *job);
void key_order_replace(struct core *core, struct job *old, struct job *job);

/* NULL if no job of that order is in memory. */
struct job *key_order_first(const struct core *core, const struct partition *partition, uint64_t order);
/* The one after it, or NULL. */
struct job *key_order_next(const struct job *job);

/* Its key, as people may see it. */
struct bytes key_order_label(const struct job *job, struct buf *scratch);

#endif
