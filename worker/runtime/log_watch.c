/* log_watch.c: every few seconds the background thread surveys the holdings: where each log ends, and whether it still
 * has the records that its anchors remember. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/digest.h"
#include "kafka/fetcher.h"
#include "kafka/log_check.h"
#include "kafka/manifest.h"
#include "runtime/kafka_io_parts.h"

#define CHECKS_MAX 64 /* Logs whose anchors one survey looks for. They take turns. */
/* Every worker and command reads all of the state topic, so anchors are written at a bounded rate. */
#define SAVES_PER_SECOND 4
#define SAVES_BURST 256

/* ---- Surveys ---- */

static int64_t stuck_offset(const struct holding *holding)
{
    return max64(holding->readings[READER_MAIN].stuck_offset, holding->readings[READER_CATCH_UP].stuck_offset);
}

struct lookup log_watch_survey(struct kafka_io *kafka_io)
{
    struct lookup lookup = {.kind = LOOKUP_SURVEY};
    size_t capacity = 0;
    LIST_EACH (link, &kafka_io->holdings) {
        const struct holding *holding = CONTAINER_OF(link, struct holding, link);
        lookup.places = xgrow(lookup.places, lookup.count, &capacity, sizeof *lookup.places);
        struct place *place = &lookup.places[lookup.count++];
        *place = (struct place){holding->topic, holding->partition, .offset = NO_OFFSET, .trouble = holding->trouble};
        anchors_reset(&place->anchors, NULL);
    }
    size_t first = (size_t)kafka_io->ticket * CHECKS_MAX, i = 0;
    LIST_EACH (link, &kafka_io->holdings) {
        assert(i < lookup.count);
        const struct holding *holding = CONTAINER_OF(link, struct holding, link);
        bool its_turn = (i + first) % lookup.count < CHECKS_MAX;
        if (holding->in_core != NULL && (its_turn || stuck_offset(holding) != NO_OFFSET)) {
            lookup.places[i].anchors = holding->anchors;
            lookup.places[i].offset = anchors_exist(&holding->anchors) ? stuck_offset(holding) : NO_OFFSET;
        }
        i++;
    }
    return lookup;
}

/* The log is the same, as far as is known, and yet a reader's offset was not in it. */
static enum penstock_status unstick(struct holding *holding, const struct place *place, struct penstock_error *error)
{
    if (stuck_offset(holding) > place->end && !anchors_exist(&holding->anchors))
        return holding_hand_to_core(holding, place, error); /* Which refuses, with the cause. */
    bool overtaken = false;
    for (struct reading *reading = holding->readings; reading < holding->readings + READERS; reading++) {
        int64_t offset = reading->stuck_offset;
        if (offset > place->end)
            continue; /* It stuck after the survey was asked for. The next will judge. */
        reading->stuck_offset = NO_OFFSET;
        if (offset >= place->start)
            feed_seek(reading->feed, offset);
        overtaken |= offset != NO_OFFSET && offset < place->start;
    }
    if (overtaken)
        core_truncated(holding->kafka_io->options.core, holding->in_core, place->start);
    return PENSTOCK_OK;
}

enum penstock_status log_watch_surveyed(struct holding *holding, const struct place *place,
                                        struct penstock_error *error)
{
    holding->trouble = place->trouble;
    holding->readable_end = place->end;
    if (place->trouble != NULL)
        return PENSTOCK_OK;
    if (holding->in_core == NULL) {
        holding->kafka_io->look_mono = 0;
        return PENSTOCK_OK;
    }
    if (place->log.fate > LOG_SAME)
        return holding_hand_to_core(holding, place, error);
    if (place->log.fate == LOG_SAME && anchors_exist(&place->anchors))
        anchors_confirm(&holding->anchors, &place->anchors.items[ANCHOR_LAST]);
    return unstick(holding, place, error);
}

static void tell_end(const struct holding *holding, int64_t now_mono)
{
    const struct feed *feed = holding->readings[READER_MAIN].feed;
    if (holding->in_core == NULL || feed == NULL)
        return;
    const struct feed_health health = feed_health(feed, now_mono);
    const char *cause = holding->trouble != NULL ? holding->trouble : health.trouble;
    if (holding->readings[READER_MAIN].needs_schema)
        cause = "its next record waits for the schema registry, and the workers' logs say why";
    if (cause == NULL && health.high_watermark > holding->readable_end && health.next >= holding->readable_end)
        cause = "a producer's transaction is open, and the records from there on wait for it";
    int64_t end = max64(holding->readable_end, health.high_watermark);
    core_set_log_end(holding->in_core, end);
    core_surveyed(holding->kafka_io->options.core, holding->in_core, cause == NULL && health.backed_up ? 0 : end,
                  cause);
}

void log_watch_tell_ends(struct kafka_io *kafka_io, int64_t now_mono)
{
    LIST_EACH (link, &kafka_io->holdings)
        tell_end(CONTAINER_OF(link, struct holding, link), now_mono);
}

/* ---- Marks and anchors in the state topic ---- */

/* A check that passes is not worth a write. */
uint64_t log_watch_digest(const struct anchors *anchors)
{
    const struct anchor *last = &anchors->items[ANCHOR_LAST];
    const int64_t parts[] = {last->offset, last->written_wall, last->fingerprint};
    return digest_fast((struct bytes){(const char *)parts, sizeof parts}, 0) | 1;
}

static void put(const struct holding *holding, struct buf *key, struct bytes value)
{
    kafka_io_put_state(holding->kafka_io, &(struct message){.key = buf_bytes(key), .value = value});
    buf_clear(key);
}

static bool is_unsaved(const struct holding *holding)
{
    return holding->in_core != NULL && core_has_committed(holding->in_core) &&
           (!holding->marked || holding->saved_digest != log_watch_digest(&holding->anchors));
}

/* Never before a commit: with a new log's anchors and the old one's checkpoint, the next owner would skip records. */
void log_watch_save(struct holding *holding)
{
    if (!is_unsaved(holding))
        return;
    bool marked = holding->marked;
    holding->marked = true;
    holding->saved_digest = log_watch_digest(&holding->anchors);
    struct buf key = {0}, value = {0};
    if (!marked) {
        manifest_mark_key(&key, holding->topic, holding->partition);
        put(holding, &key, bytes_of("{\"format\":1}"));
    }
    anchors_add_key(&key, holding->topic, holding->partition);
    anchors_add_value(&value, &holding->anchors);
    put(holding, &key, buf_bytes(&value));
    buf_free(&key);
    buf_free(&value);
}

void log_watch_save_all(struct kafka_io *kafka_io)
{
    int64_t now_mono = clock_now_ms();
    double tokens = kafka_io->saves.tokens + (double)(now_mono - kafka_io->saves.filled_mono) * SAVES_PER_SECOND / 1000;
    kafka_io->saves.tokens = tokens < SAVES_BURST && kafka_io->saves.filled_mono != 0 ? tokens : SAVES_BURST;
    kafka_io->saves.filled_mono = now_mono;
    /* Those that have waited longest go first. */
    while (kafka_io->saves.tokens >= 1) {
        struct holding *oldest = NULL;
        LIST_EACH (link, &kafka_io->holdings) {
            struct holding *holding = CONTAINER_OF(link, struct holding, link);
            if (!holding->marked)
                log_watch_save(holding);
            if ((oldest == NULL || holding->saved_mono < oldest->saved_mono) && is_unsaved(holding))
                oldest = holding;
        }
        if (oldest == NULL || oldest->saved_mono == now_mono)
            break;
        oldest->saved_mono = now_mono;
        log_watch_save(oldest);
        kafka_io->saves.tokens--;
    }
}
