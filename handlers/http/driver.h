/* driver.h: one thread that drives HTTP transfers with libcurl, over connections that it keeps alive. */
#ifndef PENSTOCK_HTTP_DRIVER_H
#define PENSTOCK_HTTP_DRIVER_H

#include "handlers/http/transfer.h"

struct driver;

/* No two have the same `number`, which is below HTTP_THREADS_MAX. Returns 0 or an errno. */
int driver_new(struct driver **out, size_t number);
/* Once all its calls have finished. */
void driver_free(struct driver *driver);

/* These do not block, and any thread may call them. */

void driver_call(struct driver *driver, struct http_endpoint *endpoint, penstock_job *job);
void driver_cancel(struct driver *driver);
/* How many calls it has not finished. */
size_t driver_load(const struct driver *driver);

#endif
