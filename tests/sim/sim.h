/* sim.h: the state of a made-up world that holds a fleet of production cores, and the means to draw, wait and trace in
 * it. README.md has a map of the folders. Times are true milliseconds since the run began, which no worker knows. */
#ifndef PENSTOCK_SIM_H
#define PENSTOCK_SIM_H

#include "base/digest.h"
#include "base/heap.h"
#include "model/shard.h"
#include "schedule/plan.h"
#include "tests/sim/ops.h"
#include "tests/sim/tallies.h"

#define SECOND INT64_C(1000)
#define MINUTE (60 * SECOND)
#define DAY (1440 * MINUTE)

#define BUNDLE_SEEDS 1000000   /* Those above this have job types with `batch`, */
#define LIVE_CAP_SEEDS 2000000 /* and those above this have a live limit, with `batch` in one of three. */
#define SIM_SHARDS_MAX 4
#define SIM_TYPES_MAX 10
#define SIM_TENANTS 5
#define UNNAMED_TENANT 3 /* Its place in tenant_names. */
#define CROWD_TENANTS 4  /* The first so many. */
#define SIM_DEPENDENCIES 3
#define USER_TOPICS 3
#define PARTITIONS_MAX 3 /* Partitions of a user's topic, or of the ready topic. */
#define HEADERS_MAX 64
#define LOGS_MAX ((USER_TOPICS + 1) * PARTITIONS_MAX + WAIT_TIERS)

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

/* ---- Kafka ---- */

/* One record. Each that a worker publishes has the reading that it was made from as its parent. */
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
struct log_memory {
    uint32_t life; /* The log's, when it was last checked. */
    struct anchors anchors;
};

struct log {
    const char *topic;
    int32_t partition;
    size_t index;
    struct copy **copies;
    size_t count, capacity;
    size_t passed; /* How many of them the judges know to be committed. */
    int64_t start, end, committed;
    struct buf metadata;
    struct log_memory memory; /* Saved with the commit. */
    uint32_t life;            /* How often it was replaced. */
    bool new_leader;          /* It was replaced by an election or a mirror, and not made anew. */
    uint32_t same_since;      /* A commit from this life on speaks of the records that it has now. */
    struct process *owner;
    uint32_t tenure;
};

/* Where one reader is in one log. */
struct cursor {
    int64_t offset;  /* -1 while stopped. */
    int64_t ready;   /* When its seek is over. */
    int64_t reached; /* The log's end as the core was last told it; or -1. */
    size_t next;     /* An index into the log's copies. */
};

/* A partition as one process has it. */
struct holding {
    struct log *log;
    struct partition *partition; /* NULL if it is not held. */
    uint32_t tenure;
    struct log_memory memory;
    struct cursor cursors[READERS];
};

/* ---- Workers ---- */

enum membership { MEMBER_OUT, MEMBER_JOINING, MEMBER_IN };

/* A live `concurrency`, which lies over one of the configuration's limits. */
struct live_cap {
    enum live_kind kind;
    const char *name;
    const struct limit_policy *over; /* NULL in a seed that has none. */
    uint32_t value;                  /* 0 while it is not set. */
};

/* One life of a worker. */
struct process {
    struct host *host;
    struct core *core; /* NULL once it has exited. */
    char name[16];
    int64_t clock; /* Its `now`, less the true time. */
    int64_t turn_at, frozen_until, last_commit;
    int64_t heard; /* When it sent the last batch that the first shard ran. */
    int64_t last_batch[SIM_SHARDS_MAX], last_answer[SIM_SHARDS_MAX];
    uint32_t spins, calls, overruns;
    bool stopping, committing;
    bool parting;  /* It waits for the core to release its partitions. */
    bool revoking; /* It has given them up, and has not yet joined again. */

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

    struct live_cap live_cap;
    int64_t cap_heard;    /* When that last changed, */
    int64_t cap_reported; /* and when Redis first ran a batch that was sent after that; or NEVER. */

    struct pause pause;
    int64_t paused_since; /* Or NEVER. */
    struct progress progress;
};

/* A machine, which starts one process after another. */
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
    bool controls;      /* It has the features that control one job. */
    int cancel_percent;
    enum flood flood;
    enum plot plot;
    bool hasty;           /* Most jobs have a short time to start, and records are soon forgotten. */
    bool calm;            /* No faults, */
    bool gentle;          /* or none that can cost a worker a result, or Redis a record. */
    bool smooth;          /* Nor can a commit, a publication or a write fail. */
    uint32_t faults;      /* A bit for each that is allowed now. */
    int mishap_percent;   /* Of messages that an allowed fault befalls. */
    int sick_percent;     /* Of calls that fail, */
    int dawdle_percent;   /* and of those that may take until their deadline. */
    int ambushes;         /* How many more times a fault may follow close on a call or a publication. */
    int64_t heals_at;     /* No fault begins after this, */
    int64_t struck_until; /* but one may last until this. */
    int64_t skew_min, skew_max, outage_until[SIM_DEPENDENCIES];
    uint32_t awaited; /* Jobs, verdicts and the like that are yet to come. The run does not end before them. */

    struct host hosts[HOSTS_MAX];
    size_t host_count;
    struct pause pause;
    bool paused;
    struct live_cap live_cap;
    uint64_t trusted_epoch;
    struct recall recall;

    struct log logs[LOGS_MAX];
    size_t log_count;
    struct log parked;
    int32_t partitions; /* Of each user's topic. */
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

/* ---- run.c and effects.c ---- */

/* The caller has set `seed`, `tallies`, `digesting`, `tracing`, `focus` and `wanted`. Leaves `failure` and `focus`. */
void sim_run(struct sim *sim);
void effects_add(struct sim *sim, const struct process *process, const struct effect *effect);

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
/* Moves the clock to the next event, and runs that. */
void sim_step(struct sim *sim);
void sim_free_memory(struct sim *sim);

/* ---- Drawing. Each draw changes all that follow, so a judge never draws ---- */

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

/* ---- Looking ---- */

extern const char *const tenant_names[SIM_TENANTS];

static inline const struct type_policy *types_end(const struct sim *sim)
{
    return sim->setup.types + sim->policy->type_count;
}

static inline void tally(struct sim *sim, enum tally which)
{
    sim->tallies[which]++;
}

static inline int64_t wall_clock(const struct sim *sim, const struct process *process)
{
    return sim->origin + sim->now + process->host->skew;
}

static inline double in_seconds(int64_t ms)
{
    return (double)ms / SECOND;
}

/* From Kafka. */
static inline bool is_cut_off(const struct sim *sim, const struct process *process)
{
    return process->host->kafka_cut_until > sim->now;
}

/* By Kafka. */
static inline bool is_heard(const struct sim *sim, const struct process *process)
{
    return process->core != NULL && process->frozen_until <= sim->now && !is_cut_off(sim, process);
}

static inline struct copy *source_of(const struct sim *sim, const struct attempt *attempt)
{
    return sim->copies[attempt->reading.copy];
}

static inline struct copy *parent_of(const struct sim *sim, const struct copy *copy)
{
    return sim->copies[copy->parent.copy];
}

static inline uint32_t shard_of_op(const struct sim *sim, const struct op *op)
{
    return shard_of(op->key, sim->policy->shards);
}

/* The job type of that name in this configuration, or NULL. */
static inline const struct type_policy *type_in(const struct setup *setup, const struct type_policy *type)
{
    return policy_type(&setup->policy, bytes_of(type->name));
}

#endif
