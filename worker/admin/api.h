/* api.h: the JSON API under /api/. It checks a request, lends it one of a few connections, and runs its route. */
#ifndef PENSTOCK_API_H
#define PENSTOCK_API_H

#include "admin/request.h"

#define API_PREFIX "/api/"

struct api;

/* The configuration must outlive it. */
struct api *api_new(const struct config *config);
/* Makes bulk changes stop at their next step, so that the server can be stopped. */
void api_interrupt(struct api *api);
/* After the last request. */
void api_free(struct api *api);
void api_serve(struct api *api, const struct request *request, struct reply *reply);

#endif
