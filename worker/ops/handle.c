#include "ops/handle.h"

#include <stdlib.h>

#include "base/clock.h"
#include "kafka/limit_table.h"
#include "kafka/topics.h"
#include "ops/index/open_set.h"
#include "settings/nearest.h"

/* A reader that is away for long can miss a deletion, which compaction removes in turn. */
#define STATE_KEPT_MS 600000

struct ops *ops_new_sharing(const struct config *config, struct open_set *open_set)
{
    struct ops *ops = xcalloc(1, sizeof *ops);
    ops->config = config;
    ops->kafka = kafka_new(config);
    ops->state = state_new(config->policy.topics[TOPIC_STATE]);
    ops->open_set = open_set;
    ops->results = arena_new();
    return ops;
}

struct ops *ops_new(const struct config *config)
{
    struct ops *ops = ops_new_sharing(config, open_set_new(&config->policy, false));
    ops_share_limits(ops, limit_table_new());
    ops->stands_alone = true;
    return ops;
}

void ops_share_limits(struct ops *ops, struct limit_table *limits)
{
    ops->limits = limits;
    state_feed_limits(ops->state, limits);
}

void ops_free(struct ops *ops)
{
    if (ops == NULL)
        return;
    kafka_free(ops->kafka);
    if (ops->stands_alone) {
        open_set_free(ops->open_set);
        limit_table_free(ops->limits);
    }
    marks_free(&ops->effects);
    state_free(ops->state);
    if (ops->store != NULL)
        store_client_free(ops->store);
    decoder_free(ops->decoder);
    arena_free(ops->results);
    free(ops);
}

void ops_forget(struct ops *ops)
{
    arena_free(ops->results);
    ops->results = arena_new();
}

void ops_use_config(struct ops *ops, const struct config *config)
{
    ops->config = config;
}

void ops_interrupt(struct ops *ops)
{
    kafka_interrupt(ops->kafka);
    atomic_store(&ops->interrupted, true);
}

enum penstock_status ops_read_state(struct ops *ops, struct penstock_error *error)
{
    if (clock_now_ms() - ops->state_read_mono > STATE_KEPT_MS) {
        state_forget(ops->state);
        ops->state_read_mono = clock_now_ms();
    }
    enum penstock_status status = state_refresh(ops->state, ops->kafka, error);
    if (status == PENSTOCK_OK)
        ops->state_read_mono = clock_now_ms();
    return status;
}

void ops_inherit_state(struct ops *ops)
{
    struct penstock_error ignored;
    if (open_set_hold(ops, AS_LAST_READ, &ignored) != PENSTOCK_OK)
        return;
    state_copy(ops->state, open_set_state(ops));
    ops->state_read_mono = clock_now_ms();
    open_set_release(ops);
}

enum penstock_status ops_ensure_topics(struct ops *ops, struct penstock_error *error)
{
    int32_t partitions = 0;
    enum penstock_status status = kafka_partitions(ops->kafka, ops_topic(ops, TOPIC_STATE), &partitions, error);
    return status != PENSTOCK_OK || partitions > 0 ? status : topics_ensure(ops->kafka, ops->config, error);
}

enum penstock_status ops_flush(struct ops *ops, enum penstock_status status, struct penstock_error *error)
{
    enum penstock_status flushed = kafka_flush(ops->kafka, status == PENSTOCK_OK ? error : NULL);
    return status != PENSTOCK_OK ? status : flushed;
}

struct store_client *ops_store(struct ops *ops, struct penstock_error *error)
{
    const struct config *config = ops->config;
    if (ops->store == NULL && store_client_new(&ops->store, config->policy.name, &config->redis, error) != PENSTOCK_OK)
        return NULL;
    return ops->store;
}

struct message ops_decode(struct ops *ops, struct message job)
{
    const struct policy *policy = &ops->config->policy;
    if (!policy->decodes)
        return job;
    if (ops->decoder == NULL) {
        ops->decoder = decoder_new(&ops->config->registry, DECODER_BLOCKS, NULL);
        decoder_include_keys(ops->decoder, (policy_places(policy) & SELECTOR_IN_KEYS_JSON) != 0);
    }
    decoder_decode(ops->decoder, &job);
    return job;
}

bool ops_names_type(const struct policy *policy, struct bytes name, struct bytes type)
{
    const struct type_policy *found = policy_type(policy, type);
    if (found == NULL)
        return bytes_equal(name, type);
    return found == policy_type(policy, name) ||
           (found->workflow != NULL && found->workflow == policy_workflow(policy, name));
}

const struct type_policy *ops_find_type(const struct config *config, struct bytes name, struct penstock_error *error)
{
    const struct type_policy *type = config_entry_type(config, name);
    if (type != NULL)
        return type;
    struct buf typed = {0};
    buf_add_bytes(&typed, name);
    struct nearest nearest = {.typed = typed.data};
    for (size_t i = 0; i < config->policy.workflow_count; i++)
        nearest_offer(&nearest, config->policy.workflows[i].title);
    for (size_t i = 0; i < config->policy.type_count; i++)
        nearest_offer(&nearest, config->policy.types[i].title);
    error_set(error, PENSTOCK_ECONFIG, "there is no job type or workflow '%.100s'%s", typed.data,
              nearest_hint(&nearest));
    buf_free(&typed);
    return NULL;
}

bool ops_has_dependency(const struct config *config, struct bytes name, struct penstock_error *error)
{
    struct bytes typed = bytes_copy(name);
    struct nearest nearest = {.typed = typed.data};
    bool known = false;
    for (size_t i = 0; i < config->policy.dependency_count; i++) {
        known |= bytes_is(name, config->policy.dependencies[i].name);
        nearest_offer(&nearest, config->policy.dependencies[i].name);
    }
    if (!known)
        error_refuse(error, "there is no dependency '%.100s'%s", typed.data, nearest_hint(&nearest));
    bytes_free(&typed);
    return known;
}
