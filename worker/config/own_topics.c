/* own_topics.c: the `topics` section. */
#include "config/sections.h"

#define PARTITIONS_MAX 10000
#define REPLICAS_MAX 32

static void check_setting(struct reader *reader, const struct node *node, const char *value)
{
    int64_t number = 0;
    bool whole = bytes_to_int(bytes_of(value), &number);
    if (strpbrk(node->key, ":= ") != NULL)
        reader_fail(reader, node->parent, "write a colon and a space after '%.*s'", (int)strcspn(node->key, ":= "),
                    node->key);
    else if (strcmp(node->key, "cleanup.policy") == 0)
        reader_fail(reader, node, "penstock sets this itself, since its topics need different ones; leave it out");
    else if (strcmp(node->key, "retention.bytes") == 0 && number != -1)
        reader_refuse(reader, node, "would let a burst delete jobs that still wait; only -1 is safe");
    else if (strcmp(node->key, "retention.ms") != 0 || number == -1)
        return;
    else if (!whole || number < RETENTION_LEAST_MS)
        reader_refuse(reader, node, "must be -1, or at least 604800000, which is the week that a waiting job needs");
    else
        reader_warn(reader, node,
                    "after %lld days Kafka deletes dead letters and review items, even open ones, and one that "
                    "outlasts its decision is shown as open again",
                    (long long)(number / 86400000));
}

static void read_settings(struct reader *reader, const struct node *map)
{
    struct config_kafka *kafka = &reader->config->kafka;
    if (!read_free_map(reader, map, TOPIC_SETTINGS_MAX, "{max.message.bytes: 2097152}"))
        return;
    struct config_property *settings = arena_alloc(reader->arena, node_count(map), sizeof *settings);
    kafka->topic_settings = settings;
    NODE_EACH (node, map) {
        const char *value = node->kind != NODE_NULL ? read_text(reader, node) : NULL;
        if (value == NULL)
            continue;
        check_setting(reader, node, value);
        settings[kafka->topic_setting_count++] = (struct config_property){node->key, value};
    }
}

void own_topics_read(struct reader *reader)
{
    static const char *const suffixes[OWN_TOPICS] = {"ready", "wait", "dead", "review", "audit", "state", "parked"};
    struct config *config = reader->config;
    const struct node *map = node_get(reader->root, "topics"), *node = node_get(map, "prefix");
    const char *prefix = node != NULL ? read_name(reader, node, read_text(reader, node)) : config->policy.name;
    if (prefix == NULL)
        return;
    const char *dot = prefix[strlen(prefix) - 1] == '.' ? "" : ".";
    for (size_t i = 0; i < OWN_TOPICS; i++)
        config->policy.topics[i] = arena_printf(reader->arena, "%s%s%s", prefix, dot, suffixes[i]);
    config->kafka.create_topics = read_switch(reader, node_get(map, "create"), true);
    config->kafka.partitions = read_count(reader, node_get(map, "partitions"), 1, PARTITIONS_MAX, 6);
    config->kafka.replication = read_count(reader, node_get(map, "replication"), 1, REPLICAS_MAX, 0);
    read_settings(reader, node_get(map, "config"));
}
