/* cancel.h: the part of a cancellation that the leader repeats, for an entry that comes after it. */
#ifndef PENSTOCK_CANCEL_H
#define PENSTOCK_CANCEL_H

#include "ops/jobs/operation.h"

/* Sends the operation's open entries back to be dropped, but for those that may have taken effect. */
enum penstock_status cancel_entries(struct ops *ops, const struct fact *fact, struct ops_actor actor,
                                    struct penstock_error *error);

#endif
