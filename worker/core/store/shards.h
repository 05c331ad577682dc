/* shards.h: carries out batches on a Redis that has several shards, so that the rest of the core sees one.
 *
 * A batch goes in rounds, and each round is one smaller batch, a part, for each shard that it concerns:
 *   limits   The first shard hears the meters, and each claim takes its needs.
 *   locks    A guard and its operation may be on two shards, so two rivals could each find the other's record missing.
 *   guards   So the pair is locked first, and the operation is void before the lock ends.
 *   records  The puts, the swaps, and the claims that have their needs.
 * Batches keep their order in every round. If any part is lost, so is the batch. */
#ifndef PENSTOCK_SHARDS_H
#define PENSTOCK_SHARDS_H

#include "core/clocks.h"
#include "model/batch.h"

#define RIVALS_LOCK_MS 5000

struct shards;

struct shards *shards_new(uint32_t count, const struct clocks *now);
/* Accepts NULL. */
void shards_free(struct shards *shards);

/* At most BATCHES_MAX at once. A `heartbeat` goes to every shard, to renew the lease and to hear of any loss. */
void shards_submit(struct shards *shards, struct batch *batch, bool heartbeat);
/* The next part to send, or NULL. */
struct batch *shards_next_part(struct shards *shards);
void shards_take_answer(struct shards *shards, const struct batch *part);
/* The oldest batch, if it has its answer; or NULL. What that points to lasts until the next shards_submit().
 * A guard that differs and has found nothing means that a rival has the lock. */
struct batch *shards_next_answered(struct shards *shards);
/* When the first shard's epoch was made. */
int64_t shards_meters_since_redis(const struct shards *shards);

#endif
