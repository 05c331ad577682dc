/* job_history.h: a job's last attempts, for people. No decision rests on them. */
#ifndef PENSTOCK_JOB_HISTORY_H
#define PENSTOCK_JOB_HISTORY_H

#include "core/job/job.h"
#include "core/parts.h"

/* The attempt has ended so. One that is done at once is not worth a byte. */
void history_note(const struct core *core, struct job *job, const struct attempt *attempt, const struct result *result);
/* The record says that another copy is being called, and that call's time is over. */
void history_note_lost_call(struct job *job, const struct view *view);

/* Takes in what Redis had. If Redis lacks some of the result, it is unsaved. */
void history_merge(struct job *job, struct bytes stored, bool overwritten);

/* Whether the record tells of attempts that it lacks. */
bool history_has_gaps(const struct job *job);

#endif
