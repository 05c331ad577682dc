/* stuck_keys.h: an ordered key is stuck while its first job fails or hangs, and the jobs behind it only fill the
 * buffer. With `order` as a map they are parked. With plain `order: key` their lane is jammed in that partition: it
 * gives them back to the log, and reads no more there until the first job has ended. */
#ifndef PENSTOCK_STUCK_KEYS_H
#define PENSTOCK_STUCK_KEYS_H

#include "core/dispatch/lane.h"

/* For the first job of its key. */
bool key_is_stuck(const struct core *core, const struct job *first);

/* Acts if such keys hold much of what the lane does, or with no lane, the type. Returns when to ask again. */
int64_t stuck_keys_make_room(struct core *core, struct job_type *type, struct lane *only);

/* For a lane that floods and must not fall behind: parks all but its oldest `keep`. */
void stuck_keys_park_excess(struct core *core, struct lane *lane, int64_t keep);

#endif
