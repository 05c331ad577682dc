/* One operation, or one workflow run, from its record in Redis and its entries and decisions in Kafka. */
#include <inttypes.h>

#include "base/text.h"
#include "kafka/generation.h"
#include "ops/audit.h"
#include "ops/entries/decision_effect.h"
#include "ops/entries/entry_view.h"
#include "ops/entries/search.h"
#include "ops/status/fleet_status.h"
#include "ops/status/holds.h"

/* Of one operation or run. A job that is redriven for ever keeps its latest. */
#define ENTRIES_MAX 50

struct inquiry {
    struct ops *ops;
    struct bytes tenant, id;
    struct entry_view entries[ENTRIES_MAX + 1]; /* Of every step, oldest first. */
    size_t entry_count;
    struct fleet_status fleet;
    struct penstock_error redis; /* Empty while Redis answers. */
};

static bool collect(const struct entry *entry, void *user)
{
    struct inquiry *inquiry = user;
    struct entry_view *entries = inquiry->entries;
    size_t at = inquiry->entry_count++;
    for (; at > 0 && entries[at - 1].at_wall > entry->at_wall; at--)
        entries[at] = entries[at - 1];
    entries[at] = view_entry(inquiry->ops->results, inquiry->ops, entry);
    if (inquiry->entry_count > ENTRIES_MAX)
        memmove(entries, entries + 1, --inquiry->entry_count * sizeof *entries);
    return true;
}

static enum penstock_status gather(struct inquiry *inquiry, struct bytes name, struct penstock_error *error)
{
    struct ops *ops = inquiry->ops;
    enum penstock_status status = search_prepare(ops, error);
    struct ops_filter filter = {.job = name, .tenant = inquiry->tenant, .id = inquiry->id};
    for (filter.queue = TOPIC_DEAD; filter.queue <= TOPIC_REVIEW && status == PENSTOCK_OK; filter.queue++)
        status = search_run(ops, (struct search){&filter, true, collect, inquiry, 0}, error);
    for (size_t i = 0; i < inquiry->entry_count && status == PENSTOCK_OK; i++) {
        struct entry_view *entry = &inquiry->entries[i];
        status = audit_read(ops, entry->winner, &entry->decision, error);
    }
    if (status != PENSTOCK_OK)
        return status;
    fleet_status_read(ops, &inquiry->fleet, &inquiry->redis);
    status = holds_read_pauses(ops, &inquiry->fleet.pauses, error);
    if (status == PENSTOCK_OK && inquiry->redis.message[0] == '\0')
        generation_agree_shards(ops->config, ops->state, &inquiry->redis);
    holds_explain_lanes(ops, &inquiry->fleet);
    return status;
}

/* The record borrows from the client until its next call. */
static struct record read_record(struct inquiry *inquiry, const struct type_policy *type)
{
    struct record record = {0};
    struct store_record stored = {0};
    operation_key(inquiry->ops->config->policy.name, bytes_of(type->name), inquiry->tenant, inquiry->id, stored.key);
    if (inquiry->redis.message[0] == '\0' &&
        store_client_record(inquiry->ops->store, &stored, &inquiry->redis) == PENSTOCK_OK &&
        !record_unpack(stored.value, &record)) {
        error_set(&inquiry->redis, PENSTOCK_EFAILED, "its record is damaged, or from a later release");
        record = (struct record){0};
    }
    return record;
}

/* Returns the latest that is the operation's own, and not that of a rival with the same id. */
static const struct entry_view *add_entries(struct operation_story *story, const struct inquiry *inquiry)
{
    const struct entry_view *latest = NULL;
    for (size_t i = 0; i < inquiry->entry_count; i++) {
        const struct entry_view *entry = &inquiry->entries[i];
        if (!bytes_is(entry->operation.job, story->type->title))
            continue;
        *RESULTS_APPEND(inquiry->ops->results, story->entries, story->entry_count) = *entry;
        if (entry->reason != REASON_CONFLICT)
            latest = entry;
    }
    return latest;
}

static void add_holds(struct operation_story *story, const struct inquiry *inquiry)
{
    struct arena *arena = inquiry->ops->results;
    const struct fleet_status *fleet = &inquiry->fleet;
    if (inquiry->redis.message[0] == '\0' && fleet->worker_count == 0)
        sentences_add(arena, &story->held, "No worker is running.");
    for (size_t i = 0; i < fleet->pauses.count; i++) {
        const struct pause *pause = &fleet->pauses.items[i];
        if (holds_pause_applies(&inquiry->ops->config->policy, pause, story->type, inquiry->tenant))
            sentences_add(arena, &story->held, "%.*s paused %s%s%s at %s.", BYTES_ARG(pause->by),
                          state_pause_kind_name(pause->kind), pause->kind == STATE_PAUSE_ALL ? "" : " ",
                          pause->name.data, time_text(pause->at_wall).text);
    }
    for (size_t i = 0; i < fleet->lane_count; i++) {
        const struct fleet_lane *lane = &fleet->lanes[i];
        if (bytes_is(lane->sum.job, story->type->title) && bytes_equal(lane->sum.tenant, inquiry->tenant) &&
            lane->held != HOLD_PAUSE && lane->held != HOLD_BACKOFF)
            sentences_add(arena, &story->held, "This tenant's jobs of this type are %s.", lane->why);
    }
}

static void tell_entry(struct arena *arena, struct operation_story *story, const struct entry_view *entry)
{
    const struct audit_record *decision = entry->decision;
    bool dead = entry->queue == TOPIC_DEAD, has_record = story->state != RECORD_NONE;
    story->state = dead ? RECORD_DEAD : RECORD_REVIEW;
    story->from_entry = true;
    story->reason = entry->reason;
    story->attempts = entry->attempts;
    if (entry->error.data != NULL)
        story->error = entry->error;
    if (decision == NULL) {
        story->summary = arena_printf(arena, "It is %s. %s", dead ? "dead" : "in review", view_reason(entry->reason));
        story->next =
            arena_printf(arena, "penstock %s show %s", entry_queue_name(entry->queue), entry_name(entry->name).text);
    } else if (decision->action == AUDIT_DISCARD) {
        story->summary = arena_printf(arena, "It was dead, and %.*s discarded it.", BYTES_ARG(decision->by));
    } else if (decision->action == AUDIT_ERASE) {
        story->summary = arena_printf(arena, "%.*s erased its entry, so it will not run.", BYTES_ARG(decision->by));
    } else if (!has_record && !decision->renamed && decision_effect_verdict(decision) == VERDICT_REJECTED) {
        story->state = RECORD_REJECTED;
        story->summary = decision->action == AUDIT_TIMEOUT
                             ? "Nobody answered in time, so it was rejected."
                             : arena_printf(arena, "%.*s rejected it.", BYTES_ARG(decision->by));
    } else if (decision->action == AUDIT_LATE_RESULT) {
        story->state = RECORD_DONE;
        story->summary = "It took effect; the result came late.";
    } else {
        bool moved = decision->renamed && decision->action != AUDIT_TIMEOUT;
        /* If Redis still has the ending that the decision undoes, the decision is on its way. */
        story->state = has_record && !decision->renamed ? RECORD_WAITING : RECORD_NONE;
        story->summary =
            arena_printf(arena, "The last that is known is the decision `%s`, by %.*s. %s", decision->action_name,
                         BYTES_ARG(decision->by),
                         moved ? "It went on as the operation that the decision names."
                               : "No worker has taken that up yet, or the ending is no longer remembered.");
    }
    story->unknown = entry->unknown && story->state != RECORD_DONE;
}

static const char *tell_nothing(struct arena *arena, const struct type_policy *type)
{
    if (type->keeps_nothing)
        return "Nothing is known of it. With `keep: off` that is so for a job that is done at its first attempt, or is "
               "making it, as for one that is still queued or was never sent.";
    struct buf keep = {0};
    text_add_duration(&keep, type->keep_ms);
    const char *summary =
        arena_printf(arena,
                     "Nothing is known of it: it is still queued or delayed, or was never sent, or ended more than %s "
                     "ago, or Redis lost its record.",
                     keep.data);
    buf_free(&keep);
    return summary;
}

static const char *tell_record(struct arena *arena, const struct record *record, const struct type_policy *type)
{
    switch (record->state) {
    case RECORD_RUNNING:
        if (record->unknown && record->asks > 0)
            return arena_printf(arena, "The reconciler is being asked about attempt %" PRIu32 ".", record->attempt);
        return arena_printf(arena, "Attempt %" PRIu32 " is running.", record->attempt);
    case RECORD_WAITING:
        if (record->unknown && type->on_unknown == UNKNOWN_RECONCILE)
            return arena_printf(arena, "Attempt %" PRIu32 " may have taken effect. It waits to ask the reconciler.",
                                record->attempt);
        return arena_printf(arena, "It waits for attempt %" PRIu32 ".", record->attempt + 1);
    case RECORD_DONE:
        return "It took effect.";
    case RECORD_REJECTED:
        return "It was rejected, and will not be tried again.";
    case RECORD_NONE:
        return tell_nothing(arena, type);
    case RECORD_DEAD:
    case RECORD_REVIEW:
        return arena_printf(arena, "It ended as %s. %s Its entry was trimmed or erased, or is still on its way.",
                            record_state_name(record->state), view_reason(record->reason));
    default:
        return arena_printf(arena, "It ended as %s. %s", record_state_name(record->state), view_reason(record->reason));
    }
}

static struct operation_story explain_operation(struct inquiry *inquiry, const struct type_policy *type)
{
    struct arena *arena = inquiry->ops->results;
    struct operation_name name = {bytes_of(type->name), inquiry->tenant, inquiry->id};
    struct record record = read_record(inquiry, type);
    struct operation_story story = {
        .type = type,
        .idempotency_key = view_key(&inquiry->ops->config->policy, name),
        .state = record.state,
        .reason = record.reason,
        .unknown = record.unknown && record.state != RECORD_DONE,
        .attempts = record.attempt,
        .redrives = record.redrives,
        .first_attempt_redis = record.first_redis,
        .due_redis = record_ended(&record) ? 0 : record.due_redis,
    };
    if (record.error.size > 0)
        story.error = results_copy(arena, record.error);
    const struct entry_view *entry = add_entries(&story, inquiry);
    if (entry != NULL && (record.state == RECORD_NONE || record.state >= RECORD_DEAD)) {
        tell_entry(arena, &story, entry);
    } else if (inquiry->redis.message[0] != '\0') {
        story.summary = "Its record could not be read from Redis, so it may or may not have run.";
    } else {
        story.summary = tell_record(arena, &record, type);
        if (record.state == RECORD_NONE && type->tenanted && bytes_is(inquiry->tenant, DEFAULT_TENANT))
            story.next = "This job type has tenants: name one with --tenant.";
    }
    if (story.state == RECORD_NONE || story.state == RECORD_WAITING)
        add_holds(&story, inquiry);
    return story;
}

const char *run_state_name(enum run_state state)
{
    static const char *const names[] = {
        [RUN_NONE] = "none",        [RUN_RUNNING] = "running",           [RUN_WAITING] = "waiting",
        [RUN_STOPPED] = "stopped",  [RUN_COMPENSATING] = "compensating", [RUN_DONE] = "done",
        [RUN_REJECTED] = "rejected"};
    return names[state];
}

/* Whether this compensation, or one that follows it, has a step to undo. A run from before a deploy may lack that. */
static bool is_owed(const struct run_story *run, const struct type_policy *undo)
{
    for (; undo != NULL; undo = undo->next)
        for (const struct operation_story *step = run->steps; step < run->steps + run->step_count; step++)
            if (!step->compensation && step->state == RECORD_DONE && step->type->undo != undo &&
                step->type->next != NULL && step->type->next->undo == undo)
                return true;
    return false;
}

/* From the furthest step that it has reached. */
static enum run_state run_state_at(const struct run_story *run, const struct operation_story *step)
{
    const struct type_policy *type = step->type;
    bool done = step->state == RECORD_DONE, rejected = step->state == RECORD_REJECTED;
    if (step->state == RECORD_NONE)
        return RUN_NONE;
    if (step->state == RECORD_REVIEW && (type->kind == TYPE_APPROVAL || type->kind == TYPE_EVENT))
        return RUN_WAITING;
    if (step->state == RECORD_DEAD || step->state == RECORD_REVIEW || step->state == RECORD_DROPPED)
        return RUN_STOPPED;
    if (type->compensates)
        return (done || rejected) && !is_owed(run, type->next) ? RUN_REJECTED : RUN_COMPENSATING;
    if (rejected)
        return is_owed(run, type->undo) ? RUN_COMPENSATING : RUN_REJECTED;
    return done && type->next == NULL ? RUN_DONE : RUN_RUNNING;
}

static bool remembers_every_step(const struct run_story *run)
{
    for (size_t i = 0; i < run->step_count; i++)
        if (run->steps[i].state != RECORD_DONE)
            return false;
    return true;
}

/* A rejection ends the steps, whatever an earlier run with the same id has left of later ones. */
static struct operation_story *furthest_step(const struct run_story *run)
{
    struct operation_story *furthest = run->steps;
    for (struct operation_story *step = run->steps; step < run->steps + run->step_count; step++)
        if (step->state != RECORD_NONE && (step->compensation || furthest->state != RECORD_REJECTED))
            furthest = step;
    return furthest;
}

/* A step with no record is not missing if the run has not come to it. */
static void tell_unreached(const struct run_story *run, struct operation_story *furthest)
{
    bool over = run->state == RUN_REJECTED || run->state == RUN_COMPENSATING, past = false;
    for (struct operation_story *step = run->steps; step < run->steps + run->step_count; step++) {
        bool is_next = past && step == furthest + 1 && furthest->state == RECORD_DONE;
        if (past && step->state == RECORD_NONE && step->entry_count == 0 && !is_next) {
            step->summary = over ? "The run was rejected before this step." : "The run has not reached this step.";
            step->next = NULL;
            step->held = (struct sentences){0};
        }
        past |= step->state == RECORD_REJECTED || (step == furthest && step->state != RECORD_NONE);
    }
}

static const char *tell_run(struct arena *arena, const struct run_story *run, const struct operation_story *step)
{
    switch (run->state) {
    case RUN_NONE:
        return step->summary;
    case RUN_DONE:
        return remembers_every_step(run)
                   ? "Every step took effect."
                   : "The last step took effect. Not every earlier one is known to have: see each.";
    case RUN_REJECTED:
        return "The run was rejected, and nothing is left to compensate.";
    case RUN_WAITING:
        return arena_printf(arena, "It waits at step %s for %s.%s", step->type->title,
                            step->type->kind == TYPE_APPROVAL ? "an approval" : "an outside event",
                            step->entry_count > 0
                                ? ""
                                : " It has no entry, so unless that is on its way, it was erased and "
                                  "nobody can answer; `penstock audit --action erase` would show that.");
    default:
        return arena_printf(arena, "The run is at step %s. %s", step->type->title, step->summary);
    }
}

static void explain_run(struct inquiry *inquiry, const struct workflow_policy *workflow, struct run_story *run)
{
    struct arena *arena = inquiry->ops->results;
    const struct type_policy *undo = NULL; /* The last step's chain of compensations holds every other's. */
    for (const struct type_policy *type = workflow->first; type != NULL; type = type->next) {
        *RESULTS_APPEND(arena, run->steps, run->step_count) = explain_operation(inquiry, type);
        undo = type->undo;
    }
    for (const struct type_policy *type = undo; type != NULL; type = type->next) {
        struct operation_story step = explain_operation(inquiry, type);
        step.compensation = true;
        if (step.state != RECORD_NONE)
            *RESULTS_APPEND(arena, run->steps, run->step_count) = step;
    }
    assert(run->step_count > 0);
    struct operation_story *furthest = furthest_step(run);
    run->workflow = workflow;
    run->state = run_state_at(run, furthest);
    run->summary = tell_run(arena, run, furthest);
    run->next = furthest->next;
    if (inquiry->redis.message[0] == '\0')
        tell_unreached(run, furthest);
}

enum penstock_status ops_explain(struct ops *ops, struct bytes name, struct bytes tenant, struct bytes id,
                                 struct explanation *out, struct penstock_error *error)
{
    const struct type_policy *type = ops_find_type(ops->config, name, error);
    if (type == NULL)
        return PENSTOCK_ECONFIG;
    if (id.size == 0)
        return error_set(error, PENSTOCK_ECONFIG, "the id is empty");
    const struct type_policy *first = type->workflow != NULL ? type->workflow->first : type;
    struct buf scratch = {0};
    id = results_copy(ops->results, selector_tidy(first->id, id, &scratch));
    tenant = results_copy(ops->results, selector_tidy(first->tenant, tenant, &scratch));
    buf_free(&scratch);
    struct inquiry inquiry = {.ops = ops, .tenant = tenant.data != NULL ? tenant : bytes_of(DEFAULT_TENANT), .id = id};
    *out = (struct explanation){.tenant = inquiry.tenant, .id = id};
    out->is_run = type->workflow != NULL && type->workflow == policy_workflow(&ops->config->policy, name);
    enum penstock_status status = gather(&inquiry, name, error);
    if (status == PENSTOCK_OK && out->is_run)
        explain_run(&inquiry, type->workflow, &out->run);
    else if (status == PENSTOCK_OK)
        out->operation = explain_operation(&inquiry, type);
    if (inquiry.redis.message[0] != '\0')
        out->redis_error = arena_text(ops->results, bytes_of(inquiry.redis.message));
    return status;
}
