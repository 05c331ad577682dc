#include "kafka/generation.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/config.h"

#define PREFIX "manifest/types/"
#define KEY_SIZE 64

int64_t generation_number(const struct state *state)
{
    int64_t last = 0;
    for (const struct state_entry *entry = NULL; (entry = state_next(state, PREFIX, entry)) != NULL;)
        last = max64(last, min64(strtoll(entry->key.data + strlen(PREFIX), NULL, 10), NEVER));
    return last;
}

static uint32_t count_at(const json_t *record, const char *name)
{
    return (uint32_t)clamp64(json_integer_value(json_object_get(record, name)), 0, SHARDS_MAX);
}

enum penstock_status generation_read(const struct manifest *manifest, struct generation *out,
                                     struct penstock_error *error)
{
    char prefix[KEY_SIZE];
    json_t *record = NULL;
    int64_t number = generation_number(manifest->state);
    (void)snprintf(prefix, sizeof prefix, PREFIX "%" PRId64 "/", number);
    enum penstock_status status = manifest_read(manifest, prefix, &record, error);
    *out =
        (struct generation){number, json_incref(json_object_get(record, "types")),
                            (uint32_t)max64(count_at(record, "shards"), number > 0), count_at(record, "resharding_to")};
    json_decref(record);
    return status;
}

enum penstock_status generation_write(const struct manifest *manifest, const struct generation *generation,
                                      struct penstock_error *error)
{
    char prefix[KEY_SIZE];
    (void)snprintf(prefix, sizeof prefix, PREFIX "%" PRId64 "/", generation->number);
    bool sharded = generation->shards > 1 || generation->resharding_to > 0;
    json_t *record = json_pack("{si sO so* so*}", "format", sharded ? 2 : 1, "types", generation->types, "shards",
                               sharded ? json_integer(generation->shards) : NULL, "resharding_to",
                               generation->resharding_to > 0 ? json_integer(generation->resharding_to) : NULL);
    return manifest_write_record(manifest, prefix, record, error);
}

enum penstock_status generation_check_shards(const struct generation *generation, const struct config *config,
                                             struct penstock_error *error)
{
    if (generation->resharding_to > 0)
        return error_set(error, PENSTOCK_ECONFIG,
                         "the fleet's records are being moved from `redis.shards: %u` to %u. If `penstock reshard` "
                         "was cut off, run it again with one of those",
                         generation->shards, generation->resharding_to);
    if (generation->number > 0 && generation->shards != config->policy.shards)
        return error_set(error, PENSTOCK_ECONFIG,
                         "`redis.shards` is %u here, and the fleet's is %u, so its records would not be found. Set it "
                         "to %u; or stop every worker and run `penstock reshard` with this file",
                         config->policy.shards, generation->shards, generation->shards);
    return PENSTOCK_OK;
}

enum penstock_status generation_agree_shards(const struct config *config, struct state *state,
                                             struct penstock_error *error)
{
    struct generation last;
    enum penstock_status status = generation_read(&(struct manifest){.config = config, .state = state}, &last, error);
    json_decref(last.types);
    return status == PENSTOCK_OK ? generation_check_shards(&last, config, error) : status;
}
