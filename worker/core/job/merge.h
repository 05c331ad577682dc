/* merge.h: what a job makes of another copy's record. Within one epoch Redis is right. Across epochs either may be
 * ahead, and whatever cannot be told apart is unknown. These change only the job. */
#ifndef PENSTOCK_MERGE_H
#define PENSTOCK_MERGE_H

#include "core/job/job.h"

/* Redis holds `found`, which is not what the job expected. */
void merge_found(struct job *job, const struct view *view, struct bytes found, bool owner_alive);
/* The ending in its record is an earlier copy's, which was superseded. The job goes on once that is sent. */
bool merge_sends_for_another(const struct job *job);
/* Gives such a job its own record back. Its next request to Redis finds the ending as sent, and overrules it. */
void merge_resume(struct job *job);
/* The record says that another copy is being called, and that call's time is over. */
void merge_take_over(struct job *job, const struct view *view);
/* A call took effect, and this is the record that its `done` replaces. A run that was rejected meanwhile stays so. */
void merge_displaced(struct job *job, struct bytes found);

#endif
