/* unpacker.h: turns what is in a reader's queue into held copies. librdkafka spends as long on handing over a record as
 * the core does on deciding about it, so while there is a backlog, a thread does that one load ahead of the caller.
 * One thread calls these. */
#ifndef PENSTOCK_UNPACKER_H
#define PENSTOCK_UNPACKER_H

#include "kafka/backlog.h"
#include "kafka/client.h"

struct unpacker;

/* A load ends after `load_bytes`. Copies are made of the recycler's spare blocks, and the caller gives them back. */
struct unpacker *unpacker_new(struct client *client, struct recycler *recycler, int64_t load_bytes);
/* Before the client is closed. */
void unpacker_free(struct unpacker *unpacker);
/* NULL if there is none just now; the client's waker then tells of the next. HELD_EMPTY comes when the queue ran dry,
 * with the most that it was seen to hold as its offset. */
struct held *unpacker_next(struct unpacker *unpacker);
/* Whether the queue may hold something. */
bool unpacker_has_more(const struct unpacker *unpacker);
/* Drops what it has of the partition. Stop fetching that before the next call. */
void unpacker_forget(struct unpacker *unpacker, const rd_kafka_topic_t *topic, int32_t partition);

#endif
