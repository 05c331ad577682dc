#include "model/policy.h"

bool type_reads(const struct type_policy *type, struct bytes topic)
{
    bool reads = false;
    topic_choice_mark(&type->topics, &topic, 1, &reads);
    return reads;
}

unsigned policy_places(const struct policy *policy)
{
    unsigned places = 0;
    for (const struct type_policy *type = policy->types; type < policy->types + policy->type_count; type++) {
        places |= selector_places(type->id) | selector_places(type->tenant);
        places |= selector_places(type->order.by) | selector_places(type->supersede);
        for (size_t i = 0; i < type->when_count; i++)
            places |= selector_places(type->when[i].selector);
        places |= selector_places(type->requester) & SELECTOR_IN_KEYS_JSON;
        for (size_t i = 0; i < type->compare_count; i++)
            places |= selector_places(type->compare[i]);
    }
    return places;
}

bool policy_has_pattern(const struct policy *policy)
{
    for (size_t i = 0; i < policy->type_count; i++)
        if (policy->types[i].topics.pattern != NULL)
            return true;
    return false;
}

const char *policy_parks(const struct policy *policy)
{
    for (const struct type_policy *type = policy->types; type < policy->types + policy->type_count; type++)
        if (type_parks(type) || type->early_ms > 0)
            return type->pending ? "pending" : type->early_ms > 0 ? "early" : "order";
    return NULL;
}

const struct type_policy *policy_type(const struct policy *policy, struct bytes name)
{
    for (size_t i = 0; i < policy->type_count; i++)
        if (bytes_is(name, policy->types[i].name) || bytes_is(name, policy->types[i].title))
            return &policy->types[i];
    return NULL;
}

const struct workflow_policy *policy_workflow(const struct policy *policy, struct bytes name)
{
    for (size_t i = 0; i < policy->workflow_count; i++)
        if (bytes_is(name, policy->workflows[i].name) || bytes_is(name, policy->workflows[i].title))
            return &policy->workflows[i];
    return NULL;
}

struct bytes policy_title(const struct policy *policy, struct bytes name)
{
    const struct type_policy *type = policy_type(policy, name);
    const struct workflow_policy *workflow = policy_workflow(policy, name);
    return type != NULL ? bytes_of(type->title) : workflow != NULL ? bytes_of(workflow->title) : name;
}

struct bytes policy_stored_name(const struct policy *policy, struct bytes name)
{
    const struct type_policy *type = policy_type(policy, name);
    const struct workflow_policy *workflow = policy_workflow(policy, name);
    return type != NULL ? bytes_of(type->name) : workflow != NULL ? bytes_of(workflow->name) : name;
}

const struct tenant_policy *policy_tenant(const struct policy *policy, struct bytes name)
{
    size_t low = 0, high = policy->tenant_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct bytes other = bytes_of(policy->tenants[middle].name);
        size_t shared = name.size < other.size ? name.size : other.size;
        int order = shared > 0 ? memcmp(name.data, other.data, shared) : 0;
        if (order == 0 && name.size == other.size)
            return &policy->tenants[middle];
        if (order < 0 || (order == 0 && name.size < other.size))
            high = middle;
        else
            low = middle + 1;
    }
    return &policy->default_tenant;
}

int64_t policy_backoff_ms(const struct retry_policy *retry, uint32_t n)
{
    int64_t wait = retry->base_ms;
    for (uint32_t i = 1; i < n && wait > 0 && wait < retry->cap_ms; i++)
        wait *= 2;
    return min64(wait, retry->cap_ms);
}
