/* kafka_io_parts.h: the inside of kafka_io. kafka_io.c reads and publishes, holdings.c follows what the group assigns,
 * and log_watch.c sees to it that each log is the same and moves. */
#ifndef PENSTOCK_KAFKA_IO_PARTS_H
#define PENSTOCK_KAFKA_IO_PARTS_H

#include "base/list.h"
#include "runtime/kafka_io.h"

/* One reader's view of one partition. */
struct reading {
    struct holding *holding;
    enum reader reader;
    struct feed *feed;    /* NULL until the first seek. */
    int64_t stuck_offset; /* An offset that Kafka does not have, or NO_OFFSET. */
    bool needs_schema;    /* Its next record waits for the schema registry. */
};

/* A partition that the group has given this worker. */
struct holding {
    struct list link;
    struct kafka_io *kafka_io;
    const char *topic;
    int32_t partition;
    struct partition *in_core; /* NULL until it is known where to read it from. */
    struct reading readings[READERS];

    int64_t readable_end; /* At the last survey. It stops at an open transaction. */
    const char *trouble;  /* Why that found none, or the partition was put off. */
    struct anchors anchors;
    uint64_t saved_digest; /* Of the anchors in the state topic. */
    int64_t saved_mono;
    bool marked;
};

struct kafka_io {
    struct kafka_io_options options;
    struct group *group;
    struct producer *producer;
    struct fetcher *fetchers[READERS];
    struct decoder *decoder;      /* NULL without a schema registry. */
    struct parked_reader *parked; /* NULL unless the fleet has that topic. */
    struct list holdings;
    struct job_topics *topics;
    bool asks_for_ready;

    uint64_t ticket; /* Of the last lookup. */
    bool looking;
    int64_t look_mono; /* When to send the next. */
    enum { NEWS_NONE, NEWS_FIRST_ASSIGNMENT, NEWS_REBALANCE } to_log;
    bool joined;

    struct recall recall; /* The last of each that this worker has told the fleet. */
    bool recall_failed;

    int64_t watch_mono;
    struct {
        double tokens;
        int64_t filled_mono;
    } saves;
};

/* ---- holdings.c ---- */

void holdings_gain(void *user, const char *topic, int32_t partition);
bool holdings_may_go(void *user, const char *topic, int32_t partition);
const struct commit *holdings_lose(void *user, const char *topic, int32_t partition);
void holdings_changed(void *user, bool assigned);
/* Asks the background thread about the holdings that are new, or else for a survey. */
void holdings_look_up(struct kafka_io *kafka_io);
/* Gives the core the partition, afresh if it has it already. */
enum penstock_status holding_hand_to_core(struct holding *holding, const struct place *place,
                                          struct penstock_error *error);

/* ---- log_watch.c ---- */

struct lookup log_watch_survey(struct kafka_io *kafka_io);
enum penstock_status log_watch_surveyed(struct holding *holding, const struct place *place,
                                        struct penstock_error *error);
/* Tells the core how far each log reaches. */
void log_watch_tell_ends(struct kafka_io *kafka_io, int64_t now_mono);
/* Writes the marks and anchors that have changed, as far as their rate allows. */
void log_watch_save_all(struct kafka_io *kafka_io);
void log_watch_save(struct holding *holding);
uint64_t log_watch_digest(const struct anchors *anchors);

#endif
