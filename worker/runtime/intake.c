#include "runtime/intake.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "kafka/fetcher.h"
#include "kafka/group.h"
#include "kafka/manifest.h"
#include "kafka/producer.h"

#define CATCH_UP_WAIT_MS 10
#define FLUSH_MS 2000

struct owned;

/* One reader's view of one partition. */
struct reading {
    struct owned *owned;
    enum reader reader;
    struct feed *feed; /* NULL until the first seek. */
    int64_t stuck_at;  /* An offset that Kafka does not have, or -1. */
};

struct owned {
    struct intake *intake;
    const char *topic;
    int32_t partition;
    struct partition *in_core;
    struct reading readings[READERS];
    bool marked;
};

struct intake {
    struct intake_options options;
    struct group *group;
    struct producer *producer;
    struct fetcher *fetchers[READERS];

    struct owned *owned;
    size_t owned_count, unmarked_count;
    bool joined, leads;
    bool stuck;      /* Some reading is. */
    uint64_t ticket; /* Of the last lookup. */
    bool looking;
};

static struct owned *find_owned(struct intake *intake, const char *topic, int32_t partition)
{
    for (struct owned *owned = intake->owned; owned < intake->owned + intake->owned_count; owned++) {
        if (owned->partition == partition && strcmp(owned->topic, topic) == 0)
            return owned;
    }
    return NULL;
}

static void look_up(struct intake *intake, struct place *places, size_t count, bool bounds_only)
{
    intake->looking = true;
    scout_look_up(intake->options.scout, (struct lookup){++intake->ticket, bounds_only, places, count});
}

/* ---- Reading ---- */

static bool on_offer(void *user, const struct message *message)
{
    const struct reading *reading = user;
    return core_offer(reading->owned->intake->options.core, reading->owned->in_core, reading->reader, message);
}

static void on_reached(void *user, int64_t offset)
{
    const struct reading *reading = user;
    core_reached(reading->owned->intake->options.core, reading->owned->in_core, reading->reader, offset);
}

static void on_out_of_range(void *user, int64_t offset)
{
    struct reading *reading = user;
    reading->stuck_at = offset;
    reading->owned->intake->stuck = true;
}

static enum penstock_status open_fetcher(struct intake *intake, enum reader reader, struct penstock_error *error)
{
    const struct intake_options *options = &intake->options;
    /* Each fetch names every partition, so with many of them an idle worker asks less often. */
    int main_wait_ms = (int)clamp64(options->partitions / 2, 200, 500);
    const struct fetcher_options fetcher = {
        .bytes = options->config->policy.buffer_bytes / 4 / READERS,
        .wait_ms = reader == READER_MAIN ? main_wait_ms : CATCH_UP_WAIT_MS,
        .sink = {on_offer, on_reached, on_out_of_range},
        .waker = options->waker,
        .log = options->log,
    };
    return fetcher_new(&intake->fetchers[reader], options->config, &fetcher, error);
}

static enum penstock_status seek(struct reading *reading, int64_t offset, struct penstock_error *error)
{
    struct owned *owned = reading->owned;
    struct fetcher **fetcher = &owned->intake->fetchers[reading->reader];
    if (reading->feed == NULL && offset < 0)
        return PENSTOCK_OK;
    enum penstock_status status = *fetcher == NULL ? open_fetcher(owned->intake, reading->reader, error) : PENSTOCK_OK;
    if (status != PENSTOCK_OK)
        return status;
    if (reading->feed == NULL)
        reading->feed = feed_open(*fetcher, owned->topic, owned->partition, reading);
    reading->stuck_at = -1;
    feed_seek(reading->feed, offset);
    return PENSTOCK_OK;
}

bool intake_feed(struct intake *intake, int64_t now)
{
    bool more = intake->fetchers[READER_CATCH_UP] != NULL && fetcher_deliver(intake->fetchers[READER_CATCH_UP], now);
    return fetcher_deliver(intake->fetchers[READER_MAIN], now) || more;
}

void intake_shrink(struct intake *intake)
{
    for (size_t reader = 0; reader < READERS; reader++)
        if (intake->fetchers[reader] != NULL)
            fetcher_shrink(intake->fetchers[reader]);
}

int64_t intake_wake_time(const struct intake *intake)
{
    int64_t time = NEVER;
    for (enum reader reader = 0; reader < READERS; reader++) {
        if (intake->fetchers[reader] != NULL)
            time = min64(time, fetcher_wake_time(intake->fetchers[reader]));
    }
    return time;
}

/* ---- Offsets that Kafka does not have ---- */

static void ask_about_stuck(struct intake *intake)
{
    struct place *places = places_new(NULL, (int32_t)intake->owned_count);
    size_t count = 0;
    for (const struct owned *owned = intake->owned; owned < intake->owned + intake->owned_count; owned++) {
        if (owned->readings[READER_MAIN].stuck_at >= 0 || owned->readings[READER_CATCH_UP].stuck_at >= 0)
            places[count++] = (struct place){.topic = owned->topic, .partition = owned->partition};
    }
    intake->stuck = false;
    look_up(intake, places, count, true);
}

static enum penstock_status unstick(struct intake *intake, const struct place *place, struct penstock_error *error)
{
    struct owned *owned = find_owned(intake, place->topic, place->partition);
    bool overtaken = false;
    for (struct reading *reading = owned->readings; reading < owned->readings + READERS; reading++) {
        int64_t offset = reading->stuck_at;
        if (offset > place->end)
            return error_set(error, PENSTOCK_EFAILED,
                             "topic %s, partition %d, now ends at offset %" PRId64 ", but was read up to %" PRId64
                             ": Kafka has lost records, or the topic was made anew",
                             place->topic, place->partition, place->end, offset);
        reading->stuck_at = -1;
        if (offset >= place->start)
            feed_seek(reading->feed, offset);
        overtaken |= offset >= 0 && offset < place->start;
    }
    if (overtaken)
        core_truncated(intake->options.core, owned->in_core, place->start);
    return PENSTOCK_OK;
}

/* ---- Assignments ---- */

static void on_assigned(void *user, struct place *places, size_t count, bool leader)
{
    struct intake *intake = user;
    intake->leads = leader;
    look_up(intake, places, count, false);
}

static const struct commits *on_revoked(void *user)
{
    struct intake *intake = user;
    for (size_t i = 0; i < intake->owned_count; i++) {
        for (enum reader reader = 0; reader < READERS; reader++)
            feed_close(intake->owned[i].readings[reader].feed);
    }
    const struct commits *last = core_revoke(intake->options.core);
    free(intake->owned);
    intake->owned = NULL;
    intake->owned_count = intake->unmarked_count = 0;
    intake->leads = intake->stuck = intake->looking = false;
    return last;
}

static enum penstock_status take_partitions(struct intake *intake, const struct lookup *lookup,
                                            struct penstock_error *error)
{
    intake->owned = xcalloc(lookup->count + 1, sizeof *intake->owned);
    for (const struct place *place = lookup->places; place < lookup->places + lookup->count; place++) {
        struct owned *owned = &intake->owned[intake->owned_count++];
        *owned = (struct owned){intake, place->topic, place->partition, .marked = place->marked};
        for (enum reader reader = 0; reader < READERS; reader++)
            owned->readings[reader] = (struct reading){owned, reader, .stuck_at = -1};
        intake->unmarked_count += !place->marked;
        const struct assignment assignment = {
            .topic = place->topic,
            .partition = place->partition,
            .offset = place->offset,
            .metadata = place->metadata,
            .log_start = place->start,
            .log_end = place->end,
            .accept_changes = intake->options.accept_changes,
            .user = owned,
        };
        enum penstock_status status = core_assign(intake->options.core, &assignment, &owned->in_core, error);
        if (status != PENSTOCK_OK) {
            on_revoked(intake);
            return status;
        }
    }
    log_printf(intake->options.log, PENSTOCK_INFO, "%s: has %zu partitions%s", intake->joined ? "rebalanced" : "ready",
               lookup->count, intake->leads ? ", and leads the fleet" : "");
    intake->joined = true;
    return PENSTOCK_OK;
}

enum penstock_status intake_located(struct intake *intake, const struct lookup *lookup, struct penstock_error *error)
{
    if (!intake->looking || lookup->ticket != intake->ticket)
        return PENSTOCK_OK;
    intake->looking = false;
    if (!lookup->bounds_only)
        return take_partitions(intake, lookup, error);
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < lookup->count && status == PENSTOCK_OK; i++)
        status = unstick(intake, &lookup->places[i], error);
    return status;
}

/* ---- Commits and publishing ---- */

static void mark_committed(struct intake *intake, const struct commit *commit)
{
    struct owned *owned = find_owned(intake, commit->topic, commit->partition);
    if (owned == NULL || owned->marked)
        return;
    owned->marked = true;
    intake->unmarked_count--;
    struct buf key = {0};
    manifest_mark_key(&key, owned->topic, owned->partition);
    const struct message mark = {.key = buf_bytes(&key), .value = bytes_of("{\"format\":1}")};
    producer_send(intake->producer, intake->options.config->policy.topics[TOPIC_STATE], 0, &mark, NULL);
    buf_free(&key);
}

static void on_committed(void *user, const struct commits *commits)
{
    struct intake *intake = user;
    for (size_t i = 0; i < commits->count && intake->unmarked_count > 0; i++) {
        if (commits->items[i].ok)
            mark_committed(intake, &commits->items[i]);
    }
    core_committed(intake->options.core);
}

static void on_delivered(void *user, void *job, const char *error)
{
    struct intake *intake = user;
    if (job != NULL) {
        core_published(intake->options.core, job, error);
    } else if (error != NULL) {
        /* A mark. Writing them all again does no harm. */
        for (size_t i = 0; i < intake->owned_count; i++)
            intake->owned[i].marked = false;
        intake->unmarked_count = intake->owned_count;
    }
}

enum penstock_status intake_apply(struct intake *intake, const struct effect *effect, struct penstock_error *error)
{
    if (effect->kind == EFFECT_SEEK) {
        struct owned *owned = effect->seek.user;
        return seek(&owned->readings[effect->seek.reader], effect->seek.offset, error);
    }
    if (effect->kind == EFFECT_COMMIT)
        group_commit(intake->group, effect->commits);
    else
        producer_send(intake->producer, effect->publish.topic, effect->publish.partition, &effect->publish.message,
                      effect->publish.job);
    return PENSTOCK_OK;
}

/* ---- The whole ---- */

enum penstock_status intake_new(struct intake **out, const struct intake_options *options, struct penstock_error *error)
{
    struct intake *intake = xcalloc(1, sizeof *intake);
    intake->options = *options;
    *out = intake;
    const struct group_events events = {on_assigned, on_revoked, on_committed, intake};
    enum penstock_status status = open_fetcher(intake, READER_MAIN, error);
    if (status == PENSTOCK_OK)
        status = producer_new(&intake->producer, options->config, (struct producer_events){on_delivered, intake},
                              options->waker, options->log, error);
    if (status == PENSTOCK_OK)
        status = group_new(&intake->group, options->config, events, options->waker, options->log, error);
    return status;
}

void intake_free(struct intake *intake)
{
    if (intake == NULL)
        return;
    group_free(intake->group);
    if (intake->producer != NULL)
        producer_flush(intake->producer, FLUSH_MS);
    producer_free(intake->producer);
    for (enum reader reader = 0; reader < READERS; reader++)
        fetcher_free(intake->fetchers[reader]);
    free(intake);
}

enum penstock_status intake_poll(struct intake *intake, int64_t now, struct penstock_error *error)
{
    producer_poll(intake->producer);
    if (intake->stuck && !intake->looking)
        ask_about_stuck(intake);
    return group_poll(intake->group, now, error);
}

bool intake_joined(const struct intake *intake)
{
    return intake->joined;
}

bool intake_leads(const struct intake *intake)
{
    return intake->leads;
}
