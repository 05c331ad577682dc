#include "runtime/scout.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "kafka/manifest.h"
#include "kafka/topics.h"

#define TRIM_MS 5000
#define FOLLOW_MS 500 /* How soon a pause is noticed. */

struct errands {
    struct lookup lookup;
    const struct config *reload;
    uint64_t epoch;
};

struct scout {
    pthread_t thread;
    struct waker waker;
    struct manifest manifest;
    bool started;
    int64_t state_version, looked_at;

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t asked;
    bool stopping, poked;
    struct errands errands;
    struct news news;
    atomic_bool has_news;
    struct penstock_error trouble;
};

static void free_pauses(struct pause *pauses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes_free(&pauses[i].name);
    free(pauses);
}

static void replace_lookup(struct lookup *lookup, struct lookup with)
{
    places_free(lookup->places, lookup->count);
    *lookup = with;
}

void news_free(struct news *news)
{
    free_pauses(news->pauses, news->pause_count);
    places_free(news->lookup.places, news->lookup.count);
    free(news->retentions_ms);
    config_free(news->config);
}

/* ---- The thread ---- */

static struct news *begin_news(struct scout *scout)
{
    pthread_mutex_lock(&scout->lock);
    return &scout->news;
}

static void end_news(struct scout *scout)
{
    scout->has_news = true;
    pthread_mutex_unlock(&scout->lock);
    scout->waker.wake(scout->waker.user);
}

static void tell_state(struct scout *scout)
{
    static const enum pause_kind kinds[] = {[STATE_PAUSE_ALL] = PAUSE_ALL,
                                            [STATE_PAUSE_TENANT] = PAUSE_TENANT,
                                            [STATE_PAUSE_JOB] = PAUSE_TYPE,
                                            [STATE_PAUSE_DEPENDENCY] = PAUSE_DEPENDENCY};
    const struct state *state = scout->manifest.state;
    if (state_version(state) == scout->state_version)
        return;
    scout->state_version = state_version(state);
    size_t count = 0;
    struct state_pause *all = state_pauses(state, &count);
    struct news *news = begin_news(scout);
    free_pauses(news->pauses, news->pause_count);
    news->pauses = xcalloc(count + 1, sizeof *news->pauses);
    news->pause_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (all[i].kind != STATE_PAUSE_SCHEDULE)
            news->pauses[news->pause_count++] = (struct pause){kinds[all[i].kind], bytes_copy(all[i].name)};
    }
    news->trusted_epoch = state_trusted_epoch(state);
    news->has_state = true;
    end_news(scout);
    free(all);
}

static enum penstock_status start_up(struct scout *scout, struct penstock_error *error)
{
    const struct manifest *manifest = &scout->manifest;
    int32_t partitions = 0;
    enum penstock_status status = topics_ensure(manifest->kafka, manifest->config, error);
    if (status == PENSTOCK_OK)
        status = state_refresh(manifest->state, manifest->kafka, error);
    /* A fleet's job types are recorded only once `start` has been found good, so that a first try binds nobody. */
    if (status == PENSTOCK_OK)
        status = manifest_agree_types(manifest, false, error);
    if (status == PENSTOCK_OK)
        status = manifest_agree_starts(manifest, &partitions, error);
    if (status == PENSTOCK_OK)
        status = manifest_agree_types(manifest, true, error);
    if (status != PENSTOCK_OK)
        return status;
    scout->started = true;
    scout->looked_at = clock_now_ms();
    tell_state(scout);
    int64_t *retentions_ms = xcalloc(job_topic_count(manifest->config), sizeof *retentions_ms);
    for (size_t i = 0; i < job_topic_count(manifest->config); i++)
        retentions_ms[i] = topics_retention_ms(manifest->kafka, job_topic_name(manifest->config, i));
    struct news *news = begin_news(scout);
    news->partitions = partitions;
    news->retentions_ms = retentions_ms;
    end_news(scout);
    return PENSTOCK_OK;
}

static void reload(struct scout *scout, const struct config *current)
{
    struct config *config = NULL;
    struct penstock_error error;
    if (config_reload(&config, current, &error) != PENSTOCK_OK) {
        log_printf(scout->manifest.log, PENSTOCK_ERROR, "keeps the old configuration: %s", error.message);
        return;
    }
    struct news *news = begin_news(scout);
    config_free(news->config);
    news->config = config;
    end_news(scout);
}

/* Leaves in `errands` what is still to do. */
static enum penstock_status run_errands(struct scout *scout, struct errands *errands, struct penstock_error *error)
{
    const struct manifest *manifest = &scout->manifest;
    struct lookup *lookup = &errands->lookup;
    enum penstock_status status;
    if (lookup->ticket == 0)
        status = state_refresh(manifest->state, manifest->kafka, error);
    else if (lookup->bounds_only)
        status = offsets_bounds(manifest->kafka, lookup->places, lookup->count, error);
    else
        status = manifest_locate(manifest, lookup->places, lookup->count, error);
    if (status != PENSTOCK_OK)
        return status;
    tell_state(scout);
    if (lookup->ticket == 0 && clock_now_ms() - scout->looked_at >= TRIM_MS)
        kafka_trim(manifest->kafka);
    if (lookup->ticket != 0) {
        scout->looked_at = clock_now_ms();
        replace_lookup(&begin_news(scout)->lookup, *lookup);
        end_news(scout);
        *lookup = (struct lookup){0};
    }
    if (errands->epoch != 0 && state_trusted_epoch(manifest->state) == 0) {
        status = state_put_first_epoch(manifest->state, manifest->kafka, manifest->writer, errands->epoch, error);
        if (status == PENSTOCK_OK)
            status = state_refresh(manifest->state, manifest->kafka, error);
        tell_state(scout);
    }
    return status;
}

/* Up to the detail, which varies with the broker or address that was tried last. */
static size_t gist_size(const char *message)
{
    const char *detail = strstr(message, ": ");
    return detail != NULL ? (size_t)(detail - message) : strlen(message);
}

/* An empty message is success. */
static void note_trouble(struct scout *scout, const struct penstock_error *trouble)
{
    pthread_mutex_lock(&scout->lock);
    size_t size = gist_size(trouble->message);
    bool same =
        size == gist_size(scout->trouble.message) && memcmp(trouble->message, scout->trouble.message, size) == 0;
    bool quiet = same || scout->stopping;
    scout->trouble = *trouble;
    pthread_mutex_unlock(&scout->lock);
    if (quiet)
        return;
    if (size > 0)
        log_printf(scout->manifest.log, PENSTOCK_WARNING, "%s; trying again until it works", trouble->message);
    else
        log_printf(scout->manifest.log, PENSTOCK_INFO, "Kafka is ready");
    scout->waker.wake(scout->waker.user);
}

/* Adds new errands to the unfinished ones. False when it is time to stop. */
static bool await_errands(struct scout *scout, struct errands *errands, int64_t until)
{
    pthread_mutex_lock(&scout->lock);
    while (!scout->poked && !scout->stopping && clock_wait_until(&scout->asked, &scout->lock, until))
        continue;
    if (scout->errands.lookup.ticket != 0)
        replace_lookup(&errands->lookup, scout->errands.lookup);
    errands->reload = scout->errands.reload;
    errands->epoch = scout->errands.epoch;
    scout->errands = (struct errands){.epoch = errands->epoch};
    scout->poked = false;
    bool stopping = scout->stopping;
    pthread_mutex_unlock(&scout->lock);
    return !stopping;
}

static void *run(void *argument)
{
    struct scout *scout = argument;
    struct errands errands = {0};
    for (int64_t next = 0; await_errands(scout, &errands, next); next = clock_now_ms() + FOLLOW_MS) {
        if (errands.reload != NULL)
            reload(scout, errands.reload);
        struct penstock_error error = {0};
        bool started = scout->started;
        enum penstock_status status = started ? run_errands(scout, &errands, &error) : start_up(scout, &error);
        /* A worker that is running outlasts a refused login, which may be a password that is being changed. */
        if (status == PENSTOCK_ECONFIG && !(started && kafka_login_refused(scout->manifest.kafka))) {
            struct news *news = begin_news(scout);
            news->status = status;
            news->error = error;
            end_news(scout);
            break;
        }
        if (status == PENSTOCK_OK)
            error.message[0] = '\0';
        note_trouble(scout, &error);
    }
    replace_lookup(&errands.lookup, (struct lookup){0});
    return NULL;
}

/* ---- For the loop ---- */

static void release(struct scout *scout)
{
    news_free(&scout->news);
    replace_lookup(&scout->errands.lookup, (struct lookup){0});
    state_free(scout->manifest.state);
    kafka_free(scout->manifest.kafka);
    pthread_cond_destroy(&scout->asked);
    pthread_mutex_destroy(&scout->lock);
    free(scout);
}

enum penstock_status scout_start(struct scout **out, const struct scout_options *options, struct penstock_error *error)
{
    const struct config *config = options->config;
    struct scout *scout = xcalloc(1, sizeof *scout);
    scout->waker = options->waker;
    scout->manifest = (struct manifest){.config = config,
                                        .kafka = kafka_new(config),
                                        .state = state_new(config->policy.topics[TOPIC_STATE]),
                                        .log = options->log,
                                        .writer = options->worker,
                                        .accept_changes = options->accept_changes};
    pthread_mutex_init(&scout->lock, NULL);
    pthread_cond_init(&scout->asked, NULL);
    int code = pthread_create(&scout->thread, NULL, run, scout);
    if (code != 0) {
        release(scout);
        return error_set(error, PENSTOCK_EFAILED, "cannot start a thread: error %d", code);
    }
    *out = scout;
    return PENSTOCK_OK;
}

static struct errands *begin_asking(struct scout *scout)
{
    pthread_mutex_lock(&scout->lock);
    return &scout->errands;
}

static void end_asking(struct scout *scout)
{
    scout->poked = true;
    pthread_cond_signal(&scout->asked);
    pthread_mutex_unlock(&scout->lock);
}

void scout_interrupt(struct scout *scout)
{
    if (scout == NULL)
        return;
    begin_asking(scout);
    scout->stopping = true;
    end_asking(scout);
    kafka_interrupt(scout->manifest.kafka);
}

void scout_free(struct scout *scout)
{
    if (scout == NULL)
        return;
    scout_interrupt(scout);
    pthread_join(scout->thread, NULL);
    release(scout);
}

void scout_look_up(struct scout *scout, struct lookup lookup)
{
    replace_lookup(&begin_asking(scout)->lookup, lookup);
    end_asking(scout);
}

void scout_reload(struct scout *scout, const struct config *current)
{
    begin_asking(scout)->reload = current;
    end_asking(scout);
}

void scout_offer_epoch(struct scout *scout, uint64_t epoch)
{
    begin_asking(scout)->epoch = epoch;
    end_asking(scout);
}

bool scout_take_news(struct scout *scout, struct news *out)
{
    if (!scout->has_news)
        return false;
    pthread_mutex_lock(&scout->lock);
    *out = scout->news;
    scout->news = (struct news){0};
    scout->has_news = false;
    pthread_mutex_unlock(&scout->lock);
    return true;
}

bool scout_trouble(struct scout *scout, struct penstock_error *why)
{
    pthread_mutex_lock(&scout->lock);
    *why = scout->trouble;
    pthread_mutex_unlock(&scout->lock);
    return why->message[0] != '\0';
}
