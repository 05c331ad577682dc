#include <stdlib.h>

#include "kafka/fetcher.h"
#include "kafka/group.h"
#include "kafka/producer.h"
#include "runtime/kafka_io_parts.h"
#include "runtime/parked_reader.h"
#include "runtime/recall_record.h"

#define CATCH_UP_WAIT_MS 10
#define FLUSH_MS 2000
#define WATCH_MS 500

/* ---- Reading ---- */

static bool on_offer(void *user, const struct message *message)
{
    struct reading *reading = user;
    struct holding *holding = reading->holding;
    struct kafka_io *kafka_io = holding->kafka_io;
    struct message decoded;
    /* A job that only passes through the wait topic is not read. */
    if (kafka_io->decoder != NULL && strcmp(holding->topic, kafka_io->options.config->policy.topics[TOPIC_WAIT]) != 0 &&
        !core_is_full_for(kafka_io->options.core, holding->in_core, reading->reader)) {
        decoded = *message;
        message = &decoded;
        reading->needs_schema = !decoder_decode(kafka_io->decoder, &decoded);
    }
    bool taken =
        !reading->needs_schema && core_offer(kafka_io->options.core, holding->in_core, reading->reader, message);
    if (taken)
        anchors_note(&holding->anchors, message);
    return taken;
}

static void on_reached(void *user, int64_t offset)
{
    const struct reading *reading = user;
    core_reached(reading->holding->kafka_io->options.core, reading->holding->in_core, reading->reader, offset);
}

static void on_out_of_range(void *user, int64_t offset)
{
    struct reading *reading = user;
    reading->stuck_offset = offset;
    reading->holding->kafka_io->look_mono = 0;
}

static enum penstock_status open_fetcher(struct kafka_io *kafka_io, enum reader reader, struct penstock_error *error)
{
    const struct kafka_io_options *options = &kafka_io->options;
    /* Each fetch names every partition, so with many of them an idle worker asks less often. */
    int main_wait_ms = (int)clamp64(options->partitions / 2, 200, FETCHER_WAIT_MAX_MS);
    const struct fetcher_options fetcher = {
        .bytes = fetcher_share(options->config),
        .wait_ms = reader == READER_MAIN ? main_wait_ms : CATCH_UP_WAIT_MS,
        .sink = {on_offer, on_reached, on_out_of_range},
        .waker = options->waker,
        .log = options->log,
    };
    return fetcher_new(&kafka_io->fetchers[reader], options->config, &fetcher, error);
}

static enum penstock_status seek(struct reading *reading, int64_t offset, struct penstock_error *error)
{
    struct holding *holding = reading->holding;
    struct fetcher **fetcher = &holding->kafka_io->fetchers[reading->reader];
    if (reading->feed == NULL && offset < 0)
        return PENSTOCK_OK;
    enum penstock_status status =
        *fetcher == NULL ? open_fetcher(holding->kafka_io, reading->reader, error) : PENSTOCK_OK;
    if (status != PENSTOCK_OK)
        return status;
    if (reading->feed == NULL)
        reading->feed = feed_open(*fetcher, holding->topic, holding->partition, reading);
    reading->stuck_offset = NO_OFFSET;
    reading->needs_schema = false;
    feed_seek(reading->feed, offset);
    return PENSTOCK_OK;
}

bool kafka_io_feed(struct kafka_io *kafka_io, int64_t now_mono)
{
    if (kafka_io->parked != NULL)
        parked_reader_hurry(kafka_io->parked, kafka_io->options.core);
    bool more =
        kafka_io->fetchers[READER_CATCH_UP] != NULL && fetcher_deliver(kafka_io->fetchers[READER_CATCH_UP], now_mono);
    return fetcher_deliver(kafka_io->fetchers[READER_MAIN], now_mono) || more;
}

void kafka_io_shrink(struct kafka_io *kafka_io)
{
    for (size_t reader = 0; reader < READERS; reader++)
        if (kafka_io->fetchers[reader] != NULL)
            fetcher_shrink(kafka_io->fetchers[reader]);
}

int64_t kafka_io_wake_mono(const struct kafka_io *kafka_io)
{
    int64_t wake_mono = kafka_io->looking ? NEVER : kafka_io->look_mono;
    for (enum reader reader = 0; reader < READERS; reader++) {
        if (kafka_io->fetchers[reader] != NULL)
            wake_mono = min64(wake_mono, fetcher_wake_mono(kafka_io->fetchers[reader]));
    }
    return wake_mono;
}

/* ---- Commits and publishing ---- */

static void on_committed(void *user)
{
    struct kafka_io *kafka_io = user;
    core_committed(kafka_io->options.core);
    log_watch_save_all(kafka_io);
}

static void on_delivered(void *user, void *job, struct receipt receipt)
{
    struct kafka_io *kafka_io = user;
    if (job != NULL) {
        core_published(kafka_io->options.core, job, receipt);
    } else if (receipt.error != NULL) {
        /* A record of the state topic. Writing them all again does no harm. */
        kafka_io->recall_failed = true;
        LIST_EACH (link, &kafka_io->holdings)
            CONTAINER_OF(link, struct holding, link)->marked = false;
    }
}

enum penstock_status kafka_io_apply(struct kafka_io *kafka_io, const struct effect *effect,
                                    struct penstock_error *error)
{
    if (effect->kind == EFFECT_SEEK) {
        struct holding *holding = effect->seek.user;
        return seek(&holding->readings[effect->seek.reader], effect->seek.offset, error);
    }
    if (effect->kind == EFFECT_COMMIT)
        group_commit(kafka_io->group, effect->commits);
    else if (effect->kind == EFFECT_FETCH)
        parked_reader_fetch(kafka_io->parked, effect->fetch);
    else
        producer_send(kafka_io->producer, effect->publish.topic, effect->publish.partition, &effect->publish.message,
                      effect->publish.job);
    return PENSTOCK_OK;
}

/* ---- The whole ---- */

static enum penstock_status subscribe(struct kafka_io *kafka_io, enum succession succession,
                                      struct penstock_error *error)
{
    struct job_topics *topics = job_topics_copy(kafka_io->topics);
    const char *ready = kafka_io->options.config->policy.topics[TOPIC_READY];
    kafka_io->asks_for_ready = core_wants_ready(kafka_io->options.core);
    for (size_t i = 0; i < topics->count && !kafka_io->asks_for_ready; i++)
        if (strcmp(topics->items[i].name, ready) == 0)
            topics->items[i] = topics->items[--topics->count];
    enum penstock_status status = group_subscribe(kafka_io->group, topics, succession, error);
    free(topics);
    return status;
}

enum penstock_status kafka_io_subscribe(struct kafka_io *kafka_io, const struct job_topics *topics,
                                        enum succession succession, struct penstock_error *error)
{
    free(kafka_io->topics);
    kafka_io->topics = job_topics_copy(topics);
    return subscribe(kafka_io, succession, error);
}

/* Many plain keys look framed, such as any small number, so keys are decoded only if some worker reads them so. */
void kafka_io_mind_shapes(struct kafka_io *kafka_io, const struct shapes *shapes)
{
    unsigned places = policy_places(&kafka_io->options.config->policy);
    for (size_t i = 0; shapes != NULL && i < shapes->count; i++)
        places |= policy_places(&shapes->items[i].policy);
    if (kafka_io->decoder != NULL)
        decoder_include_keys(kafka_io->decoder, (places & SELECTOR_IN_KEYS_JSON) != 0);
}

enum penstock_status kafka_io_follow_parked(struct kafka_io *kafka_io, struct penstock_error *error)
{
    const struct kafka_io_options *options = &kafka_io->options;
    if (kafka_io->parked != NULL)
        return PENSTOCK_OK;
    return parked_reader_start(&kafka_io->parked, options->config, options->waker, options->log, error);
}

void kafka_io_put_state(struct kafka_io *kafka_io, const struct message *record)
{
    producer_send(kafka_io->producer, kafka_io->options.config->policy.topics[TOPIC_STATE], 0, record, NULL);
}

/* At once, since a worker that stops just after its moves must leave word of them for the next. */
static void tell_recall(struct kafka_io *kafka_io)
{
    struct recall news = core_take_recall(kafka_io->options.core), *last = &kafka_io->recall;
    last->away_until_wall = news.away_until_wall != 0 ? news.away_until_wall : last->away_until_wall;
    last->asked_wall = news.asked_wall != 0 ? news.asked_wall : last->asked_wall;
    recall_record_write(kafka_io, news);
}

static void retell_recall(struct kafka_io *kafka_io)
{
    if (!kafka_io->recall_failed)
        return;
    kafka_io->recall_failed = false;
    recall_record_write(kafka_io, kafka_io->recall);
}

enum penstock_status kafka_io_new(struct kafka_io **out, const struct kafka_io_options *options,
                                  struct penstock_error *error)
{
    struct kafka_io *kafka_io = xcalloc(1, sizeof *kafka_io);
    kafka_io->options = *options;
    kafka_io->look_mono = NEVER;
    list_init(&kafka_io->holdings);
    *out = kafka_io;
    if (options->config->policy.decodes)
        kafka_io->decoder = decoder_new(&options->config->registry, DECODER_NEVER_BLOCKS, options->log);
    const struct group_events events = {holdings_gain,    holdings_may_go, holdings_lose,
                                        holdings_changed, on_committed,    kafka_io};
    enum penstock_status status = open_fetcher(kafka_io, READER_MAIN, error);
    if (status == PENSTOCK_OK)
        status = producer_new(&kafka_io->producer, options->config, (struct producer_events){on_delivered, kafka_io},
                              options->waker, options->log, error);
    if (status == PENSTOCK_OK)
        status = group_new(&kafka_io->group, options->config, events, options->waker, options->log, error);
    return status;
}

void kafka_io_free(struct kafka_io *kafka_io)
{
    if (kafka_io == NULL)
        return;
    group_free(kafka_io->group);
    parked_reader_free(kafka_io->parked);
    if (kafka_io->producer != NULL)
        producer_flush(kafka_io->producer, FLUSH_MS);
    producer_free(kafka_io->producer);
    for (enum reader reader = 0; reader < READERS; reader++)
        fetcher_free(kafka_io->fetchers[reader]);
    decoder_free(kafka_io->decoder);
    free(kafka_io->topics);
    free(kafka_io);
}

enum penstock_status kafka_io_poll(struct kafka_io *kafka_io, int64_t now_mono, struct penstock_error *error)
{
    producer_poll(kafka_io->producer);
    if (kafka_io->parked != NULL &&
        parked_reader_deliver(kafka_io->parked, kafka_io->options.core, kafka_io->decoder, error) != PENSTOCK_OK)
        return PENSTOCK_EFAILED;
    if (!kafka_io->looking && now_mono >= kafka_io->look_mono)
        holdings_look_up(kafka_io);
    tell_recall(kafka_io);
    if (now_mono >= kafka_io->watch_mono) {
        kafka_io->watch_mono = now_mono + WATCH_MS;
        log_watch_tell_ends(kafka_io, now_mono);
        retell_recall(kafka_io);
        background_set_reads_ready(kafka_io->options.background, kafka_io->joined && kafka_io->asks_for_ready);
    }
    enum penstock_status status = group_poll(kafka_io->group, now_mono, error);
    if (status == PENSTOCK_OK && kafka_io->joined &&
        kafka_io->asks_for_ready != core_wants_ready(kafka_io->options.core))
        status = subscribe(kafka_io, SUCCEEDS_NOBODY, error);
    return status;
}

const char *kafka_io_unready(const struct kafka_io *kafka_io)
{
    enum group_standing standing = group_standing(kafka_io->group);
    if (standing == STANDING_IN_LINE)
        return "another member of its consumer group has its group.instance.id";
    /* One that stands by must count as ready, or a rolling deploy would never stop the workers that it waits for. */
    return kafka_io->joined || standing == STANDING_BY ? NULL : "it is joining its consumer group";
}

bool kafka_io_leads(const struct kafka_io *kafka_io)
{
    return group_standing(kafka_io->group) == STANDING_LEADER;
}
