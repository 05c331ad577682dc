/* generation.h: the manifest's record of what decides where an operation's record is. The highest generation counts.
 *
 *   {"format":1,"types":{NAME:{"topic":..,"id":..,"tenant":..}}}
 *
 * With "shards", and "resharding_to" until that is over, it is format 2, which keeps the first release from starting.
 */
#ifndef PENSTOCK_GENERATION_H
#define PENSTOCK_GENERATION_H

#include "kafka/manifest.h"

struct generation {
    int64_t number; /* 0: the fleet has never run, and the rest is empty. */
    json_t *types;
    uint32_t shards, resharding_to;
};

int64_t generation_number(const struct state *state);
/* The caller owns `types`, whatever the result. */
enum penstock_status generation_read(const struct manifest *manifest, struct generation *out,
                                     struct penstock_error *error);
/* A rival's may count in its place, so read it again. */
enum penstock_status generation_write(const struct manifest *manifest, const struct generation *generation,
                                      struct penstock_error *error);
/* Refuses a configuration that would look for records where they are not. */
enum penstock_status generation_check_shards(const struct generation *generation, const struct config *config,
                                             struct penstock_error *error);
/* The same for the latest. */
enum penstock_status generation_agree_shards(const struct config *config, struct state *state,
                                             struct penstock_error *error);

#endif
