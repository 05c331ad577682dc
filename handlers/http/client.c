#include "handlers/http/client.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "handlers/http/transfer.h"

#define EVENTS_MAX 16 /* Few, so that the worker claims new jobs for those that ended while others still run. */
/* libcurl's own bound follows the number of transfers of the moment, and so closes connections in every lull. */
#define CONNECTIONS_KEPT 8192L

struct order {
    struct http_endpoint *endpoint;
    penstock_job *job;
    enum penstock_outcome outcome;
};

/* As many as the worker has slots, at most. */
struct orders {
    struct order *items;
    size_t count, capacity;
};

struct http_client {
    pthread_t thread;
    int poller, bell;

    pthread_mutex_t lock;
    struct orders placed;
    bool rung, cancelling, stopping;

    /* Its own thread only. */
    CURLM *multi;
    int64_t timer_ms; /* When libcurl wants to be called, or -1. */
    struct orders taken, ended;
    struct http_transfer *running;
};

static void orders_add(struct orders *orders, struct order order)
{
    if (orders->count == orders->capacity) {
        orders->capacity = 2 * orders->capacity + 16;
        orders->items = must(reallocarray(orders->items, orders->capacity, sizeof order));
    }
    orders->items[orders->count++] = order;
}

static int64_t steady_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_nsec / 1000000 + (int64_t)now.tv_sec * 1000;
}

static int watch_socket(CURL *easy, curl_socket_t socket, int what, void *user, void *known)
{
    (void)easy;
    struct http_client *client = user;
    struct epoll_event event = {.events = (what & CURL_POLL_IN ? EPOLLIN : 0U) | (what & CURL_POLL_OUT ? EPOLLOUT : 0U),
                                .data.fd = socket};
    /* A failure here would end every transfer if libcurl heard of it. This way one of them times out. */
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(client->poller, EPOLL_CTL_DEL, socket, &event);
    else if (known == NULL || epoll_ctl(client->poller, EPOLL_CTL_MOD, socket, &event) != 0)
        epoll_ctl(client->poller, EPOLL_CTL_ADD, socket, &event);
    if (what != CURL_POLL_REMOVE && known == NULL)
        curl_multi_assign(client->multi, socket, client);
    return 0;
}

static int set_timer(CURLM *multi, long delay_ms, void *user)
{
    (void)multi;
    struct http_client *client = user;
    client->timer_ms = delay_ms < 0 ? -1 : steady_ms() + delay_ms;
    return 0;
}

static void end_transfer(struct http_client *client, struct http_transfer *transfer, CURLcode code)
{
    curl_multi_remove_handle(client->multi, transfer->easy);
    *transfer->link = transfer->next;
    if (transfer->next != NULL)
        transfer->next->link = transfer->link;
    penstock_job *job = transfer->job;
    orders_add(&client->ended, (struct order){.job = job, .outcome = http_transfer_end(transfer, code)});
}

static void begin_transfer(struct http_client *client, struct order order)
{
    struct http_transfer *transfer = http_transfer_begin(order.endpoint, order.job, &order.outcome);
    if (transfer == NULL) {
        orders_add(&client->ended, order);
        return;
    }
    transfer->next = client->running;
    transfer->link = &client->running;
    if (transfer->next != NULL)
        transfer->next->link = &transfer->next;
    client->running = transfer;
    if (curl_multi_add_handle(client->multi, transfer->easy) != CURLM_OK)
        end_transfer(client, transfer, CURLE_FAILED_INIT);
}

/* False when it is time to stop. */
static bool answer_bell(struct http_client *client)
{
    eventfd_t rings;
    eventfd_read(client->bell, &rings);
    pthread_mutex_lock(&client->lock);
    struct orders placed = client->placed;
    client->placed = client->taken;
    bool cancelling = client->cancelling, stopping = client->stopping;
    client->rung = client->cancelling = false;
    pthread_mutex_unlock(&client->lock);

    for (size_t i = 0; i < placed.count; i++)
        begin_transfer(client, placed.items[i]);
    placed.count = 0;
    client->taken = placed;

    for (struct http_transfer *next = cancelling ? client->running : NULL; next != NULL;) {
        struct http_transfer *transfer = next;
        next = transfer->next;
        if (penstock_job_cancelled(transfer->job))
            end_transfer(client, transfer, CURLE_ABORTED_BY_CALLBACK);
    }
    return !stopping;
}

static void finish_jobs(struct http_client *client)
{
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &left)) != NULL;) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        end_transfer(client, (void *)transfer, message->data.result);
    }
    /* All together, so that the worker's thread wakes once. */
    for (size_t i = 0; i < client->ended.count; i++)
        penstock_job_finish(client->ended.items[i].job, client->ended.items[i].outcome);
    client->ended.count = 0;
}

static int sleep_ms(const struct http_client *client)
{
    if (client->timer_ms < 0)
        return -1;
    int64_t left = client->timer_ms - steady_ms();
    return left < 0 ? 0 : (int)(left < 60000 ? left : 60000);
}

static void *drive(void *argument)
{
    struct http_client *client = argument;
    pthread_setname_np(pthread_self(), "penstock-http");
    for (bool going = true; going;) {
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_wait(client->poller, events, EVENTS_MAX, sleep_ms(client)), running;
        for (int i = 0; i < count; i++) {
            uint32_t ready = events[i].events;
            int action = (ready & (EPOLLIN | EPOLLHUP) ? CURL_CSELECT_IN : 0) |
                         (ready & EPOLLOUT ? CURL_CSELECT_OUT : 0) | (ready & EPOLLERR ? CURL_CSELECT_ERR : 0);
            if (events[i].data.fd == client->bell)
                going = answer_bell(client);
            else
                curl_multi_socket_action(client->multi, events[i].data.fd, action, &running);
        }
        if (sleep_ms(client) == 0) {
            curl_multi_socket_action(client->multi, CURL_SOCKET_TIMEOUT, 0, &running);
            /* libcurl does not name a time twice, so ask, in case this call came a little early for it. */
            long delay_ms = -1;
            curl_multi_timeout(client->multi, &delay_ms);
            set_timer(client->multi, delay_ms, client);
        }
        finish_jobs(client);
    }
    return NULL;
}

static void unlock_and_ring(struct http_client *client)
{
    bool rung = client->rung;
    client->rung = true;
    pthread_mutex_unlock(&client->lock);
    if (!rung)
        eventfd_write(client->bell, 1);
}

enum penstock_outcome http_client_call(struct http_client *client, struct http_endpoint *endpoint, penstock_job *job)
{
    pthread_mutex_lock(&client->lock);
    orders_add(&client->placed, (struct order){.endpoint = endpoint, .job = job});
    unlock_and_ring(client);
    return PENSTOCK_LATER;
}

void http_client_cancel(struct http_client *client)
{
    pthread_mutex_lock(&client->lock);
    client->cancelling = true;
    unlock_and_ring(client);
}

static void destroy(struct http_client *client)
{
    curl_multi_cleanup(client->multi);
    curl_global_cleanup();
    if (client->poller >= 0)
        close(client->poller);
    if (client->bell >= 0)
        close(client->bell);
    pthread_mutex_destroy(&client->lock);
    free(client->placed.items);
    free(client->taken.items);
    free(client->ended.items);
    free(client);
}

/* Returns 0 or an errno. */
static int start(struct http_client *client)
{
    client->poller = epoll_create1(EPOLL_CLOEXEC);
    client->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event event = {.events = EPOLLIN, .data.fd = client->bell};
    if (client->poller < 0 || client->bell < 0 || epoll_ctl(client->poller, EPOLL_CTL_ADD, client->bell, &event) != 0)
        return errno;
    /* Signals are the program's business, and SIGPIPE from a closed connection must go nowhere. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&client->thread, NULL, drive, client);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure;
}

struct http_client *http_client_new(struct penstock_error *error)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (code != CURLE_OK) {
        refuse(error, "cannot start libcurl: %s", curl_easy_strerror(code));
        return NULL;
    }
    struct http_client *client = must(calloc(1, sizeof *client));
    pthread_mutex_init(&client->lock, NULL);
    client->timer_ms = -1;
    client->multi = must(curl_multi_init());
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, CONNECTIONS_KEPT);
    int failure = start(client);
    if (failure != 0) {
        refuse(error, "cannot start the HTTP client: %s", strerror(failure));
        destroy(client);
        return NULL;
    }
    return client;
}

void http_client_free(struct http_client *client)
{
    if (client == NULL)
        return;
    pthread_mutex_lock(&client->lock);
    client->stopping = true;
    unlock_and_ring(client);
    pthread_join(client->thread, NULL);
    destroy(client);
}
