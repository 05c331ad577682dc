/* reshard.h: changes how many shards a stopped fleet's records are spread over. */
#ifndef PENSTOCK_RESHARD_H
#define PENSTOCK_RESHARD_H

#include "redis/record_move.h"

struct ops;

struct reshard_result {
    uint32_t from, to; /* `from` is 0 if the fleet has never run. */
    struct move_progress progress;
};

/* To the configuration's number. No worker can start from its first step until it, or a later run, has finished. */
enum penstock_status reshard_fleet(struct ops *ops, void (*tell)(const struct move_progress *, void *), void *user,
                                   struct reshard_result *out, struct penstock_error *error);

#endif
