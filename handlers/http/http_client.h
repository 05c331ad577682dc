/* http_client.h: every HTTP call of a worker, spread over a thread for each core, up to a few. */
#ifndef PENSTOCK_HTTP_CLIENT_H
#define PENSTOCK_HTTP_CLIENT_H

#include "penstock.h"

struct http_client;
struct http_endpoint;

/* NULL on failure. */
struct http_client *http_client_new(struct penstock_error *error);
/* Once all its calls have finished. Accepts NULL. */
void http_client_free(struct http_client *client);

/* These two do not block, and any thread may call them. */

/* Makes the job's request, and finishes the job by its deadline. Returns PENSTOCK_LATER. */
enum penstock_outcome http_client_call(struct http_client *client, struct http_endpoint *endpoint, penstock_job *job);
/* Ends the transfers whose jobs have been cancelled. */
void http_client_cancel(struct http_client *client);

#endif
