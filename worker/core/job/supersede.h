/* supersede.h: for each tenant and value, Redis has the place of the latest job that was read. A job tells Redis of
 * itself when it is read, when it falls due and with its first claim, and hears each time if a later one is there. */
#ifndef PENSTOCK_SUPERSEDE_H
#define PENSTOCK_SUPERSEDE_H

#include "core/job/job.h"
#include "core/parts.h"

/* The job was just read, has its key, and has this value. */
void supersede_begin(const struct core *core, struct job *job, struct bytes value);

/* Fills in the OP_RAISE. */
void supersede_ask(const struct core *core, const struct job *job, struct batch_op *op);
void supersede_hear(struct core *core, struct job *job, const struct batch_op *op);

#endif
