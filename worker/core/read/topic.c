#include "core/read/topic.h"

#include <stdlib.h>

#include "core/deploy/others.h"
#include "core/dispatch/job_type.h"

#define TOPICS_EVER_MAX 100000 /* In one worker's life, as those of a pattern come and go. */

/* NULL if the table is full, or if it is the user's and no type reads it. */
static struct topic *add(struct topics *topics, struct job_types *types, struct bytes name, enum topic_kind kind)
{
    const struct policy *policy = topics->policy;
    struct topic topic = {.index = topics->count, .kind = kind, .routing = routing_of(policy, name)};
    if (topics->count == TOPICS_EVER_MAX || (kind == KIND_USER && topic.routing.count == 0)) {
        free(topic.routing.types);
        return NULL;
    }
    topic.name = bytes_copy(name);
    topic.keeps_nothing = routing_keeps_nothing(&topic.routing);
    topic.type_count = kind == KIND_READY ? policy->type_count : topic.routing.count;
    topic.types = xcalloc(topic.type_count + 1, sizeof(struct job_type *));
    for (size_t i = 0; i < topic.type_count; i++)
        topic.types[i] = &types->items[kind == KIND_READY ? i : (size_t)(topic.routing.types[i] - policy->types)];
    topics->items = xgrow(topics->items, topics->count, &topics->capacity, sizeof(struct topic *));
    topics->items[topics->count] = memcpy(xmalloc(sizeof topic), &topic, sizeof topic);
    return topics->items[topics->count++];
}

struct topic *topic_get(struct topics *topics, struct job_types *types, struct bytes name)
{
    for (size_t i = 0; i < topics->count; i++)
        if (bytes_equal(topics->items[i]->name, name))
            return topics->items[i];
    return add(topics, types, name, KIND_USER);
}

struct topics *topics_new(const struct policy *policy, struct job_types *types)
{
    struct topics *topics = xcalloc(1, sizeof *topics);
    topics->policy = policy;
    add(topics, types, bytes_of(policy->topics[TOPIC_READY]), KIND_READY);
    add(topics, types, bytes_of(policy->topics[TOPIC_WAIT]), KIND_WAIT);
    for (const struct type_policy *type = policy->types; type < policy->types + policy->type_count; type++)
        for (size_t i = 0; i < type->topics.name_count; i++)
            topic_get(topics, types, bytes_of(type->topics.names[i]));
    return topics;
}

void topics_configure(struct topics *topics, const struct policy *policy)
{
    topics->policy = policy;
    for (struct topic **topic = topics->items; topic < topics->items + topics->count; topic++)
        for (size_t i = 0; i < (*topic)->routing.count; i++)
            (*topic)->routing.types[i] = &policy->types[(*topic)->types[i]->index];
}

void topic_forget_others(struct topic *topic)
{
    while (topic->other_count > 0)
        free(topic->others[--topic->other_count].routing.types);
    free(topic->others);
    topic->others = NULL;
}

void topics_free(struct topics *topics)
{
    for (size_t i = 0; i < topics->count; i++) {
        topic_forget_others(topics->items[i]);
        bytes_free(&topics->items[i]->name);
        free(topics->items[i]->routing.types);
        free(topics->items[i]->types);
        free(topics->items[i]);
    }
    free(topics->items);
    free(topics);
}
