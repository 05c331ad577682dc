/* Seeing to it that the topics are there, and can lose nothing. */
#include <inttypes.h>

#include "kafka/blocking.h"
#include "kafka/topics.h"

#define APPEAR_POLL_MS 50

/* Brokers learn of a new topic a little after it is made. */
static enum penstock_status await_topic(struct kafka *kafka, const char *name, int32_t *partitions,
                                        struct penstock_error *error)
{
    struct wait wait;
    enum penstock_status status = wait_begin(&wait, kafka, error);
    while (status == PENSTOCK_OK) {
        status = kafka_partitions(kafka, name, partitions, error);
        if (status != PENSTOCK_OK || *partitions > 0)
            break;
        if (wait_is_over(&wait))
            return error_set(error, PENSTOCK_EFAILED, "topic %s was created but has not appeared", name);
        client_poll(wait.client, APPEAR_POLL_MS);
    }
    return status;
}

/* What the setting must be instead, or NULL if it can lose nothing that the user has not agreed to. */
static const char *safe_value(struct config_property asked, const char *value)
{
    if (strcmp(asked.name, "cleanup.policy") == 0)
        return strcmp(value, asked.value) == 0 ? NULL : asked.value;
    int64_t number = 0;
    if (strncmp(asked.name, "retention.", strlen("retention.")) != 0 || !bytes_to_int(bytes_of(value), &number) ||
        number < 0)
        return NULL;
    if (strcmp(asked.value, "-1") == 0)
        return "-1";
    return number >= RETENTION_LEAST_MS ? NULL : "604800000 or more";
}

int64_t topics_retention_ms(struct kafka *kafka, const char *topic)
{
    int64_t retention_ms = -1;
    rd_kafka_event_t *result = NULL;
    if (kafka->config->embedded ||
        settings_describe(kafka, RD_KAFKA_RESOURCE_TOPIC, topic, &result, NULL) != PENSTOCK_OK)
        return -1;
    const char *cleanup = settings_get(result, "cleanup.policy");
    if (cleanup == NULL || strstr(cleanup, "delete") == NULL ||
        !bytes_to_int(bytes_of(settings_get(result, "retention.ms")), &retention_ms))
        retention_ms = -1;
    rd_kafka_event_destroy(result);
    return retention_ms;
}

static enum penstock_status check_own(struct kafka *kafka, const struct topic_need *need, int32_t partitions,
                                      struct penstock_error *error)
{
    if (need->exact && partitions != need->partitions)
        return error_set(error, PENSTOCK_ECONFIG, "topic %s has %d partitions, and must have %d", need->name,
                         partitions, need->partitions);
    if (kafka->config->embedded)
        return PENSTOCK_OK;
    rd_kafka_event_t *result = NULL;
    enum penstock_status status = settings_describe(kafka, RD_KAFKA_RESOURCE_TOPIC, need->name, &result, error);
    for (size_t i = 0; i < need->setting_count && status == PENSTOCK_OK; i++) {
        const char *name = need->settings[i].name;
        const char *value = settings_get(result, name);
        const char *wanted = value != NULL ? safe_value(need->settings[i], value) : NULL;
        if (wanted != NULL)
            status = error_set(error, PENSTOCK_ECONFIG,
                               "topic %s has %s=%s, so Kafka could delete what is still needed; set it to %s",
                               need->name, name, value, wanted);
    }
    rd_kafka_event_destroy(result);
    return status;
}

static enum penstock_status report_missing(const struct topic_need *need, struct penstock_error *error)
{
    return error_set(error, PENSTOCK_EFAILED, "topic %s does not exist; %s", need->name,
                     need->own ? "`topics.create` is off, so create it as `penstock topics` shows"
                               : "create it, or correct its name in the configuration");
}

struct own_topics {
    int32_t partitions[OWN_TOPICS];
    bool missing[OWN_TOPICS];
    size_t plans[OWN_TOPICS];
};

static enum penstock_status create_missing(struct kafka *kafka, const struct topic_need *needs, bool only_ask,
                                           struct own_topics *own, struct penstock_error *error)
{
    for (size_t i = 0; i < topics_own_count(kafka->config); i++) {
        enum penstock_status status = kafka_partitions(kafka, needs[i].name, &own->partitions[i], error);
        own->missing[i] = own->partitions[i] == 0;
        if (status == PENSTOCK_OK && own->missing[i] && !kafka->config->kafka.create_topics)
            status = report_missing(&needs[i], error);
        if (status != PENSTOCK_OK)
            return status;
    }
    return topics_create(kafka, own->missing, only_ask, own->plans, error);
}

enum penstock_status topics_ensure(struct kafka *kafka, const struct config *config, struct penstock_error *error)
{
    size_t count = 0;
    struct topic_need *needs = topics_needed(config, &count);
    struct own_topics own = {0};
    enum penstock_status status = create_missing(kafka, needs, false, &own, error);
    for (size_t i = 0; i < topics_own_count(config) && status == PENSTOCK_OK; i++) {
        if (own.missing[i])
            status = await_topic(kafka, needs[i].name, &own.partitions[i], error);
        if (status == PENSTOCK_OK)
            status = check_own(kafka, &needs[i], own.partitions[i], error);
    }
    for (size_t i = topics_own_count(config); i < count && status == PENSTOCK_OK; i++) {
        int32_t partitions = 0;
        status = kafka_partitions(kafka, needs[i].name, &partitions, error);
        if (status == PENSTOCK_OK && partitions == 0)
            status = report_missing(&needs[i], error);
    }
    free(needs);
    return status;
}

/* ---- For `check --connect` ---- */

struct survey {
    struct kafka *kafka;
    struct buf *findings, *warnings;
    rd_kafka_event_t *broker; /* One broker's settings, or NULL if this user may not see them. */
};

/* 0 if it is not known. */
static int64_t broker_number(const struct survey *survey, const char *name)
{
    int64_t number = 0;
    return survey->broker != NULL && bytes_to_int(bytes_of(settings_get(survey->broker, name)), &number) ? number : 0;
}

static void warn_of_replicas(const struct survey *survey, const char *topic, const char *has,
                             struct topic_layout layout)
{
    if (layout.replicas == 1 && layout.brokers > 1)
        buf_printf(survey->warnings,
                   "topic %s %s one replica, on a cluster of %" PRId32 " brokers, so one lost disk loses its records\n",
                   topic, has, layout.brokers);
}

static void note_plan(const struct survey *survey, enum own_topic which, size_t plan, struct topic_layout layout)
{
    const struct topic_need need = topics_own_need(survey->kafka->config, which, plan);
    buf_printf(survey->findings, "topic %s: the first worker will create it%s", need.name, plan > 0 ? ", with" : "");
    for (size_t i = 0; i < need.setting_count && plan > 0; i++)
        buf_printf(survey->findings, " %s=%s", need.settings[i].name, need.settings[i].value);
    buf_add_char(survey->findings, '\n');
    layout.replicas =
        need.replication > 0 ? need.replication : (int32_t)broker_number(survey, "default.replication.factor");
    warn_of_replicas(survey, need.name, "will have", layout);
}

static enum penstock_status check_existing(const struct survey *survey, const struct topic_need *need,
                                           struct penstock_error *error)
{
    struct topic_layout layout;
    enum penstock_status status = kafka_layout(survey->kafka, need->name, &layout, error);
    if (status != PENSTOCK_OK || layout.partitions == 0)
        return status != PENSTOCK_OK ? status : report_missing(need, error);
    buf_printf(survey->findings, "topic %s: %d partition%s\n", need->name, layout.partitions,
               layout.partitions == 1 ? "" : "s");
    warn_of_replicas(survey, need->name, "has", layout);
    return need->own ? check_own(survey->kafka, need, layout.partitions, error) : PENSTOCK_OK;
}

static enum penstock_status check_session(const struct survey *survey, struct penstock_error *error)
{
    int64_t asked_ms = 0, least_ms = broker_number(survey, "group.min.session.timeout.ms"),
            most_ms = broker_number(survey, "group.max.session.timeout.ms");
    if (!bytes_to_int(bytes_of(config_kafka_property(survey->kafka->config, "session.timeout.ms")), &asked_ms) ||
        most_ms == 0 || (asked_ms >= least_ms && asked_ms <= most_ms))
        return PENSTOCK_OK;
    return error_set(error, PENSTOCK_ECONFIG,
                     "`session.timeout.ms` is %" PRId64 ", and the brokers let a worker join only with %" PRId64
                     " to %" PRId64,
                     asked_ms, least_ms, most_ms);
}

enum penstock_status topics_check(struct kafka *kafka, const struct config *config, struct buf *findings,
                                  struct buf *warnings, struct penstock_error *error)
{
    struct topic_layout cluster;
    enum penstock_status status = kafka_layout(kafka, config->policy.topics[TOPIC_STATE], &cluster, error);
    if (status != PENSTOCK_OK)
        return status;
    buf_printf(findings, "Kafka at %s answers (librdkafka %s)\n", config_kafka_property(config, "bootstrap.servers"),
               rd_kafka_version_str());
    struct survey survey = {kafka, findings, warnings, settings_of_broker(kafka, cluster.some_broker)};
    size_t count = 0;
    struct topic_need *needs = topics_needed(config, &count);
    struct own_topics own = {0};
    status = create_missing(kafka, needs, true, &own, error);
    for (size_t i = 0; i < count && status == PENSTOCK_OK; i++) {
        if (needs[i].own && own.missing[i])
            note_plan(&survey, (enum own_topic)i, own.plans[i], cluster);
        else
            status = check_existing(&survey, &needs[i], error);
    }
    if (status == PENSTOCK_OK)
        status = check_session(&survey, error);
    rd_kafka_event_destroy(survey.broker);
    free(needs);
    return status;
}
