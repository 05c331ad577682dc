/* catch_up.h: steers the catch-up reader among the cursors that are behind, and ends those that have caught up. */
#ifndef PENSTOCK_CATCH_UP_H
#define PENSTOCK_CATCH_UP_H

#include "core/read/cursor.h"

void catch_up_steer(struct core *core);
/* Whether the catch-up reader has a hungry cursor ahead of it, other than this one. */
bool catch_up_wants_more(const struct core *core, struct partition *partition, const struct cursor *except);

#endif
