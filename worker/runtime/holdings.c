/* holdings.c: a partition's way from the group to the core, and back. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "kafka/fetcher.h"
#include "kafka/group.h"
#include "runtime/kafka_io_parts.h"

#define SURVEY_MS 4000

static struct holding *find(struct kafka_io *kafka_io, const char *topic, int32_t partition)
{
    LIST_EACH (link, &kafka_io->holdings) {
        struct holding *holding = CONTAINER_OF(link, struct holding, link);
        if (holding->partition == partition && strcmp(holding->topic, topic) == 0)
            return holding;
    }
    return NULL;
}

void holdings_gain(void *user, const char *topic, int32_t partition)
{
    struct kafka_io *kafka_io = user;
    struct holding *holding = xmalloc(sizeof *holding);
    *holding = (struct holding){.kafka_io = kafka_io, .topic = topic, .partition = partition};
    list_append(&kafka_io->holdings, &holding->link);
}

static const struct commit *take_from_core(struct holding *holding)
{
    for (enum reader reader = 0; reader < READERS; reader++) {
        feed_close(holding->readings[reader].feed);
        holding->readings[reader] = (struct reading){holding, reader, .stuck_offset = NO_OFFSET};
    }
    struct partition *partition = holding->in_core;
    holding->in_core = NULL;
    return partition != NULL ? core_revoke(holding->kafka_io->options.core, partition) : NULL;
}

bool holdings_may_go(void *user, const char *topic, int32_t partition)
{
    struct kafka_io *kafka_io = user;
    struct partition *in_core = find(kafka_io, topic, partition)->in_core;
    return in_core == NULL || core_release(kafka_io->options.core, in_core);
}

const struct commit *holdings_lose(void *user, const char *topic, int32_t partition)
{
    struct holding *holding = find(user, topic, partition);
    log_watch_save(holding);
    const struct commit *last = take_from_core(holding);
    list_remove(&holding->link);
    free(holding);
    return last;
}

void holdings_changed(void *user, bool assigned)
{
    struct kafka_io *kafka_io = user;
    if (assigned)
        kafka_io->to_log = kafka_io->joined ? NEWS_REBALANCE : NEWS_FIRST_ASSIGNMENT;
    holdings_look_up(kafka_io);
}

void holdings_look_up(struct kafka_io *kafka_io)
{
    struct lookup lookup = {.kind = LOOKUP_LOCATE};
    size_t capacity = 0;
    LIST_EACH (link, &kafka_io->holdings) {
        const struct holding *holding = CONTAINER_OF(link, struct holding, link);
        /* One that has no leader takes its turn after a survey of the others. */
        if (holding->in_core != NULL || holding->trouble != NULL)
            continue;
        lookup.places = xgrow(lookup.places, lookup.count, &capacity, sizeof *lookup.places);
        lookup.places[lookup.count++] = (struct place){.topic = holding->topic, .partition = holding->partition};
    }
    if (lookup.count == 0 && kafka_io->to_log == NEWS_NONE)
        lookup = log_watch_survey(kafka_io);
    lookup.ticket = ++kafka_io->ticket;
    kafka_io->looking = true;
    kafka_io->look_mono = NEVER;
    background_look_up(kafka_io->options.background, lookup);
}

/* It is tried again after the next survey. */
static enum penstock_status put_off(struct holding *holding, const char *trouble)
{
    holding->trouble = trouble;
    log_printf(holding->kafka_io->options.log, PENSTOCK_WARNING, "cannot begin to read %s partition %d: %s",
               holding->topic, holding->partition, trouble);
    return PENSTOCK_OK;
}

enum penstock_status holding_hand_to_core(struct holding *holding, const struct place *place,
                                          struct penstock_error *error)
{
    const struct kafka_io_options *options = &holding->kafka_io->options;
    struct assignment assignment = {
        .topic = place->topic,
        .partition = place->partition,
        .offset = place->offset,
        .metadata = place->metadata,
        .log_start = place->start,
        .log_end = place->end,
        .log = place->log,
        .accept_changes = options->accept_changes,
        .user = holding,
    };
    if (core_assignment_awaits_redis(options->core, &assignment))
        return put_off(holding, "where to go on depends on what Redis remembers, and Redis has not answered yet");
    bool afresh = holding->in_core != NULL;
    const struct commit *own = take_from_core(holding);
    if (afresh && own == NULL) {
        holding->kafka_io->look_mono = 0; /* Nothing has started, so the group's commit still holds. */
        return PENSTOCK_OK;
    }
    if (own != NULL) {
        assignment.offset = own->offset;
        assignment.metadata = own->metadata;
    }
    holding->anchors = place->anchors;
    return core_assign(options->core, &assignment, &holding->in_core, error);
}

static enum penstock_status take_location(struct holding *holding, const struct place *place,
                                          struct penstock_error *error)
{
    holding->trouble = place->trouble;
    holding->readable_end = place->end;
    if (place->offset < 0)
        return put_off(holding, place->trouble);
    enum penstock_status status = holding_hand_to_core(holding, place, error);
    holding->marked = place->marked;
    holding->saved_digest = place->anchors_saved ? log_watch_digest(&place->anchors) : 0;
    if (!place->marked)
        holding->anchors.began_wall = clock_wall_ms();
    return status;
}

static void log_assignment(struct kafka_io *kafka_io)
{
    size_t count = 0;
    LIST_EACH (link, &kafka_io->holdings)
        count++;
    log_printf(kafka_io->options.log, PENSTOCK_INFO, "%s: has %zu partitions%s",
               kafka_io->to_log == NEWS_REBALANCE ? "rebalanced" : "ready", count,
               group_standing(kafka_io->group) == STANDING_LEADER ? ", and leads the fleet" : "");
    kafka_io->to_log = NEWS_NONE;
    kafka_io->joined = true;
}

enum penstock_status kafka_io_located(struct kafka_io *kafka_io, const struct lookup *lookup,
                                      struct penstock_error *error)
{
    if (lookup->ticket != kafka_io->ticket)
        return PENSTOCK_OK;
    kafka_io->looking = false;
    kafka_io->look_mono = min64(kafka_io->look_mono, clock_now_ms() + SURVEY_MS);
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < lookup->count && status == PENSTOCK_OK; i++) {
        const struct place *place = &lookup->places[i];
        struct holding *holding = find(kafka_io, place->topic, place->partition);
        status = (lookup->kind == LOOKUP_LOCATE ? take_location : log_watch_surveyed)(holding, place, error);
    }
    if (status == PENSTOCK_OK && kafka_io->to_log != NEWS_NONE)
        log_assignment(kafka_io);
    return status;
}
