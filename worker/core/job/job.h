/* job.h: a job, in parts. Anyone may read a part; each says who writes it. */
#ifndef PENSTOCK_JOB_H
#define PENSTOCK_JOB_H

#include "base/heap.h"
#include "base/list.h"
#include "base/table.h"
#include "core/job/doubt.h"
#include "model/batch.h"
#include "model/envelope.h"
#include "model/fact.h"
#include "model/parked.h"

/* phase.c has the table of moves between these. */
enum job_phase {
    JOB_NEW,        /* Just read. */
    JOB_WAITING,    /* For what its `wait` says. */
    JOB_STARVED,    /* Every retry waits here for its turn at the retry budget, usually for no time. */
    JOB_QUEUED,     /* In its lane, for a slot and its limits. */
    JOB_GATED,      /* It has a slot, and needs a commit that covers its offset. */
    JOB_CLAIMING,   /* Redis is being asked for its record and permits. */
    JOB_READY,      /* It was claimed ahead, and waits for a slot. */
    JOB_CALLING,    /* Its handler or reconciler is running. */
    JOB_OVERRUN,    /* The call was cancelled and has not returned. It keeps its slot, and a successor goes on. */
    JOB_SAVING,     /* Redis is being told, or asked, about its record. */
    JOB_PUBLISHING, /* Kafka is being sent the next item of its outbox. */
    JOB_GONE,
    JOB_PHASES
};

enum wait_reason {
    WAIT_NOTHING,  /* It is not in JOB_WAITING. */
    WAIT_PARKED,   /* The parked topic must be read as far as its own record, or its partition's assignment. */
    WAIT_KEY,      /* An earlier job with its key has not ended. */
    WAIT_DUE,      /* It is delayed. */
    WAIT_BACKOFF,  /* It is too soon after its last call. */
    WAIT_PENDING,  /* The receiver has accepted it, and has not finished. */
    WAIT_DOUBT,    /* An attempt that left no record may still be running. */
    WAIT_COPY,     /* Another copy of it is being called. */
    WAIT_LEASE,    /* A commit must show that the partition is still ours, or cover the job. */
    WAIT_STORE,    /* Redis has not answered yet. */
    WAIT_TOPIC,    /* Kafka did not take what it published. */
    WAIT_STOPPING, /* The worker is stopping, and leaves it to the next owner. */
    WAIT_REASONS
};

/* What it was read with. Admission writes it, and it never changes. */
struct job_input {
    unsigned char key[OPERATION_KEY_SIZE];
    struct bytes id, topic;
    struct message message;
    struct envelope *carried; /* NULL if it was read from a user's topic. */
    int64_t since_wall;       /* When it was written, or fell due. */
    int64_t wake_wall;        /* It does not start before this; or 0. */
    int64_t expires_wall;     /* Its deadline, or NEVER. */
    int64_t admitted_mono;
    int64_t size;
    uint64_t order; /* The same for the jobs of one ordered key. */
    int32_t first_partition;
    bool ordered;
    bool begins_run; /* It is no later step of a workflow. */
    bool foreign;    /* It is another configuration's: its envelope says what it is, and not its lane. */
    bool early;      /* It was sent here as due, by a worker whose clock is ahead of ours. */
};

enum key_place { KEY_NONE, KEY_FIRST, KEY_BEHIND };

/* Whether it is to make room by moving to the wait or parked topic. */
enum eviction {
    EVICTION_NONE,
    EVICTION_BRIEF, /* What it waits for will soon pass, or has a time of its own. */
    EVICTION_HELD   /* A pause, a breaker or the retry budget holds it, for nobody knows how long. */
};

/* Where it stands among other jobs. read/ and dispatch/ write it. */
struct job_position {
    struct lane *lane;
    struct list in_lane;
    struct partition *partition; /* NULL once it is no longer ours to finish. */
    uint64_t number;             /* In that partition's open offsets. */
    uint64_t serial;             /* Rises with each admission. It is also the token of the job's claims. */
    int64_t offset, range_end;   /* Where it was read, and the end of the cursor's range that it was in. */
    struct list in_key;          /* A ring of the jobs with its key. */
    struct table_entry key_entry;
    uint32_t extra_bytes, output_bytes; /* What it has gained since it was read, as the buffer has it. */
    enum key_place key_place;
    enum eviction eviction : 8; /* A job's size counts against the buffer. */
    bool has_turn;              /* The retry budget has let it into the queue. */
};

struct ending_plan {
    enum record_state state; /* RECORD_NONE: no plan. */
    enum reason reason;
};

enum unsaved {
    UNSAVED_NOTHING,
    UNSAVED_RECORD, /* The record is ahead of Redis. */
    UNSAVED_DONE    /* A call took effect. */
};

/* What Redis has of the job's calls. */
enum footprint {
    FOOTPRINT_RECORD, /* Each call, if there was any, has left a record. */
    FOOTPRINT_NONE,   /* With `keep: off`: its first has left none, so the checkpoint must put the job in doubt. */
    FOOTPRINT_COMING  /* The same, but a late claim is on its way. */
};

/* What Redis has been told of the permits that its operation holds while it is pending. */
enum permits { PERMITS_UNTOLD, PERMITS_HELD, PERMITS_RETURNED };

/* What is known about its operation. Calls' outcomes, Redis's answers and doubt write it. */
struct job_knowledge {
    struct record record; /* It owns its error and output. */
    struct bytes stored;  /* What we take Redis to hold, */
    char stored_room[48]; /* which is here unless it is long. */
    struct doubt doubt;
    struct bytes steps;         /* Its run's, if they are neither those that it carries nor this worker's. Owned. */
    struct bytes history;       /* As attempt_log.h writes it. Owned. */
    struct ending_plan decided; /* By a call or a verdict. It stands unless another copy got there first. */
    enum unsaved unsaved;
    enum footprint footprint;
    enum permits permits;
    bool history_unsaved;
    bool touched;    /* Reading the job again would not give all of this back. */
    bool recordless; /* It changes nothing in Redis: invalid, unmatched, a conflict, or only passing through. */
};

enum save_kind {
    SAVE_CHECK,  /* Only learn whether the record is still what we think. */
    SAVE_RECORD, /* This and the next are written only if it is. */
    SAVE_ENDING,
    SAVE_DONE,    /* Written whatever is there. */
    SAVE_SENT,    /* Clear the unsent mark. */
    SAVE_PERMITS, /* These two leave the record alone. */
    SAVE_LATEST
};

/* Its last request to Redis, other than a claim. store/ writes it. */
struct job_save {
    enum save_kind kind;
    struct ending_plan ending;
    int64_t void_redis; /* Redis must refuse it from then on; or 0. */
};

/* What another configuration began the job as. It owns all four. */
struct job_alias {
    struct bytes type, tenant, id, record;
};

/* What follows from Kafka's having refused the job as too large. */
enum record_fit {
    FIT_WHOLE,
    FIT_STAYS,        /* It spends its waits in memory. */
    FIT_WITHOUT_VALUE /* What is published says where the value is. */
};

/* What others must hear before it may go. outbox.c writes it. */
struct job_outbox {
    uint64_t closes;       /* The entry that its late result closes, or 0. */
    int64_t wake_wall;     /* When a move is to bring it back. */
    struct job_alias *as;  /* What a move is to make of it, or NULL. */
    uint16_t publications; /* A bit for each that is still to do. */
    enum record_fit fit;
    bool filled;
    bool ours; /* Its ending is this job's doing, and not a copy's. */
};

enum call_kind { CALL_FIRST, CALL_RETRY, CALL_RECONCILE };

/* bundle.h explains the last two. */
enum __attribute__((packed)) call_role { CALLED_ALONE, CALLED_IN_BUNDLE, CALLED_FOR_BUNDLE };

/* The claim or call in progress. attempt.c writes it, once the scheduler has chosen the target. */
struct attempt {
    enum call_kind kind;
    enum call_role role;
    uint8_t target;
    bool handed_over; /* The caller has taken the effect. */
    bool cancelled;
    bool uncapped;        /* It asks about a pending job, under the permits which that holds. */
    bool keeps_permits;   /* It has ended as pending, and keeps its permits until the operation holds its own. */
    uint16_t bundle_most; /* Not 0: its bundle was split, and its later ones have this many jobs at most. */
    uint32_t claim_ms;    /* From its start until the call. */
    int64_t started_mono, deadline_mono;
    int64_t tokens, cost;  /* Reserved. */
    struct breaker *trial; /* The open one that it is the trial call of, or NULL. */
    struct bytes body;     /* A workflow step's. */
    union {
        void *user;
        struct bundle *bundle; /* With CALLED_IN_BUNDLE. */
    };
};

/* Only a job that can be parked has this. park/ writes it. */
struct job_place {
    struct parked_place at;
    struct bytes topic; /* These two are its home, where it was read. */
    int32_t partition;
    enum {
        PLACE_READ,     /* It was read from its home. */
        PLACE_VISITING, /* It was fetched from its line, where it still is. */
        PLACE_MARKED    /* And its record there says that it may have been started. */
    } how;
    int64_t written_end; /* Just past the last record that it wrote to the parked topic; or 0. */
    struct job *job;
    struct list visitor;          /* In parking.visitors. */
    enum penstock_outcome result; /* That was posted for it, or PENSTOCK_UNKNOWN. */
    int64_t result_redrives;
    struct bytes output; /* Owned. */
};

/* Only a job that can be superseded has this. supersede.c writes it, and merge.c the last two. */
struct job_latest {
    unsigned char key[OPERATION_KEY_SIZE];
    struct latest own;
    enum {
        LATEST_UNASKED,
        LATEST_STANDS, /* It was the latest when Redis was last asked. */
        LATEST_BEATEN,
        LATEST_BEATEN_BY_COPY /* By a later record of its own operation. */
    } standing;
    bool sends_for_another; /* The job's record is an earlier copy's ending until that is sent, */
    struct record aside;    /* and its own waits here, without error or output. */
};

struct job {
    struct list link; /* In the queue of its phase. */
    struct heap_node timer;
    enum job_phase phase;
    enum wait_reason wait;
    uint8_t tries; /* In a row, of a look at another copy or of a publication. */

    struct job_input input;
    struct job_position position;
    struct job_knowledge known;
    struct job_save save;
    struct job_outbox outbox;
    struct attempt attempt;
    struct job_place *place;
    struct job_latest *latest;
};

/* Nothing is in flight for it, so a revoke can free it at once. */
static inline bool job_is_idle(const struct job *job)
{
    return job->phase <= JOB_QUEUED;
}

/* It has no offset in its partition, and takes no part in the checkpoint. */
static inline bool job_is_visitor(const struct job *job)
{
    return job->place != NULL && job->place->how != PLACE_READ;
}

/* Its record may have moved on since it was fetched. */
static inline bool job_has_result(const struct job *job)
{
    return job->place != NULL && job->place->result != PENSTOCK_UNKNOWN && record_has_begun(&job->known.record) &&
           fact_is_about(job->place->result_redrives, &job->known.record);
}

/* Nobody has tried it, or decided about it. */
static inline bool job_is_unstarted(const struct job *job)
{
    return !record_has_begun(&job->known.record) && job->known.record.redrives == 0;
}

/* Starts loading the job behind this member of a queue. A job that has waited at all has left the CPU's cache. */
static inline void job_prefetch(const struct list *link)
{
    prefetch((const char *)link - offsetof(struct job, link), sizeof(struct job));
}

/* These three copy what they are given. A cancellation, once known, stays. */
void job_set_record(struct job *job, const struct record *record);
void job_set_stored(struct job *job, struct bytes packed);
void job_set_error(struct job *job, struct bytes error);
/* Redis has just taken this write, or with FOOTPRINT_NONE has let the call go ahead without it. */
void job_adopt_record(struct job *job, const struct record *record, enum footprint footprint);
void job_end_without_record(struct job *job, enum record_state state, enum reason reason);
/* Redis holds, or may hold, a claim of this job's that led to no call. */
void job_take_back_claim(struct job *job);

#endif
