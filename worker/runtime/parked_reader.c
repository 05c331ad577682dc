#include "runtime/parked_reader.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "kafka/kafka.h"
#include "model/fact.h"
#include "registry/decoder.h"

#define LOOK_MS 250 /* How soon a posted result or a redrive is noticed. */
#define PARCEL_BYTES (2 << 20)

struct fetches {
    struct fetch *items;
    size_t count, capacity;
};

/* What the thread hands to the loop in one go. */
struct parcel {
    struct arena *arena;
    struct message *records; /* In the order of their offsets. */
    size_t count, capacity, bytes;
    struct fetches fetches;  /* If it has any, the records are what they asked for; otherwise they are news. */
    int64_t end, known_mono; /* Not 0: the news reach to the topic's end. */
    bool lost;               /* The topic is no longer the log that the earlier news came from. */
};

struct parked_reader {
    const char *topic;
    struct waker waker;
    struct log *log;
    pthread_t thread;
    struct kafka *kafka; /* These four are the thread's. */
    struct kafka_trail trail;
    bool doubted; /* The last look found the topic, and lost the trail. */
    struct parcel filling;

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t changed;
    bool stopping, hurried;
    struct fetches asked;
    struct parcel ready;
    atomic_bool has_ready;
};

static void parcel_free(struct parcel *parcel)
{
    arena_free(parcel->arena);
    free(parcel->records);
    free(parcel->fetches.items);
    *parcel = (struct parcel){0};
}

static void parcel_add(struct parcel *parcel, const struct message *record)
{
    size_t size = message_size(record);
    parcel->arena = parcel->arena != NULL ? parcel->arena : arena_new();
    parcel->records = xgrow(parcel->records, parcel->count, &parcel->capacity, sizeof *parcel->records);
    parcel->records[parcel->count++] = message_copy(record, arena_alloc(parcel->arena, 1, size));
    parcel->bytes += size;
}

/* ---- The thread ---- */

/* Waits until the loop has taken the last, which bounds what is in memory. */
static void hand_over(struct parked_reader *reader)
{
    pthread_mutex_lock(&reader->lock);
    while (reader->has_ready && !reader->stopping)
        pthread_cond_wait(&reader->changed, &reader->lock);
    parcel_free(&reader->ready);
    reader->ready = reader->filling;
    reader->filling = (struct parcel){0};
    reader->has_ready = true;
    pthread_mutex_unlock(&reader->lock);
    reader->waker.wake(reader->waker.user);
}

static bool take_news(void *user, int32_t partition, const struct message *record)
{
    (void)partition;
    struct parked_reader *reader = user;
    struct message news = *record;
    struct fact fact;
    if (!fact_read_key(record->key, &fact))
        news.value.size = 0; /* A job's stays in Kafka until its visit. */
    parcel_add(&reader->filling, &news);
    if (reader->filling.bytes >= PARCEL_BYTES)
        hand_over(reader);
    return true;
}

/* A broker that is starting may not know the topic, so only another log in its place counts as a loss. */
static enum penstock_status weigh_loss(struct parked_reader *reader, struct penstock_error *error)
{
    int32_t partitions = 0;
    enum penstock_status status = kafka_partitions(reader->kafka, reader->topic, &partitions, error);
    reader->trail.state = TRAIL_KEPT;
    if (status == PENSTOCK_OK && partitions == 0)
        return error_set(error, PENSTOCK_EFAILED, "topic %s does not exist; a worker makes it when it starts",
                         reader->topic);
    reader->filling.lost = status == PENSTOCK_OK && reader->doubted;
    return status;
}

static enum penstock_status follow(struct parked_reader *reader, struct penstock_error *error)
{
    int64_t began_mono = clock_now_ms();
    enum penstock_status status = kafka_follow(reader->kafka, reader->topic, &reader->trail, take_news, reader, error);
    bool doubted = reader->trail.state == TRAIL_LOST || (status == PENSTOCK_OK && reader->trail.partitions == 0);
    if (doubted) {
        status = weigh_loss(reader, error);
    } else if (status == PENSTOCK_OK) {
        reader->filling.end = reader->trail.steps[0].next;
        reader->filling.known_mono = began_mono;
    }
    reader->doubted = doubted && status == PENSTOCK_OK;
    hand_over(reader);
    return status;
}

static bool take_fetched(void *user, int32_t partition, const struct message *record)
{
    (void)partition;
    parcel_add(user, record);
    return ((struct parcel *)user)->bytes < 4 * PARCEL_BYTES;
}

/* What is not read now is asked for again. */
static enum penstock_status fetch_all(struct parked_reader *reader, struct fetches fetches,
                                      struct penstock_error *error)
{
    struct kafka_spot *spots = xcalloc(2 * fetches.count, sizeof *spots);
    size_t count = 0;
    for (size_t i = 0; i < fetches.count; i++) {
        spots[count++].offset = fetches.items[i].job_at;
        if (fetches.items[i].result_at >= 0)
            spots[count++].offset = fetches.items[i].result_at;
    }
    enum penstock_status status =
        kafka_pick(reader->kafka, reader->topic, spots, count, take_fetched, &reader->filling, error);
    free(spots);
    reader->filling.fetches = fetches;
    hand_over(reader);
    return status;
}

/* False when it is time to stop. */
static bool await_work(struct parked_reader *reader, int64_t look_mono, bool failing, bool *looks, struct fetches *out)
{
    pthread_mutex_lock(&reader->lock);
    while (!reader->stopping && (failing || (!reader->hurried && reader->asked.count == 0)) &&
           clock_wait_until(&reader->changed, &reader->lock, look_mono))
        continue;
    bool going = !reader->stopping;
    *looks = reader->hurried || clock_now_ms() >= look_mono;
    *out = going ? reader->asked : (struct fetches){0};
    if (going)
        reader->asked = (struct fetches){0};
    reader->hurried = false;
    pthread_mutex_unlock(&reader->lock);
    return going;
}

static void run(void *user)
{
    struct parked_reader *reader = user;
    struct fetches fetches;
    bool failing = false, looks = false;
    for (int64_t look_mono = 0; await_work(reader, look_mono, failing, &looks, &fetches);) {
        struct penstock_error error;
        bool well = fetches.count == 0 || fetch_all(reader, fetches, &error) == PENSTOCK_OK;
        if (looks) {
            well &= follow(reader, &error) == PENSTOCK_OK;
            look_mono = clock_now_ms() + LOOK_MS;
        }
        pthread_mutex_lock(&reader->lock);
        if (!well && !failing && !reader->stopping)
            log_printf(reader->log, PENSTOCK_WARNING, "jobs that are parked, or could be, must wait: %s",
                       error.message);
        pthread_mutex_unlock(&reader->lock);
        failing = !well;
    }
}

/* ---- For the loop ---- */

static void release(struct parked_reader *reader)
{
    parcel_free(&reader->filling);
    parcel_free(&reader->ready);
    free(reader->asked.items);
    free(reader->trail.steps);
    kafka_free(reader->kafka);
    pthread_cond_destroy(&reader->changed);
    pthread_mutex_destroy(&reader->lock);
    free(reader);
}

enum penstock_status parked_reader_start(struct parked_reader **out, const struct config *config, struct waker waker,
                                         struct log *log, struct penstock_error *error)
{
    struct parked_reader *reader = xcalloc(1, sizeof *reader);
    reader->topic = config->policy.topics[TOPIC_PARKED];
    reader->waker = waker;
    reader->log = log;
    reader->kafka = kafka_new_brisk(config);
    pthread_mutex_init(&reader->lock, NULL);
    pthread_cond_init(&reader->changed, NULL);
    int code =
        thread_start(&reader->thread, (struct thread_options){.name = "penstock-parked", .run = run, .user = reader});
    if (code != 0) {
        release(reader);
        return error_set(error, PENSTOCK_EFAILED, "cannot start a thread: error %d", code);
    }
    *out = reader;
    return PENSTOCK_OK;
}

static void unlock_and_tell(struct parked_reader *reader)
{
    pthread_cond_signal(&reader->changed);
    pthread_mutex_unlock(&reader->lock);
}

void parked_reader_free(struct parked_reader *reader)
{
    if (reader == NULL)
        return;
    pthread_mutex_lock(&reader->lock);
    reader->stopping = true;
    unlock_and_tell(reader);
    kafka_interrupt(reader->kafka);
    pthread_join(reader->thread, NULL);
    release(reader);
}

void parked_reader_fetch(struct parked_reader *reader, struct fetch fetch)
{
    struct fetches *asked = &reader->asked;
    pthread_mutex_lock(&reader->lock);
    asked->items = xgrow(asked->items, asked->count, &asked->capacity, sizeof *asked->items);
    asked->items[asked->count++] = fetch;
    unlock_and_tell(reader);
}

void parked_reader_hurry(struct parked_reader *reader, const struct core *core)
{
    if (!core_awaits_parked(core))
        return;
    pthread_mutex_lock(&reader->lock);
    reader->hurried = true;
    unlock_and_tell(reader);
}

static int by_offset(const void *offset, const void *record)
{
    int64_t wanted = *(const int64_t *)offset, found = ((const struct message *)record)->offset;
    return (wanted > found) - (wanted < found);
}

static const struct message *record_at(const struct parcel *parcel, int64_t offset)
{
    return parcel->count > 0 ? bsearch(&offset, parcel->records, parcel->count, sizeof *parcel->records, by_offset)
                             : NULL;
}

static void answer(const struct parcel *parcel, struct fetch fetch, struct core *core, struct decoder *decoder)
{
    const struct message *record = record_at(parcel, fetch.job_at);
    struct parked parked = {0};
    struct message job = {0};
    bool good = record != NULL && parked_read_key(record->key, &parked) && parked_read_headers(record, &parked);
    if (good)
        job = parked_unwrap(record, &parked);
    good = good && (decoder == NULL || decoder_decode(decoder, &job));
    core_fetched(core, fetch, &parked, good ? &job : NULL, record_at(parcel, fetch.result_at));
}

enum penstock_status parked_reader_deliver(struct parked_reader *reader, struct core *core, struct decoder *decoder,
                                           struct penstock_error *error)
{
    if (!reader->has_ready)
        return PENSTOCK_OK;
    pthread_mutex_lock(&reader->lock);
    struct parcel parcel = reader->ready;
    reader->ready = (struct parcel){0};
    reader->has_ready = false;
    unlock_and_tell(reader);

    for (size_t i = 0; i < parcel.fetches.count; i++)
        answer(&parcel, parcel.fetches.items[i], core, decoder);
    for (size_t i = 0; i < parcel.count && parcel.fetches.count == 0; i++)
        core_hear_parked(core, &parcel.records[i]);
    if (parcel.known_mono != 0)
        core_confirm_parked(core, parcel.end, parcel.known_mono);
    bool lost = parcel.lost;
    parcel_free(&parcel);
    if (!lost)
        return PENSTOCK_OK;
    return error_set(error, PENSTOCK_EFAILED,
                     "topic %s was made anew or has lost records, and the jobs that were parked there are lost with "
                     "them; start this worker again, and it reads what is there now",
                     reader->topic);
}
