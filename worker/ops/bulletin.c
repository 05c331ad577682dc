#include "ops/bulletin.h"

#include <stdlib.h>

#include "base/clock.h"

static const char *const breaker_names[] = {
    [BREAKER_CLOSED] = "closed", [BREAKER_OPEN] = "open", [BREAKER_HALF_OPEN] = "half-open"};

static int64_t lane_oldest(const struct lane_report *lane)
{
    int64_t oldest = NEVER;
    for (size_t hold = 0; hold < HOLDS; hold++)
        if (lane->oldest[hold] != 0)
            oldest = min64(oldest, lane->oldest[hold]);
    return oldest;
}

static int by_age(const void *left, const void *right)
{
    int64_t a = lane_oldest(left), b = lane_oldest(right);
    return (a > b) - (a < b);
}

static json_t *post_lanes(const struct report *report)
{
    struct lane_report *lanes = xcalloc(report->lane_count, sizeof *lanes);
    for (size_t i = 0; i < report->lane_count; i++)
        lanes[i] = report->lanes[i];
    qsort(lanes, report->lane_count, sizeof *lanes, by_age);
    json_t *rows = json_array();
    for (size_t i = 0; i < report->lane_count && i < BULLETIN_LANES_MAX; i++) {
        json_t *row = json_object(), *since = json_object();
        field_set_text(row, "job", report->types[lanes[i].type].name);
        field_set_bytes(row, "tenant", lanes[i].tenant);
        field_set_int(row, "jobs", lanes[i].jobs);
        field_set_int(row, "running", lanes[i].running);
        field_set_flag(row, "behind", lanes[i].behind);
        for (enum hold hold = 0; hold < HOLDS; hold++)
            if (lanes[i].oldest[hold] != 0)
                field_set_int(since, hold_name(hold), lanes[i].oldest[hold]);
        json_object_set_new(row, "since", since);
        json_array_append_new(rows, row);
    }
    free(lanes);
    return rows;
}

static json_t *post_type(const struct type_report *type)
{
    const struct type_counts *counts = &type->counts;
    json_t *endings = json_object(), *attempts = json_object(), *waits = json_array();
    for (enum ending ending = 0; ending < ENDINGS; ending++) {
        uint64_t sum = 0;
        for (size_t reason = 0; reason < REASONS; reason++)
            sum += counts->endings[ending][reason];
        field_set_int(endings, ending_name(ending), (int64_t)sum);
    }
    for (enum penstock_outcome outcome = 0; outcome <= PENSTOCK_REVIEW; outcome++)
        field_set_int(attempts, outcome_name(outcome), (int64_t)counts->attempts[outcome]);
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++)
        json_array_append_new(waits, json_integer((json_int_t)counts->queue_wait.counts[i]));
    return json_pack("{sssososIsIso}", "job", type->name, "endings", endings, "attempts", attempts, "good",
                     (json_int_t)counts->good, "bad", (json_int_t)counts->bad, "queue_wait", waits);
}

static json_t *post_dependency(const struct dependency_report *dependency)
{
    json_t *row = json_pack("{ssss}", "name", dependency->name, "breaker", breaker_names[dependency->breaker]);
    field_set_int(row, "running", dependency->running);
    field_set_int(row, "tenants_open", dependency->tenants_open);
    if (dependency->limit.concurrency != 0)
        field_set_int(row, "limit", dependency->limit.concurrency);
    if (dependency->tokens_left >= 0)
        json_object_set_new(row, "tokens_left", json_real(dependency->tokens_left));
    if (dependency->cost_left >= 0)
        json_object_set_new(row, "cost_left", json_real(dependency->cost_left / COST_UNIT));
    return row;
}

json_t *bulletin_new(const struct report *report)
{
    json_t *types = json_array(), *dependencies = json_array(), *topics = json_array();
    for (size_t i = 0; i < report->type_count; i++)
        json_array_append_new(types, post_type(&report->types[i]));
    for (size_t i = 0; i < report->dependency_count; i++)
        json_array_append_new(dependencies, post_dependency(&report->dependencies[i]));
    for (size_t i = 0; i < report->topic_count; i++)
        json_array_append_new(
            topics, json_pack("{sssI}", "name", report->topics[i].name, "lost", (json_int_t)report->topics[i].lost));
    json_t *bulletin = json_pack("{sosososo}", "lanes", post_lanes(report), "types", types, "dependencies",
                                 dependencies, "topics", topics);
    field_set_int(bulletin, "time", report->time);
    field_set_int(bulletin, "slots", report->slots);
    field_set_int(bulletin, "running", report->running);
    field_set_int(bulletin, "buffer_jobs", report->buffer_jobs);
    field_set_int(bulletin, "buffer_bytes", report->buffer_bytes);
    field_set_flag(bulletin, "spend_unknown", report->spend_unknown);
    json_object_set_new(bulletin, "budget_tokens", json_real(report->budget_tokens));
    return bulletin;
}

json_t *bulletin_row(json_t *rows, const char *key, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (field_is(json_array_get(rows, i), key, name))
            return json_array_get(rows, i);
    json_t *row = json_object();
    field_set_text(row, key, name);
    json_array_append_new(rows, row);
    return row;
}

static void copy(json_t *to, const json_t *from, const char *name)
{
    if (json_object_get(from, name) != NULL)
        json_object_set(to, name, json_object_get(from, name));
}

static void keep_least(json_t *to, const json_t *from, const char *name)
{
    const json_t *old = json_object_get(to, name);
    if (old == NULL || json_number_value(json_object_get(from, name)) < json_number_value(old))
        copy(to, from, name);
}

static void add(json_t *to, const json_t *from, const char *name)
{
    field_add_int(to, name, field_int(from, name));
}

static void add_members(json_t *to, const json_t *from, const char *name)
{
    if (json_object_get(to, name) == NULL)
        json_object_set_new(to, name, json_object());
    json_t *members = json_object_get(from, name);
    for (void *at = json_object_iter(members); at != NULL; at = json_object_iter_next(members, at))
        add(json_object_get(to, name), members, json_object_iter_key(at));
}

static void sum_type(json_t *types, const json_t *posted)
{
    json_t *row = bulletin_row(types, "job", field_text(posted, "job"));
    add_members(row, posted, "endings");
    add_members(row, posted, "attempts");
    add(row, posted, "good");
    add(row, posted, "bad");
    json_t *waits = json_array();
    for (size_t i = 0; i <= HISTOGRAM_BOUNDS; i++)
        json_array_append_new(
            waits, json_integer(json_integer_value(json_array_get(json_object_get(row, "queue_wait"), i)) +
                                json_integer_value(json_array_get(json_object_get(posted, "queue_wait"), i))));
    json_object_set_new(row, "queue_wait", waits);
}

static void sum_dependency(json_t *dependencies, const json_t *posted)
{
    json_t *row = bulletin_row(dependencies, "name", field_text(posted, "name"));
    add(row, posted, "running");
    copy(row, posted, "limit");
    if (json_object_get(row, "breaker") == NULL || field_is(row, "breaker", "closed") ||
        field_is(posted, "breaker", "open"))
        copy(row, posted, "breaker");
    field_set_int(row, "tenants_open", max64(field_int(row, "tenants_open"), field_int(posted, "tenants_open")));
    keep_least(row, posted, "tokens_left");
    keep_least(row, posted, "cost_left");
}

static void sum_topic(json_t *topics, const json_t *posted)
{
    add(bulletin_row(topics, "name", field_text(posted, "name")), posted, "lost");
}

/* `lanes` is an object, by job type and tenant. */
static void sum_lane(json_t *lanes, const json_t *posted)
{
    struct buf key = {0};
    buf_printf(&key, "%s/%s/", field_text(posted, "job"), field_text(posted, "tenant_hex"));
    buf_add_hex(&key, field_bytes(posted, "tenant"));
    json_t *row = json_object_get(lanes, key.data);
    if (row == NULL) {
        row = json_pack("{s{}}", "since");
        json_object_set_new(lanes, key.data, row);
    }
    buf_free(&key);
    copy(row, posted, "job");
    copy(row, posted, "tenant");
    copy(row, posted, "tenant_hex");
    add(row, posted, "jobs");
    add(row, posted, "running");
    field_set_flag(row, "behind", field_flag(row, "behind") || field_flag(posted, "behind"));
    for (enum hold hold = 0; hold < HOLDS; hold++)
        if (field_int(json_object_get(posted, "since"), hold_name(hold)) != 0)
            keep_least(json_object_get(row, "since"), json_object_get(posted, "since"), hold_name(hold));
}

static void sum_rows(json_t *to, const json_t *rows, void (*sum)(json_t *to, const json_t *posted))
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        sum(to, json_array_get(rows, i));
}

static void sum_worker(json_t *fleet, json_t *lanes, const json_t *posted, int64_t now)
{
    static const char *const identity[] = {"id", "host", "pid", "version", "started", "leader"};
    static const char *const sizes[] = {"slots", "running", "buffer_jobs", "buffer_bytes"};
    json_t *worker = json_object();
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        copy(worker, posted, identity[i]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        copy(worker, posted, sizes[i]);
        add(fleet, posted, sizes[i]);
    }
    field_set_seconds(worker, "report_age_seconds", now - field_int(posted, "time"));
    json_array_append_new(json_object_get(fleet, "workers"), worker);
    copy(fleet, posted, "entries");
    keep_least(fleet, posted, "budget_tokens");
    field_set_flag(fleet, "spend_unknown", field_flag(fleet, "spend_unknown") || field_flag(posted, "spend_unknown"));
    sum_rows(lanes, json_object_get(posted, "lanes"), sum_lane);
    sum_rows(json_object_get(fleet, "types"), json_object_get(posted, "types"), sum_type);
    sum_rows(json_object_get(fleet, "dependencies"), json_object_get(posted, "dependencies"), sum_dependency);
    sum_rows(json_object_get(fleet, "topics"), json_object_get(posted, "topics"), sum_topic);
}

static void set_age(json_t *lane, int64_t now)
{
    int64_t since[HOLDS], oldest = NEVER, ready = NEVER;
    for (enum hold hold = 0; hold < HOLDS; hold++) {
        int64_t posted = field_int(json_object_get(lane, "since"), hold_name(hold));
        since[hold] = posted != 0 ? posted : NEVER;
        oldest = min64(oldest, since[hold]);
        ready = hold != HOLD_BACKOFF ? min64(ready, since[hold]) : ready;
    }
    /* The oldest jobs of a lane at its cap are those that run or back off, so any other hold says more. */
    enum hold held = since[HOLD_BACKOFF] < since[HOLD_NONE] ? HOLD_BACKOFF : HOLD_NONE;
    int64_t held_since = NEVER;
    for (enum hold hold = HOLD_NONE + 1; hold < HOLDS; hold++)
        if (hold != HOLD_BACKOFF && since[hold] < held_since) {
            held = hold;
            held_since = since[hold];
        }
    json_object_del(lane, "since");
    field_set_seconds(lane, "age_seconds", now - oldest);
    field_set_seconds(lane, "ready_age_seconds", now - ready);
    field_set_text(lane, "held", hold_name(held));
}

enum penstock_status bulletins_sum(struct ops *ops, json_t *fleet, struct penstock_error *error)
{
    json_t *empty =
        json_pack("{sbsisisisis[]s[]s[]s[]s[]}", "spend_unknown", false, "slots", 0, "running", 0, "buffer_jobs", 0,
                  "buffer_bytes", 0, "workers", "lanes", "types", "dependencies", "topics");
    json_object_update(fleet, empty);
    json_decref(empty);
    struct store_client *store = ops_store(ops, error);
    const struct store_status *posts = NULL;
    size_t count = 0;
    if (store == NULL || store_client_statuses(store, &posts, &count, error) != PENSTOCK_OK)
        return PENSTOCK_EFAILED;
    int64_t now = clock_wall_ms();
    json_t *lanes = json_object();
    for (size_t i = 0; i < count; i++) {
        json_t *posted = fields_parse(posts[i].blob);
        if (posted != NULL)
            sum_worker(fleet, lanes, posted, now);
        json_decref(posted);
    }
    for (void *at = json_object_iter(lanes); at != NULL; at = json_object_iter_next(lanes, at)) {
        set_age(json_object_iter_value(at), now);
        json_array_append(json_object_get(fleet, "lanes"), json_object_iter_value(at));
    }
    json_decref(lanes);
    fields_sort(json_object_get(fleet, "lanes"), "age_seconds");
    return PENSTOCK_OK;
}
