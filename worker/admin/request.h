/* request.h: what a page of the admin server is given, and what it fills in. Each runs on its connection's own thread,
 * so it may block. */
#ifndef PENSTOCK_REQUEST_H
#define PENSTOCK_REQUEST_H

#include "admin/admin.h"
#include "base/bytes.h"

#define REQUEST_BODY_MAX (4 * 1024 * 1024)

struct config;
struct MHD_Connection;

struct request {
    const struct admin_sources *sources;
    const struct config *config;       /* The latest. */
    struct MHD_Connection *connection; /* For headers and the query. */
    const char *method, *path;         /* HEAD is given as GET. */
    struct bytes body;
};

/* Starts as an empty 200 in plain text. */
struct reply {
    unsigned status;
    const char *content_type;
    struct buf body;
};

typedef void page_fn(const struct request *request, struct reply *reply);

#endif
