#include "store/wire.h"

#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/un.h>
#include <unistd.h>

#define READ_SIZE 16384 /* hiredis moves all that it has not parsed yet after each kilobyte, so feed it little. */
#define READS_MAX 64    /* In one turn of the loop. */

struct wire {
    struct wire_settings settings;
    struct store_address address;
    int users; /* The timer, each poll handle and a look-up: it is freed after the last of them. */
    bool over, connected;
    uv_timer_t timer;
    struct penstock_error failure; /* One that is yet to be reported. */
    bool refused;

    uv_getaddrinfo_t lookup;
    bool looking_up;
    struct addrinfo *found, *candidate;

    int socket, watched;
    uv_poll_t *poll;
    SSL *tls;
    struct buf out, plain_out, plain_in;
    size_t written; /* Of `out`. */
    struct resp_reader *reader;
    size_t awaited[WIRE_REQUESTS_MAX], request_count; /* How many replies each request is owed. */
};

static void on_poll(uv_poll_t *poll, int status, int events);
static void on_timer(uv_timer_t *timer);

struct address_text address_text(const struct store_address *address)
{
    struct address_text out;
    if (address->port == 0)
        snprintf(out.text, sizeof out.text, "%s", address->host);
    else
        snprintf(out.text, sizeof out.text, strchr(address->host, ':') != NULL ? "[%s]:%d" : "%s:%d", address->host,
                 address->port);
    return out;
}

bool address_equal(const struct store_address *a, const struct store_address *b)
{
    return a->port == b->port && strcmp(a->host, b->host) == 0;
}

/* ---- Ending ---- */

static void release(struct wire *wire)
{
    if (--wire->users > 0)
        return;
    uv_freeaddrinfo(wire->found);
    SSL_free(wire->tls);
    buf_free(&wire->out);
    buf_free(&wire->plain_out);
    buf_free(&wire->plain_in);
    resp_reader_free(wire->reader);
    free(wire);
}

static void on_timer_closed(uv_handle_t *timer)
{
    release(timer->data);
}

static void on_poll_closed(uv_handle_t *poll)
{
    release(poll->data);
    free(poll);
}

static void close_socket(struct wire *wire)
{
    if (wire->poll == NULL)
        return;
    uv_close((uv_handle_t *)wire->poll, on_poll_closed);
    close(wire->socket);
    wire->poll = NULL;
    wire->watched = 0;
    wire->connected = false;
}

static void stop(struct wire *wire)
{
    wire->over = true;
    close_socket(wire);
    if (wire->looking_up)
        uv_cancel((uv_req_t *)&wire->lookup);
}

/* The owner is told by the timer, so that this is safe anywhere. */
static void fail(struct wire *wire, const char *what, const char *detail)
{
    if (wire->over)
        return;
    error_set(&wire->failure, PENSTOCK_EFAILED, "%s%s%s", what, detail != NULL ? ": " : "",
              detail != NULL ? detail : "");
    stop(wire);
    uv_timer_start(&wire->timer, on_timer, 0, 0);
}

void wire_close(struct wire *wire)
{
    if (wire == NULL)
        return;
    stop(wire);
    uv_close((uv_handle_t *)&wire->timer, on_timer_closed);
}

/* ---- Writing and reading ---- */

static void watch(struct wire *wire, int events)
{
    if (events != wire->watched)
        uv_poll_start(wire->poll, events, on_poll);
    wire->watched = events;
}

static void pump(struct wire *wire, struct bytes from_socket)
{
    struct penstock_error error;
    enum penstock_status status =
        tls_pump(wire->tls, (struct tls_buffers){from_socket, &wire->out, &wire->plain_out, &wire->plain_in}, &error);
    resp_reader_feed(wire->reader, buf_bytes(&wire->plain_in));
    buf_clear(&wire->plain_in);
    wire->refused = status == PENSTOCK_ECONFIG;
    if (status != PENSTOCK_OK)
        fail(wire, error.message, NULL);
}

static void flush(struct wire *wire)
{
    if (wire->connected && wire->tls != NULL)
        pump(wire, (struct bytes){0});
    if (!wire->connected)
        return;
    /* An error is left for the next read to find, since what the server said before it may tell why. */
    if (wire->written < wire->out.size) {
        ssize_t sent = send(wire->socket, wire->out.data + wire->written, wire->out.size - wire->written, MSG_NOSIGNAL);
        wire->written += sent > 0 ? (size_t)sent : 0;
    }
    if (wire->written == wire->out.size) {
        buf_clear(&wire->out);
        wire->written = 0;
    }
    watch(wire, wire->out.size > 0 ? UV_READABLE | UV_WRITABLE : UV_READABLE);
}

static void restart_timer(struct wire *wire)
{
    if (wire->request_count > 0)
        uv_timer_start(&wire->timer, on_timer, (uint64_t)wire->settings.timeout_ms, 0);
    else
        uv_timer_stop(&wire->timer);
}

void wire_send(struct wire *wire, struct bytes commands, size_t command_count)
{
    assert(wire->request_count < WIRE_REQUESTS_MAX);
    if (wire->over)
        return;
    wire->awaited[wire->request_count++] = command_count;
    if (wire->request_count == 1)
        restart_timer(wire);
    buf_add_bytes(wire->tls != NULL ? &wire->plain_out : &wire->out, commands);
    flush(wire);
}

static void deliver(struct wire *wire)
{
    while (!wire->over) {
        struct resp_values values;
        enum resp_progress progress =
            resp_reader_next(wire->reader, wire->request_count > 0 ? wire->awaited[0] : 1, &values);
        if (progress == RESP_MORE)
            return;
        if (progress == RESP_INVALID || wire->request_count == 0) {
            fail(wire, "it does not answer as Redis does", NULL);
            return;
        }
        memmove(wire->awaited, wire->awaited + 1, --wire->request_count * sizeof wire->awaited[0]);
        restart_timer(wire);
        wire->settings.answered(values, wire->settings.user);
    }
}

static void fail_closed(struct wire *wire, int code)
{
    /* A server that turns us away, as when it has too many clients, says why in one reply. */
    struct resp_values values;
    const struct resp_value *said = NULL;
    if (resp_reader_next(wire->reader, 0, &values) == RESP_COMPLETE)
        said = resp_first_error(values);
    if (said != NULL && (resp_is_error(said, "DENIED") || strstr(said->text.data, "ERR max number") == said->text.data))
        fail(wire, "it closed the connection", said->text.data);
    else
        fail(wire, "it closed the connection", code != 0 ? strerror(code) : NULL);
}

static void receive(struct wire *wire)
{
    char chunk[READ_SIZE];
    ssize_t size = READ_SIZE;
    for (int i = 0; i < READS_MAX && size == READ_SIZE && !wire->over; i++) {
        size = recv(wire->socket, chunk, sizeof chunk, 0);
        if (size <= 0) {
            if (size == 0 || (errno != EAGAIN && errno != EINTR))
                fail_closed(wire, size == 0 ? 0 : errno);
            return;
        }
        if (wire->tls != NULL)
            pump(wire, (struct bytes){chunk, (size_t)size});
        else
            resp_reader_feed(wire->reader, (struct bytes){chunk, (size_t)size});
        deliver(wire);
    }
}

/* ---- Connecting ---- */

/* Returns 0 or an errno. */
static int start_connect(struct wire *wire, const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    if (address->sa_family != AF_UNIX)
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    uv_poll_t *poll = xmalloc(sizeof *poll);
    int code = connect(fd, address, size) == 0 || errno == EINPROGRESS ? 0 : errno;
    if (code == 0)
        code = -uv_poll_init(wire->settings.loop, poll, fd);
    if (code != 0) {
        free(poll);
        close(fd);
        return code;
    }
    poll->data = wire;
    wire->poll = poll;
    wire->socket = fd;
    wire->users++;
    watch(wire, UV_WRITABLE);
    return 0;
}

/* `code` is why the last candidate failed. */
static void connect_next(struct wire *wire, int code)
{
    while (code != 0 && wire->candidate != NULL) {
        const struct addrinfo *candidate = wire->candidate;
        wire->candidate = candidate->ai_next;
        code = start_connect(wire, candidate->ai_addr, candidate->ai_addrlen);
    }
    if (code != 0)
        fail(wire, "cannot connect", strerror(code));
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct wire *wire = poll->data;
    if (status < 0)
        wire->watched = 0; /* libuv has stopped watching. */
    if (!wire->connected) {
        int code = 0;
        getsockopt(wire->socket, SOL_SOCKET, SO_ERROR, &code, &(socklen_t){sizeof code});
        if (code != 0) {
            close_socket(wire);
            connect_next(wire, code);
            return;
        }
        wire->connected = true;
    }
    if (status < 0 || (events & UV_READABLE) != 0)
        receive(wire);
    flush(wire);
}

static void on_timer(uv_timer_t *timer)
{
    struct wire *wire = timer->data;
    if (wire->over) {
        wire->settings.failed(wire->failure.message, wire->refused, wire->settings.user);
        return;
    }
    /* It may be this process that stood still, with the answer waiting. */
    if (wire->connected)
        receive(wire);
    if (wire->over || wire->request_count == 0 || uv_is_active((uv_handle_t *)timer))
        return;
    const char *what = wire->connected ? "it did not answer in time" : "cannot connect: timed out";
    fail(wire, wire->looking_up ? "its name was not resolved in time" : what, NULL);
}

static void take_addresses(struct wire *wire, int status, struct addrinfo *found)
{
    wire->looking_up = false;
    wire->found = wire->candidate = found;
    if (status != 0)
        fail(wire, "its name cannot be resolved", uv_strerror(status));
    else if (!wire->over)
        connect_next(wire, EHOSTUNREACH);
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found)
{
    take_addresses(lookup->data, status, found);
    release(lookup->data);
}

static void look_up(struct wire *wire)
{
    char port[12];
    snprintf(port, sizeof port, "%d", wire->address.port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | AI_NUMERICHOST}, *found = NULL;
    if (getaddrinfo(wire->address.host, port, &hints, &found) == 0) { /* This cannot block, and starts no threads. */
        take_addresses(wire, 0, found);
        return;
    }
    hints.ai_flags = AI_NUMERICSERV;
    wire->lookup.data = wire;
    wire->looking_up = true;
    int status = uv_getaddrinfo(wire->settings.loop, &wire->lookup, on_looked_up, wire->address.host, port, &hints);
    if (status == 0)
        wire->users++;
    else
        take_addresses(wire, status, NULL);
}

struct wire *wire_open(const struct wire_settings *settings, const struct store_address *address)
{
    struct wire *wire = xcalloc(1, sizeof *wire);
    wire->settings = *settings;
    wire->address = *address;
    wire->users = 1;
    wire->reader = resp_reader_new();
    uv_timer_init(settings->loop, &wire->timer);
    wire->timer.data = wire;
    if (settings->tls != NULL)
        wire->tls = tls_new(settings->tls, address->host);
    if (address->port != 0) {
        look_up(wire);
        return wire;
    }
    struct sockaddr_un local = {.sun_family = AF_UNIX};
    memcpy(local.sun_path, address->host, sizeof local.sun_path - 1);
    connect_next(wire, start_connect(wire, (const struct sockaddr *)&local, sizeof local));
    return wire;
}
