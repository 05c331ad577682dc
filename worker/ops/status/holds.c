#include "ops/status/holds.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "ops/limits/limit_views.h"

bool holds_pause_applies(const struct policy *policy, const struct pause_view *pause, const struct type_policy *type,
                         struct bytes tenant)
{
    for (size_t i = 0; i < type->target_count && pause->kind == STATE_PAUSE_DEPENDENCY; i++)
        if (bytes_is(pause->name, policy->dependencies[type->targets[i].dependency].name))
            return true;
    return pause->kind == STATE_PAUSE_ALL || (pause->kind == STATE_PAUSE_TENANT && bytes_equal(pause->name, tenant)) ||
           (pause->kind == STATE_PAUSE_JOB && ops_names_type(policy, pause->name, bytes_of(type->name)));
}

/* A limit that a lane's jobs are under. */
struct subject {
    const char *kind, *name; /* As a person is told. */
    enum live_kind live_kind;
    struct bytes stored_name;
};

#define OWN_SUBJECTS 3

/* Lists those that are not dependencies, and returns how many. */
static size_t own_subjects(const struct type_policy *type, const struct lane_status *lane,
                           struct subject out[OWN_SUBJECTS])
{
    size_t count = 0;
    if (type->tenanted && lane->tenant.data != NULL)
        out[count++] = (struct subject){"tenant", lane->tenant.data, LIVE_TENANT, lane->tenant_exact};
    out[count++] = (struct subject){"job", type->title, LIVE_JOB, bytes_of(type->name)};
    if (type->workflow != NULL)
        out[count++] = (struct subject){"workflow", type->workflow->title, LIVE_JOB, bytes_of(type->workflow->name)};
    return count;
}

static struct subject dependency_subject(const char *name)
{
    return (struct subject){"dependency", name, LIVE_DEPENDENCY, bytes_of(name)};
}

/* ---- How many calls run under each limit ---- */

struct usage {
    struct arena *arena;
    struct table numbers;
    struct numbers calls;
};

static int64_t *calls_under(struct usage *usage, struct subject subject)
{
    struct buf key = {0};
    buf_printf(&key, "%s/", subject.kind);
    buf_add_hex(&key, subject.stored_name);
    size_t at = results_number(usage->arena, &usage->numbers, buf_bytes(&key));
    buf_free(&key);
    if (at == usage->calls.count)
        numbers_add(&usage->calls, 0);
    return &usage->calls.items[at];
}

static void count_calls(struct usage *usage, const struct policy *policy, const struct fleet_status *fleet)
{
    for (size_t i = 0; i < fleet->lane_count; i++) {
        const struct lane_status *lane = &fleet->lanes[i].sum;
        const struct type_policy *type = lane->running > 0 ? policy_type(policy, lane->job) : NULL;
        struct subject subjects[OWN_SUBJECTS];
        for (size_t left = type != NULL ? own_subjects(type, lane, subjects) : 0; left-- > 0;)
            *calls_under(usage, subjects[left]) += lane->running;
    }
    for (size_t i = 0; i < fleet->dependency_count; i++)
        *calls_under(usage, dependency_subject(fleet->dependencies[i].name)) += fleet->dependencies[i].running;
}

/* ---- The words ---- */

struct wording {
    const struct ops *ops;
    int64_t now_wall;
    struct buf text;
    enum hold hold;
    struct usage *usage; /* If set, it names only the caps that are reached. */
    size_t named;
};

static void name_one(struct wording *wording, const char *kind, const char *name)
{
    const char *joint = wording->named++ == 0 ? ": " : wording->usage != NULL ? ", and " : ", or ";
    buf_printf(&wording->text, "%s%s%s%s", joint, kind, name[0] ? " " : "", name);
}

/* `ceiling` is 0 unless the cap is adaptive. */
static void name_cap(struct wording *wording, struct subject subject, int64_t cap, int64_t ceiling)
{
    if (wording->usage != NULL && *calls_under(wording->usage, subject) < cap)
        return;
    name_one(wording, subject.kind, subject.name);
    buf_printf(&wording->text, " (%" PRId64 " at once", cap);
    if (ceiling != 0)
        buf_printf(&wording->text, ", adaptive up to %" PRId64, ceiling);
    buf_add_char(&wording->text, ')');
}

/* A worker knows what kind of limit refused it; this says which of that kind are in force. */
static void name_limit(struct wording *wording, struct subject subject)
{
    const struct limit_terms terms =
        limits_in_force(wording->ops, subject.live_kind, subject.stored_name, wording->now_wall);
    const struct limit_policy *limit = &terms.limit;
    if (wording->hold == HOLD_CAP && limit->concurrency != 0) {
        name_cap(wording, subject, limit->concurrency, 0);
    } else if (wording->hold == HOLD_RATE && limit->requests.per_second > 0) {
        name_one(wording, subject.kind, subject.name);
        buf_printf(&wording->text, " (%s)", live_value_text(LIVE_RATE, limit_terms_value(&terms, LIVE_RATE)).text);
    } else if (wording->hold == HOLD_QUOTA && (limit->tokens.per_second > 0 || limit->cost > 0)) {
        name_one(wording, subject.kind, subject.name);
    }
}

/* Returns whether the workers report one. */
static bool name_adaptive_limit(struct wording *wording, const struct fleet_status *fleet, const char *name)
{
    for (size_t i = 0; i < fleet->dependency_count && wording->hold == HOLD_CAP; i++) {
        const struct dependency_status *row = &fleet->dependencies[i];
        if (row->adaptive_limit > 0 && strcmp(row->name, name) == 0) {
            name_cap(wording, dependency_subject(name), row->adaptive_limit, row->limit);
            return true;
        }
    }
    return false;
}

static void name_causes(struct wording *wording, const struct policy *policy, const struct fleet_status *fleet,
                        const struct lane_status *lane)
{
    const struct type_policy *type = policy_type(policy, lane->job);
    struct bytes tenant = lane->tenant;
    if (type == NULL)
        return;
    struct subject subjects[OWN_SUBJECTS];
    for (size_t i = 0, count = own_subjects(type, lane, subjects); i < count; i++)
        name_limit(wording, subjects[i]);
    for (size_t i = 0; i < type->target_count; i++) {
        const struct dependency_policy *dependency = &policy->dependencies[type->targets[i].dependency];
        if (!name_adaptive_limit(wording, fleet, dependency->name))
            name_limit(wording, dependency_subject(dependency->name));
        if (wording->hold == HOLD_BREAKER)
            name_one(wording, "dependency", dependency->name);
    }
    for (size_t i = 0; i < fleet->pauses.count && wording->hold == HOLD_PAUSE; i++) {
        const struct pause_view *pause = &fleet->pauses.items[i];
        if (holds_pause_applies(policy, pause, type, tenant))
            name_one(wording, state_pause_kind_name(pause->kind), pause->name.data);
    }
}

void holds_explain_lanes(struct ops *ops, struct fleet_status *fleet)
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
        [HOLD_DEPLOY] = "kept for another configuration, which would run it",
        [HOLD_STALLED] = "in a partition that delivers nothing",
        [HOLD_COMMIT] = "waiting for Kafka to take a commit",
        [HOLD_COPY] = "waiting for the result of another copy that is running",
        [HOLD_REDIS] = "waiting for Redis, which is away or full",
        [HOLD_PUBLISH] = "waiting for a topic that does not take what penstock writes",
        [HOLD_ORDER] = "behind an earlier job of the same key",
        [HOLD_PENDING] = "pending, until the receiver has finished",
        [HOLD_READING] = "waiting until penstock's state or parked topic has been read",
        [HOLD_BUNDLE] = "waiting for more jobs to fill a batch",
    };
    const struct policy *policy = &ops->config->policy;
    struct usage usage = {.arena = ops->results};
    count_calls(&usage, policy, fleet);
    for (size_t i = 0; i < fleet->lane_count; i++) {
        struct fleet_lane *lane = &fleet->lanes[i];
        struct wording wording = {.ops = ops, .now_wall = fleet->time_wall, .hold = lane->held};
        bool unread = lane->held == HOLD_NONE && lane->sum.tenant.data == NULL;
        buf_add_text(&wording.text, unread ? "still in Kafka" : phrases[lane->held]);
        if (lane->held == HOLD_CAP) {
            wording.usage = &usage;
            name_causes(&wording, policy, fleet, &lane->sum);
            wording.usage = NULL;
        }
        /* Pending jobs, claims on their way and dead workers hold permits too, so the calls may reach no cap. */
        if (wording.named == 0)
            name_causes(&wording, policy, fleet, &lane->sum);
        lane->why = arena_text(ops->results, buf_bytes(&wording.text));
        buf_free(&wording.text);
    }
    table_free(&usage.numbers);
    numbers_free(&usage.calls);
}
