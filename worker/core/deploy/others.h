/* others.h: the fleet's other configurations, live or remembered, and what they would do with a record or a job.
 * A configuration's shape (model/shape.h) is the part of it that decides which job type takes a record. */
#ifndef PENSTOCK_OTHERS_H
#define PENSTOCK_OTHERS_H

#include "core/read/topic.h"
#include "model/envelope.h"

#define SHAPES_CLOCK_SLACK_MS 300000 /* How far the clock that dated a shape may be from ours. */

struct others {
    const struct shapes *shapes;
    uint64_t version;
    int64_t known_mono;
    /* This worker keeps off the ready topic, so that its partitions go to one that can run what comes there. */
    struct {
        uint64_t for_shape;
        int64_t until_mono, length_ms;
    } aside;
};

/* A shape that routes a topic otherwise than this worker does. */
struct other_routing {
    const struct shape *shape;
    struct routing routing;
};

/* Who would run a record or job that this worker would not. */
struct taker {
    const struct shape *shape; /* NULL if there is none. It may have been rolled back. */
    const struct type_policy *type;
};

struct others *others_new(void);
void others_free(struct others *others);
/* Whether what is known of them is fresh enough to drop a record by. */
bool others_are_known(const struct core *core);
/* Fills in topic->others if the shapes have changed. */
void others_route(const struct core *core, struct topic *topic);

/* `skips` says that this worker would skip the record, and not call it unmatched. */
struct taker others_taker_of_record(const struct core *core, struct topic *topic, const struct message *message,
                                    bool skips, struct buf *scratch);
struct taker others_taker_of_job(const struct core *core, const struct envelope *envelope);
/* A job has been to every partition of the ready topic, and none was read by a worker of this shape. */
void others_step_aside(struct core *core, const struct shape *shape);

/* The shortest `keep` that the type has had since then. */
int64_t others_least_keep_ms(const struct core *core, const struct type_policy *type, int64_t since_redis);
/* Whether jobs of the topic may have ended with no record since then, here or elsewhere. The time may be by any clock
 * of the day, even that of a Redis which is gone. */
bool others_left_no_records(const struct core *core, struct topic *topic, int64_t since);
/* A workflow's steps in any shape, by their digest; absent if none has them. */
struct bytes others_steps(const struct core *core, uint64_t digest);
bool others_was_live_since(const struct core *core, const struct shape *shape, int64_t since_redis);

#endif
