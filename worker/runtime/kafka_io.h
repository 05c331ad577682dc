/* kafka_io.h: the core's side of Kafka: the group, the partitions that it assigns, their two readers, and publishing.
 * Only the loop's thread may call. */
#ifndef PENSTOCK_KAFKA_IO_H
#define PENSTOCK_KAFKA_IO_H

#include "runtime/background.h"

struct kafka_io;

struct kafka_io_options {
    const struct config *config;
    struct core *core;
    struct background *background;
    struct log *log;
    struct waker waker;
    int32_t partitions; /* Of all the topics that hold jobs. */
    bool accept_changes;
};

/* The caller owns *out even on failure. */
enum penstock_status kafka_io_new(struct kafka_io **out, const struct kafka_io_options *options,
                                  struct penstock_error *error);
/* Commits for the last time and leaves the group, which blocks for a few seconds at most. Accepts NULL. */
void kafka_io_free(struct kafka_io *kafka_io);

/* Joins the group for these topics, or joins it again. Until that rebalance is over, the worker may still have
 * partitions of a topic that it left out. */
enum penstock_status kafka_io_subscribe(struct kafka_io *kafka_io, const struct job_topics *topics,
                                        enum succession succession, struct penstock_error *error);

/* At first, and whenever the fleet's other configurations change. Accepts NULL for those. */
void kafka_io_mind_shapes(struct kafka_io *kafka_io, const struct shapes *shapes);

/* From now on it follows the parked topic. */
enum penstock_status kafka_io_follow_parked(struct kafka_io *kafka_io, struct penstock_error *error);

/* Sends it to the state topic, and does not say if that fails. */
void kafka_io_put_state(struct kafka_io *kafka_io, const struct message *record);

/* Gives the core the answers to its commits and publishes, and follows rebalances. */
enum penstock_status kafka_io_poll(struct kafka_io *kafka_io, int64_t now_mono, struct penstock_error *error);
/* Takes the background thread's answer. Fails if the worker must not go on. */
enum penstock_status kafka_io_located(struct kafka_io *kafka_io, const struct lookup *lookup,
                                      struct penstock_error *error);
/* Offers the core records. True if it should be called again without sleeping. */
bool kafka_io_feed(struct kafka_io *kafka_io, int64_t now_mono);
/* Carries out an EFFECT_SEEK, EFFECT_COMMIT, EFFECT_PUBLISH or EFFECT_FETCH. */
enum penstock_status kafka_io_apply(struct kafka_io *kafka_io, const struct effect *effect,
                                    struct penstock_error *error);
int64_t kafka_io_wake_mono(const struct kafka_io *kafka_io);
/* Frees the blocks that the readers keep for reuse. */
void kafka_io_shrink(struct kafka_io *kafka_io);

/* NULL once it has had its first assignment, and otherwise why not. */
const char *kafka_io_unready(const struct kafka_io *kafka_io);
bool kafka_io_leads(const struct kafka_io *kafka_io);

#endif
