/* state_watch.h: the background thread follows the state topic, tells the loop of pauses, live limits, recalls,
 * cancellations and other configurations, and keeps this worker's own on record as live. */
#ifndef PENSTOCK_STATE_WATCH_H
#define PENSTOCK_STATE_WATCH_H

#include "kafka/manifest.h"
#include "runtime/errands.h"

/* Set the first three, and leave the rest zero. */
struct state_watch {
    struct background *background;
    const struct manifest *manifest;
    const struct limit_table *limits;
    int64_t told_log, told_limits; /* The table's log and version. */
    uint64_t own_shape;
    uint64_t told_pauses, told_shapes, told_cancellations; /* Digests. */
    struct recall told_recall;
    int64_t refreshed_mono;
    int64_t lenient_until_mono, as_of_wall; /* After a gap, the others get time to renew. */
    int64_t renewed_mono;
    bool has_company, told_parked_topic;
    int64_t generation; /* Of the manifest. */
};

/* Records this worker's shape. Says from when it may start: the others must have had time to hear of it. */
enum penstock_status state_watch_begin(struct state_watch *watch, int64_t *start_mono, struct penstock_error *error);
enum penstock_status state_watch_refresh(struct state_watch *watch, const struct errands *errands,
                                         struct penstock_error *error);

#endif
