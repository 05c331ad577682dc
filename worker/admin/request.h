/* request.h: what a page of the admin server is given, and what it fills in. */
#ifndef PENSTOCK_REQUEST_H
#define PENSTOCK_REQUEST_H

#include "admin/admin.h"
#include "base/bytes.h"

struct config;
struct enqueuing;
struct MHD_Connection;
struct suspension;

struct request {
    const struct admin_sources *sources;
    const struct config *config;       /* The latest. */
    struct MHD_Connection *connection; /* For headers and the query. */
    const char *method, *path;         /* HEAD is given as GET. */
    struct enqueuing *enqueuing;
    struct buf *openapi; /* The server's. */
    struct suspension *suspension;
};

/* Starts as an empty 200 in plain text. */
struct reply {
    unsigned status;
    unsigned retry_after_s; /* Or 0. */
    const char *content_type;
    struct buf body;
};

typedef void page_fn(const struct request *request, struct reply *reply);

#endif
