#include "handlers/http/driver.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <uv.h>

#include "base/thread.h"
#include "handlers/http/sockets.h"

#define FINISH_EVERY 16 /* Few, so that the worker claims new jobs for those that ended while others still run. */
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

struct driver {
    pthread_t thread;
    size_t number;
    uv_async_t bell;
    atomic_size_t load;

    pthread_mutex_t lock;
    struct orders placed;
    bool cancelling, stopping;

    /* Its own thread only. */
    CURLM *multi;
    uv_loop_t loop; /* Its `data` is the driver, once it is made. */
    struct sockets *sockets;
    uv_timer_t timer;
    uv_prepare_t turn;
    int socket_events; /* Since finish_jobs(). */
    struct orders taken, ended;
    struct http_transfer *running;
};

static void orders_add(struct orders *orders, struct order order)
{
    orders->items = xgrow(orders->items, orders->count, &orders->capacity, sizeof order);
    orders->items[orders->count++] = order;
}

static void end_transfer(struct driver *driver, struct http_transfer *transfer, CURLcode code)
{
    curl_multi_remove_handle(driver->multi, transfer->easy);
    *transfer->link = transfer->next;
    if (transfer->next != NULL)
        transfer->next->link = transfer->link;
    penstock_job *job = transfer->job;
    orders_add(&driver->ended, (struct order){.job = job, .outcome = http_transfer_end(transfer, code)});
}

static void begin_transfer(struct driver *driver, struct order order)
{
    struct http_transfer *transfer = http_transfer_begin(order.endpoint, driver->number, order.job, &order.outcome);
    if (transfer == NULL) {
        orders_add(&driver->ended, order);
        return;
    }
    transfer->next = driver->running;
    transfer->link = &driver->running;
    if (transfer->next != NULL)
        transfer->next->link = &transfer->next;
    driver->running = transfer;
    sockets_follow(driver->sockets, transfer->easy);
    if (curl_multi_add_handle(driver->multi, transfer->easy) != CURLM_OK)
        end_transfer(driver, transfer, CURLE_FAILED_INIT);
}

static void finish_jobs(struct driver *driver)
{
    int left;
    for (CURLMsg *message; (message = curl_multi_info_read(driver->multi, &left)) != NULL;) {
        char *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &transfer);
        end_transfer(driver, (void *)transfer, message->data.result);
    }
    driver->load -= driver->ended.count;
    /* All together, so that the worker's thread wakes once. */
    for (size_t i = 0; i < driver->ended.count; i++)
        penstock_job_finish(driver->ended.items[i].job, driver->ended.items[i].outcome);
    driver->ended.count = 0;
    driver->socket_events = 0;
}

static void on_turn(uv_prepare_t *turn)
{
    finish_jobs(turn->loop->data);
}

static void on_bell(uv_async_t *bell)
{
    struct driver *driver = bell->loop->data;
    pthread_mutex_lock(&driver->lock);
    struct orders placed = driver->placed;
    driver->placed = driver->taken;
    bool cancelling = driver->cancelling, stopping = driver->stopping;
    driver->cancelling = false;
    pthread_mutex_unlock(&driver->lock);

    for (size_t i = 0; i < placed.count; i++)
        begin_transfer(driver, placed.items[i]);
    placed.count = 0;
    driver->taken = placed;

    for (struct http_transfer *next = cancelling ? driver->running : NULL; next != NULL;) {
        struct http_transfer *transfer = next;
        next = transfer->next;
        if (penstock_job_cancelled(transfer->job))
            end_transfer(driver, transfer, CURLE_ABORTED_BY_CALLBACK);
    }
    if (stopping)
        uv_stop(&driver->loop);
}

/* ---- libcurl's sockets and timer, on libuv. curl_multi_poll() would visit every transfer for each event. ---- */

static void on_socket(void *user, curl_socket_t socket, int bits)
{
    struct driver *driver = user;
    int running;
    curl_multi_socket_action(driver->multi, socket, bits, &running);
    if (++driver->socket_events == FINISH_EVERY)
        finish_jobs(driver);
}

static void on_timer(uv_timer_t *timer)
{
    struct driver *driver = timer->loop->data;
    int running;
    curl_multi_socket_action(driver->multi, CURL_SOCKET_TIMEOUT, 0, &running);
    /* libcurl does not name a time twice, so ask, in case this call came a little early for it. At least 1 ms, since
     * libuv before 1.45 would run a timer of 0 again without looking at the sockets. */
    long delay_ms = -1;
    curl_multi_timeout(driver->multi, &delay_ms);
    if (delay_ms >= 0)
        uv_timer_start(timer, on_timer, (uint64_t)max64(delay_ms, 1), 0);
}

static int set_timer(CURLM *multi, long delay_ms, void *user)
{
    (void)multi;
    struct driver *driver = user;
    if (delay_ms < 0)
        uv_timer_stop(&driver->timer);
    else
        uv_timer_start(&driver->timer, on_timer, (uint64_t)delay_ms, 0);
    return 0;
}

/* ---- The thread, and what others ask of it ---- */

static void drive(void *argument)
{
    struct driver *driver = argument;
    /* With no core free, this thread then lets the one that woke it finish, and finds a batch of work and not one call.
     */
    if (sched_getscheduler(0) == SCHED_OTHER)
        sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    uv_run(&driver->loop, UV_RUN_DEFAULT);
}

void driver_call(struct driver *driver, struct http_endpoint *endpoint, penstock_job *job)
{
    driver->load++;
    pthread_mutex_lock(&driver->lock);
    orders_add(&driver->placed, (struct order){.endpoint = endpoint, .job = job});
    pthread_mutex_unlock(&driver->lock);
    uv_async_send(&driver->bell);
}

size_t driver_load(const struct driver *driver)
{
    return atomic_load_explicit(&driver->load, memory_order_relaxed);
}

void driver_cancel(struct driver *driver)
{
    pthread_mutex_lock(&driver->lock);
    driver->cancelling = true;
    pthread_mutex_unlock(&driver->lock);
    uv_async_send(&driver->bell);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

static void destroy(struct driver *driver)
{
    curl_multi_cleanup(driver->multi);
    sockets_free(driver->sockets);
    if (driver->loop.data != NULL) {
        uv_walk(&driver->loop, close_handle, NULL);
        uv_run(&driver->loop, UV_RUN_DEFAULT);
        uv_loop_close(&driver->loop);
    }
    pthread_mutex_destroy(&driver->lock);
    free(driver->placed.items);
    free(driver->taken.items);
    free(driver->ended.items);
    free(driver);
}

/* Returns 0 or an errno. */
static int start(struct driver *driver)
{
    int failure = uv_loop_init(&driver->loop);
    if (failure != 0)
        return -failure;
    driver->loop.data = driver;
    driver->sockets = sockets_new(&driver->loop, driver->multi, on_socket, driver);
    uv_timer_init(&driver->loop, &driver->timer);
    uv_prepare_init(&driver->loop, &driver->turn);
    uv_prepare_start(&driver->turn, on_turn);
    failure = uv_async_init(&driver->loop, &driver->bell, on_bell);
    if (failure != 0)
        return -failure;
    return thread_start(&driver->thread,
                        (struct thread_options){.name = "penstock-http", .run = drive, .user = driver});
}

int driver_new(struct driver **out, size_t number)
{
    struct driver *driver = xcalloc(1, sizeof *driver);
    driver->number = number;
    pthread_mutex_init(&driver->lock, NULL);
    driver->multi = or_abort(curl_multi_init());
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
    curl_multi_setopt(driver->multi, CURLMOPT_MAXCONNECTS, CONNECTIONS_KEPT);
    int failure = start(driver);
    if (failure != 0)
        destroy(driver);
    else
        *out = driver;
    return failure;
}

void driver_free(struct driver *driver)
{
    pthread_mutex_lock(&driver->lock);
    driver->stopping = true;
    pthread_mutex_unlock(&driver->lock);
    uv_async_send(&driver->bell);
    pthread_join(driver->thread, NULL);
    destroy(driver);
}
