/* primary.h: a connection to whichever server is one shard's primary, made again whenever it is lost.
 * Any error from Redis ends the connection, so one path recovers from a failover, a moved slot and lost scripts. */
#ifndef PENSTOCK_PRIMARY_H
#define PENSTOCK_PRIMARY_H

#include "redis/net/connection.h"
#include "redis/net/handshake.h"

struct primary;

struct primary_events {
    void (*up)(void *user);
    /* A connection or an attempt at one has ended, and no request that was open will be answered. */
    void (*down)(void *user);
    /* The only error that can be among the values is OOM. */
    void (*answered)(struct resp_values values, void *user);
    void *user;
};

/* It starts to connect when the loop runs. */
enum penstock_status primary_new(struct primary **out, uv_loop_t *loop, const char *fleet, uint32_t shard,
                                 const struct store_options *options, struct primary_events events,
                                 struct penstock_error *error);
void primary_free(struct primary *primary);

/* NULL unless it is up. */
const struct handshake *primary_handshake(const struct primary *primary);
const struct store_address *primary_address(const struct primary *primary);
/* Why it is down: PENSTOCK_ECONFIG if waiting will not mend it. */
enum penstock_status primary_trouble(const struct primary *primary, const char **sentence);

/* Only while it is up. */
void primary_send(struct primary *primary, struct bytes commands, size_t command_count);
/* For a reply that makes no sense. */
void primary_drop(struct primary *primary);
/* Cuts short the wait before the next attempt. */
void primary_hurry(struct primary *primary);

#endif
