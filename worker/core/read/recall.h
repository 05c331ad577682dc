/* recall.h: brings back the jobs that a pause or an open breaker sent to the wait topic, once that has ended.
 *
 * Only the worker that moved them knows when its breaker closes, and another may read the wait topic. So it asks the
 * fleet for a recall, and the reader then empties the tiers that such jobs can be in: each job goes on by its own time,
 * which for these is now. Until then they cost Kafka only their slow rounds. A worker that is gone cannot ask, so
 * whoever is assigned a partition asks too. Nothing but promptness depends on any of this. */
#ifndef PENSTOCK_RECALL_H
#define PENSTOCK_RECALL_H

#include "core/dispatch/lane.h"
#include "core/read/partition.h"

struct recaller *recaller_new(void);
/* Before the tenants are freed. */
void recaller_free(struct core *core);
void recall_advance(struct core *core);

/* Jobs of the lane are moving to the wait topic while a pause or a breaker holds it. */
void recall_note_move(struct core *core, struct lane *lane, bool trials_kept);
/* Asks for one, if any worker has moved jobs lately. */
void recall_soon(struct core *core);
/* For a record of the wait topic: if it is recalled, cuts its wait down to the job's own and returns true. */
bool recall_applies(const struct core *core, const struct partition *partition, const struct message *message,
                    struct envelope *envelope);

#endif
