#include "cli/check_redis.h"

#include <inttypes.h>
#include <stdlib.h>

#include "redis/net/connection.h"

#define RUN_ID_SAMPLES 6

/* The first connection is still open, so another run_id is no restart. */
static bool run_ids_differ(const struct config *config, const struct store_server *first, struct buf *warnings)
{
    struct store_client *clients[RUN_ID_SAMPLES] = {0};
    bool differs = false;
    for (size_t i = 0; i < RUN_ID_SAMPLES && !differs; i++) {
        struct store_server server;
        if (store_client_new(&clients[i], config->policy.name, &config->redis, NULL) != PENSTOCK_OK ||
            store_client_check(clients[i], FIRST_SHARD, &server, NULL) != PENSTOCK_OK)
            break;
        differs = strcmp(server.run_id, first->run_id) != 0;
    }
    for (size_t i = 0; i < RUN_ID_SAMPLES && clients[i] != NULL; i++)
        store_client_free(clients[i]);
    if (differs)
        buf_add_text(warnings,
                     "Redis gives different connections different run_ids, so a worker that connects is taken "
                     "for a failover: jobs in doubt are reconciled, and work with a `cost` limit is held\n");
    return differs;
}

static void describe_server(const struct store_server *server, uint32_t own, uint32_t shards, struct buf *findings)
{
    buf_printf(findings, "Redis %s", server->version);
    if (shards > 1)
        buf_printf(findings, " at %s, with %u of the %u shards", address_text(&server->address).text, own, shards);
    buf_printf(findings, ": maxmemory-policy %s, %" PRId64 " MB used",
               server->policy[0] != '\0' ? server->policy : "is not shown, and must be noeviction",
               server->memory_used / 1000000);
    if (server->memory_max > 0)
        buf_printf(findings, " of %" PRId64 " MB", server->memory_max / 1000000);
    buf_printf(findings, ", %" PRId64 " replicas, append-only file %s\n", server->replicas,
               server->append_only ? "on" : "off");
}

/* `servers` has one for each shard. */
static void describe_servers(const struct store_server *servers, uint32_t shards, struct buf *findings,
                             struct buf *warnings)
{
    uint32_t least = shards, most = 0;
    for (uint32_t shard = 0; shard < shards; shard++) {
        if (!store_is_first_on_server(servers, shard))
            continue;
        uint32_t own = 0;
        for (uint32_t other = shard; other < shards; other++)
            own += address_equal(&servers[other].address, &servers[shard].address);
        describe_server(&servers[shard], own, shards, findings);
        least = (uint32_t)min64(least, own);
        most = (uint32_t)max64(most, own);
    }
    if (2 * most > 3 * least)
        buf_printf(warnings,
                   "one of Redis's primaries has %u shards and another has %u; make `redis.shards` a multiple of their "
                   "number, and give each an equal range of slots\n",
                   most, least);
}

enum penstock_status check_redis(const struct config *config, uint64_t *epoch, struct buf *findings,
                                 struct buf *warnings, struct penstock_error *error)
{
    const char *name = config->policy.name;
    uint32_t shards = config->policy.shards;
    if (shards > 1)
        buf_printf(findings,
                   "`redis.shards` needs every worker to be on this release or a later one, and Redis's user to have "
                   "the keys ~{%s:*}:* as well as ~{%s}:*\n",
                   name, name);
    struct store_client *client = NULL;
    struct store_server *servers = xcalloc(shards, sizeof *servers);
    struct store_clock clock = {0};
    enum penstock_status status = store_client_new(&client, name, &config->redis, error);
    for (uint32_t shard = 0; shard < shards && status == PENSTOCK_OK; shard++)
        status = store_client_check(client, shard, &servers[shard], error);
    if (status == PENSTOCK_OK)
        status = store_client_clock(client, &clock, error);
    *epoch = status == PENSTOCK_OK && run_ids_differ(config, servers, warnings) ? clock.stored_epoch : clock.epoch;
    store_client_free(client);
    if (status == PENSTOCK_OK)
        describe_servers(servers, shards, findings, warnings);
    free(servers);
    return status;
}
