/* envelope.h: the headers that penstock adds to a job in its own topics.
 * They follow the user's headers and begin at the last `penstock-format`, so the user's stay whole and cannot pass
 * for ours. Times are on the wall clock, and 0 is "none". */
#ifndef PENSTOCK_ENVELOPE_H
#define PENSTOCK_ENVELOPE_H

#include "model/message.h"
#include "model/record.h"

/* What a person, or a time limit, decided about an entry. The worker that reads it from the ready topic acts on it. */
enum verdict {
    VERDICT_NONE,
    VERDICT_REDRIVE, /* Run it again, settling an unknown attempt first. */
    VERDICT_RETRY,   /* Run it again: a person says that it had no effect. */
    VERDICT_RECHECK, /* Ask the reconciler again. */
    VERDICT_DONE,    /* Also an approval, and an event, whose body is the `output`. */
    VERDICT_REJECTED,
    VERDICT_EXPIRED,  /* Its time in review ran out: dead, with `review-timeout`. */
    VERDICT_EXTENDED, /* Its time in review ran out: back to review, with `review-timeout` and no limit. */
    VERDICTS
};

/* Why a job is on its way to a worker of another configuration. */
enum handed_over {
    HANDED_NOT,
    HANDED_JOB,    /* A worker did not know its type. */
    HANDED_RECORD, /* A worker would have dropped it from a user's topic. Only one whose `when` takes it may run it. */
    HANDED_KINDS
};

#define NO_SUCH_EPOCH 1

struct envelope {
    struct bytes type, tenant, id;
    struct bytes topic; /* With the next three: where and when it was first written. */
    int64_t partition, offset, timestamp;
    struct bytes record;   /* Packed; absent if it has none. */
    int64_t due_wall;      /* When it fell or falls due; its wait counts from here. */
    int64_t wake_wall;     /* In the wait and ready topics: nothing is done with it before this. */
    int64_t deadline_wall; /* The run's. A producer's own `penstock-deadline` stays among the user's headers. */

    uint64_t entry; /* These, in dead and review. Written as 16 hex digits. */
    enum reason reason;
    bool unknown;
    struct bytes error;
    int64_t attempts;
    int64_t expires_wall; /* The end of its time in review. */
    int64_t omitted;      /* The size of a value that was too large to come along. Such a job never runs. */

    uint64_t order;       /* Of an entry that holds its key back: the line in the parked topic that a verdict joins. */
    struct bytes history; /* As attempt_log.h writes it. */

    enum verdict verdict;
    struct bytes output;

    uint64_t move; /* The same for each try at one publication to the wait or ready topic. */
    enum handed_over handed_over;
    int64_t hops;
    uint64_t inherited_epoch; /* Not 0: a worker may have started it, and Redis would know under this epoch, */
    int64_t inherited_redis;  /* since this time. */

    struct bytes steps;       /* The run's, as steps.h writes them. */
    struct bytes outputs;     /* A JSON object: what the run's earlier steps gave. */
    struct bytes cause;       /* Why the run is being compensated. */
    int64_t valid_until_wall; /* From an approval's `valid_for`. */
    struct bytes schedule;
    int64_t fire_wall;
};

/* Holds the headers and their text between envelope_write() calls. Starts as {0}. */
struct envelope_space {
    struct header *headers;
    size_t capacity;
    struct buf text;
};

/* Returns `job` with our headers after its own. It borrows from all three arguments. */
struct message envelope_write(const struct envelope *envelope, const struct message *job, struct envelope_space *space);
/* Splits a record of our topics into the envelope and the user's job, which borrow from it and from `space`.
 * Returns NULL, or what is wrong with it. */
const char *envelope_read(const struct message *message, struct envelope *envelope, struct message *job,
                          struct envelope_space *space);
void envelope_space_free(struct envelope_space *space);

/* It is no longer on its way to another configuration. */
static inline void envelope_arrive(struct envelope *envelope)
{
    envelope->handed_over = HANDED_NOT;
    envelope->hops = envelope->inherited_redis = 0;
    envelope->inherited_epoch = 0;
}

/* The room that a copy takes, with its texts. */
size_t envelope_size(const struct envelope *envelope);
/* Puts the texts at `room`. The copy has no `id` and no `output`, which a job keeps elsewhere. */
struct envelope envelope_copy(const struct envelope *envelope, char *room);

/* Turns a dead or review entry's envelope into that of the job which carries a verdict to the ready topic: the same
 * operation, with its redrive count one higher. `now_wall` must be the time of the decision, so that doing this twice
 * gives the same job. The new record borrows from `space`. */
void envelope_reopen(struct envelope *envelope, enum verdict verdict, int64_t now_wall, struct buf *space);

/* Besides envelopes, the core publishes two small records.
 * To the audit topic, when `done` arrives for an operation that is dead or in review: the key is the entry's 16 hex
 * digits, and the value is {"format":1,"entry":HEX,"action":"late-result","by":"penstock","at":RFC3339,"applied":true}.
 * To the state topic, when a scheduled run ends or stops in dead or review (a waiting step is no stop): the key is
 * "ended/" and the schedule's id, and the value is {"format":1,"fire_time":MILLISECONDS}. */

#endif
