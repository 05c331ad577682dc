/* state.h: what the core holds, and how its files call each other. Nothing outside worker/core includes this.
 *
 *   intake -> lane -> scheduler -> exchange (claim) -> call -> job (what next?) -> exchange (save) -> ending -> commit
 *
 * Three clocks appear. A plain time is on the caller's `now`. Times in a struct record are on Redis's. Times that come
 * from or go to Kafka are on the wall clock, and say so. */
#ifndef PENSTOCK_STATE_H
#define PENSTOCK_STATE_H

#include "base/heap.h"
#include "base/list.h"
#include "base/recycler.h"
#include "base/table.h"
#include "core/breaker.h"
#include "core/checkpoint.h"
#include "core/core.h"
#include "core/envelope.h"
#include "core/roster.h"

/* ---- Limits ---- */

enum measure { MEASURE_PERMITS, MEASURE_REQUESTS, MEASURE_TOKENS, MEASURE_COST, MEASURES };

/* This worker's side of one counter in Redis. */
struct meter {
    int64_t retry_at;        /* It refused; do not ask before this. */
    uint32_t asking, window; /* Claims in flight, and how many are worth sending. */
    uint32_t refusals;       /* In a row. */
    uint32_t index;          /* Its place in the batch numbered `batch`. */
    uint64_t batch;
    double adjust, left;
};

/* These letters are in Redis keys. */
enum limit_owner { LIMIT_TENANT = 't', LIMIT_TYPE = 'j', LIMIT_WORKFLOW = 'w', LIMIT_DEPENDENCY = 'd' };

struct limit {
    enum limit_owner owner;
    struct bytes name;
    const struct limit_policy *policy;
    uint32_t held; /* Claims in flight and calls running. */
    bool paused;
    struct list unreported, holding; /* In the core's lists of those names. */
    struct meter meters[MEASURES];
};

struct dependency {
    const struct dependency_policy *policy;
    struct limit limit;
    struct breaker breaker;
    int64_t throttled_until;
    uint32_t running;
};

/* ---- Queues ---- */

struct tenant {
    struct table_entry entry;
    struct list link; /* In core.tenants, or once nothing refers to its lanes, in core.idle_tenants. */
    struct limit limit;
    uint32_t weight, references;
    struct heap_node timer;   /* When to look at its parked lanes again. */
    struct breaker *breakers; /* One for each dependency; NULL until one is needed. */
    struct lane *lanes;
    char name[];
};

/* The jobs of one job type and tenant. */
struct lane {
    struct type *type;
    struct tenant *tenant;
    struct lane *sibling;
    uint64_t digest;
    struct list link;    /* In type.lanes while it has jobs. */
    struct list jobs;    /* All, in the order of admission. */
    struct list fresh;   /* Queued, and never called. */
    struct list again;   /* Queued for a retry or a reconcile call. */
    struct list starved; /* Due for a retry, and waiting for the budget. */
    struct list turn;    /* In core.starved_lanes. */
    struct heap_node node;
    int64_t pass;          /* Virtual time: each pick adds a stride that is shorter for a higher weight. */
    int64_t held, resting; /* Its jobs' share of the buffer, and the part that is sleeping or starved. */
    int64_t relieve_at;
    int64_t arrived, arrived_from; /* Its admissions since its type's count of them was the second. */
    uint64_t taken;                /* The highest serial of a job that has left its queue. */
    uint32_t running, tracks;
    uint32_t needs; /* Its last claim's, in the batch numbered `batch`. */
    uint64_t batch;
    size_t reported; /* Its place in the report being made. */
    bool parked;     /* Its tenant holds it back, so it is out of the heap. */
    bool failing;
};

struct type {
    const struct type_policy *policy;
    size_t index;
    struct bytes name;
    uint64_t digest;
    struct limit limit, *workflow;
    struct heap queued; /* Lanes, by pass. */
    struct list turn;   /* In core.queued_types while that has any. */
    struct list lanes;
    int64_t pass;          /* Of the last pick. */
    int64_t held, resting; /* Its share of the buffer, and the part that is sleeping or starved. */
    int64_t relieve_at;
    int64_t arrived;     /* Admissions. */
    int64_t quiet_until; /* No warning of a failed call before this. */
    uint32_t lanes_behind;
    struct type_counts counts;
};

/* ---- Partitions ---- */

enum topic_kind { KIND_USER, KIND_READY, KIND_WAIT };

struct topic {
    struct bytes name;
    enum topic_kind kind;
    uint64_t routing;
    struct type **types; /* Those that read it, in the order of matching. */
    size_t type_count;
    uint64_t lost, read;
};

/* How far one scope has got in one partition: the main reader's, or a lane's or job type's that fell behind. */
struct track {
    struct scope scope;
    struct type *type;  /* NULL for the main track; for an inherited lane, until one of its records is met. */
    struct lane *lane;  /* The same, and NULL for a job type. */
    struct ranges todo; /* Not yet read, or given up again. The last range has no end. */

    int64_t horizon, sending, granted; /* To commit; in the commit in flight; known to be committed. */
    int64_t reach;                     /* Above every job that this worker has taken. */
    int64_t margin, pace, paced_reach, paced_at;

    int64_t inherited; /* An earlier owner may have started jobs below this, */
    int64_t doubt;     /* and said that their records may be lost below this. */
    int64_t lost;      /* This worker's word to the next: the records of its jobs below this may be lost. */

    int64_t head_since; /* Wall time of the first job that it left in Kafka, or 0. */
};

struct partition {
    struct topic *topic;
    int32_t number;
    void *user;
    struct list link, steered, seeking; /* In the core's lists. */
    struct roster roster;
    struct track *tracks[TRACKS_MAX]; /* The main one is first. */
    size_t track_count;

    struct {
        int64_t position;   /* It has given all below this; -1 while stopped. */
        bool seek, holding; /* `holding`: it has a record that was refused. */
        struct type *full;  /* Whose lack of room it waits on. */
    } readers[READERS];
    int64_t visit_end; /* When the catch-up reader may leave the tracks that it feeds. */
    int64_t tier_offset, tier_until;
    struct type *head_type; /* Of the record at which the main reader waits. */

    int64_t assigned_at, lease_until, commit_at;
    bool fenced;         /* Some of its jobs sleep until a commit succeeds. */
    uint64_t epoch;      /* These two are the inherited checkpoint's. */
    int64_t since;       /* On Redis's clock, */
    int64_t holes_since; /* as is this: no offset between two ranges of a `todo` was finished earlier. */
};

/* ---- Jobs ---- */

enum job_phase {
    JOB_NEW,
    JOB_BLOCKED,  /* Behind an earlier job of its key. */
    JOB_QUEUED,   /* In its lane. */
    JOB_STARVED,  /* Waiting for a retry token. */
    JOB_SLEEPING, /* On a timer. Up to here, a job can be dropped from memory at once. */
    JOB_GATED,    /* Has a slot, and waits for a commit or for the process to be its own. */
    JOB_CLAIMING,
    JOB_CALLING,
    JOB_LATE, /* The call overran. Another struct job has taken this one's place. */
    JOB_SAVING,
    JOB_PUBLISHING,
    JOB_PHASES
};

enum save {
    SAVE_CHECK, /* Only learn whether the record is still what we think. */
    SAVE_RECORD,
    SAVE_ENDING, /* The record, with `ending`. */
    SAVE_DONE,   /* Whatever is there. */
    SAVE_SENT    /* Clear the unsent mark. */
};

struct ending_plan {
    enum record_state state; /* RECORD_NONE: no plan. */
    enum reason reason;
};

struct job {
    enum job_phase phase;
    struct list link; /* In the queue of its phase. */
    struct list in_lane;
    struct list in_key; /* A ring of the jobs with its key; the first is in core.keys. */
    struct table_entry key_entry;
    struct heap_node timer;
    struct lane *lane;
    struct partition *partition; /* NULL once it is no longer ours to finish. */
    uint64_t seat;               /* In that partition's roster. */
    uint64_t serial;
    int64_t offset, range_end; /* Where it was read, and the end of the `todo` range that it was in. */
    int64_t size, admitted_at;

    unsigned char key[OPERATION_KEY_SIZE];
    struct bytes id, topic;
    struct message message;
    int32_t first_partition;
    struct envelope *carried;     /* NULL if it was read from a user's topic. */
    int64_t since, wake, expires; /* Wall times: written or fell due; not before; its deadline, or NEVER. */

    struct record record;       /* What we know. It owns its error and output. */
    struct bytes stored;        /* What we take Redis to hold, */
    char stored_room[48];       /* which is here unless it is long. */
    struct ending_plan decided; /* By a call or a verdict. It stands unless another copy got there first. */
    struct ending_plan ending;  /* Being saved. */
    enum save save;
    int64_t doubt_until;  /* Not 0: an attempt that the record does not show may run until then. */
    int64_t void_at;      /* The save must reach Redis before this, on its clock; or 0. */
    uint64_t closes;      /* The entry that its late result closes. */
    uint8_t publications; /* Bits of those still to do. */
    uint8_t tries;        /* Of a poll or a publication. */
    bool ordered : 1, first_of_key : 1;
    bool inherited : 1, doubted : 1; /* Its offset was below the track's `inherited`, and its `doubt`. */
    bool touched : 1;                /* It holds knowledge that reading it again would not give back. */
    bool dirty : 1;                  /* `record` is ahead of Redis. */
    bool checked : 1;                /* Redis has just agreed with `record`. */
    bool recordless : 1;             /* Its ending changes no record: invalid, unmatched, conflict, or just passing. */
    bool ours : 1;                   /* Its ending is this job's doing and not a copy's. */
    bool evicted : 1;                /* It is to make room by moving to the wait topic. */
    bool early : 1;                  /* It was sent here as due, by a worker whose clock is ahead of ours. */
    bool has_turn : 1;               /* The budget has let it into the queue. */

    /* The claim or call in progress. */
    bool reconcile : 1, retry : 1, trial : 1, cancelled : 1, handed_over : 1;
    uint8_t target;
    int64_t started, deadline;
    int64_t tokens, cost; /* Reserved. */
    struct bytes body;    /* A workflow step's. */
    void *user;
};

/* ---- The worker ---- */

/* A batch, with the room that it is built in and what its parts stand for. */
struct exchange {
    struct batch batch;
    struct batch_op ops[2 * BATCH_OPS_MAX];
    struct job *jobs[2 * BATCH_OPS_MAX];
    struct record records[2 * BATCH_OPS_MAX]; /* Each op's value, unpacked. They borrow from the jobs. */
    struct batch_meter meters[BATCH_METERS_MAX];
    struct {
        struct meter *meter;
        bool lasting; /* False for a tenant's, which may be freed unless one of the jobs keeps it. */
    } sources[BATCH_METERS_MAX];
    struct batch_needs needs[BATCH_OPS_MAX];
    struct buf values, names;
    uint64_t number;
    int64_t sent_at;
};

struct budget {
    struct meter meter;
    double gain;
    int64_t credit; /* Jobs that may still be let into their queues on Redis's last word. */
};

struct core {
    const struct policy *policy;
    int64_t now, wall, wake_at;
    uint64_t worker, random, table_seed, serial;

    struct type *types; /* The policy's, then `other`. */
    struct type *other; /* For records of no job type, and those that only pass through the wait topic. */
    struct dependency *dependencies;
    struct limit *workflows;
    struct topic *topics;
    size_t topic_count;
    struct budget budget;
    struct pause *pauses;
    size_t pause_count;
    bool all_paused;

    struct table tenant_table, keys;
    struct list tenants, idle_tenants;
    size_t idle_tenant_count;
    struct heap job_timers, tenant_timers;
    struct list queued_types, starved_lanes;
    struct list gated, saving, starting, calling, cancelling, publishing;
    uint32_t phases[JOB_PHASES];
    struct job *alone; /* It may have crashed a worker, so nothing runs beside it. */

    /* The buffer is counted in one measure that bounds both jobs and bytes: a job takes its size, or `unit` if more. */
    int64_t unit, capacity, guarantee, held, pooled, bytes;
    uint32_t job_count;
    struct recycler recycler;

    struct list partitions, steered, seeking;
    size_t track_count, readers_holding;
    int64_t steer_at, steered_at, commit_at, commit_sent_at, commit_retry_at;
    enum { COMMIT_IDLE, COMMIT_READY, COMMIT_SENT } commit_state;
    struct commits commits, last_commits;
    struct partition **committing; /* For each of `commits`; NULL after a revoke. */
    struct checkpoint checkpoint;

    struct exchange *exchanges;
    uint64_t exchanges_built, exchanges_sent, exchanges_answered;
    struct list unreported, holding;
    uint64_t epoch, trusted_epoch;
    int64_t epoch_time, store_time;           /* On Redis's clock. */
    int64_t skew_low, skew_high, skew_at;     /* Redis's clock less ours lies between these. */
    int64_t heard_at, heartbeat_at, claim_at; /* `claim_at`: no claims before this. */
    int64_t careful_until;                    /* No batch is `all_or_none` before this. */
    int64_t latest_deadline, spend_unknown_until[2];
    bool store_up, store_full;

    bool stopping;
    int64_t stop_at;

    struct list notes;
    void *last_note;
    struct buf scratch, tenant_text, id_text, key_text;
    struct envelope arriving;
    struct envelope_space reading, writing;
};

/* A time from Redis's clock on ours, and ours on Redis's. Both err towards later. */
static inline int64_t from_store_time(const struct core *core, int64_t time)
{
    return time - core->skew_low;
}

static inline int64_t to_store_time(const struct core *core, int64_t time)
{
    return min64(time + core->skew_high, NEVER);
}

static inline int64_t from_wall_time(const struct core *core, int64_t wall)
{
    return wall >= NEVER ? NEVER : core->now + (wall - core->wall);
}

static inline void core_wake_by(struct core *core, int64_t time)
{
    core->wake_at = min64(core->wake_at, time);
}

static inline const struct type_policy *job_policy(const struct job *job)
{
    return job->lane->type->policy;
}

static inline struct dependency *dependency_of(const struct core *core, const struct job *job)
{
    return &core->dependencies[job_policy(job)->targets[job->target].dependency];
}

static inline bool job_idle(const struct job *job)
{
    return job->phase <= JOB_SLEEPING;
}

static inline uint32_t core_slots_used(const struct core *core)
{
    return core->phases[JOB_GATED] + core->phases[JOB_CLAIMING] + core->phases[JOB_CALLING] + core->phases[JOB_LATE];
}

static inline int64_t track_next(const struct track *track)
{
    return ranges_at(&track->todo, 0).start;
}

/* A cursor has moved, or room has changed. Steering looks at every track, so it is done at most this often. */
#define STEER_INTERVAL_MS 2
static inline void tracks_steer_soon(struct core *core)
{
    core->steer_at = min64(core->steer_at, core->steered_at + STEER_INTERVAL_MS);
}

/* note.c */
void note_add(struct core *core, struct note note);
void note_job(struct core *core, enum penstock_level level, const char *message, const struct job *job,
              const char *reason, struct bytes detail);
bool note_next(struct core *core, struct note *out);

/* lane.c: tenants, lanes and their queues. */
/* The lane lasts until the next call of this, unless a job or lane_retain() keeps it. */
struct lane *lane_get(struct core *core, struct type *type, struct bytes tenant);
void lane_retain(struct core *core, struct lane *lane);
void lane_release(struct core *core, struct lane *lane);
/* Puts the lane in its type's heap, or takes it out, as its queues now require. */
void lane_refresh(struct core *core, struct lane *lane);
void lane_park(struct core *core, struct lane *lane, int64_t until);
void tenant_wake(struct core *core, struct tenant *tenant);
/* After the policy or the pauses have changed. */
void tenants_configure(struct core *core);
void tenants_free(struct core *core);
bool core_is_paused(const struct core *core, enum pause_kind kind, struct bytes name);

/* buffer.c: the memory of jobs, and who may have more of it. */
/* Starts loading the job behind this member of a queue. A job that has waited at all has left the CPU's cache. */
static inline void job_prefetch(const struct list *link)
{
    prefetch((const char *)link - offsetof(struct job, link), sizeof(struct job));
}

struct job_source {
    struct lane *lane;
    struct bytes id, topic;
    const struct message *message;
    const struct envelope *carried;
};
void buffer_configure(struct core *core);
int64_t job_size(const struct job_source *source);
struct job *job_new(struct core *core, const struct job_source *source);
/* Makes a second job that takes this one's place in its partition and its key's order. */
struct job *job_replace(struct core *core, struct job *old);
/* Takes the job out of its partition. What it has in flight goes on. */
void job_disown(struct core *core, struct job *job);
void job_free(struct core *core, struct job *job);
void job_set_phase(struct core *core, struct job *job, enum job_phase phase);
void job_set_record(struct job *job, const struct record *record);
void job_set_stored(struct job *job, struct bytes packed);
void job_set_error(struct job *job, struct bytes error);

/* room.c */
int64_t type_allowance(const struct core *core, const struct type *type);
bool type_has_room(const struct core *core, const struct type *type, int64_t size);
/* Tries to free some of what the type holds. Returns whether there is then room. */
bool type_make_room(struct core *core, struct type *type, int64_t size);
bool track_has_room(const struct core *core, const struct track *track);
bool track_is_hungry(const struct core *core, const struct track *track);
/* For a track that is behind and not hungry. Returns when to try again, or NEVER if it is only waiting its turn. */
int64_t track_make_room(struct core *core, const struct track *track);

/* order.c */
/* Returns whether the job is the first of its key. */
bool order_join(struct core *core, struct job *job);
/* Returns the job whose turn it now is, or NULL. */
struct job *order_leave(struct core *core, struct job *job);
void order_replace(struct core *core, struct job *old, struct job *job);

/* track.c: who has read how far. */
#define SEEK_DISTANCE 20000 /* Reading past fewer records than this is cheaper than a seek. */
struct track *track_of(const struct partition *partition, const struct lane *lane);
/* Below this, Redis may have lost the records of the track's jobs, whoever ran them. */
int64_t track_lost(const struct core *core, const struct partition *partition, const struct track *track);
struct track *track_add(struct core *core, struct partition *partition, struct scope scope);
void track_bind(struct core *core, struct track *track, struct lane *lane);
/* The lane's, or its job type's, own track; made from the one that it goes by now. NULL if there are too many. */
struct track *track_split(struct core *core, struct partition *partition, struct lane *lane, enum scope_kind kind);
void track_remove(struct core *core, struct partition *partition, size_t index);
/* The reader has given everything below `offset`: moves on each track that is in step with it, but `except`. */
void tracks_advance(struct core *core, struct partition *partition, enum reader reader, int64_t offset,
                    const struct track *except);
bool track_is_behind(const struct partition *partition, const struct track *track);
/* Whether the catch-up reader has a hungry track ahead of it, other than this one. */
bool tracks_want_more(const struct core *core, const struct partition *partition, const struct track *except);
void reader_set_holding(struct core *core, struct partition *partition, enum reader reader, bool holding);
void reader_seek(struct core *core, struct partition *partition, enum reader reader, int64_t offset);
void tracks_steer(struct core *core);

/* commit.c */
/* Notes that the job has left its queue, so that the next horizon covers it. Returns whether it may start now. */
bool commit_take(struct core *core, struct job *job);
bool commit_is_fresh(const struct core *core, const struct partition *partition);
/* Returns whether the partition may be another's by now. If so, the job sleeps until a commit shows that it is not. */
bool commit_fences(struct core *core, struct job *job);
/* Something changed that the next owner should know. */
void commit_soon(struct core *core, struct partition *partition);
void commit_advance(struct core *core);
void commit_all_for_the_last_time(struct core *core);
void commits_clear(struct commits *commits);

/* limit.c: permits, rates, quotas and the retry budget. */
void limit_init(struct limit *limit, enum limit_owner owner, struct bytes name, const struct limit_policy *policy);
/* What keeps one more claim from being worth sending. Lowers *until to when that may end by itself. */
enum hold limit_hold(const struct core *core, const struct limit *limit, int64_t *until);
/* Counts the job against its limits and returns its index in batch.needs. */
uint32_t limits_ask(struct core *core, struct exchange *exchange, struct job *job);
void limits_answered(struct core *core, const struct exchange *exchange, struct job *job, const struct batch_op *op);
/* Gives back a granted claim's permits. `result` is NULL if no call was made. */
void limits_release(struct core *core, struct job *job, const struct result *result);
void limits_report(struct core *core, struct exchange *exchange);
void limits_report_all_held(struct core *core);
void limits_learn(struct core *core, const struct exchange *exchange);
/* Adds the budget to a batch that is going anyway, or if jobs are waiting to hear of it. */
void budget_report(struct core *core, struct exchange *exchange, bool going);
void spend_configure(struct core *core);
bool spend_is_unknown(const struct core *core, const struct limit_policy *policy);

/* scheduler.c: which job gets the next slot. */
void job_enqueue(struct core *core, struct job *job, bool front);
/* What holds back a job type as a whole; with a lane, what holds back that lane. */
enum hold scheduler_hold(const struct core *core, const struct type *type, const struct lane *lane, int64_t *until,
                         size_t *target);
struct breaker *breaker_of(const struct core *core, const struct job *job);
/* The next job to claim, or NULL. */
struct job *scheduler_next(struct core *core);
/* Takes back a pick that did not become a call. */
void scheduler_undo(struct core *core, struct job *job);
void scheduler_open_gate(struct core *core);

/* job.c: what to do next with a job, given what is known. */
#define CRASHES_ALONE 2 /* After this many deaths under it, a job runs alone; after twice as many it is dead. */
void job_proceed(struct core *core, struct job *job);
bool job_is_in_doubt(const struct core *core, const struct job *job);
/* When the job's wait in a queue must be looked at again, or NEVER. */
int64_t job_expiry(const struct core *core, const struct job *job);
/* Redis holds, or may hold, a claim of this job's that led to no call. */
void job_take_back_claim(struct job *job);
/* An attempt that may have taken effect was stamped under another epoch, and so perhaps by another machine's clock. */
bool job_has_foreign_deadline(const struct core *core, const struct job *job);
bool job_is_retry(const struct job *job);
bool job_needs_reconciling(const struct job *job);
/* When no more may be started for it, and no attempt may go on. */
int64_t job_last_moment(const struct core *core, const struct job *job);
void job_sleep(struct core *core, struct job *job, int64_t until);
void job_save(struct core *core, struct job *job, enum save save);

/* merge.c */
/* Takes in a record that Redis holds, and that is not the one expected; then goes on with the job. */
void job_merge(struct core *core, struct job *job, struct bytes found, bool owner_alive);

/* core.c */
void core_new_epoch(struct core *core, uint64_t epoch, int64_t epoch_time);

/* exchange.c */
void exchange_advance(struct core *core);
/* Decides anew about the saves that have not been sent, since what they rest on may no longer hold. */
void saves_reconsider(struct core *core);

/* call.c */
#define SILENCE_MAX_MS 45000 /* Without word from Redis, calls are cancelled before others may count us as dead. */
/* Settles what the call will be, and returns the record that claims it, which borrows from the job. */
struct record call_claim(struct core *core, struct job *job);
/* The claim was granted. */
void call_start(struct core *core, struct job *job);
/* The claim is over without a call. */
void call_forget(struct core *core, struct job *job);
bool call_may_start(const struct core *core, const struct job *job);
bool call_next(struct core *core, struct effect *out);
void call_timer(struct core *core, struct job *job);
void calls_cancel_all(struct core *core);

/* ending.c */
/* The job's record as it is to be saved with `job.ending`. It borrows from the job. */
struct record ending_record(const struct core *core, const struct job *job);
/* Only sets the ending; job_proceed() carries it out. */
void ending_without_record(struct job *job, enum record_state state, enum reason reason);
/* Publishes what the ending in the job's record calls for, then lets the job go. */
void ending_publish(struct core *core, struct job *job);
/* The record to leave once an ending has been published, and how long to keep it. */
struct record ending_trimmed(const struct record *record);
int64_t ending_keep_ms(const struct job *job, const struct record *record);
/* Sends the job to the wait or ready topic, to come back at its `wake`. */
void ending_move(struct core *core, struct job *job);
/* Its ending is durable: the job leaves the buffer, and its offset may be committed. */
void ending_finish(struct core *core, struct job *job);
bool ending_next(struct core *core, struct effect *out);

/* workflow.c */
/* The step that this ending leads to, or NULL. */
const struct type_policy *workflow_next(const struct type_policy *type, enum record_state state);
void workflow_add_body(const struct job *job, struct buf *out);
/* Turns a step's envelope into the next step's. It borrows from the two buffers. */
void workflow_pass_on(const struct job *job, struct envelope *envelope, struct buf *outputs, struct buf *text);
void workflow_add_result(const struct job *job, bool whole_run, struct buf *out);

static inline bool type_waits(const struct type_policy *type)
{
    return type->kind == TYPE_APPROVAL || type->kind == TYPE_EVENT;
}

/* Whether a passed deadline rejects the run, and so has it compensated. */
static inline bool type_goes_forward(const struct type_policy *type)
{
    return type->workflow != NULL && !type->compensates;
}

/* report.c */
void histogram_add(struct histogram *histogram, int64_t ms);

#endif
