#include "handlers/http/sockets.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/list.h"

struct watch {
    uv_poll_t poll; /* Its `data` is the sockets. */
    curl_socket_t socket;
    int wanted, armed;  /* The events that libcurl waits for, and those that libuv does. */
    bool is_connection; /* It has carried a reply. */
};

struct sockets {
    uv_loop_t *loop;
    void (*ready)(void *user, curl_socket_t socket, int bits);
    void *user;
    struct watch **watches; /* By descriptor. */
    size_t count, capacity;
};

static void on_event(uv_poll_t *poll, int status, int events)
{
    const struct sockets *sockets = poll->data;
    struct watch *watch = CONTAINER_OF(poll, struct watch, poll);
    /* The server has closed an idle connection, which libcurl will find for itself. */
    if (watch->wanted == 0) {
        watch->armed = 0;
        uv_poll_stop(poll);
        return;
    }
    /* On an error libuv stops watching and names no event, but a reply may still wait to be read. */
    if (status < 0) {
        uv_poll_start(poll, watch->armed, on_event);
        events = watch->wanted | UV_READABLE;
    }
    sockets->ready(sockets->user, watch->socket,
                   (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0) |
                       (status < 0 ? CURL_CSELECT_ERR : 0));
}

static struct watch *find(const struct sockets *sockets, curl_socket_t socket)
{
    return (size_t)socket < sockets->count ? sockets->watches[socket] : NULL;
}

/* NULL on failure. */
static struct watch *begin_watch(struct sockets *sockets, curl_socket_t socket)
{
    struct watch *watch = xcalloc(1, sizeof *watch);
    if (uv_poll_init_socket(sockets->loop, &watch->poll, socket) != 0) {
        free(watch);
        return NULL;
    }
    watch->poll.data = sockets;
    watch->socket = socket;
    while (sockets->count <= (size_t)socket) {
        sockets->watches = xgrow(sockets->watches, sockets->count, &sockets->capacity, sizeof(struct watch *));
        sockets->watches[sockets->count++] = NULL;
    }
    return sockets->watches[socket] = watch;
}

static void free_watch(uv_handle_t *poll)
{
    free(CONTAINER_OF(poll, struct watch, poll));
}

static void end_watch(struct sockets *sockets, curl_socket_t socket)
{
    struct watch *watch = find(sockets, socket);
    if (watch == NULL)
        return;
    sockets->watches[socket] = NULL;
    uv_close((uv_handle_t *)&watch->poll, free_watch);
}

/* Only such a socket is sure to end in close_connection(). A name look-up's does not, nor in libcurl 7.88 one that is
 * still connecting, and libuv aborts if it comes to watch a descriptor that is closed. */
static bool has_carried_reply(const struct watch *watch, CURL *easy)
{
    long status = 0;
    struct sockaddr_storage peer = {0};
    socklen_t size = sizeof peer;
    return watch->wanted == UV_READABLE && curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK &&
           status != 0 && getpeername(watch->socket, (struct sockaddr *)&peer, &size) == 0 && peer.ss_family != AF_UNIX;
}

static int on_wanted(CURL *easy, curl_socket_t socket, int what, void *sockets, void *unused)
{
    (void)unused;
    struct watch *watch = find(sockets, socket);
    if (watch == NULL && what != CURL_POLL_REMOVE)
        watch = begin_watch(sockets, socket);
    /* A failure here would end every transfer if libcurl heard of it. This way one of them times out. */
    if (watch == NULL)
        return 0;
    if (what == CURL_POLL_REMOVE && !watch->is_connection)
        watch->is_connection = has_carried_reply(watch, easy);
    watch->wanted = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    if (what == CURL_POLL_REMOVE && !watch->is_connection) {
        end_watch(sockets, socket);
    } else if (watch->wanted != 0 && watch->wanted != watch->armed) {
        watch->armed = watch->wanted;
        uv_poll_start(&watch->poll, watch->armed, on_event);
    }
    return 0;
}

static int close_connection(void *sockets, curl_socket_t socket)
{
    end_watch(sockets, socket);
    return close(socket);
}

struct sockets *sockets_new(uv_loop_t *loop, CURLM *multi, void (*ready)(void *user, curl_socket_t socket, int bits),
                            void *user)
{
    struct sockets *sockets = xmalloc(sizeof *sockets);
    *sockets = (struct sockets){.loop = loop, .ready = ready, .user = user};
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_wanted);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, sockets);
    return sockets;
}

void sockets_free(struct sockets *sockets)
{
    if (sockets == NULL)
        return;
    for (size_t i = 0; i < sockets->count; i++)
        end_watch(sockets, (curl_socket_t)i);
    free(sockets->watches);
    free(sockets);
}

void sockets_follow(struct sockets *sockets, CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_connection);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, sockets);
}
