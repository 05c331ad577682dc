/* view.h: all that a decision about one job may know of the rest of the worker. It holds for one moment. */
#ifndef PENSTOCK_VIEW_H
#define PENSTOCK_VIEW_H

#include "core/clocks.h"
#include "model/policy.h"

/* Whether the job's partition is ours. */
enum tenure {
    TENURE_HELD,   /* A recent commit succeeded, so the group cannot have given it away yet. */
    TENURE_UNSURE, /* None has of late. This worker may have been frozen or cut off. */
    TENURE_LOST
};

/* What a partition's last owner left in its checkpoint. */
struct handover {
    int64_t assigned_mono; /* It began no call after this. */
    uint64_t epoch;
    int64_t since_redis; /* None of the jobs that it left unfinished had ended before this. */
};

/* What the parked topic says of a job that can be parked. */
enum line_standing {
    LINE_FREE,
    LINE_UNREAD, /* It has not been read since the job's partition was assigned. */
    LINE_BEHIND, /* An earlier job of its key is parked, or blocks the key. */
    LINE_PARKED  /* It has the job already. */
};

struct view {
    const struct clocks *now;
    const struct type_policy *policy;
    uint64_t epoch; /* Redis's, or 0 until it has answered. */
    int64_t epoch_learnt_mono;
    uint64_t worker;
    int64_t shut_until_mono; /* For a job that is to make room: when its breaker lets a trial through; or 0. */
    enum tenure tenure;
    bool covered; /* A next owner would know that it may have been touched. Only job_proceed() sets this. */
    bool stopping;
    bool confirmed;     /* Redis has just said what the job's record is. */
    bool doubt_weighed; /* STEP_ASSUME_ATTEMPT has just been taken. */

    /* These, only for a job that can be parked. Only job_proceed() sets them. */
    enum line_standing line;
    bool may_park;      /* There is room. */
    bool has_result;    /* One was posted for it. */
    int64_t parked_end; /* That topic has been read up to here. */

    /* These, only for a job that somebody else may have started, while its partition is ours. */
    bool has_rivals; /* Perhaps as another job type. */
    struct handover handover;
    int64_t keep_ms; /* The least that they may have kept its record for. */
};

#endif
