/* shape.h: what workers tell each other of their configurations: which job type takes which record under which key,
 * how long its records are kept, and each workflow's steps. With that, any worker can ask what another would do. */
#ifndef PENSTOCK_SHAPE_H
#define PENSTOCK_SHAPE_H

#include "model/message.h"

#define SHAPES_MAX 32 /* The latest are remembered. */
/* What a worker knows of the others may be this old when it drops a record. So a new shape waits this long to start. */
#define SHAPES_STALE_MS 2000

struct shape {
    uint64_t digest;
    /* Only `decodes` and its types, and of those: name, kind, topics, when, id, tenant, compare, skips_tombstones,
     * tenanted, keep_ms, keeps_nothing, on_timeout, escalate, compensates, and whether there is a workflow. */
    struct policy policy;
    const struct bytes *steps; /* Of each workflow, as steps.h writes them. */
    size_t workflow_count;
    int64_t first_wall;
    int64_t until_wall; /* When it was last live; NEVER while it is. */
    bool reads_ready;   /* One of its workers is in the group just now, and asks for the ready topic. */
};

/* Those other than a worker's own, the latest first. */
struct shapes {
    const struct shape *items;
    size_t count;
    int64_t own_first_wall;
    int32_t ready_partitions;
    void *memory; /* Its maker's. */
};

static inline bool shape_is_live(const struct shape *shape)
{
    return shape->until_wall == NEVER;
}

/* The job types that read one topic, in the order of matching. */
struct routing {
    const struct type_policy **types;
    size_t count;
    uint64_t digest; /* Of all that decides which lane a record belongs to. Checkpoints store it. */
};

/* The caller frees `types`. */
struct routing routing_of(const struct policy *policy, struct bytes topic);
/* NULL if none takes the record. */
const struct type_policy *routing_match(const struct routing *routing, const struct message *message,
                                        struct buf *scratch);
/* Why the record could not be decoded, if a type ahead of `taker` may otherwise have taken it; else NULL. */
const char *routing_blindness(const struct routing *routing, const struct message *message,
                              const struct type_policy *taker);
/* What the first few selectors of the `when`s find in the record, each after a semicolon. */
void routing_add_findings(const struct routing *routing, const struct message *message, struct buf *out);
/* Whether any of its types has `keep: off`. */
bool routing_keeps_nothing(const struct routing *routing);
/* Whether the two would run the same records as the same types. */
bool routing_is_same(const struct routing *a, const struct routing *b);
/* Whether a record that `before` gave to `donor` can go to `gainer` now. NULL stands for the unmatched. */
bool routing_may_move(const struct routing *before, const struct type_policy *donor, const struct routing *now,
                      const struct type_policy *gainer);
bool type_has_same_when(const struct type_policy *a, const struct type_policy *b);

static inline bool type_runs(const struct type_policy *type)
{
    return type != NULL && type->kind != TYPE_SKIP;
}

#endif
