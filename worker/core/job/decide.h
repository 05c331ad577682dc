/* decide.h: what comes next for a job. job_decide() is asked when the job is admitted, when its timer comes, when its
 * call has an outcome, and when a save or a publication is answered. job_apply() then does as it says. The decision is
 * pure: it changes nothing, and sees only the job and the view.
 *
 * It is not asked on the way from STEP_QUEUE to the call. Nor is it asked about a job that has nothing in flight when
 * the worker stops, which leaves the job waiting, or when its partition is revoked, which frees it.
 *
 * What a job knows may be stale. That is safe, because each step that matters (a claim, an ending, a move) rests on a
 * compare-and-set of its record. When that fails, the job learns what is there and is decided again. */
#ifndef PENSTOCK_DECIDE_H
#define PENSTOCK_DECIDE_H

#include "core/job/job.h"

/* The tiers of the wait topic to which a job moves to make room. */
#define EVICTION_TIER_MIN 1
#define EVICTION_TIER_MAX 4

enum step_kind {
    /* These change only the job, which is then decided again at once. */
    STEP_TAKE_OVER,      /* Another copy's call gave no result, so its effect is unknown. */
    STEP_ASSUME_ATTEMPT, /* It is in doubt, so the same goes for a call that may have been made. */
    STEP_TAKE_RESULT,    /* A result was posted for it. */
    STEP_YIELD_TO_COPY,  /* A later record of its operation supersedes it, and will have the record in Redis. */
    STEP_END_UNRECORDED, /* With `keep: off`: it is done, and Redis is not told. */
    STEP_FILL_OUTBOX,    /* List what its ending must publish. */
    STEP_MOVE,           /* List a copy for the wait topic, or for the ready topic if `wake_wall` has come. */
    STEP_PARK,           /* List a copy for its line in the parked topic, to be visited at `wake_wall`. */
    STEP_MARK,           /* The same, to say that it may be started. It then goes on. */

    /* After these it is decided again when the thing named has happened. */
    STEP_WAIT,    /* For `wait`, or until `until_mono`. */
    STEP_QUEUE,   /* For the budget if it is a retry, a slot, a claim and a call. Or until `until_mono`. */
    STEP_SAVE,    /* For Redis's answer to `save`. */
    STEP_PUBLISH, /* For Kafka's answer to the next item of its outbox. */

    /* After these it is gone. */
    STEP_FINISH, /* Its offset may be committed. */
    STEP_LET_GO  /* The partition's next owner reads it again. */
};

struct step {
    enum step_kind kind;
    enum wait_reason wait;
    enum save_kind save;
    struct ending_plan ending; /* For SAVE_ENDING and SAVE_DONE. */
    int64_t until_mono, wake_wall;
};

struct step job_decide(const struct job *job, const struct view *view);

#endif
