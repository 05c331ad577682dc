/* backpressure.h: what gives way when a job type's part of the buffer is full.
 * Stuck keys give way before all else; see stuck_keys.h. Then:
 * First, a lane that holds too much falls behind: its excess goes back to the log, where it already is.
 * Second, jobs that cannot run move to the wait topic. Third, a whole crowd of lanes falls behind.
 * Failing all that, the caller stops reading for that job type. */
#ifndef PENSTOCK_BACKPRESSURE_H
#define PENSTOCK_BACKPRESSURE_H

#include "core/read/cursor.h"

/* Tries to free some of what the type holds. Returns whether there is then room for `size`. */
bool type_make_room(struct core *core, struct job_type *type, int64_t size);
bool cursor_has_room(const struct core *core, const struct cursor *cursor);
/* Whether it has enough room to be worth a trip of the catch-up reader. */
bool cursor_is_hungry(const struct core *core, const struct cursor *cursor);
/* Whether it is worth one all the same, as its partition has no job in memory. */
bool cursor_is_owed(const struct core *core, const struct partition *partition, const struct cursor *cursor);
/* For one that is behind and not hungry. Returns when to try again, or NEVER if it is only waiting its turn. */
int64_t cursor_make_room(struct core *core, const struct partition *partition, const struct cursor *cursor);
/* Whether its own pause or breaker holds the lane. What holds the whole job type is met by not reading. */
bool lane_is_shut(const struct core *core, const struct lane *lane);

/* The job types of a group have a lane each, and one order. If one fell behind, the others would overtake it. */
bool lane_must_keep_up(const struct partition *partition, const struct lane *lane);

/* Gives the job up, for the cursor to read again. Call it for the newest first, and then sort the cursor's ranges. */
bool job_may_return_to_log(const struct core *core, const struct job *job);
void job_return_to_log(struct core *core, struct job *job, struct cursor *cursor);

#endif
