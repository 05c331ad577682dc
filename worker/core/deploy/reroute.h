/* reroute.h: a checkpoint judges a record by its lane's entry. When another configuration wrote it, a record may be in
 * another lane now, whose entry must then cover what the old lane's left unfinished. */
#ifndef PENSTOCK_REROUTE_H
#define PENSTOCK_REROUTE_H

#include "core/read/partition.h"
#include "core/read/topic.h"
#include "model/checkpoint.h"

/* Whether a record may be in another lane than when the checkpoint was written. */
bool reroute_is_due(const struct topic *topic, const struct checkpoint *checkpoint);
/* False, with the checkpoint as it was, if the configuration that wrote it is not known. */
bool reroute_checkpoint(const struct core *core, struct topic *topic, struct checkpoint *checkpoint);
/* An inherited lane may be of a type that was removed, which only one of its records can show. Its entry would go on
 * without those records, and call them finished if the type came back. */
void reroute_drop_old_lane(struct core *core, struct partition *partition, const struct message *message);

#endif
