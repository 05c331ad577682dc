#include "kafka/group.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/thread.h"
#include "kafka/group_commits.h"

#define POLL_EVERY_MS 500 /* Events or not, or the library takes the worker for stuck. */
#define LEAVE_MS 5000
#define LEAVE_POLL_MS 10
#define REOPEN_MS 1000
#define ERR_UNRELEASED_INSTANCE_ID 111 /* Older releases of the library have no name for it. */

struct group {
    struct client client;
    struct group_events events;
    struct group_commits commits;
    int64_t poll_mono;
    enum group_standing standing;
    bool leaving;

    char **names; /* Of every topic that was ever subscribed to, since the events point at them. */
    size_t name_count, name_capacity;
    rd_kafka_topic_partition_list_t *wanted, *owned;
    enum succession succession; /* Until the first assignment is taken. */

    /* The library waits for the answer to this, and the group with it. */
    struct {
        enum { CHANGE_NONE, CHANGE_GAIN, CHANGE_PARTING, CHANGE_LOSS } kind;
        rd_kafka_topic_partition_list_t *partitions;
        int64_t not_before_mono;
    } change;
};

/* The group's own copy of the name, or NULL for a topic that it was never asked to read. */
static const char *known_topic(const struct group *group, const char *name)
{
    for (size_t i = 0; i < group->name_count; i++) {
        if (strcmp(group->names[i], name) == 0)
            return group->names[i];
    }
    return NULL;
}

static bool is_state_topic(const struct group *group, const char *name)
{
    return strcmp(name, group->client.config->policy.topics[TOPIC_STATE]) == 0;
}

/* ---- Rebalances ---- */

static void gain(struct group *group, const rd_kafka_topic_partition_list_t *list)
{
    if (group->standing < STANDING_FOLLOWER)
        group->standing = STANDING_FOLLOWER;
    group->client.outvoted = false;
    for (const rd_kafka_topic_partition_t *item = list->elems; item < list->elems + list->cnt; item++) {
        const char *topic = known_topic(group, item->topic);
        if (is_state_topic(group, item->topic))
            group->standing = STANDING_LEADER;
        if (topic != NULL && rd_kafka_topic_partition_list_find(group->owned, topic, item->partition) == NULL) {
            rd_kafka_topic_partition_list_add(group->owned, topic, item->partition);
            group->events.gained(group->events.user, topic, item->partition);
        }
    }
    group->events.changed(group->events.user, true);
}

/* NULL is all. */
static void lose(struct group *group, const rd_kafka_topic_partition_list_t *list)
{
    const char *state = group->client.config->policy.topics[TOPIC_STATE];
    if (group->standing == STANDING_LEADER && (list == NULL || rd_kafka_topic_partition_list_find(list, state, 0)))
        group->standing = STANDING_FOLLOWER;
    for (int i = group->owned->cnt - 1; i >= 0; i--) {
        const rd_kafka_topic_partition_t *item = &group->owned->elems[i];
        if (list != NULL && rd_kafka_topic_partition_list_find(list, item->topic, item->partition) == NULL)
            continue;
        const struct commit *last = group->events.lost(group->events.user, item->topic, item->partition);
        if (last != NULL)
            group_commits_add_last(&group->commits, last);
        rd_kafka_topic_partition_list_del_by_idx(group->owned, i);
    }
    group->events.changed(group->events.user, false);
}

/* Gives up what the group has asked for, unless some of it should stay a moment longer. */
static void part(struct group *group)
{
    const rd_kafka_topic_partition_list_t *list =
        group->client.config->kafka.protocol == PROTOCOL_EAGER ? NULL : group->change.partitions;
    bool all_may_go = true;
    for (const rd_kafka_topic_partition_t *item = group->owned->elems; item < group->owned->elems + group->owned->cnt;
         item++)
        if (list == NULL || rd_kafka_topic_partition_list_find(list, item->topic, item->partition) != NULL)
            all_may_go &= group->events.may_go(group->events.user, item->topic, item->partition);
    group->change.kind = all_may_go ? CHANGE_LOSS : CHANGE_PARTING;
    if (all_may_go)
        lose(group, list);
}

static void on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code, rd_kafka_topic_partition_list_t *list,
                         void *opaque)
{
    struct group *group = CONTAINER_OF(opaque, struct group, client);
    if (group->change.partitions != NULL)
        rd_kafka_topic_partition_list_destroy(group->change.partitions);
    group->change.partitions = rd_kafka_topic_partition_list_copy(list);
    group->change.kind = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? CHANGE_GAIN : CHANGE_LOSS;
    /* The predecessor may only be frozen, with a lease. Nobody else can get its partitions until we answer. */
    bool succeeds = group->change.kind == CHANGE_GAIN && group->succession != SUCCEEDS_NOBODY;
    group->change.not_before_mono = succeeds ? clock_now_ms() + STATIC_SESSION_MAX_MS / 2 : 0;
    if (group->change.kind == CHANGE_GAIN || group->leaving)
        return;
    if (!rd_kafka_assignment_lost(handle)) {
        part(group);
        return;
    }
    log_printf(group->client.log, PENSTOCK_WARNING, "lost its place in the consumer group, and joins again");
    lose(group, NULL);
}

/* The library is told of no partition, so that it fetches none. */
static void acknowledge(struct group *group, bool gained)
{
    rd_kafka_t *handle = group->client.handle;
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);
    if (strcmp(rd_kafka_rebalance_protocol(handle), "COOPERATIVE") != 0)
        rd_kafka_assign(handle, gained ? none : NULL);
    else
        rd_kafka_error_destroy((gained ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(handle, none));
    rd_kafka_topic_partition_list_destroy(none);
}

/* A commit must not outlive its generation, so a loss is answered only when all of them are. */
static void answer_change(struct group *group, int64_t now_mono)
{
    if (group->change.kind == CHANGE_PARTING)
        part(group);
    group_commits_send(&group->commits);
    bool gained = group->change.kind == CHANGE_GAIN;
    bool due =
        gained ? now_mono >= group->change.not_before_mono || group->leaving : group_commits_are_over(&group->commits);
    if (group->change.kind == CHANGE_NONE || group->change.kind == CHANGE_PARTING || !due)
        return;
    group->change.kind = CHANGE_NONE;
    acknowledge(group, gained);
    if (!gained || group->leaving)
        return;
    gain(group, group->change.partitions);
    if (group->succession == SUCCEEDS_ANOTHER)
        rd_kafka_subscribe(group->client.handle, group->wanted);
    group->succession = SUCCEEDS_NOBODY;
}

/* ---- Joining ---- */

static void prepare(rd_kafka_conf_t *conf)
{
    rd_kafka_conf_set_rebalance_cb(conf, on_rebalance);
}

static enum penstock_status open_client(struct group *group, const struct config *config, struct waker waker,
                                        struct log *log, struct penstock_error *error)
{
    /* A group cannot mix eager and cooperative members, so the file chooses, and never the library's default. */
    static const struct config_property fixed[][3] = {
        [PROTOCOL_EAGER] = {{"group.protocol", "classic"}, {"partition.assignment.strategy", "roundrobin"}},
        [PROTOCOL_COOPERATIVE] = {{"group.protocol", "classic"},
                                  {"partition.assignment.strategy", "cooperative-sticky"}},
        [PROTOCOL_CONSUMER] = {{"group.protocol", "consumer"}},
    };
    char heartbeat[24];
    (void)snprintf(heartbeat, sizeof heartbeat, "%" PRId64, clamp64(config->policy.session_ms / 20, 1, 1000));
    const struct config_property classic[] = {{"heartbeat.interval.ms", heartbeat}, {0}};
    /* The broker's default evens out only the totals, in which penstock's idle partitions outweigh the busy ones. */
    static const struct config_property consumer[] = {{"group.remote.assignor", "range"}, {0}};
    const struct client_options options = {
        .type = RD_KAFKA_CONSUMER,
        .group = config->policy.name,
        .defaults = config->kafka.protocol != PROTOCOL_CONSUMER ? classic : consumer,
        .fixed = fixed[config->kafka.protocol],
        .prepare = prepare,
        .log = log,
        .waker = waker,
    };
    return client_open(&group->client, config, &options, error);
}

enum penstock_status group_new(struct group **out, const struct config *config, struct group_events events,
                               struct waker waker, struct log *log, struct penstock_error *error)
{
    struct group *group = xcalloc(1, sizeof *group);
    enum penstock_status status = open_client(group, config, waker, log, error);
    if (status != PENSTOCK_OK) {
        free(group);
        return status;
    }
    group->events = events;
    group->commits =
        (struct group_commits){.client = &group->client, .answered = events.committed, .user = events.user};
    group->wanted = rd_kafka_topic_partition_list_new(0);
    group->owned = rd_kafka_topic_partition_list_new(0);
    *out = group;
    return PENSTOCK_OK;
}

/* The broker lets a successor in without a look at its topics. Asking for others afterwards is what rebalances. */
static enum penstock_status subscribe(struct group *group, struct penstock_error *error)
{
    const struct policy *policy = &group->client.config->policy;
    rd_kafka_topic_partition_list_t *pretext = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(pretext, policy->topics[TOPIC_STATE], RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code =
        rd_kafka_subscribe(group->client.handle, group->succession == SUCCEEDS_ANOTHER ? pretext : group->wanted);
    rd_kafka_topic_partition_list_destroy(pretext);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        return error_set(error, PENSTOCK_EFAILED, "cannot join group %s: %s", policy->name, rd_kafka_err2str(code));
    return PENSTOCK_OK;
}

enum penstock_status group_subscribe(struct group *group, const struct job_topics *topics, enum succession succession,
                                     struct penstock_error *error)
{
    if (group->wanted->cnt == 0)
        group->succession = succession;
    rd_kafka_topic_partition_list_destroy(group->wanted);
    group->wanted = rd_kafka_topic_partition_list_new((int)topics->count + 1);
    for (size_t i = 0; i < topics->count; i++) {
        rd_kafka_topic_partition_list_add(group->wanted, topics->items[i].name, RD_KAFKA_PARTITION_UA);
        if (known_topic(group, topics->items[i].name) != NULL)
            continue;
        group->names = xgrow(group->names, group->name_count, &group->name_capacity, sizeof *group->names);
        group->names[group->name_count++] = xstrdup(topics->items[i].name);
    }
    rd_kafka_topic_partition_list_add(group->wanted, group->client.config->policy.topics[TOPIC_STATE],
                                      RD_KAFKA_PARTITION_UA);
    return subscribe(group, error);
}

static void stand(struct group *group, enum group_standing standing)
{
    if (group->standing != standing)
        log_printf(group->client.log, PENSTOCK_WARNING, "%s",
                   standing == STANDING_BY
                       ? "stands by: the other workers rebalance by another protocol, and it joins when they have left"
                       : "another member has this group.instance.id; joins when that one has left or its session ends");
    group->standing = standing;
}

/* With `group.protocol: consumer` the library gives up for good, although the members in its way will leave. */
static enum penstock_status try_again(struct group *group, int64_t now_mono, struct penstock_error *error)
{
    struct client *client = &group->client;
    if (now_mono < group->change.not_before_mono)
        return PENSTOCK_OK;
    group->change.not_before_mono = now_mono + REOPEN_MS;
    struct log *log = client->log;
    client_close(client);
    enum penstock_status status = open_client(group, client->config, client->waker, log, error);
    return status == PENSTOCK_OK ? subscribe(group, error) : status;
}

enum penstock_status group_poll(struct group *group, int64_t now_mono, struct penstock_error *error)
{
    struct client *client = &group->client;
    bool due = now_mono >= group->poll_mono || group->change.kind == CHANGE_PARTING;
    if (client->handle == NULL || (!atomic_exchange(&client->stirred, false) && !due))
        return PENSTOCK_OK;
    group->poll_mono = now_mono + POLL_EVERY_MS;
    client_poll(client, 0);
    answer_change(group, now_mono);
    char why[512];
    rd_kafka_resp_err_t fatal = rd_kafka_fatal_error(client->handle, why, sizeof why);
    bool in_line = (int)fatal == ERR_UNRELEASED_INSTANCE_ID,
         turned_away = fatal == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND;
    if (client->outvoted || turned_away || in_line)
        stand(group, in_line ? STANDING_IN_LINE : STANDING_BY);
    if ((in_line || turned_away) && group->owned->cnt == 0 && group_commits_are_over(&group->commits))
        return try_again(group, now_mono, error);
    if (fatal != RD_KAFKA_RESP_ERR_NO_ERROR)
        return error_set(error, PENSTOCK_EFAILED, "Kafka has shut this worker out of its group: %s", why);
    return PENSTOCK_OK;
}

void group_commit(struct group *group, struct commits *commits)
{
    group_commits_add(&group->commits, commits);
}

enum group_standing group_standing(const struct group *group)
{
    return group->standing;
}

/* ---- Leaving ---- */

static void dispose(void *argument)
{
    struct group *group = argument;
    group_commits_free(&group->commits);
    if (group->change.partitions != NULL)
        rd_kafka_topic_partition_list_destroy(group->change.partitions);
    rd_kafka_topic_partition_list_destroy(group->wanted);
    rd_kafka_topic_partition_list_destroy(group->owned);
    client_close(&group->client);
    for (size_t i = 0; i < group->name_count; i++)
        free(group->names[i]);
    free(group->names);
    free(group);
}

static bool leave(struct group *group)
{
    struct client *client = &group->client;
    int64_t deadline_mono = clock_now_ms() + LEAVE_MS;
    group->leaving = true;
    lose(group, NULL);
    bool closing = false;
    while (!rd_kafka_consumer_closed(client->handle) && clock_now_ms() < deadline_mono) {
        answer_change(group, clock_now_ms());
        if (group_commits_are_over(&group->commits) && !closing) {
            closing = true;
            rd_kafka_error_t *failure = rd_kafka_consumer_close_queue(client->handle, client->queue);
            rd_kafka_error_destroy(failure);
            if (failure != NULL)
                break;
        }
        client_poll(client, LEAVE_POLL_MS);
    }
    return rd_kafka_consumer_closed(client->handle);
}

enum penstock_status group_try(const struct config *config, struct penstock_error *error)
{
    struct group *group = NULL;
    enum penstock_status status = group_new(&group, config, (struct group_events){0}, (struct waker){0}, NULL, error);
    if (status == PENSTOCK_OK)
        dispose(group);
    return status;
}

void group_free(struct group *group)
{
    if (group == NULL)
        return;
    if (group->client.handle == NULL || leave(group)) {
        dispose(group);
        return;
    }
    log_printf(group->client.log, PENSTOCK_WARNING,
               "stops without leaving its group; the next owner goes by the last commit");
    /* The library would wait out the session timeout for a broker that is gone. */
    client_silence(&group->client);
    pthread_t thread;
    if (thread_start(&thread, (struct thread_options){.name = "penstock-leave", .run = dispose, .user = group}) == 0)
        pthread_detach(thread);
    else
        dispose(group);
}
