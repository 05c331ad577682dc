/* admit.h: makes a job of a record, with its times and what its envelope says, and sets it on its way. */
#ifndef PENSTOCK_ADMIT_H
#define PENSTOCK_ADMIT_H

#include "core/read/arrival.h"
#include "core/read/cursor.h"
#include "model/fact.h"

/* The record is the cursor's next, and there is room for it. */
void admit(struct core *core, struct partition *partition, struct cursor *cursor, struct arrival *arrival);

/* The same for the first job of a line, which needs no room. */
void admit_visitor(struct core *core, struct partition *home, const struct parked *parked, struct arrival *arrival,
                   const struct fact *result);

#endif
