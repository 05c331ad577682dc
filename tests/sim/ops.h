/* ops.h: operations and their attempts, as an all-seeing judge knows them. An operation is one job, however many
 * copies of it there are. */
#ifndef PENSTOCK_SIM_OPS_H
#define PENSTOCK_SIM_OPS_H

#include "base/table.h"
#include "core/core.h"
#include "model/envelope.h"

#define HOSTS_MAX 3
#define SIM_BUNDLE_MAX 8
#define BODY_PREFIX "{\"v\":" /* A digit follows, which says which of two payloads it is. */
#define BOTH_BODIES 3U

struct copy;
struct sim;

/* A record as one member of the group was given it. It travels in a header that the core takes for the user's, so that
 * each call and each record that is published can be traced to its source. */
struct reading {
    uint32_t copy;   /* An index into sim.copies; 0 is none. */
    uint32_t tenure; /* Rises each time a partition gets an owner. */
};

/* What Redis granted, and under which conditions. */
struct grant {
    int64_t time; /* -1 if there is none. */
    int64_t day;  /* On Redis's clock. One that comes round again counts as another. */
    uint32_t losses, redrives;
    bool unrecorded;
};

/* Needs that were taken apart from a record: with `keep: off`, or at the first shard. */
struct take {
    struct take *earlier;
    const struct process *process;
    struct bytes claim; /* That is to follow; or none. */
    struct grant grant;
};

/* One job's part in one call. */
struct attempt {
    struct attempt *earlier;  /* Of the same operation. */
    struct attempt *previous; /* Of the whole run. */
    struct op *op;
    struct process *process;
    struct job *job; /* NULL once the core has the result. */
    struct reading reading;
    bool reconcile;       /* It is only a question to the reconciler. */
    bool stubborn;        /* Its handler runs on past the deadline. */
    bool retry, numbered; /* It must have taken a retry token; and it may have, as its number is above 1. */
    bool open;            /* For all that the fleet has been told, it may have taken effect. */
    bool lands;           /* It does take effect, at `lands_at`. */
    bool accepted;        /* The receiver works on it until `lands_at`, and says so if asked. */
    size_t dependency;
    struct grant grant;
    struct grant needs; /* Of its call: the same, unless that is a bundle's. */
    bool rides;         /* An earlier attempt of its bundle stands for the call. */
    bool split;         /* Its bundle failed as a whole, so it is not held against the job. */
    int64_t began, deadline, lands_at;
    int64_t over; /* When it returns, is cancelled or reaches its deadline. */
    int64_t spent;
    struct result result;
};

/* One call of a handler. */
struct handling {
    struct job *job; /* The core's, which stands in for a bundle. NULL once the core has the result. */
    struct attempt *attempts[SIM_BUNDLE_MAX];
    size_t count;
    bool bundled, answers_each;
};

struct op {
    struct table_entry entry;
    struct op *previous;
    uint32_t number;
    unsigned char key[OPERATION_KEY_SIZE];
    const struct type_policy *type; /* NULL for a record that is invalid or matches nothing. */
    const char *id;
    size_t tenant;

    /* Its relations. */
    struct op **run;            /* The operations of its workflow run, by job type. */
    struct op *ahead;           /* The one before it with the same key, if its type is ordered. */
    struct op *behind;          /* And the one after. */
    struct op *twin;            /* What the other configuration makes of the same record. */
    struct op *written_as;      /* Itself, or the twin that the producer meant. */
    const struct setup *course; /* Of a run's first step: whose steps the run follows. */

    /* As it was written. */
    int64_t written, last_written, not_before, expires;
    int64_t due;       /* By `delay`. */
    int64_t fire_time; /* On the wall clock, if a schedule made it; or 0. */
    size_t slot;       /* What it is superseded by. */
    bool poison;       /* Its handler crashes the worker. */
    bool floods;
    bool repeated;               /* A producer wrote it more than once. */
    bool wanted;                 /* Each copy was written while its job type was in a live configuration. */
    uint32_t bodies_written;     /* A bit for each payload that producers gave it, */
    uint32_t bodies_seen;        /* that was run or filed, */
    uint32_t bodies_in_conflict; /* and that was filed as a conflict. */
    uint64_t fingerprints[2];

    /* In Kafka. */
    uint32_t copies, live_copies; /* A copy is live until a commit passes it. */
    uint32_t redrives;            /* The highest that was published. */
    bool deleted;                 /* Kafka lost a copy. */

    /* In Redis. */
    enum record_state state; /* These three are as last written. */
    bool pending, superseded;
    int64_t stored, lost;           /* When its record last was; or -1. */
    int64_t keep_until;             /* On Redis's clock. */
    int64_t raised;                 /* When it first became the latest of its kind; or NEVER. */
    struct grant grants[HOSTS_MAX]; /* Each host's claim that it has not used. */
    struct take *takes;
    bool unrecorded; /* It was allowed a call with no record. */

    /* What became of it. */
    struct attempt *attempts; /* The latest is first. */
    int64_t begun_or_ended;   /* Or NEVER. Being superseded does not count, nor does a doubt that was lifted. */
    int64_t ended;            /* The highest redrive count with a durable ending; -1 if none. */
    bool done, rejected, dropped;
    bool stranded;    /* It was dead for want of a live configuration. */
    bool reported;    /* Its result was published. */
    bool marked;      /* Its schedule was told that it ended. */
    bool second_copy; /* It may take effect twice, by an edge that docs/guarantees.md states. */
    struct {
        const struct process *process;
        const struct job *job;
    } closer; /* Has a late result for its open entry, and has not yet said so. */

    /* What a person did about it. */
    enum { CANCEL_UNASKED, CANCEL_ASKED, CANCEL_PROMISED } cancel;
    bool vouched;   /* They said that it was done. */
    bool undecided; /* They gave an entry no verdict, */
    bool discarded; /* and threw it away. */
};

/* Also makes the other steps, if the type begins a workflow. */
struct op *op_new(struct sim *sim, const struct type_policy *type, size_t tenant, const char *id);
struct op *op_find(struct sim *sim, const unsigned char key[OPERATION_KEY_SIZE]);
struct op *op_named(struct sim *sim, const struct envelope *envelope);
/* Kafka has stored it. */
void op_add_copy(const struct copy *copy);
/* Which of its operation's payloads this is, as a bit; 0 if no producer wrote it. */
uint32_t body_bit(struct bytes body);

static inline bool has_two_payloads(const struct op *op)
{
    return op->bodies_written == BOTH_BODIES;
}

#endif
