/* The worker's own thread. Callbacks only hand events to the core; before each sleep, one turn lets the core decide and
 * carries out its effects. So work forms batches under load, and waits for nothing when idle. */
#include <malloc.h>

#include "base/clock.h"
#include "base/log.h"
#include "kafka/limit_table.h"
#include "runtime/calls.h"
#include "runtime/kafka_io.h"
#include "runtime/mailbox.h"

#define REPORT_MS 1000
#define REPORT_GAP_MS 100 /* Between two that are asked for: a report walks the whole buffer. */
#define SHRINK_MIN_MS 10000
#define SHRINK_MAX_MS 600000

struct loop {
    struct worker *worker;
    struct core *core;
    struct store *store;
    struct background *background;
    struct kafka_io *kafka_io; /* NULL until start-up is over. */
    uv_prepare_t turn;
    uv_timer_t timer;
    uv_idle_t again; /* While it is active, the loop does not sleep. */

    int64_t now_mono, timer_mono, reported_mono, shrink_mono;
    bool in_results; /* Results are being handed over, and the clock was read for the first. */
    bool store_was_ready, stopping, has_parked_topic;
    uint64_t offered_epoch;
    enum penstock_status status; /* The first failure. */
    struct penstock_error *error;
    join_check_fn *may_join;
};

static void read_clock(struct loop *loop)
{
    loop->now_mono = clock_now_ms();
    core_set_time(loop->core, loop->now_mono, clock_wall_ms());
}

/* A failure stops the worker as cleanly as a signal does. */
static void check(struct loop *loop, enum penstock_status status, const struct penstock_error *error)
{
    if (status == PENSTOCK_OK || loop->status != PENSTOCK_OK)
        return;
    loop->status = error_set(loop->error, status, "%s", error->message);
    worker_stop(loop->worker);
}

static void post_readiness(struct loop *loop)
{
    struct penstock_error kafka;
    const char *why = NULL;
    if (loop->stopping)
        why = "it is stopping";
    else if (background_trouble(loop->background, &kafka))
        why = kafka.message;
    else if (store_trouble(loop->store) != NULL)
        why = store_trouble(loop->store);
    else if (loop->kafka_io == NULL)
        why = "it is starting";
    else
        why = kafka_io_unready(loop->kafka_io);
    mailbox_post_unready(loop->worker, why);
}

/* ---- Events ---- */

static void on_result(void *user, struct job *job, const struct result *result)
{
    struct loop *loop = user;
    if (!loop->in_results)
        read_clock(loop);
    loop->in_results = true;
    core_called(loop->core, job, result);
}

static void on_results_end(void *user)
{
    struct loop *loop = user;
    loop->in_results = false;
}

static void on_stored(struct batch *batch, void *user)
{
    struct loop *loop = user;
    read_clock(loop);
    core_stored(loop->core, batch);
}

static void on_store_changed(void *user)
{
    struct loop *loop = user;
    const char *trouble = store_trouble(loop->store);
    loop->store_was_ready |= trouble == NULL;
    if (!loop->store_was_ready && store_refused(loop->store)) {
        struct penstock_error error;
        check(loop, error_set(&error, PENSTOCK_ECONFIG, "%s", trouble), &error);
    }
    post_readiness(loop);
}

static void begin_kafka_io(struct loop *loop, const struct news *news)
{
    struct worker *worker = loop->worker;
    const struct kafka_io_options options = {
        .config = worker_config(worker),
        .core = loop->core,
        .background = loop->background,
        .log = worker->log,
        .waker = {mailbox_wake, worker},
        .partitions = news->partitions,
        .accept_changes = worker->accept_changes,
    };
    struct penstock_error error;
    enum penstock_status status = kafka_io_new(&loop->kafka_io, &options, &error);
    check(loop, status, &error);
    if (status != PENSTOCK_OK) {
        kafka_io_free(loop->kafka_io);
        loop->kafka_io = NULL;
    }
    worker->started = status == PENSTOCK_OK;
}

/* Takes the configuration if it can be used. */
static void adopt_config(struct loop *loop, struct config **config)
{
    struct worker *worker = loop->worker;
    struct penstock_error error;
    if (calls_reload(worker->calls, *config, &error) != PENSTOCK_OK) {
        log_printf(worker->log, PENSTOCK_ERROR, "keeps the old configuration: %s", error.message);
        return;
    }
    core_reload(loop->core, &(*config)->policy);
    mailbox_post_config(worker, *config);
    *config = NULL;
    log_printf(worker->log, PENSTOCK_INFO, "reloaded the configuration");
}

static void take_news(struct loop *loop)
{
    struct news news;
    core_confirm_shapes(loop->core, background_shapes_known_mono(loop->background));
    if (!background_take_news(loop->background, &news))
        return;
    check(loop, news.status, &news.error);
    if (news.pauses_digest != 0) {
        core_set_pauses(loop->core, news.pauses, news.pause_count);
        core_trust_epoch(loop->core, news.trusted_epoch);
        loop->worker->pauses_digest = news.pauses_digest;
    }
    if (news.limits_changed) {
        core_set_live_limits(loop->core, limit_table_view(loop->worker->limits));
        loop->worker->limits_version = news.limits_version;
    }
    if (news.cancellations.keys != NULL)
        core_set_cancellations(loop->core, news.cancellations.keys, news.cancellations.count);
    news.cancellations.keys = NULL;
    loop->has_parked_topic |= news.has_parked_topic;
    if (news.recall.away_until_wall != 0)
        core_hear_recall(loop->core, news.recall);
    bool shapes_are_news = news.shapes != NULL || news.partitions > 0;
    if (news.shapes != NULL) {
        core_set_shapes(loop->core, news.shapes);
        struct shapes *old = loop->worker->shapes;
        loop->worker->shapes = news.shapes;
        news.shapes = old;
    }
    if (news.session_ms > 0)
        core_set_session(loop->core, news.session_ms);
    if (news.config != NULL)
        adopt_config(loop, &news.config);
    if (news.partitions > 0 && !loop->stopping)
        begin_kafka_io(loop, &news);
    if (loop->kafka_io != NULL && loop->has_parked_topic && !loop->stopping)
        check(loop, kafka_io_follow_parked(loop->kafka_io, &news.error), &news.error);
    if (loop->kafka_io != NULL && shapes_are_news)
        kafka_io_mind_shapes(loop->kafka_io, loop->worker->shapes);
    if (news.renewal.key.data != NULL && loop->kafka_io != NULL)
        kafka_io_put_state(loop->kafka_io, &news.renewal);
    if (news.topics != NULL && loop->kafka_io != NULL && !loop->stopping) {
        check(loop, kafka_io_subscribe(loop->kafka_io, news.topics, news.succession, &news.error), &news.error);
        mailbox_post_topics(loop->worker, job_topics_copy(news.topics));
    }
    if (news.lookup.ticket != 0 && !loop->stopping)
        check(loop, kafka_io_located(loop->kafka_io, &news.lookup, &news.error), &news.error);
    news_free(&news);
    post_readiness(loop);
}

static void take_requests(struct loop *loop)
{
    struct worker *worker = loop->worker;
    if (worker->stop_asked && !loop->stopping) {
        loop->stopping = true;
        if (loop->status == PENSTOCK_OK)
            log_printf(worker->log, PENSTOCK_INFO, "stopping");
        background_interrupt(loop->background);
        core_stop(loop->core);
        post_readiness(loop);
    }
    if (worker->reload_asked && atomic_exchange(&worker->reload_asked, false))
        background_reload(loop->background, worker_config(worker));
}

/* ---- Effects ---- */

static void write_event(struct log *log, const struct log_event *event)
{
    const struct log_field fields[] = {{"job", event->type},
                                       {"tenant", event->tenant},
                                       {"id", event->id},
                                       {"reason", event->reason},
                                       {"detail", event->detail}};
    log_fields(log, event->level, event->message, fields, COUNT_OF(fields));
}

/* True if the core may have been given an event meanwhile. */
static bool advance(struct loop *loop)
{
    bool answered = false;
    struct effect effect;
    struct penstock_error error;
    read_clock(loop);
    core_advance(loop->core);
    while (core_next_effect(loop->core, &effect)) {
        switch (effect.kind) {
        case EFFECT_CALL:
            core_set_call_user(effect.call.job, calls_start(loop->worker->calls, &effect.call));
            break;
        case EFFECT_CANCEL:
            calls_cancel(effect.cancel);
            break;
        case EFFECT_STORE:
            store_submit(loop->store, effect.batch);
            break;
        case EFFECT_LOG:
            write_event(loop->worker->log, &effect.log);
            break;
        case EFFECT_SEEK:
        case EFFECT_COMMIT:
        case EFFECT_PUBLISH:
        case EFFECT_FETCH:
            check(loop, kafka_io_apply(loop->kafka_io, &effect, &error), &error);
            answered = true;
            break;
        }
    }
    calls_flush(loop->worker->calls);
    return answered;
}

/* ---- The turn ---- */

static int64_t next_report_mono(const struct loop *loop)
{
    return loop->reported_mono + (loop->worker->report_asked ? REPORT_GAP_MS : REPORT_MS);
}

static void post_status(struct loop *loop)
{
    struct worker *worker = loop->worker;
    atomic_store_explicit(&worker->turned_mono, loop->now_mono, memory_order_relaxed);
    atomic_store_explicit(&worker->leads, loop->kafka_io != NULL && !loop->stopping && kafka_io_leads(loop->kafka_io),
                          memory_order_relaxed);
    if (core_epoch(loop->core) != loop->offered_epoch) {
        loop->offered_epoch = core_epoch(loop->core);
        background_offer_epoch(loop->background, core_epoch(loop->core));
    }
    if (loop->now_mono >= next_report_mono(loop)) {
        loop->reported_mono = loop->now_mono;
        worker->report_asked = false;
        mailbox_post_report(worker, core_report(loop->core));
        post_readiness(loop);
    }
}

/* Each size of spare block and each of malloc's arenas would keep its own peak, and their sum would creep up. */
static void shrink(struct loop *loop)
{
    int64_t began_mono = loop->now_mono;
    core_shrink(loop->core);
    if (loop->kafka_io != NULL)
        kafka_io_shrink(loop->kafka_io);
    if (loop->worker->owns_process)
        malloc_trim(0);
    read_clock(loop);
    /* A linked handler's heap can be huge, so the longer this takes, the rarer it is. */
    loop->shrink_mono = loop->now_mono + clamp64(1000 * (loop->now_mono - began_mono), SHRINK_MIN_MS, SHRINK_MAX_MS);
}

static void on_timer(uv_timer_t *timer)
{
    CONTAINER_OF(timer, struct loop, timer)->timer_mono = NEVER;
}

static void on_again(uv_idle_t *again)
{
    uv_idle_stop(again);
}

static void plan_next_turn(struct loop *loop, bool more)
{
    int64_t wake_mono = min64(core_wake_mono(loop->core), next_report_mono(loop));
    if (loop->kafka_io != NULL && !loop->stopping)
        wake_mono = min64(wake_mono, kafka_io_wake_mono(loop->kafka_io));
    if (more || wake_mono <= loop->now_mono) {
        uv_idle_start(&loop->again, on_again);
    } else if (wake_mono < loop->timer_mono) {
        loop->timer_mono = wake_mono;
        uv_update_time(&loop->worker->uv);
        uv_timer_start(&loop->timer, on_timer, (uint64_t)(wake_mono - loop->now_mono), 0);
    }
}

static void on_turn(uv_prepare_t *turn)
{
    struct loop *loop = CONTAINER_OF(turn, struct loop, turn);
    struct penstock_error error;
    read_clock(loop);
    if (loop->now_mono >= loop->shrink_mono)
        shrink(loop);
    take_requests(loop);
    take_news(loop);
    if (loop->kafka_io != NULL)
        check(loop, kafka_io_poll(loop->kafka_io, loop->now_mono, &error), &error);

    /* Results make room for records, and records make work. */
    bool more = advance(loop);
    if (loop->kafka_io != NULL && !loop->stopping && kafka_io_feed(loop->kafka_io, loop->now_mono)) {
        advance(loop);
        more = true;
    }
    post_status(loop);
    if (loop->stopping && core_stopped(loop->core))
        uv_stop(&loop->worker->uv);
    else
        plan_next_turn(loop, more);
}

static enum penstock_status open_parts(struct loop *loop, struct penstock_error *error)
{
    struct worker *worker = loop->worker;
    const struct config *config = worker_config(worker);
    const struct background_options background = {
        config,         worker->log,   {mailbox_wake, worker}, worker->id, worker->accept_changes,
        loop->may_join, worker->limits};
    enum penstock_status status =
        calls_new(&worker->calls, &worker->uv, config, (struct calls_sink){on_result, on_results_end, loop}, error);
    if (status == PENSTOCK_OK && worker->tracer != NULL) {
        calls_set_tracer(worker->calls, worker->tracer);
        exporter_start(tracer_exporter(worker->tracer));
    }
    if (status == PENSTOCK_OK)
        status = store_new(&loop->store, &worker->uv, config->policy.name, &config->redis,
                           (struct store_events){on_stored, on_store_changed, loop}, worker->log, error);
    if (status == PENSTOCK_OK)
        status = background_start(&loop->background, &background, error);
    return status;
}

enum penstock_status worker_run(struct worker *worker, join_check_fn *may_join, struct penstock_error *error)
{
    if (worker->uv_error != 0)
        return error_set(error, PENSTOCK_EFAILED, "cannot make an event loop: %s", uv_strerror(worker->uv_error));
    struct loop loop = {
        .worker = worker, .core = worker->core, .timer_mono = NEVER, .error = error, .may_join = may_join};
    uv_prepare_init(&worker->uv, &loop.turn);
    uv_timer_init(&worker->uv, &loop.timer);
    uv_idle_init(&worker->uv, &loop.again);
    loop.status = open_parts(&loop, error);
    if (loop.status == PENSTOCK_OK) {
        uv_prepare_start(&loop.turn, on_turn);
        uv_run(&worker->uv, UV_RUN_DEFAULT);
    }
    worker->turned_mono = 0;

    calls_close(worker->calls);
    if (worker->tracer != NULL) /* The last spans go out while the worker leaves its group. */
        exporter_close(tracer_exporter(worker->tracer));
    store_free(loop.store);
    background_stop(loop.background); /* It reads the names of the group's topics. */
    kafka_io_free(loop.kafka_io);
    background_free(loop.background);
    if (worker->tracer != NULL)
        exporter_stop(tracer_exporter(worker->tracer));
    uv_close((uv_handle_t *)&loop.turn, NULL);
    uv_close((uv_handle_t *)&loop.timer, NULL);
    uv_close((uv_handle_t *)&loop.again, NULL);
    uv_run(&worker->uv, UV_RUN_DEFAULT);
    return loop.status;
}
