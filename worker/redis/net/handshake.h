/* handshake.h: what is said to a server on connecting, and what is learned from it. No I/O. */
#ifndef PENSTOCK_HANDSHAKE_H
#define PENSTOCK_HANDSHAKE_H

#include "redis/net/resp.h"
#include "redis/scripts.h"
#include "redis/store.h"

#define CLUSTER_NODES_MAX 16 /* That are remembered, to ask when the fleet's own is gone. */

struct handshake {
    struct bytes prefix; /* Of the shard's keys. */
    uint32_t shards;
    bool resharding;
    struct store_url url;
    bool cluster, allow_eviction;

    struct store_server server;
    char shas[SCRIPTS][SCRIPT_SHA_SIZE];
    struct store_address nodes[CLUSTER_NODES_MAX];
    size_t node_count;
};

/* Appends the commands, and returns how many. */
size_t handshake_add_greeting(const struct handshake *handshake, struct buf *out);
/* Takes in their replies. PENSTOCK_ECONFIG if waiting will not mend it. */
enum penstock_status handshake_take_greeting(struct handshake *handshake, struct resp_values values,
                                             struct penstock_error *error);
/* The same, for an error that Redis gave to any command but AUTH. */
enum penstock_status handshake_explain(const struct resp_value *refusal, struct penstock_error *error);

/* Appends EVALSHA and what comes before the keys. */
void handshake_add_script(const struct handshake *handshake, struct buf *out, enum script script, size_t key_count,
                          size_t argument_count);
/* Appends one of the fleet's keys as an argument. */
void handshake_add_key(const struct handshake *handshake, struct buf *out, struct bytes suffix);
/* Each number of shards has its own, so that one can be fenced off while another is in use. */
void handshake_add_epoch_key(const struct handshake *handshake, struct buf *out);

#endif
