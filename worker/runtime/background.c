#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "kafka/shapes.h"
#include "runtime/errands.h"

struct background {
    pthread_t thread;
    struct waker waker;
    struct log *log;
    struct errand_runner *runner;
    _Atomic int64_t shapes_known_mono;
    atomic_bool reads_ready;

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t asked;
    bool stopping, poked;
    struct errands errands;
    struct news news;
    atomic_bool has_news;
    struct penstock_error trouble;
};

void lookup_replace(struct lookup *lookup, struct lookup with)
{
    places_free(lookup->places, lookup->count);
    *lookup = with;
}

void news_free_pauses(struct news *news)
{
    while (news->pause_count > 0)
        bytes_free(&news->pauses[--news->pause_count].name);
    free(news->pauses);
    news->pauses = NULL;
}

void news_free(struct news *news)
{
    news_free_pauses(news);
    places_free(news->lookup.places, news->lookup.count);
    free(news->topics);
    free(news->cancellations.keys);
    config_free(news->config);
    shapes_free(news->shapes);
    bytes_free(&news->renewal.key);
    bytes_free(&news->renewal.value);
}

/* ---- The thread ---- */

struct news *background_begin_news(struct background *background)
{
    pthread_mutex_lock(&background->lock);
    return &background->news;
}

void background_end_news(struct background *background)
{
    background->has_news = true;
    pthread_mutex_unlock(&background->lock);
    background->waker.wake(background->waker.user);
}

void background_confirm_shapes(struct background *background, int64_t known_mono)
{
    background->shapes_known_mono = known_mono;
}

/* Up to the detail, which varies with the broker or address that was tried last. */
static size_t gist_size(const char *message)
{
    const char *detail = strstr(message, ": ");
    return detail != NULL ? (size_t)(detail - message) : strlen(message);
}

/* An empty message is success. */
static void note_trouble(struct background *background, const struct penstock_error *trouble)
{
    pthread_mutex_lock(&background->lock);
    size_t size = gist_size(trouble->message);
    bool same = size == gist_size(background->trouble.message) &&
                memcmp(trouble->message, background->trouble.message, size) == 0;
    bool quiet = same || background->stopping;
    background->trouble = *trouble;
    pthread_mutex_unlock(&background->lock);
    if (quiet)
        return;
    if (size > 0)
        log_printf(background->log, PENSTOCK_WARNING, "%s; trying again until it works", trouble->message);
    else
        log_printf(background->log, PENSTOCK_INFO, "Kafka is ready");
    background->waker.wake(background->waker.user);
}

/* Adds new errands to the unfinished ones. False when it is time to stop. */
static bool await_errands(struct background *background, struct errands *errands, int64_t until_mono)
{
    pthread_mutex_lock(&background->lock);
    while (!background->poked && !background->stopping &&
           clock_wait_until(&background->asked, &background->lock, until_mono))
        continue;
    if (background->errands.lookup.ticket != 0)
        lookup_replace(&errands->lookup, background->errands.lookup);
    errands->reload = background->errands.reload;
    errands->epoch = background->errands.epoch;
    errands->reads_ready = background->reads_ready;
    background->errands = (struct errands){.epoch = errands->epoch};
    background->poked = false;
    bool stopping = background->stopping;
    pthread_mutex_unlock(&background->lock);
    return !stopping;
}

static void run(void *argument)
{
    struct background *background = argument;
    struct errands errands = {0};
    for (int64_t pause_ms = 0; await_errands(background, &errands, clock_now_ms() + pause_ms);) {
        struct penstock_error error = {0};
        enum penstock_status status = errands_run(background->runner, &errands, &pause_ms, &error);
        if (status == PENSTOCK_ECONFIG) {
            struct news *news = background_begin_news(background);
            news->status = status;
            news->error = error;
            background_end_news(background);
            break;
        }
        if (status == PENSTOCK_OK)
            error.message[0] = '\0';
        note_trouble(background, &error);
    }
    lookup_replace(&errands.lookup, (struct lookup){0});
}

/* ---- For the loop ---- */

void background_free(struct background *background)
{
    if (background == NULL)
        return;
    news_free(&background->news);
    lookup_replace(&background->errands.lookup, (struct lookup){0});
    errand_runner_free(background->runner);
    pthread_cond_destroy(&background->asked);
    pthread_mutex_destroy(&background->lock);
    free(background);
}

enum penstock_status background_start(struct background **out, const struct background_options *options,
                                      struct penstock_error *error)
{
    struct background *background = xcalloc(1, sizeof *background);
    background->waker = options->waker;
    background->log = options->log;
    background->runner = errand_runner_new(background, options);
    pthread_mutex_init(&background->lock, NULL);
    pthread_cond_init(&background->asked, NULL);
    int code = thread_start(&background->thread,
                            (struct thread_options){.name = "penstock-state", .run = run, .user = background});
    if (code != 0) {
        background_free(background);
        return error_set(error, PENSTOCK_EFAILED, "cannot start a thread: error %d", code);
    }
    *out = background;
    return PENSTOCK_OK;
}

static struct errands *begin_asking(struct background *background)
{
    pthread_mutex_lock(&background->lock);
    return &background->errands;
}

static void end_asking(struct background *background)
{
    background->poked = true;
    pthread_cond_signal(&background->asked);
    pthread_mutex_unlock(&background->lock);
}

void background_interrupt(struct background *background)
{
    if (background == NULL)
        return;
    begin_asking(background);
    background->stopping = true;
    end_asking(background);
    errand_runner_interrupt(background->runner);
}

void background_stop(struct background *background)
{
    if (background == NULL)
        return;
    background_interrupt(background);
    pthread_join(background->thread, NULL);
}

void background_look_up(struct background *background, struct lookup lookup)
{
    lookup_replace(&begin_asking(background)->lookup, lookup);
    end_asking(background);
}

void background_reload(struct background *background, const struct config *current)
{
    begin_asking(background)->reload = current;
    end_asking(background);
}

void background_offer_epoch(struct background *background, uint64_t epoch)
{
    begin_asking(background)->epoch = epoch;
    end_asking(background);
}

void background_set_reads_ready(struct background *background, bool reads_ready)
{
    atomic_store_explicit(&background->reads_ready, reads_ready, memory_order_relaxed);
}

int64_t background_shapes_known_mono(const struct background *background)
{
    return background->shapes_known_mono;
}

bool background_take_news(struct background *background, struct news *out)
{
    if (!background->has_news)
        return false;
    pthread_mutex_lock(&background->lock);
    *out = background->news;
    background->news = (struct news){0};
    background->has_news = false;
    pthread_mutex_unlock(&background->lock);
    return true;
}

bool background_trouble(struct background *background, struct penstock_error *why)
{
    pthread_mutex_lock(&background->lock);
    *why = background->trouble;
    pthread_mutex_unlock(&background->lock);
    return why->message[0] != '\0';
}
