/* One operation, or one workflow run, from its record in Redis and its entries and decisions in Kafka. */
#include <inttypes.h>

#include "base/text.h"
#include "ops/bulletin.h"
#include "ops/holds.h"
#include "ops/search.h"
#include "ops/view.h"

/* Of one operation or run. A job that is redriven for ever keeps its latest. */
#define ENTRIES_MAX 50

struct inquiry {
    struct ops *ops;
    struct bytes tenant, id;
    struct ledger ledger;
    json_t *entries; /* Of every step, oldest first, each with its "decision". */
    json_t *fleet;
    struct penstock_error redis; /* Empty while Redis answers. */
};

static bool collect(const struct entry *entry, void *user)
{
    struct inquiry *inquiry = user;
    json_t *view = view_entry(inquiry->ops->config, &inquiry->ledger, entry, OPS_BRIEF);
    field_set_flag(view, "open", !(marks_get(&inquiry->ledger.marks, entry->envelope.entry) & MARK_CLOSED));
    size_t at = json_array_size(inquiry->entries);
    while (at > 0 && field_time(json_array_get(inquiry->entries, at - 1), "at") > entry->time)
        at--;
    json_array_insert_new(inquiry->entries, at, view);
    if (json_array_size(inquiry->entries) > ENTRIES_MAX)
        json_array_remove(inquiry->entries, 0);
    return true;
}

static enum penstock_status gather(struct inquiry *inquiry, struct bytes name, struct penstock_error *error)
{
    struct ops *ops = inquiry->ops;
    enum penstock_status status = search_prepare(ops, &inquiry->ledger, error);
    struct ops_filter filter = {.job = name, .tenant = inquiry->tenant, .id = inquiry->id};
    for (filter.queue = TOPIC_DEAD; filter.queue <= TOPIC_REVIEW && status == PENSTOCK_OK; filter.queue++)
        status = search_run(ops, &inquiry->ledger, (struct search){&filter, true, collect, inquiry}, error);
    for (size_t i = 0; i < json_array_size(inquiry->entries) && status == PENSTOCK_OK; i++) {
        json_t *entry = json_array_get(inquiry->entries, i);
        uint64_t entry_name = 0;
        entry_name_parse(field_bytes(entry, "entry"), &entry_name);
        status = ledger_add_decision(&inquiry->ledger, ops, entry_name, entry, error);
    }
    if (status != PENSTOCK_OK)
        return status;
    bulletins_sum(ops, inquiry->fleet, &inquiry->redis);
    status = holds_add_pauses(ops, inquiry->fleet, error);
    holds_explain_lanes(&ops->config->policy, inquiry->fleet);
    return status;
}

/* The record borrows from the client until its next call. */
static struct record read_record(struct inquiry *inquiry, const struct type_policy *type)
{
    struct record record = {0};
    struct store_record stored = {0};
    operation_key(inquiry->ops->config->policy.name, bytes_of(type->name), inquiry->tenant, inquiry->id, stored.key);
    if (inquiry->redis.message[0] == '\0' &&
        store_client_records(inquiry->ops->store, &stored, 1, &inquiry->redis) == PENSTOCK_OK &&
        !record_unpack(stored.value, &record)) {
        error_set(&inquiry->redis, PENSTOCK_EFAILED, "its record is damaged, or from a later release");
        record = (struct record){0};
    }
    return record;
}

/* Returns the latest that is the operation's own, and not that of a rival with the same id. */
static const json_t *add_entries(json_t *view, const struct inquiry *inquiry, const struct type_policy *type)
{
    json_t *entries = json_array(), *decisions = json_array();
    const json_t *latest = NULL;
    for (size_t i = 0; i < json_array_size(inquiry->entries); i++) {
        json_t *entry = json_array_get(inquiry->entries, i);
        if (!field_is(entry, "job", type->name))
            continue;
        json_array_append(entries, entry);
        if (json_object_get(entry, "decision") != NULL)
            json_array_append(decisions, json_object_get(entry, "decision"));
        if (!field_is(entry, "reason", reason_name(REASON_CONFLICT)))
            latest = entry;
    }
    json_object_set_new(view, "entries", entries);
    json_object_set_new(view, "decisions", decisions);
    return latest;
}

static void add_holds(json_t *view, const struct inquiry *inquiry, const struct type_policy *type)
{
    const json_t *pauses = json_object_get(inquiry->fleet, "pauses"), *lanes = json_object_get(inquiry->fleet, "lanes");
    if (inquiry->redis.message[0] == '\0' && json_array_size(json_object_get(inquiry->fleet, "workers")) == 0)
        field_append(view, "held", "No worker is running.");
    for (size_t i = 0; i < json_array_size(pauses); i++) {
        const json_t *pause = json_array_get(pauses, i);
        if (holds_pause_applies(&inquiry->ops->config->policy, pause, type, inquiry->tenant))
            field_append(view, "held", "%s paused %s%s%s at %s.", field_text(pause, "by"), field_text(pause, "kind"),
                         field_is(pause, "kind", "all") ? "" : " ", field_text(pause, "name"), field_text(pause, "at"));
    }
    for (size_t i = 0; i < json_array_size(lanes); i++) {
        const json_t *lane = json_array_get(lanes, i);
        if (field_is(lane, "job", type->name) && bytes_equal(field_bytes(lane, "tenant"), inquiry->tenant) &&
            !field_is(lane, "held", "pause") && !field_is(lane, "held", "backoff"))
            field_append(view, "held", "This tenant's jobs of this type are %s.", field_text(lane, "why"));
    }
}

static void tell_entry(json_t *view, const json_t *entry)
{
    const char *name = field_text(entry, "entry");
    const json_t *decision = json_object_get(entry, "decision");
    bool dead = field_is(entry, "queue", "dead");
    enum reason reason = REASONS - 1;
    while (reason != REASON_NONE && !field_is(entry, "reason", reason_name(reason)))
        reason--;
    field_set_text(view, "state", dead ? "dead" : "review");
    field_set_text(view, "reason", reason_name(reason));
    if (decision == NULL) {
        field_printf(view, "summary", "It is %s. %s", dead ? "dead" : "in review", view_reason(reason));
        field_printf(view, "next", "penstock %s show %s", dead ? "dead" : "review", name);
    } else if (field_is(decision, "action", "discard")) {
        field_printf(view, "summary", "It was dead, and %s discarded it.", field_text(decision, "by"));
    } else if (field_is(decision, "action", "late-result")) {
        field_set_text(view, "state", "done");
        field_set_text(view, "summary", "It took effect; the result came late.");
    } else {
        bool moved = json_object_get(decision, "to") != NULL && !field_is(decision, "action", "timeout");
        field_set_text(view, "state", "none");
        field_printf(view, "summary", "The last that is known is the decision `%s`, by %s. %s",
                     field_text(decision, "action"), field_text(decision, "by"),
                     moved ? "It went on as the operation that the decision names."
                           : "No worker has taken that up yet, or the ending is no longer remembered.");
    }
}

static void tell_record(json_t *view, const struct record *record, const struct type_policy *type)
{
    struct buf keep = {0};
    switch (record->state) {
    case RECORD_RUNNING:
        field_printf(view, "summary",
                     record->unknown && record->asks > 0 ? "The reconciler is being asked about attempt %" PRIu32 "."
                                                         : "Attempt %" PRIu32 " is running.",
                     record->attempt);
        break;
    case RECORD_WAITING:
        if (record->unknown && type->on_unknown == UNKNOWN_RECONCILE)
            field_printf(view, "summary", "Attempt %" PRIu32 " may have taken effect. It waits to ask the reconciler.",
                         record->attempt);
        else
            field_printf(view, "summary", "It waits for attempt %" PRIu32 ".", record->attempt + 1);
        break;
    case RECORD_DONE:
        field_set_text(view, "summary", "It took effect.");
        break;
    case RECORD_REJECTED:
        field_set_text(view, "summary", "It was rejected, and will not be tried again.");
        break;
    case RECORD_NONE:
        text_add_duration(&keep, type->keep_ms);
        field_printf(view, "summary",
                     "Nothing is known of it: it is still queued or delayed, or was never sent, or ended more than %s "
                     "ago, or Redis lost its record.",
                     keep.data);
        if (type->tenanted && field_is(view, "tenant", DEFAULT_TENANT))
            field_set_text(view, "next", "This job type has tenants: name one with --tenant.");
        break;
    default:
        field_printf(view, "summary", "It ended as %s. %s", record_state_name(record->state),
                     view_reason(record->reason));
    }
    buf_free(&keep);
}

static json_t *explain_operation(struct inquiry *inquiry, const struct type_policy *type)
{
    json_t *view = json_pack("{ss}", "job", type->name);
    field_set_bytes(view, "tenant", inquiry->tenant);
    field_set_bytes(view, "id", inquiry->id);
    view_set_key(view, &inquiry->ops->config->policy, bytes_of(type->name), inquiry->tenant, inquiry->id);
    struct record record = read_record(inquiry, type);
    field_set_text(view, "state", record.state == RECORD_NONE ? "none" : record_state_name(record.state));
    field_set_text(view, "reason", record.reason != REASON_NONE ? reason_name(record.reason) : NULL);
    field_set_flag(view, "unknown", record.unknown && record.state != RECORD_DONE);
    field_set_int(view, "attempts", record.attempt);
    field_set_int(view, "redrives", record.redrives);
    if (record.error.size > 0)
        field_set_bytes(view, "error", record.error);
    field_set_time(view, "first_attempt", record.first);
    field_set_time(view, "due", record_ended(&record) ? 0 : record.due);

    const json_t *entry = add_entries(view, inquiry, type);
    if (entry != NULL && (record.state == RECORD_NONE || record.state >= RECORD_DEAD)) {
        tell_entry(view, entry);
        field_set_flag(view, "unknown", field_is(entry, "applied", "unknown") && !field_is(view, "state", "done"));
        field_set_int(view, "attempts", field_int(entry, "attempts"));
        field_set_bytes(view, "error", field_bytes(entry, "error"));
        /* Redis still has the ending that the decision undoes, so the decision is on its way. */
        if (record.state != RECORD_NONE && field_is(view, "state", "none") &&
            json_object_get(json_object_get(entry, "decision"), "to") == NULL)
            field_set_text(view, "state", "waiting");
    } else {
        tell_record(view, &record, type);
    }
    json_object_set_new(view, "held", json_array());
    if (field_is(view, "state", "none") || field_is(view, "state", "waiting"))
        add_holds(view, inquiry, type);
    return view;
}

static void tell_run(json_t *run, const json_t *step, const struct type_policy *type)
{
    const char *state = type->compensates ? "compensating" : "running";
    bool done = field_is(step, "state", "done"), rejected = field_is(step, "state", "rejected");
    bool waits = type->kind == TYPE_APPROVAL || type->kind == TYPE_EVENT;
    if (field_is(step, "state", "dead") || field_is(step, "state", "review") || field_is(step, "state", "dropped"))
        state = waits && field_is(step, "state", "review") ? "waiting" : "stopped";
    else if (type->compensates && (done || rejected) && type->next == NULL)
        state = "rejected";
    else if (!type->compensates && rejected)
        state = type->undo != NULL ? "compensating" : "rejected";
    else if (done && type->next == NULL)
        state = "done";
    field_set_text(run, "state", state);
    if (strcmp(state, "done") == 0)
        field_set_text(run, "summary", "Every step took effect.");
    else if (strcmp(state, "rejected") == 0)
        field_set_text(run, "summary", "The run was rejected, and nothing is left to compensate.");
    else if (strcmp(state, "waiting") == 0)
        field_printf(run, "summary", "It waits at step %s for %s.", type->name,
                     type->kind == TYPE_APPROVAL ? "an approval" : "an outside event");
    else
        field_printf(run, "summary", "The run is at step %s. %s", type->name, field_text(step, "summary"));
    field_set_bytes(run, "next", field_bytes(step, "next"));
}

static json_t *explain_run(struct inquiry *inquiry, const struct workflow_policy *workflow)
{
    json_t *run = json_pack("{ss}", "workflow", workflow->name), *steps = json_array();
    field_set_bytes(run, "tenant", inquiry->tenant);
    field_set_bytes(run, "id", inquiry->id);
    const struct type_policy *furthest = NULL;
    const struct type_policy *undo = NULL; /* The last step's chain of compensations holds every other's. */
    const json_t *furthest_view = NULL;
    for (const struct type_policy *type = workflow->first; type != NULL; type = type->next) {
        json_t *step = explain_operation(inquiry, type);
        json_array_append_new(steps, step);
        undo = type->undo;
        if (furthest == NULL || !field_is(step, "state", "none")) {
            furthest = type;
            furthest_view = step;
        }
    }
    for (const struct type_policy *type = undo; type != NULL; type = type->next) {
        json_t *step = explain_operation(inquiry, type);
        field_set_flag(step, "compensation", true);
        if (!field_is(step, "state", "none")) {
            json_array_append(steps, step);
            furthest = type;
            furthest_view = step;
        }
        json_decref(step);
    }
    assert(furthest != NULL);
    if (field_is(furthest_view, "state", "none")) {
        field_set_text(run, "state", "none");
        field_set_text(run, "summary", field_text(furthest_view, "summary"));
        field_set_bytes(run, "next", field_bytes(furthest_view, "next"));
    } else {
        tell_run(run, furthest_view, furthest);
    }
    json_object_set_new(run, "steps", steps);
    return run;
}

enum penstock_status ops_explain(struct ops *ops, struct bytes name, struct bytes tenant, struct bytes id, json_t **out,
                                 struct penstock_error *error)
{
    const struct type_policy *type = ops_find_type(ops->config, name, error);
    if (type == NULL)
        return PENSTOCK_ECONFIG;
    if (id.size == 0)
        return error_set(error, PENSTOCK_ECONFIG, "the id is empty");
    struct inquiry inquiry = {.ops = ops, .id = id, .entries = json_array(), .fleet = json_object()};
    inquiry.tenant = tenant.data != NULL ? tenant : bytes_of(DEFAULT_TENANT);
    enum penstock_status status = gather(&inquiry, name, error);
    if (status == PENSTOCK_OK) {
        bool is_run = type->workflow != NULL && bytes_is(name, type->workflow->name);
        *out = is_run ? explain_run(&inquiry, type->workflow) : explain_operation(&inquiry, type);
        field_set_text(*out, "redis_error", inquiry.redis.message[0] != '\0' ? inquiry.redis.message : NULL);
    }
    ledger_free(&inquiry.ledger);
    json_decref(inquiry.entries);
    json_decref(inquiry.fleet);
    return status;
}
