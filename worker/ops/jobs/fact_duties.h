/* fact_duties.h: what the leader does about facts and blocks. It applies a fact to an entry that has come after it,
 * lifts a block once its entry is closed, and deletes the facts that are used or too old. All of it can be repeated. */
#ifndef PENSTOCK_FACT_DUTIES_H
#define PENSTOCK_FACT_DUTIES_H

#include "ops/ops.h"

struct fact_duties;

struct fact_duties *fact_duties_new(void);
void fact_duties_free(struct fact_duties *duties);

/* After the open set has been read with all news. */
enum penstock_status fact_duties_do(struct fact_duties *duties, struct ops *ops, struct penstock_error *error);

#endif
