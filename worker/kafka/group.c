#include "kafka/group.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "kafka/client.h"
#include "kafka/topics.h"

#define POLL_EVERY_MS 500 /* Events or not, or the library takes the worker for stuck. */
#define LEAVE_MS 5000
#define LEAVE_POLL_MS 10

struct group {
    struct client client;
    struct group_events events;
    int64_t poll_at;
    bool owning;   /* Between `assigned` and `revoked`. */
    bool revoking; /* The library waits to hear that the partitions were given up. */
    bool leaving;

    bool committing;
    struct commits *commits;               /* What is in flight, unless it is a revoke's. */
    rd_kafka_topic_partition_list_t *last; /* A revoke's, until it can be sent. */
};

/* The configuration's own copy of the name, or NULL for a topic that holds no jobs. */
static const char *job_topic(const struct config *config, const char *name)
{
    for (size_t i = 0; i < job_topic_count(config); i++) {
        if (strcmp(job_topic_name(config, i), name) == 0)
            return job_topic_name(config, i);
    }
    return NULL;
}

static rd_kafka_topic_partition_list_t *commit_list(const struct commits *commits)
{
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)commits->count);
    for (const struct commit *commit = commits->items; commit < commits->items + commits->count; commit++) {
        rd_kafka_topic_partition_t *item = rd_kafka_topic_partition_list_add(list, commit->topic, commit->partition);
        item->offset = commit->offset;
        item->metadata = (void *)bytes_copy(commit->metadata).data; /* The list frees it. */
        item->metadata_size = commit->metadata.size;
    }
    return list;
}

/* ---- Commits ---- */

static void note_refusal(struct group *group, rd_kafka_resp_err_t code)
{
    bool rebalance = code == RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS || code == RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION ||
                     code == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID || code == RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR && !rebalance)
        client_warn(&group->client, "commit", "cannot commit offsets, and starts no job without that: %s",
                    rd_kafka_err2str(code));
}

static void answer(struct group *group, rd_kafka_resp_err_t code, const rd_kafka_topic_partition_list_t *list)
{
    struct commits *commits = group->commits;
    group->commits = NULL;
    group->committing = false;
    note_refusal(group, code);
    if (commits == NULL)
        return;
    for (size_t i = 0; i < commits->count; i++) {
        struct commit *commit = &commits->items[i];
        const rd_kafka_topic_partition_t *item = NULL;
        if (code == RD_KAFKA_RESP_ERR_NO_ERROR)
            item = rd_kafka_topic_partition_list_find(list, commit->topic, commit->partition);
        commit->ok = item != NULL && item->err == RD_KAFKA_RESP_ERR_NO_ERROR;
        if (item != NULL)
            note_refusal(group, item->err);
    }
    group->events.committed(group->events.user, commits);
}

static void on_commit(rd_kafka_t *handle, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t *list, void *opaque)
{
    (void)handle;
    answer(opaque, code, list);
}

/* Takes the list. */
static void send_commit(struct group *group, rd_kafka_topic_partition_list_t *list)
{
    /* A member that was thrown out commits as nobody, and an empty group would accept that. */
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__ASSIGNMENT_LOST;
    if (!rd_kafka_assignment_lost(group->client.handle))
        code = rd_kafka_commit_queue(group->client.handle, list, group->client.queue, on_commit, group);
    rd_kafka_topic_partition_list_destroy(list);
    group->committing = true;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        answer(group, code, NULL);
}

void group_commit(struct group *group, struct commits *commits)
{
    assert(!group->committing);
    group->commits = commits;
    send_commit(group, commit_list(commits));
}

/* ---- Rebalances ---- */

static void revoke(struct group *group)
{
    if (!group->owning)
        return;
    group->owning = false;
    const struct commits *last = group->events.revoked(group->events.user);
    if (last->count > 0)
        group->last = commit_list(last);
}

/* A commit must not outlive its generation, so the group is rejoined only when all have been answered. */
static void finish_revoke(struct group *group)
{
    if (!group->committing && group->last != NULL) {
        rd_kafka_topic_partition_list_t *last = group->last;
        group->last = NULL;
        send_commit(group, last);
    }
    if (!group->committing && group->revoking) {
        group->revoking = false;
        rd_kafka_assign(group->client.handle, NULL);
    }
}

static void assign(struct group *group, const rd_kafka_topic_partition_list_t *list)
{
    /* The library is told of no partition, so that it fetches none. */
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);
    rd_kafka_assign(group->client.handle, none);
    rd_kafka_topic_partition_list_destroy(none);
    if (group->leaving)
        return;
    assert(!group->owning);

    const struct config *config = group->client.config;
    struct place *places = places_new(NULL, list->cnt);
    size_t count = 0;
    bool leader = false;
    for (const rd_kafka_topic_partition_t *item = list->elems; item < list->elems + list->cnt; item++) {
        leader |= strcmp(item->topic, config->policy.topics[TOPIC_STATE]) == 0;
        places[count].topic = job_topic(config, item->topic);
        places[count].partition = item->partition;
        count += places[count].topic != NULL;
    }
    group->owning = true;
    group->events.assigned(group->events.user, places, count, leader);
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t *list,
                         void *opaque)
{
    struct group *group = CONTAINER_OF(opaque, struct group, client);
    if (code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
        assign(group, list);
        return;
    }
    if (rd_kafka_assignment_lost(handle))
        log_printf(group->client.log, PENSTOCK_WARNING, "lost its place in the consumer group, and joins again");
    revoke(group);
    group->revoking = true;
}

static void prepare(rd_kafka_conf_t *conf)
{
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
}

enum penstock_status group_new(struct group **out, const struct config *config, struct group_events events,
                               struct waker waker, struct log *log, struct penstock_error *error)
{
    char heartbeat[24];
    (void)snprintf(heartbeat, sizeof heartbeat, "%" PRId64, clamp64(config->policy.session_ms / 6, 1, 1000));
    const struct config_property defaults[] = {{"heartbeat.interval.ms", heartbeat}, {0}};
    /* A group cannot mix protocols, and only this one is sound in every release of the library. */
    static const struct config_property fixed[] = {
        {"partition.assignment.strategy", "roundrobin"}, {"group.protocol", "classic"}, {0}};
    const struct client_options options = {
        RD_KAFKA_CONSUMER, config->policy.name, defaults, fixed, prepare, log, waker};

    struct group *group = xcalloc(1, sizeof *group);
    group->events = events;
    enum penstock_status status = client_open(&group->client, config, &options, error);
    if (status != PENSTOCK_OK) {
        free(group);
        return status;
    }
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < job_topic_count(config); i++)
        rd_kafka_topic_partition_list_add(topics, job_topic_name(config, i), RD_KAFKA_PARTITION_UA);
    rd_kafka_topic_partition_list_add(topics, config->policy.topics[TOPIC_STATE], RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(group->client.handle, topics);
    rd_kafka_topic_partition_list_destroy(topics);
    *out = group;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return error_set(error, PENSTOCK_EFAILED, "cannot join group %s: %s", options.group, rd_kafka_err2str(code));
    return PENSTOCK_OK;
}

enum penstock_status group_poll(struct group *group, int64_t now, struct penstock_error *error)
{
    if (!atomic_exchange(&group->client.stirred, false) && now < group->poll_at)
        return PENSTOCK_OK;
    group->poll_at = now + POLL_EVERY_MS;
    client_poll(&group->client, 0);
    finish_revoke(group);
    char why[512];
    if (rd_kafka_fatal_error(group->client.handle, why, sizeof why) != RD_KAFKA_RESP_ERR_NO_ERROR)
        return error_set(error, PENSTOCK_EFAILED, "Kafka has shut this worker out of its group: %s", why);
    return PENSTOCK_OK;
}

static void *dispose(void *argument)
{
    struct group *group = argument;
    if (group->last != NULL)
        rd_kafka_topic_partition_list_destroy(group->last);
    client_close(&group->client);
    free(group);
    return NULL;
}

void group_free(struct group *group)
{
    if (group == NULL)
        return;
    struct client *client = &group->client;
    int64_t deadline = clock_now_ms() + LEAVE_MS;
    group->leaving = true;
    revoke(group);
    bool closing = false;
    while (!rd_kafka_consumer_closed(client->handle) && clock_now_ms() < deadline) {
        finish_revoke(group);
        if (!group->committing && !closing) {
            closing = true;
            rd_kafka_error_t *failure = rd_kafka_consumer_close_queue(client->handle, client->queue);
            rd_kafka_error_destroy(failure);
            if (failure != NULL)
                break;
        }
        client_poll(client, LEAVE_POLL_MS);
    }
    if (rd_kafka_consumer_closed(client->handle)) {
        dispose(group);
        return;
    }
    log_printf(client->log, PENSTOCK_WARNING,
               "stops without leaving its group; the next owner goes by the last commit");
    /* The library would wait out the session timeout for a broker that is gone. */
    client_silence(client);
    pthread_t thread;
    if (pthread_create(&thread, NULL, dispose, group) == 0)
        pthread_detach(thread);
    else
        dispose(group);
}
