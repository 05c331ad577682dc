#include "core/policy.h"

const struct type_policy *policy_type(const struct policy *policy, struct bytes name)
{
    for (size_t i = 0; i < policy->type_count; i++)
        if (bytes_is(name, policy->types[i].name))
            return &policy->types[i];
    return NULL;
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
