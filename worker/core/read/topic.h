/* topic.h: the topics that the core reads, and which job types each feeds. */
#ifndef PENSTOCK_TOPIC_H
#define PENSTOCK_TOPIC_H

#include "core/parts.h"

enum topic_kind { KIND_USER, KIND_READY, KIND_WAIT };

struct topic {
    struct bytes name;
    size_t index;
    enum topic_kind kind;
    struct routing routing;  /* It has no types for penstock's own topics. */
    struct job_type **types; /* In the order of matching. */
    size_t type_count;
    bool keeps_nothing; /* Some of its job types have `keep: off`. */
    uint64_t lost, read, replaced;

    /* deploy/ writes these. */
    struct other_routing *others;
    size_t other_count;
    uint64_t others_version;
    int64_t unrecorded_until_wall; /* When another shape with `keep: off` here was last live; or 0. */
};

struct topics {
    struct topic **items; /* None ever leaves, since jobs point at their names. */
    size_t count, capacity;
    const struct policy *policy;
};

struct topics *topics_new(const struct policy *policy, struct job_types *types);
void topics_free(struct topics *topics);
/* After a reload. */
void topics_configure(struct topics *topics, const struct policy *policy);
/* One that only a pattern matches is added at first use. NULL if no type reads it, or the table is full. */
struct topic *topic_get(struct topics *topics, struct job_types *types, struct bytes name);
void topic_forget_others(struct topic *topic);

#endif
