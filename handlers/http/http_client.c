#include "handlers/http/http_client.h"

#include <stdlib.h>
#include <uv.h>

#include "base/base.h"
#include "handlers/http/driver.h"

#define SHARE 16 /* Calls that a thread is given before the next gets any. */

struct http_client {
    struct driver *drivers[HTTP_THREADS_MAX];
    size_t count;
};

/* Ties go to the first, so a light load stays on one thread, and the threads together keep few more connections than
 * one would. */
enum penstock_outcome http_client_call(struct http_client *client, struct http_endpoint *endpoint, penstock_job *job)
{
    struct driver *chosen = client->drivers[0];
    for (size_t i = 1; i < client->count; i++)
        if (driver_load(client->drivers[i]) / SHARE < driver_load(chosen) / SHARE)
            chosen = client->drivers[i];
    driver_call(chosen, endpoint, job);
    return PENSTOCK_LATER;
}

void http_client_cancel(struct http_client *client)
{
    for (size_t i = 0; i < client->count; i++)
        driver_cancel(client->drivers[i]);
}

struct http_client *http_client_new(struct penstock_error *error)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK) {
        error_refuse(error, "cannot start libcurl: %s", curl_easy_strerror(code));
        return NULL;
    }
    struct http_client *client = xcalloc(1, sizeof *client);
    size_t wanted = (size_t)min64(uv_available_parallelism(), HTTP_THREADS_MAX);
    for (; client->count < wanted; client->count++) {
        int failure = driver_new(&client->drivers[client->count], client->count);
        if (failure != 0) {
            error_refuse(error, "cannot start the HTTP client: %s", strerror(failure));
            http_client_free(client);
            return NULL;
        }
    }
    return client;
}

void http_client_free(struct http_client *client)
{
    if (client == NULL)
        return;
    for (size_t i = 0; i < client->count; i++)
        driver_free(client->drivers[i]);
    curl_global_cleanup();
    free(client);
}
