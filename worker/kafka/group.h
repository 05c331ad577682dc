/* group.h: the worker's place in its consumer group: which partitions are its own, and commits for them. It reads no
 * records. Only the loop's thread may call, and the events come from inside these calls. */
#ifndef PENSTOCK_GROUP_H
#define PENSTOCK_GROUP_H

#include "core/core.h"
#include "kafka/offsets.h"
#include "kafka/waker.h"

struct config;
struct group;
struct log;

struct group_events {
    /* The receiver owns the places, which have only a topic and a partition. The state topic is not among them: whoever
     * has that one is the `leader`. */
    void (*assigned)(void *user, struct place *places, size_t count, bool leader);
    /* Gives up every partition, and returns the last commits, which are copied. */
    const struct commits *(*revoked)(void *user);
    /* The commits have their answers. */
    void (*committed)(void *user, const struct commits *commits);
    void *user;
};

/* Joins, for the users' topics, ready, wait and state. */
enum penstock_status group_new(struct group **out, const struct config *config, struct group_events events,
                               struct waker waker, struct log *log, struct penstock_error *error);
/* Revokes, commits and leaves, which blocks for a few seconds at most. Accepts NULL. */
void group_free(struct group *group);
/* Call it after a wake-up, and about once a second. Fails if this member is shut out for good. */
enum penstock_status group_poll(struct group *group, int64_t now, struct penstock_error *error);
/* One at a time. */
void group_commit(struct group *group, struct commits *commits);

#endif
