/* core.h: every decision that a worker makes. No I/O, no clock, no threads; one thread calls all of this.
 *
 * Each turn of the caller's loop:
 *   core_set_time();  the events that have happened;  core_advance();  core_next_effect() until it is false;
 *   then sleep until something happens or core_wake_mono() comes.
 * Events may also be given between effects; call core_advance() again after them. */
#ifndef PENSTOCK_CORE_H
#define PENSTOCK_CORE_H

#include "model/anchor.h"
#include "model/batch.h"
#include "model/live_limit.h"
#include "model/message.h"
#include "model/parked.h"
#include "model/policy.h"
#include "model/report.h"
#include "model/shape.h"

struct core;
struct job;
struct partition;

/* The policy must outlive the core, or the core_reload() that replaces it. `seed` must differ for every worker. */
struct core *core_new(const struct policy *policy, uint64_t seed);
void core_free(struct core *core);
/* `now_mono` never goes back and counts suspend; `now_wall` is milliseconds since 1970. Give a fresh time before
 * core_stored() and core_advance(): it is what stops a worker that was frozen. */
void core_set_time(struct core *core, int64_t now_mono, int64_t now_wall);
void core_advance(struct core *core);
int64_t core_wake_mono(const struct core *core);

/* ---- Kafka: the users' topics, ready and wait. The state topic is not the core's. ---- */

struct assignment {
    const char *topic;
    int32_t partition;
    int64_t offset;             /* The committed offset, or where to start if there is none. */
    struct bytes metadata;      /* The commit's. */
    int64_t log_start, log_end; /* Asked after the assignment; 0 and NEVER if the partition has no leader. */
    struct log_finding log;     /* Whether the log is the one that the commit speaks of. */
    bool accept_changes;
    void *user;
};

/* Whether it had better wait for Redis's first answer, without which core_assign() must assume that Redis lost data. */
bool core_assignment_awaits_redis(struct core *core, const struct assignment *assignment);
/* Fails with PENSTOCK_ECONFIG if the checkpoint is of a newer format, or what it says can no longer be told.
 * Nothing is read until an EFFECT_SEEK says from where. *out is valid until core_revoke(). */
enum penstock_status core_assign(struct core *core, const struct assignment *assignment, struct partition **out,
                                 struct penstock_error *error);

enum commit_answer { COMMIT_FAILED, COMMIT_OK, COMMIT_TOO_LARGE };

struct commit {
    const char *topic;
    int32_t partition;
    int64_t offset;
    struct bytes metadata; /* Printable ASCII. */
    enum commit_answer answer;
};

struct commits {
    struct commit *items;
    size_t count;
};

/* The partition is about to be revoked. Returns whether the next owner has nothing to gain by a delay; until then, ask
 * again at each turn. That lasts a second at most, and only with `keep: off`. */
bool core_release(struct core *core, struct partition *partition);
/* Gives it up; calls that are running go on. Returns the last commit, or NULL, which the caller sends after any commit
 * that is in flight, unless the assignment was lost. It needs no answer, and is valid until the next core_revoke().
 * Effects for the partition that were not yet taken are dropped. */
const struct commit *core_revoke(struct core *core, struct partition *partition);
/* Whether a commit has succeeded since the assignment. */
bool core_has_committed(const struct partition *partition);
/* The broker has its own session timeout, which counts if it is shorter than the policy's. */
void core_set_session(struct core *core, int64_t session_ms);

enum reader { READER_MAIN, READER_CATCH_UP, READERS };

/* Offers a reader's next record, which is copied. If this returns false, keep the record, read no more from that
 * partition and reader, and offer it again on each later turn, unless an EFFECT_SEEK replaces it. In each turn offer
 * the catch-up reader's first, and take the partitions in rotation, a few records each. */
bool core_offer(struct core *core, struct partition *partition, enum reader reader, const struct message *message);
/* Whether core_offer() would answer without looking inside the record. */
bool core_is_full_for(struct core *core, const struct partition *partition, enum reader reader);
/* The reader has given every record below `offset`: it is at the end of the log, or past transaction markers. */
void core_reached(struct core *core, struct partition *partition, enum reader reader, int64_t offset);
/* A reader's position is below the start of the log. The core counts the loss and seeks. */
void core_truncated(struct core *core, struct partition *partition, int64_t log_start);
/* About once a second. `log_end` counts open transactions, and is NEVER if the partition cannot be reached. `cause` is
 * what may keep records from the main reader: NULL, or a text that lasts for ever. */
void core_surveyed(struct core *core, struct partition *partition, int64_t log_end, const char *cause);
/* Also about once a second. It tells a long backlog from a short one. */
void core_set_log_end(struct partition *partition, int64_t log_end);

/* What workers tell each other about jobs that a pause or a breaker has moved to the wait topic. 0 says nothing. */
struct recall {
    int64_t away_until_wall; /* There may be such jobs until then. */
    int64_t asked_wall;      /* When a worker last asked for them. */
};

/* After core_advance(): what to tell the fleet, which includes this worker. */
struct recall core_take_recall(struct core *core);
/* The last that any worker has told, of each. */
void core_hear_recall(struct core *core, struct recall heard);

/* ---- Effects, and the events that answer them ---- */

/* One call of a handler or reconciler. What it points to stays valid and unchanged until core_called(), so another
 * thread may read it. Each text that is not absent has a NUL after it. */
struct call {
    struct job *job;
    size_t type; /* An index into policy.types. */
    size_t target;
    bool reconcile, degraded;
    uint32_t attempt;
    const unsigned char *key; /* OPERATION_KEY_SIZE bytes. */
    struct bytes tenant, id, topic, body;
    const struct message *message; /* The user's key and headers; the first offset and timestamp. */
    int32_t partition;
    int64_t deadline_mono;
    int64_t deadline_wall, first_attempt_wall, fire_wall;
    const struct call *members; /* NULL, unless it is one call for all of these. */
    size_t member_count;
};

#define CANCEL_GRACE_MS 250 /* A handler that minds its deadline gets this long to say what happened. */

/* It has only what they share, and neither `job` nor `key`. */
static inline struct call call_of_members(const struct call *members, size_t count)
{
    static const struct message no_record;
    return (struct call){.type = members->type,
                         .target = members->target,
                         .tenant = members->tenant,
                         .message = &no_record,
                         .deadline_mono = members->deadline_mono,
                         .deadline_wall = members->deadline_wall,
                         .members = members,
                         .member_count = count};
}

struct result {
    enum penstock_outcome outcome;
    struct bytes error, output; /* Copied. An output past OUTPUT_MAX need only have OUTPUT_MAX + 1 bytes. */
    int64_t retry_after_ms, throttle_ms;
    bool has_tokens, has_cost;
    int64_t tokens, cost;
    const struct result *each; /* One for each of the call's members; or NULL, and then this holds for all. */
};

struct publication {
    struct job *job;
    const char *topic;
    int32_t partition; /* -1: by the key. The record gets the time of publishing as its timestamp. */
    struct message message;
};

struct fetch {
    uint64_t order;
    int64_t job_at, result_at; /* Offsets. The second is -1 if there is no result to read. */
};

struct log_event {
    enum penstock_level level;
    const char *message;
    struct bytes type, tenant, id, reason, detail; /* Any may be absent. */
};

enum effect_kind {
    EFFECT_SEEK,    /* Drop what this reader holds of the partition and read from `offset`; or stop, if that is -1. */
    EFFECT_COMMIT,  /* Set each `answer` and call core_committed(), even after core_revoke(). One at a time. */
    EFFECT_STORE,   /* Fill in the answer and call core_stored(), in its shard's order. BATCH_LOST if that is away. */
    EFFECT_PUBLISH, /* Call core_published() when Kafka has acknowledged it or the attempt has failed. */
    EFFECT_CALL,    /* Call the handler, then core_called(), once, however late. */
    EFFECT_CANCEL,  /* Tell that call to stop. */
    EFFECT_FETCH,   /* Read those records of the parked topic, and call core_fetched(). */
    EFFECT_LOG
};

struct effect {
    enum effect_kind kind;
    union {
        struct {
            void *user;
            enum reader reader;
            int64_t offset;
        } seek;
        struct commits *commits;    /* Valid until it is answered, */
        struct batch *batch;        /* and so is this. */
        struct publication publish; /* Valid until the next call of the core, */
        struct log_event log;       /* and so is this. */
        struct fetch fetch;
        struct call call;
        void *cancel; /* What core_set_call_user() was given. */
    };
};

bool core_next_effect(struct core *core, struct effect *out);
void core_committed(struct core *core);
void core_stored(struct core *core, struct batch *batch);
void core_published(struct core *core, struct job *job, struct receipt receipt);
void core_set_call_user(struct job *job, void *user);
void core_called(struct core *core, struct job *job, const struct result *given);

/* ---- The parked topic, which a worker reads whole, outside its group ---- */

/* Its next record. */
void core_hear_parked(struct core *core, const struct message *record);
/* All below `end` has been heard, and that was all that there was at `known_mono`. */
void core_confirm_parked(struct core *core, int64_t end, int64_t known_mono);
/* Whether jobs wait for the next such call. */
bool core_awaits_parked(const struct core *core);
/* `job` is as parked_unwrap() gives it. Either is NULL if it could not be read just now. */
void core_fetched(struct core *core, struct fetch fetch, const struct parked *parked, const struct message *job,
                  const struct message *result);

/* ---- The operator ---- */

enum pause_kind { PAUSE_ALL, PAUSE_TENANT, PAUSE_TYPE, PAUSE_DEPENDENCY };

struct pause {
    enum pause_kind kind;
    struct bytes name; /* PAUSE_TYPE also takes a workflow's. */
};

/* Replaces all pauses. They are copied. */
void core_set_pauses(struct core *core, const struct pause *pauses, size_t count);
/* Call it again whenever what it finds has changed. The core keeps it, and looks there for each tenant that it meets.
 */
void core_set_live_limits(struct core *core, struct live_limits live);
/* Replaces all cancellations. It takes the array, which was allocated with malloc(). They count as known when the
 * shapes do. */
void core_set_cancellations(struct core *core, unsigned char (*keys)[OPERATION_KEY_SIZE], size_t count);

/* What the log of attempts calls this worker. It must last. */
void core_set_name(struct core *core, const char *name);

/* Under any other epoch Redis may have forgotten what was spent, so work that has a `cost` limit waits until the day
 * or month in which that epoch began is over. The fleet's first epoch is trusted, and later ones on a person's word. */
void core_trust_epoch(struct core *core, uint64_t epoch);
/* Redis's, or 0 until it has answered. */
uint64_t core_epoch(const struct core *core);
/* The new policy has the same job types, workflows and dependencies in the same order, with the same routing. */
void core_reload(struct core *core, const struct policy *policy);
/* Starts nothing more. After `shutdown`, cancels what still runs and records it as unknown. */
void core_stop(struct core *core);
/* True once the results are recorded and published, or there is no point in waiting longer. Then revoke. */
bool core_stopped(const struct core *core);
/* Walks the whole buffer, so ask a few times a second at most. The caller owns the report. */
struct report *core_report(struct core *core);
/* Frees the blocks that it keeps for reuse. */
void core_shrink(struct core *core);

/* ---- The fleet's other configurations ---- */

/* They must last until the next call. Give them before the first assignment. */
void core_set_shapes(struct core *core, const struct shapes *shapes);
/* They were still true at this time. Without a first call, they always are. */
void core_confirm_shapes(struct core *core, int64_t known_mono);
/* Whether the worker should ask its group for the ready topic. */
bool core_wants_ready(const struct core *core);

/* ---- Tests and the simulator ---- */

/* A job has moved to another phase. */
struct job_trace {
    struct bytes type, tenant, id;
    const char *phase;
    const char *reason; /* What it waits for, or NULL. */
};

void core_set_trace(struct core *core, void (*trace)(const struct job_trace *move, void *user), void *user);

#endif
