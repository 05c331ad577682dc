/* background.h: the thread that does the worker's slow errands: start-up, following the state topic and patterns,
 * finding where assigned partitions stand, and reading the configuration again. It keeps trying while Kafka is away,
 * and says so once. The loop's thread calls these, and only the ending blocks. */
#ifndef PENSTOCK_BACKGROUND_H
#define PENSTOCK_BACKGROUND_H

#include "config/config.h"
#include "core/core.h"
#include "kafka/newcomer.h"
#include "kafka/offsets.h"
#include "kafka/waker.h"
#include "runtime/worker.h"

struct log;
struct background;

struct lookup {
    uint64_t ticket; /* The caller's; never 0. */
    enum {
        LOOKUP_LOCATE, /* As manifest_locate(). */
        LOOKUP_SURVEY  /* The bounds, and logs_check(). If that fails, the answer has no places. */
    } kind;
    struct place *places;
    size_t count;
};

/* What has happened since the last time. The receiver owns it. */
struct news {
    enum penstock_status status; /* A refusal, after which the thread does nothing more. */
    struct penstock_error error;
    int32_t partitions;        /* Not 0: start-up is over, and the topics that hold jobs have this many. */
    struct job_topics *topics; /* When it is time to join, and whenever a pattern's matches change. */
    enum succession succession;
    int64_t session_ms;     /* Not 0: the broker's. It comes before the topics. */
    uint64_t pauses_digest; /* Not 0: the next three have changed. They, and shapes, come before the first lookup. */
    struct pause *pauses;
    size_t pause_count;
    uint64_t trusted_epoch;
    bool limits_changed;    /* The table of live limits has, */
    int64_t limits_version; /* and has come this far. */
    struct shapes *shapes;
    struct recall recall; /* All zero unless it has changed. */
    struct cancellation_news {
        unsigned char (*keys)[OPERATION_KEY_SIZE]; /* NULL unless they have changed. */
        size_t count;
    } cancellations;
    bool has_parked_topic;
    struct message renewal; /* For the state topic, if it has a key. */
    struct lookup lookup;
    struct config *config; /* Reloaded. */
};

struct background_options {
    const struct config *config;
    struct log *log;
    struct waker waker;
    uint64_t worker;
    bool accept_changes;
    join_check_fn *may_join;
    struct limit_table *limits; /* It keeps this up to date. */
};

enum penstock_status background_start(struct background **out, const struct background_options *options,
                                      struct penstock_error *error);
/* The three steps of ending, which accept NULL. The first only gives the second less to wait for. */
void background_interrupt(struct background *background);
void background_stop(struct background *background);
void background_free(struct background *background);

/* Takes the places, and replaces any lookup that is not yet answered. Their topics' names must outlast the thread. */
void background_look_up(struct background *background, struct lookup lookup);
/* The configuration must stay valid. */
void background_reload(struct background *background, const struct config *current);
/* Redis's, whenever it changes. It is recorded as the fleet's first, unless there is one. */
void background_offer_epoch(struct background *background, uint64_t epoch);

/* Whether the worker is in its group and asks for the ready topic. */
void background_set_reads_ready(struct background *background, bool reads_ready);
/* When the shapes were last found to be true. Ask before background_take_news(). */
int64_t background_shapes_known_mono(const struct background *background);

/* False if there is none. */
bool background_take_news(struct background *background, struct news *out);
void news_free(struct news *news);
/* Whether its last errand failed, and why. */
bool background_trouble(struct background *background, struct penstock_error *why);

#endif
