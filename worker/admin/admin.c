#include "admin/admin.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "admin/http_exchange.h"
#include "base/log.h"
#include "runtime/worker.h"

#define CONNECTIONS_LEAST 128
#define CLOSING_MAX 32 /* Connections that the lobby has shut, and that the library has yet to close. */
#define IDLE_S 20U

struct admin {
    struct server server;
    struct MHD_Daemon *daemon;
};

/* Returns the socket, or -1 with errno set. */
static int listen_at(const struct addrinfo *address)
{
    int listener = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0)
        return -1;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(listener, address->ai_addr, address->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0)
        return listener;
    int cause = errno;
    close(listener);
    errno = cause;
    return -1;
}

/* The socket is made here, and not by libmicrohttpd, so that a failure can name its cause. */
static int open_listener(const struct config_admin *config, struct penstock_error *error)
{
    char port[8];
    (void)snprintf(port, sizeof port, "%u", config->port);
    struct addrinfo *addresses = NULL;
    int failure = getaddrinfo(config->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);
    if (failure != 0) {
        error_set(error, PENSTOCK_EFAILED, "admin.listen: cannot look up %s: %s", config->host, gai_strerror(failure));
        return -1;
    }
    int listener = -1;
    int cause = 0;
    for (const struct addrinfo *at = addresses; at != NULL && listener < 0 && cause != EADDRINUSE; at = at->ai_next) {
        listener = listen_at(at);
        cause = errno;
    }
    freeaddrinfo(addresses);
    if (listener < 0)
        error_set(error, PENSTOCK_EFAILED, "cannot listen on %s port %s: %s; change admin.listen, or set it to off",
                  config->host, port, strerror(cause));
    return listener;
}

static void log_address(struct log *log, const char *host, int listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof address;
    char port[8];
    if (getsockname(listener, (struct sockaddr *)&address, &size) != 0 ||
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof port, NI_NUMERICSERV) != 0)
        return;
    struct buf url = {0};
    buf_printf(&url, strchr(host, ':') != NULL ? "http://[%s]:%s" : "http://%s:%s", host, port);
    log_fields(log, PENSTOCK_INFO, "admin server listening", &(struct log_field){"url", buf_bytes(&url)}, 1);
    buf_free(&url);
}

static void on_woken(void *server)
{
    intake_poll(&((struct server *)server)->enqueuing.intake);
}

static void admin_free(struct admin *admin)
{
    if (admin->daemon != NULL)
        MHD_stop_daemon(admin->daemon);
    enqueuing_free(&admin->server.enqueuing);
    desks_free(admin->server.desks);
    buf_free(&admin->server.openapi);
    free(admin);
}

enum penstock_status admin_start(struct admin_sources sources, struct admin **out, struct penstock_error *error)
{
    const struct config_admin *config = &worker_config(sources.worker)->admin;
    *out = NULL;
    if (config->host == NULL)
        return PENSTOCK_OK;
    int listener = open_listener(config, error);
    if (listener < 0)
        return PENSTOCK_EFAILED;

    struct admin *admin = xcalloc(1, sizeof *admin);
    struct server *server = &admin->server;
    size_t connections = (size_t)clamp64(sources.descriptors, CONNECTIONS_LEAST, ADMIN_CONNECTIONS_MAX);
    server->sources = sources;
    server->desks = desks_new(&server->sources, connections / DESK_KINDS);
    enqueuing_init(&server->enqueuing, &server->sources, server->desks, connections);
    lobby_init(&server->lobby, connections);
    admin->daemon = MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, exchange_on_request,
                                     server, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
                                     (unsigned)connections + CLOSING_MAX, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_S,
                                     MHD_OPTION_NOTIFY_COMPLETED, exchange_on_end, server, MHD_OPTION_NOTIFY_CONNECTION,
                                     lobby_on_connection, &server->lobby, MHD_OPTION_END);
    enum penstock_status status = admin->daemon != NULL
                                      ? server_loop_start(&server->loop, admin->daemon, on_woken, server, error)
                                      : error_set(error, PENSTOCK_EFAILED, "cannot start the admin server");
    if (status != PENSTOCK_OK) {
        admin_free(admin); /* The library closes the socket. */
        return status;
    }
    log_address(worker_log(sources.worker), config->host, listener);
    *out = admin;
    return PENSTOCK_OK;
}

void admin_stop(struct admin *admin)
{
    if (admin == NULL)
        return;
    server_loop_halt(admin->server.loop);
    enqueuing_close(&admin->server.enqueuing);
    desks_close(admin->server.desks);
    server_loop_finish(admin->server.loop);
    admin_free(admin);
}
