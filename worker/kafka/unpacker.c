#include "kafka/unpacker.h"

#include <stdlib.h>

#include "base/thread.h"

#define LOAD_RECORDS 512

struct load {
    struct held *first;
    bool leaves_more;
};

struct unpacker {
    struct client *client;
    struct recycler *recycler; /* The caller's. */
    int64_t load_bytes;
    struct held *ready;

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    _Atomic enum { AHEAD_IDLE, AHEAD_WORKING, AHEAD_DONE, AHEAD_CLOSED } state;

    /* The thread's while it is working, and otherwise the caller's. */
    struct load ahead;
    struct recycler spare;
    struct header_space headers;
    int64_t longest; /* The queue, since it was last empty. */
};

static struct held *copy_of(struct unpacker *unpacker, const rd_kafka_message_t *record, struct recycler *recycler)
{
    bool is_record = record->err == RD_KAFKA_RESP_ERR_NO_ERROR;
    const struct message message =
        is_record ? client_view(record, &unpacker->headers)
                  : (struct message){.offset = record->offset, .value = bytes_of(rd_kafka_message_errstr(record))};
    struct held *held = held_new(recycler, is_record ? HELD_RECORD : HELD_ERROR, &message);
    held->topic = record->rkt;
    held->partition = record->partition;
    held->error = record->err;
    return held;
}

static struct load unpack(struct unpacker *unpacker, struct recycler *recycler)
{
    rd_kafka_queue_t *queue = unpacker->client->queue;
    struct load load = {.leaves_more = true};
    struct held **end = &load.first;
    /* Transaction markers fill the queue too, and are never handed out. */
    unpacker->longest = max64(unpacker->longest, (int64_t)rd_kafka_queue_length(queue));
    for (int64_t count = 0, bytes = 0; count < LOAD_RECORDS && bytes < unpacker->load_bytes; count++) {
        rd_kafka_message_t *record = rd_kafka_consume_queue(queue, 0);
        if (record == NULL) {
            *end = held_new(recycler, HELD_EMPTY, &(struct message){.offset = unpacker->longest});
            unpacker->longest = 0;
            load.leaves_more = false;
            break;
        }
        *end = copy_of(unpacker, record, recycler);
        rd_kafka_message_destroy(record);
        bytes += (*end)->size;
        end = &(*end)->next;
    }
    return load;
}

/* ---- The thread ---- */

static void work(void *user)
{
    struct unpacker *unpacker = user;
    pthread_mutex_lock(&unpacker->lock);
    while (unpacker->state != AHEAD_CLOSED) {
        if (unpacker->state != AHEAD_WORKING) {
            pthread_cond_wait(&unpacker->changed, &unpacker->lock);
            continue;
        }
        pthread_mutex_unlock(&unpacker->lock);
        unpacker->ahead = unpack(unpacker, &unpacker->spare);
        pthread_mutex_lock(&unpacker->lock);
        unpacker->state = AHEAD_DONE;
        pthread_cond_signal(&unpacker->changed);
        unpacker->client->waker.wake(unpacker->client->waker.user);
    }
    pthread_mutex_unlock(&unpacker->lock);
}

static void set_state(struct unpacker *unpacker, int state)
{
    pthread_mutex_lock(&unpacker->lock);
    unpacker->state = state;
    pthread_mutex_unlock(&unpacker->lock);
    pthread_cond_signal(&unpacker->changed);
}

static void wait_for_thread(struct unpacker *unpacker)
{
    pthread_mutex_lock(&unpacker->lock);
    while (unpacker->state == AHEAD_WORKING)
        pthread_cond_wait(&unpacker->changed, &unpacker->lock);
    pthread_mutex_unlock(&unpacker->lock);
}

static void work_ahead(struct unpacker *unpacker)
{
    const struct thread_options options = {.name = "penstock-unpack", .run = work, .user = unpacker};
    if (!unpacker->has_thread && thread_start(&unpacker->thread, options) != 0) {
        unpacker->client->stirred = true; /* The caller goes on by itself. */
        return;
    }
    unpacker->has_thread = true;
    if (unpacker->spare.bytes < (size_t)unpacker->load_bytes && unpacker->spare.bytes < unpacker->recycler->bytes) {
        const struct recycler used_up = unpacker->spare;
        unpacker->spare = *unpacker->recycler;
        *unpacker->recycler = used_up;
    }
    set_state(unpacker, AHEAD_WORKING);
}

/* ---- For the caller ---- */

static void take_load(struct unpacker *unpacker)
{
    struct load load = {0};
    if (unpacker->state == AHEAD_DONE) {
        load = unpacker->ahead;
        unpacker->ahead = (struct load){0};
        unpacker->state = AHEAD_IDLE;
    }
    if (load.first == NULL && unpacker->state == AHEAD_IDLE &&
        (atomic_exchange(&unpacker->client->stirred, false) || load.leaves_more))
        load = unpack(unpacker, unpacker->recycler);
    unpacker->ready = load.first;
    if (load.leaves_more)
        work_ahead(unpacker);
}

struct held *unpacker_next(struct unpacker *unpacker)
{
    if (unpacker->ready == NULL)
        take_load(unpacker);
    struct held *held = unpacker->ready;
    if (held != NULL) {
        unpacker->ready = held->next;
        prefetch(held->next, sizeof *held);
        held->next = NULL;
    }
    return held;
}

bool unpacker_has_more(const struct unpacker *unpacker)
{
    return unpacker->ready != NULL || unpacker->state != AHEAD_IDLE || unpacker->client->stirred;
}

/* With no topic, it drops all. */
static void drop(struct unpacker *unpacker, struct held **link, const rd_kafka_topic_t *topic, int32_t partition)
{
    for (struct held *held; (held = *link) != NULL;) {
        if (topic != NULL && (held->topic != topic || held->partition != partition)) {
            link = &held->next;
            continue;
        }
        *link = held->next;
        held_free(unpacker->recycler, held);
    }
}

void unpacker_forget(struct unpacker *unpacker, const rd_kafka_topic_t *topic, int32_t partition)
{
    wait_for_thread(unpacker);
    drop(unpacker, &unpacker->ready, topic, partition);
    drop(unpacker, &unpacker->ahead.first, topic, partition);
}

struct unpacker *unpacker_new(struct client *client, struct recycler *recycler, int64_t load_bytes)
{
    struct unpacker *unpacker = xcalloc(1, sizeof *unpacker);
    unpacker->client = client;
    unpacker->recycler = recycler;
    unpacker->load_bytes = load_bytes;
    pthread_mutex_init(&unpacker->lock, NULL);
    pthread_cond_init(&unpacker->changed, NULL);
    return unpacker;
}

void unpacker_free(struct unpacker *unpacker)
{
    unpacker_forget(unpacker, NULL, 0);
    set_state(unpacker, AHEAD_CLOSED);
    if (unpacker->has_thread)
        pthread_join(unpacker->thread, NULL);
    recycler_free(&unpacker->spare);
    free(unpacker->headers.items);
    pthread_cond_destroy(&unpacker->changed);
    pthread_mutex_destroy(&unpacker->lock);
    free(unpacker);
}
