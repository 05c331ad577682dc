/* leader.h: the thread that, while this worker leads, keeps the index of entries, applies time limits, finishes
 * interrupted decisions, sends notices, runs tasks and tends facts. Two leaders at once do no harm: the first decision
 * wins. */
#ifndef PENSTOCK_LEADER_H
#define PENSTOCK_LEADER_H

#include "ops/ops.h"

struct leader;
struct worker;

/* The worker must outlive it. It opens no connection until the worker has started and leads. */
enum penstock_status leader_start(struct worker *worker, struct leader **out, struct penstock_error *error);
/* Waits for the thread, and frees. Accepts NULL. */
void leader_stop(struct leader *leader);

/* For the worker's other threads, until leader_stop(). */
struct open_set *leader_open_set(struct leader *leader);
/* One row for each queue and job type; none unless this worker leads and has read the topics to their end.
 * From any thread; it does not block. The caller frees *out with free(). */
size_t leader_open_entries(struct leader *leader, struct open_entries **out);

#endif
