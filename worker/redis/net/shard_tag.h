/* shard_tag.h: the start of each shard's keys, which decides its slot in a cluster. It is part of the stored format.
 *
 * The first shard has "{NAME}:". The others have "{NAME:X}:", where X is the first four letters that space the shards'
 * slots evenly. Each node usually has an equal range of slots, and so gets an equal number of shards. */
#ifndef PENSTOCK_SHARD_TAG_H
#define PENSTOCK_SHARD_TAG_H

#include "base/bytes.h"

void shard_add_prefix(struct buf *out, const char *fleet, uint32_t shard, uint32_t count);

#endif
