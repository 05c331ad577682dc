#include "ops/holds.h"

#include <inttypes.h>

#include "core/report.h"

bool holds_pause_applies(const struct policy *policy, const json_t *pause, const struct type_policy *type,
                         struct bytes tenant)
{
    struct bytes name = field_bytes(pause, "name");
    for (size_t i = 0; i < type->target_count && field_is(pause, "kind", "dependency"); i++)
        if (bytes_is(name, policy->dependencies[type->targets[i].dependency].name))
            return true;
    return field_is(pause, "kind", "all") || (field_is(pause, "kind", "tenant") && bytes_equal(name, tenant)) ||
           (field_is(pause, "kind", "job") && ops_names_type(policy, name, bytes_of(type->name)));
}

struct wording {
    struct buf text;
    enum hold hold;
    size_t named;
};

static void name_one(struct wording *wording, const char *kind, const char *name)
{
    buf_printf(&wording->text, "%s%s%s%s", wording->named++ == 0 ? ": " : ", or ", kind, name[0] ? " " : "", name);
}

/* A worker knows what kind of limit refused it; the configuration says which of that kind there are. */
static void name_limit(struct wording *wording, const char *kind, const char *name, const struct limit_policy *limit)
{
    if (wording->hold == HOLD_CAP && limit->concurrency != 0) {
        name_one(wording, kind, name);
        buf_printf(&wording->text, " (%" PRIu32 " at once)", limit->concurrency);
    } else if (wording->hold == HOLD_RATE && limit->requests.per_second > 0) {
        name_one(wording, kind, name);
        buf_printf(&wording->text, " (%g/s)", limit->requests.per_second);
    } else if (wording->hold == HOLD_QUOTA && (limit->tokens.per_second > 0 || limit->cost > 0)) {
        name_one(wording, kind, name);
    }
}

static void name_causes(struct wording *wording, const struct policy *policy, const json_t *pauses, const json_t *lane)
{
    const struct type_policy *type = policy_type(policy, field_bytes(lane, "job"));
    struct bytes tenant = field_bytes(lane, "tenant");
    if (type == NULL)
        return;
    if (type->tenanted && tenant.data != NULL)
        name_limit(wording, "tenant", tenant.data, &policy_tenant(policy, tenant)->limit);
    name_limit(wording, "job", type->name, &type->limit);
    if (type->workflow != NULL)
        name_limit(wording, "workflow", type->workflow->name, &type->workflow->limit);
    for (size_t i = 0; i < type->target_count; i++) {
        const struct dependency_policy *dependency = &policy->dependencies[type->targets[i].dependency];
        name_limit(wording, "dependency", dependency->name, &dependency->limit);
        if (wording->hold == HOLD_BREAKER)
            name_one(wording, "dependency", dependency->name);
    }
    for (size_t i = 0; i < json_array_size(pauses) && wording->hold == HOLD_PAUSE; i++) {
        const json_t *pause = json_array_get(pauses, i);
        if (holds_pause_applies(policy, pause, type, tenant))
            name_one(wording, field_text(pause, "kind"), field_text(pause, "name"));
    }
}

void holds_explain_lanes(const struct policy *policy, json_t *fleet)
{
    static const char *const phrases[HOLDS] = {
        [HOLD_NONE] = "running, or waiting for a free slot",
        [HOLD_CAP] = "at a concurrency cap",
        [HOLD_RATE] = "at a rate limit",
        [HOLD_QUOTA] = "out of tokens or cost",
        [HOLD_BREAKER] = "behind an open breaker",
        [HOLD_BUDGET] = "waiting for the retry budget",
        [HOLD_BACKOFF] = "waiting to try again, or until due",
        [HOLD_PAUSE] = "paused",
    };
    const json_t *lanes = json_object_get(fleet, "lanes");
    for (size_t i = 0; i < json_array_size(lanes); i++) {
        json_t *lane = json_array_get(lanes, i);
        struct wording wording = {.hold = HOLDS - 1};
        while (wording.hold != HOLD_NONE && !field_is(lane, "held", hold_name(wording.hold)))
            wording.hold--;
        bool unread = wording.hold == HOLD_NONE && json_object_get(lane, "tenant") == NULL;
        buf_add_text(&wording.text, unread ? "still in Kafka" : phrases[wording.hold]);
        name_causes(&wording, policy, json_object_get(fleet, "pauses"), lane);
        field_set_bytes(lane, "why", buf_bytes(&wording.text));
        buf_free(&wording.text);
    }
}
