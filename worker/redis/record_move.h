/* record_move.h: moves a stopped fleet's records from one number of shards to another. Calls block.
 * It can be cut off at any point and begun again. */
#ifndef PENSTOCK_RECORD_MOVE_H
#define PENSTOCK_RECORD_MOVE_H

#include "redis/store.h"

struct record_move;

struct move_progress {
    size_t servers, servers_done;
    int64_t moved;
    bool lost; /* At the end: Redis may have lost data since the workers stopped. */
};

/* `options` has the new number. It changes nothing, and tries every shard of both. Free *out even on failure. */
enum penstock_status record_move_new(struct record_move **out, const char *fleet, const struct store_options *options,
                                     uint32_t old_shards, struct penstock_error *error);
/* Accepts NULL. */
void record_move_free(struct record_move *move);
/* For a move that undoes an unfinished one. What either lost meanwhile cannot be told, so the epoch will be new. */
enum penstock_status record_move_distrust(struct record_move *move, struct penstock_error *error);
/* Fences off the old shards, and moves each record with its expiry. `tell` hears of each page of keys. */
enum penstock_status record_move_run(struct record_move *move, void (*tell)(const struct move_progress *, void *),
                                     void *user, struct move_progress *out, struct penstock_error *error);

#endif
