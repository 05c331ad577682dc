/* keeper.h: a worker's background thread for operations. It publishes the worker's report to Redis, for `status`.
 * On the leader it also follows dead, review and audit, applies time limits, and finishes interrupted decisions.
 * Two leaders at once do no harm: the first decision wins. */
#ifndef PENSTOCK_KEEPER_H
#define PENSTOCK_KEEPER_H

#include "core/policy.h"

struct keeper;
struct worker;

/* The worker must outlive it. It opens no connection until the worker has started. */
enum penstock_status keeper_start(struct worker *worker, struct keeper **out, struct penstock_error *error);
/* Stops the threads and takes this worker out of `status`. Accepts NULL. */
void keeper_stop(struct keeper *keeper);

struct open_entries {
    enum own_topic queue; /* TOPIC_DEAD or TOPIC_REVIEW. */
    const char *type;     /* "" for records that match no configured job type. */
    int64_t count;
    int64_t oldest; /* When the oldest came to the queue, on the wall clock; 0 if there is none. */
};

/* One row for each queue and job type; none unless this worker leads and has read the topics to their end.
 * From any thread; it does not block. The caller frees *out with free(). */
size_t keeper_open_entries(struct keeper *keeper, struct open_entries **out);

#endif
