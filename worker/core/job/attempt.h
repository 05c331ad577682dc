/* attempt.h: one call of a handler or reconciler, from its claim until it returns. */
#ifndef PENSTOCK_ATTEMPT_H
#define PENSTOCK_ATTEMPT_H

#include "core/job/job.h"
#include "core/parts.h"

struct attempts *attempts_new(void);
void attempts_free(struct attempts *attempts);

/* With `keep: off`, a user's record that nobody has touched is called without one. */
bool attempt_needs_record(const struct job *job);
/* Settles what the call will be, and gives the record that claims it, which borrows from the job. */
void attempt_plan(struct core *core, struct job *job, struct record *claim);
/* That record again. */
void attempt_write_claim(const struct core *core, const struct job *job, struct record *record);
/* Asked when the claim is granted. That took time, perhaps a long one if the process was frozen. */
bool attempt_may_start(const struct core *core, const struct job *job);
void attempt_start(struct core *core, struct job *job);
/* The claim is over without a call. */
void attempt_forget(struct core *core, struct job *job);
/* The timer of a job in JOB_CALLING has come. */
void attempt_time_is_up(struct core *core, struct job *job);

/* Cancels calls that must not go on, because the worker is stopping or Redis is silent. */
void attempts_cancel_all(struct core *core);
void attempts_mind_silence(struct core *core);
bool attempts_next_effect(struct core *core, struct effect *out);
/* The latest deadline that any claim has had. */
int64_t attempts_latest_deadline_mono(const struct attempts *attempts);

#endif
