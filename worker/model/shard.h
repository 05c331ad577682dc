/* shard.h: which of a fleet's shards has a record, and the one epoch that stands for all of theirs. Both are stored. */
#ifndef PENSTOCK_SHARD_H
#define PENSTOCK_SHARD_H

#include "model/record.h"

#define SHARDS_MAX 256
#define FIRST_SHARD 0 /* It has the meters and the workers' reports, beside its share of the records. */

/* A shard has a range of keys, so twice as many shards leave half of the records where they are. */
static inline uint32_t shard_of(const unsigned char key[OPERATION_KEY_SIZE], uint32_t count)
{
    return (uint32_t)(key[OPERATION_KEY_SIZE - 2] << 8 | key[OPERATION_KEY_SIZE - 1]) * count >> 16;
}

/* The fleet's epoch is the XOR of its shards' parts, so it changes when any of them loses data. Its upper half is the
 * first shard's alone, and tells whether the meters are still the same. */
static inline uint64_t epoch_part(uint32_t shard, uint64_t epoch)
{
    return shard == FIRST_SHARD ? epoch : (uint32_t)epoch;
}

static inline bool epochs_share_meters(uint64_t a, uint64_t b)
{
    return a >> 32 == b >> 32;
}

#define EPOCH_WITH_NO_PART (UINT64_C(1) << 32)

#endif
