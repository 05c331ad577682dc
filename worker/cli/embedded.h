/* embedded.h: throw-away servers for `run --embedded`.
 *
 * A supervisor holds librdkafka's mock broker and a private redis-server. The worker is its child, the same program
 * started afresh, so that it can be killed and the servers live on. The supervisor names the servers in a private
 * folder that is found from the configuration file's path, and holds a lock there for as long as they are up. */
#ifndef PENSTOCK_EMBEDDED_H
#define PENSTOCK_EMBEDDED_H

#include "config/config.h"

struct embedded_servers {
    char kafka[64], redis[128];
};

/* If a supervisor is up for source->file, points the source at its servers, whose names *servers then holds. */
bool embedded_find(struct config_source *source, struct embedded_servers *servers);
/* The same, but only in the worker that the supervisor started. */
bool embedded_inherit(struct config_source *source, struct embedded_servers *servers);
/* Returns once the worker has ended by itself or by a signal to this process, with all servers gone. */
enum penstock_status embedded_supervise(const struct config *config, struct penstock_error *error);

#endif
