/* link.h: a connection to whichever server is the fleet's primary, made again whenever it is lost.
 * Any error from Redis ends the connection, so one path recovers from a failover, a moved slot and lost scripts. */
#ifndef PENSTOCK_LINK_H
#define PENSTOCK_LINK_H

#include "store/session.h"
#include "store/wire.h"

struct link;

struct link_events {
    void (*up)(void *user);
    /* A connection or an attempt at one has ended, and no request that was open will be answered. */
    void (*down)(void *user);
    /* The only error that can be among the values is OOM. */
    void (*answered)(struct resp_values values, void *user);
    void *user;
};

/* It starts to connect when the loop runs. */
enum penstock_status link_new(struct link **out, uv_loop_t *loop, const char *fleet,
                              const struct store_options *options, struct link_events events,
                              struct penstock_error *error);
void link_free(struct link *link);

/* NULL unless it is up. */
const struct session *link_session(const struct link *link);
const struct store_address *link_address(const struct link *link);
/* Why it is down: PENSTOCK_ECONFIG if waiting will not mend it. */
enum penstock_status link_trouble(const struct link *link, const char **sentence);

/* Only while it is up. */
void link_send(struct link *link, struct bytes commands, size_t command_count);
/* For a reply that makes no sense. */
void link_drop(struct link *link);
/* Cuts short the wait before the next attempt. */
void link_hurry(struct link *link);

#endif
