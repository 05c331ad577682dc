/* An HTTP server on loopback port BENCH_PORT that tallies each request's Penstock-Id and answers 200. */
#include <microhttpd.h>
#include <netinet/in.h>

#include "tally.h"

struct sink {
    struct tally *tally;
    struct MHD_Response *empty;
};

static enum MHD_Result answer(void *user, struct MHD_Connection *connection, const char *url, const char *method,
                              const char *version, const char *body, size_t *body_size, void **begun)
{
    (void)url, (void)method, (void)version, (void)body;
    struct sink *sink = user;
    if (*begun == NULL || *body_size > 0) {
        *begun = sink;
        *body_size = 0;
        return MHD_YES;
    }
    const char *id = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Penstock-Id");
    require(id != NULL, "a request with an id");
    tally_add(sink->tally, id);
    return MHD_queue_response(connection, MHD_HTTP_OK, sink->empty);
}

int main(void)
{
    struct sink sink = {tally_open(), MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT)};
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)setting_number("BENCH_PORT")),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    require(MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_TURBO, 0, NULL, NULL, answer, &sink,
                             MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)4096,
                             MHD_OPTION_END) != NULL,
            "listen");
    pause();
    return 0;
}
