/* handle.h: the inside of struct ops, for the files of this layer. */
#ifndef PENSTOCK_OPS_HANDLE_H
#define PENSTOCK_OPS_HANDLE_H

#include <stdatomic.h>

#include "config/config.h"
#include "kafka/kafka.h"
#include "ops/entries/marks.h"
#include "ops/ops.h"
#include "redis/store.h"

struct ops {
    const struct config *config;
    struct kafka *kafka;
    struct open_set *open_set;
    bool stands_alone; /* It owns the open set and the limits, and shares no worker's. */
    atomic_bool interrupted;
    struct marks effects; /* Of each decision that this handle could not finish, how far it got. */
    struct store_client *store;
    struct state *state;
    int64_t state_read_mono;
    struct limit_table *limits; /* `state` feeds it. NULL for a worker's handle that was given none. */
    struct decoder *decoder;
    struct arena *results;
};

static inline const char *ops_topic(const struct ops *ops, enum own_topic topic)
{
    return ops->config->policy.topics[topic];
}

/* The job with what the schema registry makes of it, which lasts until the next call. It blocks. */
struct message ops_decode(struct ops *ops, struct message job);

/* Brings `state` up to date. */
enum penstock_status ops_read_state(struct ops *ops, struct penstock_error *error);
/* Spares a new handle the whole of the state topic, by starting from what the open set's keeper has read. */
void ops_inherit_state(struct ops *ops);
/* So that a fleet can be told something before its first worker starts. */
enum penstock_status ops_ensure_topics(struct ops *ops, struct penstock_error *error);
/* Waits for all that was sent, even if `status` is a failure, so that nothing is left for the handle's next call, and
 * no offset is written to memory that is gone. Returns the first failure. */
enum penstock_status ops_flush(struct ops *ops, enum penstock_status status, struct penstock_error *error);

/* NULL, with the error set, if the options are wrong. */
struct store_client *ops_store(struct ops *ops, struct penstock_error *error);
/* Whether `name` is that of the job type, or of its workflow. */
bool ops_names_type(const struct policy *policy, struct bytes name, struct bytes type);
/* If there is none, it says what the name could have been. */
bool ops_has_dependency(const struct config *config, struct bytes name, struct penstock_error *error);

#endif
