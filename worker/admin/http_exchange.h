/* http_exchange.h: one request, from its headers to its answer. The server's thread does all that cannot block. */
#ifndef PENSTOCK_HTTP_EXCHANGE_H
#define PENSTOCK_HTTP_EXCHANGE_H

#include "admin/api_enqueue.h"
#include "admin/lobby.h"

/* What the requests share. */
struct server {
    struct admin_sources sources;
    struct server_loop *loop;
    struct desks *desks;
    struct enqueuing enqueuing;
    struct lobby lobby;
    struct buf openapi; /* The document, once it has been asked for. Only for the server's thread. */
    size_t body_bytes;  /* Of the large bodies that are in memory. */
};

/* For libmicrohttpd, with the server: as its handler, and for MHD_OPTION_NOTIFY_COMPLETED. */
enum MHD_Result exchange_on_request(void *user, struct MHD_Connection *connection, const char *path, const char *method,
                                    const char *version, const char *data, size_t *size, void **state);
void exchange_on_end(void *user, struct MHD_Connection *connection, void **state, enum MHD_RequestTerminationCode why);

#endif
