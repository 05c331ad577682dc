/* holds.h: what keeps jobs from running, in words. */
#ifndef PENSTOCK_HOLDS_H
#define PENSTOCK_HOLDS_H

#include "ops/handle.h"

/* Sets "pauses", as ops_status() has it. */
enum penstock_status holds_add_pauses(struct ops *ops, json_t *object, struct penstock_error *error);
/* Whether one of those stops this job type and tenant. */
bool holds_pause_applies(const struct policy *policy, const json_t *pause, const struct type_policy *type,
                         struct bytes tenant);
/* Sets "why" in each of the fleet's lanes. */
void holds_explain_lanes(const struct policy *policy, json_t *fleet);

#endif
