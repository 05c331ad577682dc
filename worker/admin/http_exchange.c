#include "admin/http_exchange.h"

#include <stdio.h>

#include "admin/api.h"
#include "admin/console.h"
#include "admin/metrics.h"
#include "runtime/worker.h"

#define BODY_MAX ((size_t)4 << 20)
#define BODIES_MAX ((size_t)16 << 20)
#define BODY_SMALL 16384 /* A body up to this size is not counted in BODIES_MAX, so large ones cannot keep it out. */

struct exchange {
    struct server *server;
    struct request request;
    struct reply reply;
    enum {
        EXCHANGE_READING, /* It may send a body. */
        EXCHANGE_WAITING, /* For a desk, or on one. */
        EXCHANGE_PAUSED,  /* Between two steps of its route. */
        EXCHANGE_ANSWERED /* The reply is ready, and what it still sends is thrown away. */
    } stage;
    page_fn *page; /* NULL for the API. */
    enum desk_kind desk;
    struct api_call call;
    struct buf body;
    size_t counted; /* In the server's `body_bytes`. */
    struct errand errand;
    struct suspension suspension;
};

static void page_health(const struct request *request, struct reply *reply)
{
    const char *ailment = worker_ailment(request->sources->worker);
    reply->status = ailment == NULL ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
    buf_printf(&reply->body, "%s\n", ailment == NULL ? "ok" : ailment);
}

static void page_ready(const struct request *request, struct reply *reply)
{
    struct penstock_error why = {0};
    bool ready = worker_ready(request->sources->worker, &why);
    reply->status = ready ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
    buf_printf(&reply->body, "%s\n", ready ? "ok" : why.message);
}

static void page_metrics(const struct request *request, struct reply *reply)
{
    reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
    metrics_write(&reply->body, request->config, request->sources);
}

/* These are open to anyone who can reach the port. */
static const struct {
    const char *path;
    page_fn *serve;
    enum desk_kind desk;
} open_pages[] = {
    {"/healthz", page_health, DESK_NONE}, {"/readyz", page_ready, DESK_NONE}, {"/metrics", page_metrics, DESK_METRICS}};

static void refuse(struct exchange *exchange, unsigned status, const char *why)
{
    exchange->stage = EXCHANGE_ANSWERED;
    exchange->reply.status = status;
    if (exchange->page == NULL)
        api_write_error(&exchange->reply, why);
    else
        buf_printf(&exchange->reply.body, "%s\n", why);
}

/* Chooses its page or route, and refuses what its headers alone show to be wrong. */
static void admit(struct exchange *exchange)
{
    const struct request *request = &exchange->request;
    bool is_get = strcmp(request->method, MHD_HTTP_METHOD_GET) == 0;
    for (size_t i = 0; i < COUNT_OF(open_pages); i++) {
        if (strcmp(request->path, open_pages[i].path) != 0)
            continue;
        exchange->page = open_pages[i].serve;
        exchange->desk = open_pages[i].desk;
        if (!is_get)
            refuse(exchange, MHD_HTTP_METHOD_NOT_ALLOWED, "not with this method");
        return;
    }
    if (strncmp(request->path, API_PREFIX, strlen(API_PREFIX)) != 0)
        exchange->page = console_serve;
    struct penstock_error *why = &exchange->call.error;
    unsigned status = access_check_site(request, why);
    if (status == MHD_HTTP_OK && exchange->page == NULL)
        status = api_admit(request, &exchange->call);
    if (status != MHD_HTTP_OK)
        refuse(exchange, status, why->message);
}

static void drop_body(struct exchange *exchange)
{
    exchange->server->body_bytes -= exchange->counted;
    exchange->counted = 0;
    buf_free(&exchange->body);
}

static void take_body(struct exchange *exchange, struct bytes piece)
{
    struct server *server = exchange->server;
    if (exchange->stage != EXCHANGE_READING || exchange->page != NULL ||
        strcmp(exchange->request.method, MHD_HTTP_METHOD_POST) != 0)
        return;
    size_t size = exchange->body.size + piece.size, counts = size > BODY_SMALL ? size : 0;
    if (size > BODY_MAX)
        refuse(exchange, MHD_HTTP_CONTENT_TOO_LARGE, "a request's body has at most 4 MiB");
    else if (server->body_bytes - exchange->counted + counts > BODIES_MAX)
        refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE, "this worker is busy with other large requests; try again");
    if (exchange->stage != EXCHANGE_READING) {
        drop_body(exchange);
        return;
    }
    server->body_bytes += counts - exchange->counted;
    exchange->counted = counts;
    buf_add_bytes(&exchange->body, piece);
}

static void answer(struct exchange *exchange, struct ops *ops)
{
    if (exchange->page != NULL)
        exchange->page(&exchange->request, &exchange->reply);
    else
        api_answer(&exchange->call, ops, &exchange->reply);
    exchange->stage = exchange->call.then != NULL ? EXCHANGE_PAUSED : EXCHANGE_ANSWERED;
}

static void refuse_as_busy(struct exchange *exchange)
{
    refuse(exchange, MHD_HTTP_SERVICE_UNAVAILABLE,
           exchange->desk == DESK_PACED ? "this worker is busy with other bulk changes; try again, or set `background`"
                                        : "this worker is busy with other requests; try again");
}

static void run_errand(struct errand *errand, struct ops *ops)
{
    struct exchange *exchange = CONTAINER_OF(errand, struct exchange, errand);
    if (ops != NULL)
        answer(exchange, ops);
    else
        refuse_as_busy(exchange);
    suspension_end(&exchange->suspension);
}

static void suspend(struct exchange *exchange)
{
    lobby_touch(&exchange->server->lobby, exchange->request.connection, true);
    MHD_suspend_connection(exchange->request.connection);
}

/* Runs one step of a route that needs no desk. Returns whether the request was put to wait. */
static bool take_step(struct exchange *exchange)
{
    answer(exchange, NULL);
    if (exchange->call.body.data == NULL)
        drop_body(exchange);
    if (exchange->stage != EXCHANGE_PAUSED)
        return false;
    suspend(exchange);
    return true;
}

/* Once all of the request has come. Returns whether it was put to wait. If that is for a desk, only the desk may touch
 * the exchange until it ends the suspension. */
static bool begin(struct exchange *exchange)
{
    if (exchange->page == NULL &&
        !api_read(&exchange->request, buf_bytes(&exchange->body), &exchange->call, &exchange->desk)) {
        refuse(exchange, MHD_HTTP_BAD_REQUEST, exchange->call.error.message);
        return false;
    }
    if ((exchange->page == NULL || exchange->desk != DESK_NONE) && !lobby_has_room(&exchange->server->lobby)) {
        refuse_as_busy(exchange);
        return false;
    }
    if (exchange->desk == DESK_NONE)
        return take_step(exchange);
    exchange->stage = EXCHANGE_WAITING;
    exchange->errand.run = run_errand;
    if (!desks_take(exchange->server->desks, exchange->desk, &exchange->errand)) {
        refuse_as_busy(exchange);
        return false;
    }
    suspend(exchange);
    return true;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct reply *reply)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->body.size, reply->body.data, MHD_RESPMEM_MUST_FREE);
    if (response == NULL)
        return MHD_NO;
    reply->body = (struct buf){0};
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy",
                            "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'");
    if (reply->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (reply->retry_after_s > 0) {
        char seconds[16];
        (void)snprintf(seconds, sizeof seconds, "%u", reply->retry_after_s);
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, seconds);
    }
    enum MHD_Result result = MHD_queue_response(connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

static struct exchange *exchange_new(struct server *server, struct MHD_Connection *connection, const char *method,
                                     const char *path)
{
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (struct exchange){
        .server = server,
        .request = {.sources = &server->sources,
                    .config = worker_latest_config(server->sources.worker),
                    .connection = connection,
                    .method = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0 ? MHD_HTTP_METHOD_GET : method,
                    .path = path,
                    .enqueuing = &server->enqueuing,
                    .openapi = &server->openapi,
                    .suspension = &exchange->suspension},
        .suspension = {.loop = server->loop, .connection = connection},
        .reply = {.status = MHD_HTTP_OK, .content_type = "text/plain; charset=utf-8"},
        .desk = DESK_NONE,
    };
    admit(exchange);
    return exchange;
}

/* Called when the headers are in, then with each piece of the body, then with nothing, and again after a wait. */
enum MHD_Result exchange_on_request(void *user, struct MHD_Connection *connection, const char *path, const char *method,
                                    const char *version, const char *data, size_t *size, void **state)
{
    (void)version;
    struct server *server = user;
    struct exchange *exchange = *state;
    lobby_touch(&server->lobby, connection, false);
    if (exchange == NULL) {
        *state = exchange = exchange_new(server, connection, method, path);
        /* A refusal waits for the end of the body, since most clients would not see it while they were sending. */
        bool asks_first = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_EXPECT) != NULL;
        return exchange->stage == EXCHANGE_ANSWERED && asks_first ? send_reply(connection, &exchange->reply) : MHD_YES;
    }
    if (*size > 0) {
        take_body(exchange, (struct bytes){data, *size});
        *size = 0;
        return MHD_YES;
    }
    if (exchange->stage == EXCHANGE_READING && begin(exchange))
        return MHD_YES;
    if (exchange->stage == EXCHANGE_PAUSED && take_step(exchange))
        return MHD_YES;
    return send_reply(connection, &exchange->reply);
}

void exchange_on_end(void *user, struct MHD_Connection *connection, void **state, enum MHD_RequestTerminationCode why)
{
    (void)connection, (void)why;
    struct server *server = user;
    struct exchange *exchange = *state;
    if (exchange == NULL)
        return;
    drop_body(exchange);
    buf_free(&exchange->reply.body);
    api_call_free(&exchange->call);
    worker_config_release(server->sources.worker, exchange->request.config);
    free(exchange);
    *state = NULL;
}
