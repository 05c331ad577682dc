/* intake.h: the core's side of Kafka: the group, the partitions that it assigns, their two readers, and publishing.
 * Only the loop's thread may call. */
#ifndef PENSTOCK_INTAKE_H
#define PENSTOCK_INTAKE_H

#include "runtime/scout.h"

struct intake;

struct intake_options {
    const struct config *config;
    struct core *core;
    struct scout *scout;
    struct log *log;
    struct waker waker;
    int32_t partitions; /* Of all the topics that hold jobs. */
    bool accept_changes;
};

/* Joins the group. The caller owns *out even on failure. */
enum penstock_status intake_new(struct intake **out, const struct intake_options *options,
                                struct penstock_error *error);
/* Commits for the last time and leaves the group, which blocks for a few seconds at most. Accepts NULL. */
void intake_free(struct intake *intake);

/* Gives the core the answers to its commits and publishes, and follows rebalances. */
enum penstock_status intake_poll(struct intake *intake, int64_t now, struct penstock_error *error);
/* Takes the scout's answer. Fails if the worker must not go on. */
enum penstock_status intake_located(struct intake *intake, const struct lookup *lookup, struct penstock_error *error);
/* Offers the core records. True if it should be called again without sleeping. */
bool intake_feed(struct intake *intake, int64_t now);
/* Carries out an EFFECT_SEEK, EFFECT_COMMIT or EFFECT_PUBLISH. */
enum penstock_status intake_apply(struct intake *intake, const struct effect *effect, struct penstock_error *error);
int64_t intake_wake_time(const struct intake *intake);
/* Frees the blocks that the readers keep for reuse. */
void intake_shrink(struct intake *intake);

/* It has had its first assignment. */
bool intake_joined(const struct intake *intake);
bool intake_leads(const struct intake *intake);

#endif
