/* commit.h: when checkpoints are committed, and the rule that a job starts only under one that was committed lately.
 * The horizon runs a margin ahead of the jobs, so that in steady flow nothing waits for a commit. */
#ifndef PENSTOCK_COMMIT_H
#define PENSTOCK_COMMIT_H

#include "core/parts.h"

struct committer *committer_new(void);
void committer_free(struct committer *committer);

/* Notes that the job has left its queue, so that the next horizon covers it. Returns whether it may start now. */
bool commit_take(struct core *core, struct job *job);
/* Something changed that the next owner should know. */
void commit_soon(struct core *core, struct partition *partition);
void commit_now(struct core *core, struct partition *partition);
/* Commits now, with a horizon above the job. Success wakes the partition's jobs that wait for WAIT_LEASE. */
void commit_await(struct core *core, struct job *job);
/* False only for a user's record that is above the committed horizon, and was never claimed. */
bool commit_covers(const struct job *job);

/* Commits have been failing, or have gone unanswered, for longer than any should take. */
bool commit_is_overdue(const struct core *core);

void commit_advance(struct core *core);
bool commit_next_effect(struct committer *committer, struct effect *out);
const struct commit *commit_for_the_last_time(struct core *core, struct partition *partition);

#endif
