/* sim.h: a fleet of production cores in a made-up world, all of it drawn from one seed.
 *
 * A seed picks a configuration (setup.c) and jobs (producer.c). Workers (process.c) run them against models of Kafka
 * (kafka.c, group.c), Redis (redis.c) and a receiver that does not deduplicate (gateway.c), while a person (operator.c)
 * and a schedule (leader.c) add work. faults.c breaks things, deploy.c brings a second configuration, and log_loss.c
 * replaces logs. controls.c adds the features that need parked.c and cancels.c, and bundles.c adds batches. The judges
 * (promises.c, runs.c, changes.c, limits.c, latest.c) see only what leaves the cores. All times here are true
 * milliseconds since the run began, which no worker knows. */
#ifndef PENSTOCK_SIM_H
#define PENSTOCK_SIM_H

#include "base/digest.h"
#include "base/heap.h"
#include "base/table.h"
#include "core/core.h"
#include "model/envelope.h"
#include "model/shard.h"
#include "schedule/plan.h"

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define DAY (1440 * MINUTE)

#define BUNDLE_SEEDS 1000000 /* Those above this have job types with `batch`. */
#define SIM_BUNDLE_MAX 8
#define HOSTS_MAX 3
#define SIM_SHARDS_MAX 4
#define SIM_TYPES_MAX 10
#define SIM_TENANTS 5
#define UNNAMED_TENANT 3 /* Its place in tenant_names. */
#define CROWD_TENANTS 4  /* The first so many. */
#define SIM_DEPENDENCIES 3
#define USER_TOPICS 3
#define SPLIT_MAX 3 /* Partitions of a user's topic, or of the ready topic. */
#define HEADERS_MAX 64
#define LOGS_MAX ((USER_TOPICS + 1) * SPLIT_MAX + WAIT_TIERS)

/* ---- What is counted, to show that the rare paths happen ---- */

/* clang-format off */
#define TALLIES(X)                                                                              \
    X(JOBS, "jobs")                            X(DUPLICATES, "duplicates")                      \
    X(CONFLICTS, "conflicts")                  X(INVALID, "invalid records")                    \
    X(DELAYED, "delayed jobs")                 X(FLOODS, "floods")                              \
    X(FIRES, "schedule fires")                 X(ATTEMPTS, "attempts")                          \
    X(RETRIES, "retries")                      X(FALLBACKS, "fallback calls")                   \
    X(RECONCILES, "reconcile calls")           X(DOUBTED, "doubted, never tried")               \
    X(ABSENT, "absent, believed")              X(LATE_LANDINGS, "late landings")                \
    X(OVERRUNS, "overruns")                    X(CANCELS, "cancels")                            \
    X(ORDERED, "ordered attempts")             X(AT_CAP, "calls at a cap")                      \
    X(COMPENSATIONS, "compensations")          X(CATCH_UPS, "catch-up seeks")                   \
    X(REFUSALS, "claims refused")              X(WAITS, "moves to wait")                        \
    X(DEAD, "dead letters")                    X(REVIEWS, "review entries")                     \
    X(POISONED, "dead of crashes")             X(LATE_RESULTS, "late results")                  \
    X(VERDICTS, "verdicts")                    X(APPROVALS, "approvals")                        \
    X(PAUSES, "pauses")                        X(RELOADS, "reloads")                            \
    X(CRASHES, "crashes")                      X(STOPS, "clean stops")                          \
    X(FREEZES, "freezes")                      X(EVICTIONS, "sessions lost")                    \
    X(REBALANCES, "rebalances")                X(FAILED_COMMITS, "failed commits")              \
    X(FAILED_PUBLISHES, "failed publishes")    X(FALSE_FAILURES, "applied, told failed")        \
    X(LOST_BATCHES, "lost batches")            X(STRAY_BATCHES, "batches out of order")         \
    X(FULL_BATCHES, "Redis full")              X(RESTARTS, "Redis restarts")                    \
    X(FLUSHES, "Redis flushes")                X(ROLLBACKS, "Redis rollbacks")                  \
    X(EXPIRIES, "records expired")             X(CLOCK_JUMPS, "clock jumps")                    \
    X(TRUNCATIONS, "truncations")              X(SECOND_COPIES, "edge: second copy")   \
    X(VOID_BATCHES, "batches too late")        X(CLAIMED_AT_ONCE, "claimed all at once")        \
    X(UNTRIED, "claims untried")               X(MOVES, "partitions moved alone")               \
    X(DEPLOYS, "workers deployed")             X(HANDED_OVER, "jobs handed over")               \
    X(STRANDED, "dead after rollback")         X(AS_OLD_TYPE, "run as the old type")            \
    X(OLD_STEPS, "steps of another file")      X(NEW_LOGS, "new logs noticed")                  \
    X(CUT_LOGS, "cut logs noticed")            X(UNCLEAR_LOGS, "unclear logs noticed")      \
    X(UNRECORDED, "calls with no record")      X(LATE_CLAIMS, "late claims")                    \
    X(SHARD_LOSSES, "losses of one shard")     X(LOCKS, "locks of rivals")                      \
    X(PARKED, "jobs parked")                   X(VISITS, "parked jobs fetched")                 \
    X(BLOCKS, "keys blocked")                  X(DISCARDS, "blocks discarded")                  \
    X(ACCEPTED, "pending attempts")            X(POSTED, "results posted")                      \
    X(CANCELLED, "dropped as cancelled")       X(TOLD_CANCELLED, "told `cancelled`")            \
    X(SUPERSEDED, "superseded")                X(BUNDLES, "calls of several jobs")              \
    X(FULL_BUNDLES, "of those, full")          X(SPLITS, "of those, split")
/* clang-format on */

#define TALLY_ENUM(name, text) TALLY_##name,
enum tally { TALLIES(TALLY_ENUM) TALLY_COUNT };

/* ---- Faults. Each seed allows some, since a world in which all happen is too broken to reach the deep paths ---- */

enum fault {
    FAULT_CRASH,
    FAULT_STOP,
    FAULT_FREEZE,
    FAULT_REBALANCE,
    FAULT_KAFKA_CUT,
    FAULT_REDIS_CUT,
    FAULT_REDIS_FULL,
    FAULT_REDIS_RESTART,
    FAULT_REDIS_FLUSH,
    FAULT_REDIS_ROLLBACK,
    FAULT_CLOCK,
    FAULT_OUTAGE,
    FAULT_PAUSE,
    FAULT_RELOAD,
    FAULT_RETENTION,
    FAULT_MOVE,
    FAULT_LOG_LOSS,
    FAULT_DEPLOY,
    FAULT_STRIKES, /* Those above strike at a moment. The rest befall single messages. */
    FAULT_COMMIT = FAULT_STRIKES,
    FAULT_PUBLISH,
    FAULT_BATCH,
    FAULT_STRAY,
    FAULT_SLOW,
    FAULTS
};

/* ---- Operations, as an all-seeing judge knows them ---- */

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

struct attempt {
    struct attempt *earlier;  /* Of the same operation. */
    struct attempt *previous; /* Of the whole run. */
    struct op *op;
    struct process *process;
    struct job *job; /* NULL once the core has the result. */
    struct reading reading;
    bool reconcile, stubborn;
    bool retry, numbered; /* It must have taken a retry token; and it may have, as its number is above 1. */
    bool open;            /* For all that the fleet has been told, it may have taken effect. */
    bool lands;           /* It does take effect, at `lands_at`. */
    bool accepted;        /* The receiver works on it until `lands_at`, and says so if asked. */
    size_t dependency;
    struct grant grant;
    struct grant needs;    /* Of its call: the same, unless that is a bundle's. */
    struct bundle *bundle; /* Or NULL. */
    bool rides;            /* An earlier attempt of its bundle stands for the call. */
    bool split;            /* Its bundle failed as a whole, so it is not held against the job. */
    int64_t began, deadline, over, lands_at, spent;
    struct result result;
};

struct op {
    struct table_entry entry;
    struct op *previous;
    uint32_t number;
    unsigned char key[OPERATION_KEY_SIZE];
    const struct type_policy *type; /* NULL for a record that is invalid or matches nothing. */
    const char *id;
    size_t tenant;
    struct op **run;            /* The operations of its workflow run, by job type. */
    struct op *ahead;           /* The one before it with the same key, if its type is ordered. */
    struct op *behind;          /* And the one after. */
    struct op *twin;            /* What the other configuration makes of the same record. */
    struct op *written_as;      /* Itself, or the twin that the producer meant. */
    const struct setup *course; /* Of a run's first step: whose steps the run follows. */
    int64_t written, not_before, expires, fire_time;
    int64_t due; /* By `delay`. */
    bool poison, repeated, floods;
    enum { CANCEL_UNASKED, CANCEL_ASKED, CANCEL_PROMISED } cancel;

    size_t slot;                                  /* What it is superseded by. */
    int64_t last_written, raised, begun_or_ended; /* The last two are a millisecond late, or 0. */
    bool superseded;

    uint32_t copies, live_copies;
    uint32_t bodies_written, bodies_seen, bodies_in_conflict; /* A bit for each payload that producers gave it. */
    uint64_t fingerprints[2];
    uint32_t redrives; /* The highest that was published. */
    int64_t ended;     /* The highest redrive count with a durable ending; -1 if none. */
    bool done, rejected, dropped, discarded, vouched, reported, deleted, marked, undecided, second_copy;
    bool wanted;   /* Each copy was written while its job type was in a live configuration. */
    bool stranded; /* It was dead for want of one. */
    struct {
        const struct process *process;
        const struct job *job;
    } closer; /* Has a late result for its open entry, and has not yet said so. */

    struct attempt *attempts;
    struct grant grants[HOSTS_MAX]; /* Each host's claim that it has not used. */
    struct take *takes;
    bool unrecorded; /* It was allowed a call with no record. */
    int64_t stored, keep_until, lost;
    enum record_state state; /* These two are as last written to Redis. */
    bool pending;
};

/* ---- Kafka ---- */

struct copy {
    struct message message; /* Its first header is the reading. */
    struct log *log;
    struct op *op;
    struct reading parent;
    uint32_t number, redrives, hops;
    int64_t made; /* When its publisher let go of it. */
    bool parked;  /* It is in the parked topic, and `log` is its home. */
};

/* The log as a reader knows it. */
struct memory {
    uint32_t life; /* The log's, when it was last checked. */
    struct anchors anchors;
};

struct log {
    const char *topic;
    int32_t partition;
    size_t index;
    struct copy **copies;
    size_t count, capacity, passed;
    int64_t start, end, committed;
    struct buf metadata;
    struct memory memory; /* Saved with the commit. */
    uint32_t life;        /* How often it was replaced. */
    bool new_leader;      /* It was replaced by an election or a mirror, and not made anew. */
    uint32_t same_since;  /* A commit from this life on speaks of the records that it has now. */
    struct process *owner;
    uint32_t tenure;
};

struct cursor {
    int64_t offset; /* -1 while stopped. */
    int64_t ready, reached;
    size_t next;
};

struct holding {
    struct log *log;
    struct partition *partition; /* NULL if it is not held. */
    uint32_t tenure;
    struct memory memory;
    struct cursor cursors[READERS];
};

/* ---- Workers ---- */

enum membership { MEMBER_OUT, MEMBER_JOINING, MEMBER_IN };

/* One life of a worker. */
struct process {
    struct host *host;
    struct core *core; /* NULL once it has exited. */
    char name[16];
    int64_t clock; /* Its `now`, less the true time. */
    int64_t turn_at, frozen_until, heard, last_commit;
    int64_t last_batch[SIM_SHARDS_MAX], last_answer[SIM_SHARDS_MAX];
    uint32_t spins, calls, overruns;
    bool stopping, committing, parting, revoking;

    enum membership membership;
    uint32_t generation; /* As the broker has it. */
    uint32_t assigned;   /* The generation of its holdings, or 0. */
    int64_t heartbeat;
    struct holding holdings[LOGS_MAX]; /* In the order of sim.logs. */
    size_t rotation;

    struct edition *edition;
    struct shapes *shapes; /* What it was last told. */
    bool asks_for_ready;

    size_t parked_next, cancellations;
    bool awaits_parked;

    struct pause pause;
    int64_t paused_since; /* Or NEVER. */
    struct progress progress;
};

struct host {
    size_t index;
    struct process *process;
    struct edition *edition; /* Of its next process. */
    uint32_t lives;
    int64_t skew, kafka_cut_until, redis_cut_until;
};

/* ---- The world ---- */

/* Each is a server of its own. */
struct shard {
    struct redis_model *model, *snapshot;
    int64_t skew, snapshot_at, full_until, cut_until;
};

struct setup {
    struct policy policy;
    struct type_policy types[SIM_TYPES_MAX];
    struct dependency_policy dependencies[SIM_DEPENDENCIES];
    struct tenant_policy tenants[SIM_TENANTS];
    struct workflow_policy workflow;
    struct condition conditions[SIM_TYPES_MAX];
};

/* One of the two configurations of a seed with deploys. The first has every job type, and the judges go by it. */
struct edition {
    const struct setup *setup;
    const struct policy *policy; /* The latest: the setup's, or a reloaded copy. */
    int64_t first;               /* NEVER until a worker has had it. */
    int64_t live_since, live_until, ready_until;
};

/* How the second differs. */
enum change {
    CHANGE_NONE,
    CHANGE_ADD,   /* It lacks a job type, whose records it takes for unmatched, */
    CHANGE_SKIP,  /* or skips with a catch-all, */
    CHANGE_SPLIT, /* or runs as another type. */
    CHANGE_KEEP,  /* It keeps records for longer, or at all. */
    CHANGE_STEPS  /* Its workflow lacks a step, and that step's compensation. */
};

/* A run that is judged by promise 5: most of its jobs get nowhere, and nothing else is in the way of the rest. */
enum flood {
    FLOOD_NONE,
    FLOOD_TENANT,  /* They are one tenant's, which is paused or held to one slow call at a time, */
    FLOOD_TYPE,    /* or one job type's, */
    FLOOD_FAILING, /* or anybody's, and fail again and again. */
    FLOOD_CROWD,   /* They are those of more tenants than a tight build has cursors for, each held to one slow call, */
    FLOOD_BROKEN   /* or behind its own breaker. When that closes, they must not be held up either. */
};

enum plot { PLOT_NONE, PLOT_EXPIRY, PLOT_SLEEPER, PLOT_STRAGGLER, PLOT_OVERRUN, PLOT_TRIAL, PLOT_CROWD, PLOTS };

enum tracing { TRACE_NONE, TRACE_FOCUS, TRACE_ALL };

struct sim;
typedef void event_fn(struct sim *sim, struct process *process, void *data);

struct sim {
    uint64_t seed, random;
    int64_t now, origin; /* The origin is the true wall clock at time 0. */
    struct heap events;
    struct event *spare_events;
    uint64_t event_count;
    struct chunk *memory;
    uint64_t *tallies;
    uint64_t effects; /* A digest of them, */
    bool digesting;   /* if that is wanted. */

    enum tracing tracing;
    uint32_t focus; /* The number of the operation to trace, or that the failure is about; 0 is none. */
    char failure[512];
    bool finished;
    const char *wanted; /* Words for what the seed's world must have, or NULL. */
    bool skipped;       /* It lacked one, and was not run. */

    struct setup setup;
    const struct policy *policy; /* The setup's. */
    struct edition editions[2];
    enum change change;
    bool loses_logs;
    bool keeps_nothing; /* Some job types may have `keep: off`. */
    bool controls;      /* See controls.c. */
    int cancel_percent;
    enum flood flood;
    enum plot plot;
    bool hasty;      /* Most jobs have a short time to start, and records are soon forgotten. */
    bool calm;       /* No faults, */
    bool gentle;     /* or none that can cost a worker a result, or Redis a record. */
    bool smooth;     /* Nor can a commit, a publication or a write fail. */
    uint32_t faults; /* A bit for each that is allowed now. */
    int mishap_percent, sick_percent, dawdle_percent, ambushes;
    int64_t heals_at, skew_min, skew_max, outage_until[SIM_DEPENDENCIES];
    uint32_t pending; /* Jobs and verdicts that are yet to be written. */

    struct host hosts[HOSTS_MAX];
    size_t host_count;
    struct pause pause;
    bool paused;
    uint64_t trusted_epoch;
    struct recall recall;

    struct log logs[LOGS_MAX];
    size_t log_count;
    struct log parked;
    int32_t split;
    struct copy **copies;
    size_t copy_count, copy_capacity;
    uint32_t generation, tenures;
    bool rebalancing;
    struct envelope_space space;

    struct shard shards[SIM_SHARDS_MAX];
    uint32_t losses;        /* How often the first has lost data, */
    uint32_t days_repeated; /* and come back with a clock from before a midnight that had passed. */
    bool any_loss;
    struct buf answers;

    struct table op_table;
    struct op *ops;
    struct attempt *attempts;
    struct take *bundle_takes; /* Each `claim` is the key of a stand-in. */
    struct decision *decisions;
    uint32_t op_count;

    struct schedule schedule; /* Unused if it has no type. */
    struct progress progress;
    int64_t last_fire;
};

/* ---- world.c ---- */

/* Zeroed, and freed with the world. */
void *sim_alloc(struct sim *sim, size_t size);
struct bytes sim_keep(struct sim *sim, struct bytes bytes);
PRINTF_LIKE(2, 3) const char *sim_text(struct sim *sim, const char *format, ...);
/* With a process, the event is dropped if that has exited, waits while it is frozen, and is followed by a turn. */
void sim_at(struct sim *sim, int64_t time, event_fn *run, struct process *process, void *data);
/* How long one message takes. */
int64_t sim_latency(struct sim *sim);
/* `op` may be NULL. Only the first failure is kept. */
PRINTF_LIKE(3, 4) void sim_fail(struct sim *sim, const struct op *op, const char *format, ...);
/* Lines about no operation are always shown, and details only in a full trace. */
PRINTF_LIKE(4, 5)
void sim_print(struct sim *sim, const struct process *process, const struct op *op, const char *, ...);
#define TRACE(sim, ...) ((sim)->tracing != TRACE_NONE ? sim_print(sim, __VA_ARGS__) : (void)0)
#define DETAIL(sim, ...) ((sim)->tracing == TRACE_ALL ? sim_print(sim, __VA_ARGS__) : (void)0)
/* The caller has set `seed`, `tallies`, `tracing`, `focus` and `wanted`. Leaves `failure` and `focus`. */
void sim_run(struct sim *sim);

static inline int64_t draw(struct sim *sim, int64_t least, int64_t most)
{
    return least + random_upto(&sim->random, most - least);
}

static inline size_t draw_index(struct sim *sim, size_t count)
{
    return (size_t)draw(sim, 0, (int64_t)count - 1);
}

static inline bool chance(struct sim *sim, int percent)
{
    return draw(sim, 0, 99) < percent;
}

static inline bool allowed(const struct sim *sim, enum fault fault)
{
    return (sim->faults >> fault & 1U) != 0;
}

static inline bool mishap(struct sim *sim, enum fault fault)
{
    return allowed(sim, fault) && chance(sim, sim->mishap_percent);
}

static inline bool flood_fails(const struct sim *sim)
{
    return sim->flood == FLOOD_FAILING || sim->flood == FLOOD_BROKEN;
}

static inline void tally(struct sim *sim, enum tally which)
{
    sim->tallies[which]++;
}

static inline int64_t wall_clock(const struct sim *sim, const struct process *process)
{
    return sim->origin + sim->now + process->host->skew;
}

/* How many parked jobs a worker may have in memory. */
static inline uint32_t visitors_max(const struct sim *sim)
{
    return sim->policy->buffer_jobs / 8 + 1;
}

/* So little commit metadata that a checkpoint with lanes must give them up. */
static inline bool broker_takes_little(const struct sim *sim)
{
    return sim->seed % 16 == 5;
}

/* ---- setup.c ---- */

extern const char *const tenant_names[SIM_TENANTS];
extern const char *const user_topics[USER_TOPICS];
void setup_draw(struct sim *sim);
/* A copy at another address. `without` has a bit for each job type to leave out. */
struct setup *setup_copy(struct sim *sim, const struct setup *from, uint32_t without);

static inline const struct type_policy *type_in(const struct setup *setup, const struct type_policy *type)
{
    return policy_type(&setup->policy, bytes_of(type->name));
}

/* ---- deploy.c ---- */

void deploy_start(struct sim *sim);
/* The worker reads the state topic to its end. */
void deploy_tell(struct sim *sim, struct process *process);
/* Tells the others of a new process's configuration. Returns when it may begin. */
int64_t deploy_announce(struct sim *sim, struct process *process);
/* Gives some hosts the configuration that this one lacks, one after the other. */
void deploy_roll(struct sim *sim, const struct host *host);
/* The job type that the second configuration gives this one's records to, if that is another; or NULL. */
const struct type_policy *deploy_twin_type(const struct sim *sim, const struct type_policy *type);
/* Whether every worker has known, from then until now, that the first configuration is live. */
bool deploy_was_live(const struct sim *sim, int64_t since);

/* ---- controls.c, parked.c, cancels.c ---- */

void controls_draw(struct sim *sim);

/* Returns its offset. */
int64_t parked_append(struct sim *sim, struct copy *copy);
event_fn parked_follow;
/* Reads on at once, if the core waits for that. */
void parked_hurry(struct sim *sim, struct process *process);
void parked_fetch(struct sim *sim, struct process *process, struct fetch fetch);
/* NULL if no job is parked. */
const struct copy *parked_first_job(const struct sim *sim);

event_fn cancels_follow;
void cancels_consider(struct sim *sim, struct op *op);
void judge_cancelled(struct sim *sim, struct op *op);

/* ---- bundles.c ---- */

void bundles_draw(struct sim *sim);
void bundles_watch_take(struct sim *sim, const struct process *process, const struct batch_op *take,
                        struct grant grant);
void bundle_call(struct sim *sim, struct process *process, const struct call *call);
void bundle_cancel(struct sim *sim, struct bundle *bundle);
/* It has an entry with the reason `failed`. */
void judge_failed(struct sim *sim, struct op *op);

/* ---- latest.c ---- */

void judge_raise(struct sim *sim, const struct batch_op *raise);
void judge_overtaken(struct sim *sim, const struct attempt *attempt);
void judge_superseded(struct sim *sim, struct op *op);
/* At the end, for one that is superseded. */
void judge_survivor(struct sim *sim, const struct op *op);

/* ---- log_loss.c ---- */

void log_loss_strike(struct sim *sim);
/* Gives the core a partition at this commit, after a look at its log. */
void log_loss_assign(struct sim *sim, struct process *process, struct holding *holding, int64_t offset,
                     struct bytes metadata);
event_fn log_loss_survey;

/* ---- producer.c ---- */

void producer_start(struct sim *sim);
/* Also makes the other steps, if the type begins a workflow. */
struct op *op_new(struct sim *sim, const struct type_policy *type, size_t tenant, const char *id);
struct op *op_find(struct sim *sim, const unsigned char key[OPERATION_KEY_SIZE]);
struct op *op_named(struct sim *sim, const struct envelope *envelope);
/* Which of its operation's payloads this is, as a bit; 0 if no producer wrote it. */
uint32_t body_bit(struct bytes body);

/* ---- kafka.c ---- */

void kafka_start(struct sim *sim);
struct log *kafka_log(struct sim *sim, const char *topic, int32_t partition);
/* A lasting copy of the record, which is in no log yet. */
struct copy *kafka_copy(struct sim *sim, const struct message *message);
/* A partition of -1 is chosen by the key. */
void kafka_append(struct sim *sim, const char *topic, int32_t partition, struct copy *copy);
void kafka_publish(struct sim *sim, struct process *process, const struct effect *effect);
void kafka_seek(struct sim *sim, struct process *process, struct holding *holding, enum reader reader, int64_t offset);
/* Finds the reader's next record again. */
void kafka_locate(const struct log *log, struct cursor *cursor);
/* Offers what the readers have. True if the core learnt anything. */
bool kafka_read(struct sim *sim, struct process *process);
void kafka_truncate(struct sim *sim);
/* It borrows from its arguments. */
struct message kafka_as_read(const struct copy *copy, const struct reading *reading,
                             struct header headers[HEADERS_MAX]);
struct reading reading_of(const struct message *message);

/* ---- group.c ---- */

void group_join(struct sim *sim, struct process *process);
void group_rebalance(struct sim *sim);
/* One partition goes to another member, and the rest stay where they are. */
void group_move(struct sim *sim);
/* Tells the judges of the records that the commit has passed. */
void group_judge_commit(struct sim *sim, struct log *log);
void group_commit(struct sim *sim, struct process *process, struct commits *commits);
/* Gives up the partitions, then joins again or, if the process is stopping, exits. */
void group_revoke(struct sim *sim, struct process *process);
/* Call it when the process stops sending heartbeats. */
void group_silence(struct sim *sim, struct process *process);

/* ---- redis.c ---- */

void redis_send(struct sim *sim, struct process *process, struct batch *batch);
int64_t redis_clock(const struct sim *sim, uint32_t shard);
/* The shard has forgotten all that was written from `since` on. */
void redis_forgot(struct sim *sim, uint32_t shard, int64_t since);
/* What lets the process call for the operation now, which is then used up. */
struct grant redis_use_grant(struct process *process, struct op *op, int64_t deadline);
/* When the operation's record was last lost or expired; -1 if never. */
int64_t redis_lost_at(struct sim *sim, struct op *op);

/* ---- process.c ---- */

void process_start(struct sim *sim, struct host *host);
void process_wake(struct sim *sim, struct process *process, int64_t time);
void process_set_time(struct sim *sim, struct process *process);
event_fn process_stop;
void process_crash(struct sim *sim, struct process *process);
/* Frees the core. The host starts another process after a while. */
void process_exit(struct sim *sim, struct process *process);

/* ---- recall.c ---- */

void recall_tell(struct sim *sim, struct process *process);
event_fn recall_hear;

/* ---- effects.c ---- */

void effects_add(struct sim *sim, const struct process *process, const struct effect *effect);

/* ---- gateway.c ---- */

void gateway_call(struct sim *sim, struct process *process, const struct call *call);
/* These three are its steps. The first judges the call, and returns NULL if the run has failed. `needs` is a bundle's.
 */
struct attempt *gateway_admit(struct sim *sim, struct process *process, const struct call *call,
                              const struct grant *needs, bool rides);
/* Settles what becomes of it, and returns when its handler does. */
int64_t gateway_serve(struct sim *sim, struct attempt *attempt, bool sick);
void gateway_book(struct sim *sim, struct attempt *attempt, int64_t returns);
bool gateway_is_sick(struct sim *sim, size_t dependency);
void gateway_cancel(struct sim *sim, struct attempt *attempt);
/* PENSTOCK_DONE, PENSTOCK_REJECTED, PENSTOCK_PENDING for a request that is still to land, or PENSTOCK_ABSENT. */
enum penstock_outcome gateway_ledger(const struct sim *sim, const struct op *op);

/* ---- operator.c, leader.c, faults.c, plots.c ---- */

void operator_notice(struct sim *sim, struct copy *entry, const struct envelope *envelope);
bool operator_has_closed(const struct sim *sim, uint64_t entry);
void operator_pause(struct sim *sim, bool paused);
void operator_reload(struct sim *sim, bool generous);
/* Tells a process what the state topic says. */
event_fn operator_brief;

void leader_start(struct sim *sim);
void leader_mark(struct sim *sim, const struct message *message);

/* Sometimes changes the configuration and the faults that were drawn. */
void plot_draw(struct sim *sim);
/* The call has just begun, and its outcome is known. */
void plot_ambush(struct sim *sim, const struct attempt *attempt);
void faults_start(struct sim *sim);
/* The length of a rollback is the age of its snapshot; with 0 it uses the last one. */
void faults_plan(struct sim *sim, int64_t time, enum fault fault, struct host *host, int64_t length);
/* The process has just called or published, which is when a fault hurts most. */
void faults_tempt(struct sim *sim, struct process *process);

/* ---- promises.c ---- */

/* Whether Redis has lost the operation's record, or it has expired, since then. */
bool is_lost(struct sim *sim, struct op *op, int64_t since);
/* Fails unless the earlier attempt is known to have had no effect, or the later one is excused. */
void judge_against(struct sim *sim, const struct attempt *attempt, struct attempt *earlier, const char *harm);

void judge_call(struct sim *sim, struct attempt *attempt, const struct call *call);
void judge_result(struct sim *sim, const struct attempt *attempt);
void judge_write(struct sim *sim, struct op *op, struct bytes before, const struct record *record);
/* When a dead or review entry is made, and when Kafka has it. */
void judge_entry(struct sim *sim, const struct process *process, const struct copy *entry,
                 const struct envelope *envelope, const struct message *job);
void judge_filed(struct sim *sim, const struct copy *entry, const struct envelope *envelope);
void judge_passed(struct sim *sim, const struct copy *copy);
void judge_ending(struct sim *sim);

/* ---- runs.c ---- */

void judge_step(struct sim *sim, const struct op *op);
/* A step's record is being published. */
void judge_course(struct sim *sim, const struct op *op, const struct envelope *envelope);
void judge_sequel(struct sim *sim, const struct op *op);

/* ---- changes.c ---- */

void judge_twin(struct sim *sim, const struct attempt *attempt);
void judge_drop(struct sim *sim, const struct op *op);
void judge_unmatched(struct sim *sim, const struct process *process, const struct copy *entry);

/* ---- limits.c ---- */

void judge_concurrency(struct sim *sim, const struct attempt *attempt);
/* True if the worker holds nothing. */
bool judge_gauges(struct sim *sim, struct process *process);
void judge_rates(struct sim *sim);

#endif
