/* scout.h: the thread that does the worker's slow errands: start-up, following the state topic, finding where assigned
 * partitions stand, and reading the configuration again. It keeps trying while Kafka is away, and says so once.
 * The loop's thread calls these, and none blocks but scout_free(). */
#ifndef PENSTOCK_SCOUT_H
#define PENSTOCK_SCOUT_H

#include "config/config.h"
#include "core/core.h"
#include "kafka/offsets.h"
#include "kafka/waker.h"

struct log;
struct scout;

struct lookup {
    uint64_t ticket;  /* The caller's; never 0. */
    bool bounds_only; /* Else as manifest_locate(). */
    struct place *places;
    size_t count;
};

/* What has happened since the last time. The receiver owns it. */
struct news {
    enum penstock_status status; /* A refusal, after which the scout does nothing more. */
    struct penstock_error error;
    int32_t partitions;     /* Not 0: start-up is over, and the topics that hold jobs have this many. */
    int64_t *retentions_ms; /* With that, one for each job_topic_name(). */
    bool has_state;         /* The next three. They come no later than the first lookup. */
    struct pause *pauses;
    size_t pause_count;
    uint64_t trusted_epoch;
    struct lookup lookup;
    struct config *config; /* Reloaded. */
};

struct scout_options {
    const struct config *config;
    struct log *log;
    struct waker waker;
    uint64_t worker;
    bool accept_changes;
};

enum penstock_status scout_start(struct scout **out, const struct scout_options *options, struct penstock_error *error);
/* Begins to end the thread, so that scout_free() has less to wait for. Both accept NULL. */
void scout_interrupt(struct scout *scout);
void scout_free(struct scout *scout);

/* Takes the places, and replaces any lookup that is not yet answered. */
void scout_look_up(struct scout *scout, struct lookup lookup);
/* The configuration must stay valid. */
void scout_reload(struct scout *scout, const struct config *current);
/* Records this as the fleet's first epoch, unless it has one. */
void scout_offer_epoch(struct scout *scout, uint64_t epoch);

/* False if there is none. */
bool scout_take_news(struct scout *scout, struct news *out);
void news_free(struct news *news);
/* Whether its last errand failed, and why. */
bool scout_trouble(struct scout *scout, struct penstock_error *why);

#endif
