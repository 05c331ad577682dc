#include "ops/keeper.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "base/clock.h"
#include "base/log.h"
#include "ops/bulletin.h"
#include "ops/watch.h"
#include "runtime/worker.h"

#define TICK_MS 1000
#define LEAD_TICK_MS 2000 /* Each look at the topics costs an idle worker several requests. */
#define BULLETIN_KEEP_MS 6000
/* A rebalance takes the lead away for a moment, which is no reason to read everything again. */
#define LEAD_KEPT_TICKS 30

/* There are two threads, so that a Kafka that does not answer leaves the worker in `status`. */
struct keeper {
    struct worker *worker;
    int64_t started;
    uv_thread_t threads[2];
    size_t thread_count;

    uv_mutex_t mutex; /* Guards the rest. */
    uv_cond_t wake;
    bool stopping;
    struct ops *leading;
    struct open_entries *rows;
    size_t row_count;
};

/* False once it is time to stop. */
static bool rest(struct keeper *keeper, uint64_t ms)
{
    uv_mutex_lock(&keeper->mutex);
    if (!keeper->stopping)
        (void)uv_cond_timedwait(&keeper->wake, &keeper->mutex, ms * 1000000);
    bool going = !keeper->stopping;
    uv_mutex_unlock(&keeper->mutex);
    return going;
}

static bool await_start(struct keeper *keeper)
{
    while (!worker_started(keeper->worker))
        if (!rest(keeper, TICK_MS / 10))
            return false;
    return true;
}

static struct open_entries *copy_rows(const struct open_entries *rows, size_t count)
{
    return count > 0 ? memcpy(xcalloc(count, sizeof *rows), rows, count * sizeof *rows) : NULL;
}

size_t keeper_open_entries(struct keeper *keeper, struct open_entries **out)
{
    uv_mutex_lock(&keeper->mutex);
    size_t count = keeper->row_count;
    *out = copy_rows(keeper->rows, count);
    uv_mutex_unlock(&keeper->mutex);
    return count;
}

static void write_bulletin(struct keeper *keeper, struct buf *out)
{
    const struct report *report = worker_report(keeper->worker, false);
    json_t *bulletin = bulletin_new(report);
    worker_report_release(keeper->worker, report);
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    field_printf(bulletin, "id", "%016" PRIx64, worker_id(keeper->worker));
    field_set_text(bulletin, "host", host);
    field_set_int(bulletin, "pid", getpid());
    field_set_text(bulletin, "version", PENSTOCK_VERSION);
    field_set_time(bulletin, "started", keeper->started);
    field_set_flag(bulletin, "leader", worker_is_leader(keeper->worker));
    struct open_entries *rows = NULL;
    size_t count = keeper_open_entries(keeper, &rows);
    if (count > 0)
        json_object_set_new(bulletin, "entries", watch_rows_json(rows, count));
    free(rows);
    fields_write(out, bulletin);
    json_decref(bulletin);
}

/* Failures are not logged here: the worker itself says when Redis is away. */
static void post(void *user)
{
    struct keeper *keeper = user;
    if (!await_start(keeper))
        return;
    struct ops *ops = ops_new(worker_config(keeper->worker));
    struct penstock_error error;
    struct store_client *store = ops_store(ops, &error);
    struct buf blob = {0};
    uint64_t id = worker_id(keeper->worker);
    bool posted = false;
    for (bool going = store != NULL; going; going = rest(keeper, TICK_MS)) {
        buf_clear(&blob);
        write_bulletin(keeper, &blob);
        posted = store_client_put_status(store, id, buf_bytes(&blob), BULLETIN_KEEP_MS, &error) == PENSTOCK_OK;
    }
    if (posted)
        store_client_put_status(store, id, bytes_of(""), BULLETIN_KEEP_MS, &error);
    buf_free(&blob);
    ops_free(ops);
}

/* NULL: there are no counts to give. */
static void publish_rows(struct keeper *keeper, struct watch *watch)
{
    size_t count = 0;
    const struct open_entries *rows = watch != NULL ? watch_rows(watch, &count) : NULL;
    uv_mutex_lock(&keeper->mutex);
    free(keeper->rows);
    keeper->rows = copy_rows(rows, count);
    keeper->row_count = count;
    uv_mutex_unlock(&keeper->mutex);
}

static enum penstock_status keep(struct keeper *keeper, struct watch *watch, struct penstock_error *error)
{
    enum penstock_status status = watch_refresh(watch, error);
    if (status != PENSTOCK_OK)
        return status;
    int64_t finished = 0, expired = 0;
    status = watch_act(watch, &finished, &expired, error);
    publish_rows(keeper, watch);
    struct log *log = worker_log(keeper->worker);
    if (finished > 0)
        log_printf(log, PENSTOCK_INFO, "interrupted decisions were finished: %" PRId64, finished);
    if (expired > 0)
        log_printf(log, PENSTOCK_INFO, "review items reached their time limit: %" PRId64, expired);
    return status;
}

static void set_leading(struct keeper *keeper, struct ops *ops)
{
    uv_mutex_lock(&keeper->mutex);
    keeper->leading = ops;
    if (ops != NULL && keeper->stopping)
        ops_interrupt(ops);
    uv_mutex_unlock(&keeper->mutex);
}

static void lead(struct keeper *keeper)
{
    struct ops *ops = ops_new(worker_config(keeper->worker));
    set_leading(keeper, ops);
    struct watch *watch = watch_new(ops);
    bool failing = false;
    for (int absent = 0; absent < LEAD_KEPT_TICKS;) {
        struct penstock_error error;
        bool failed = false;
        absent = worker_is_leader(keeper->worker) ? 0 : absent + 1;
        const struct config *config = worker_latest_config(keeper->worker);
        ops_use_config(ops, config);
        if (absent == 0)
            failed = keep(keeper, watch, &error) != PENSTOCK_OK;
        else
            publish_rows(keeper, NULL);
        worker_config_release(keeper->worker, config);
        if (!rest(keeper, LEAD_TICK_MS))
            break;
        if (failed && !failing)
            log_printf(worker_log(keeper->worker), PENSTOCK_WARNING,
                       "review time limits and the counts of open entries are on hold: %s", error.message);
        failing = failed;
    }
    watch_free(watch);
    set_leading(keeper, NULL);
    ops_free(ops);
}

static void stand_by(void *user)
{
    struct keeper *keeper = user;
    for (bool going = await_start(keeper); going; going = rest(keeper, TICK_MS))
        if (worker_is_leader(keeper->worker))
            lead(keeper);
}

enum penstock_status keeper_start(struct worker *worker, struct keeper **out, struct penstock_error *error)
{
    static const uv_thread_cb bodies[] = {post, stand_by};
    struct keeper *keeper = xcalloc(1, sizeof *keeper);
    keeper->worker = worker;
    keeper->started = clock_wall_ms();
    int failure = uv_mutex_init(&keeper->mutex) | uv_cond_init(&keeper->wake);
    assert(failure == 0);
    for (; keeper->thread_count < COUNT_OF(bodies); keeper->thread_count++) {
        failure = uv_thread_create(&keeper->threads[keeper->thread_count], bodies[keeper->thread_count], keeper);
        if (failure != 0) {
            keeper_stop(keeper);
            return error_set(error, PENSTOCK_EFAILED, "cannot start a thread: %s", uv_strerror(failure));
        }
    }
    *out = keeper;
    return PENSTOCK_OK;
}

void keeper_stop(struct keeper *keeper)
{
    if (keeper == NULL)
        return;
    uv_mutex_lock(&keeper->mutex);
    keeper->stopping = true;
    if (keeper->leading != NULL)
        ops_interrupt(keeper->leading);
    uv_cond_broadcast(&keeper->wake);
    uv_mutex_unlock(&keeper->mutex);
    for (size_t i = 0; i < keeper->thread_count; i++)
        uv_thread_join(&keeper->threads[i]);
    uv_cond_destroy(&keeper->wake);
    uv_mutex_destroy(&keeper->mutex);
    free(keeper->rows);
    free(keeper);
}
