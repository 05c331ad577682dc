/* Pauses and the trusted epoch live in the state topic, so they outlive Redis. Each change is audited first. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "config/nearest.h"
#include "kafka/state.h"
#include "kafka/topics.h"
#include "ops/audit.h"
#include "ops/holds.h"
#include "schedule/schedule.h"

static void set_pauses(json_t *object, const struct state *state)
{
    size_t count = 0;
    struct state_pause *pauses = state_pauses(state, &count);
    json_t *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_object(), *detail = fields_parse(pauses[i].detail);
        field_set_text(row, "kind", state_pause_kind_name(pauses[i].kind));
        if (pauses[i].kind != STATE_PAUSE_ALL)
            field_set_bytes(row, "name", pauses[i].name);
        field_set_bytes(row, "by", field_bytes(detail, "by"));
        field_set_time(row, "at", pauses[i].since);
        field_set_bytes(row, "note", field_bytes(detail, "note"));
        json_array_append_new(rows, row);
        json_decref(detail);
    }
    json_object_set_new(object, "pauses", rows);
    free(pauses);
}

enum penstock_status holds_add_pauses(struct ops *ops, json_t *object, struct penstock_error *error)
{
    struct state *state = state_new(ops->config->policy.topics[TOPIC_STATE]);
    enum penstock_status status = state_refresh(state, ops->kafka, error);
    set_pauses(object, state);
    state_free(state);
    return status;
}

/* A mistyped name would pause nothing and say that it had. */
static enum penstock_status check_name(const struct config *config, enum state_pause_kind kind, struct bytes name,
                                       struct penstock_error *error)
{
    if (kind == STATE_PAUSE_ALL || kind == STATE_PAUSE_TENANT)
        return PENSTOCK_OK;
    if (kind == STATE_PAUSE_JOB)
        return ops_find_type(config, name, error) != NULL ? PENSTOCK_OK : PENSTOCK_ECONFIG;
    struct bytes typed = bytes_copy(name);
    struct nearest nearest = {.typed = typed.data};
    bool known = false, schedule = kind == STATE_PAUSE_SCHEDULE;
    for (size_t i = 0; i < (schedule ? config->schedule_count : config->policy.dependency_count); i++) {
        const char *each = schedule ? config->schedules[i].name : config->policy.dependencies[i].name;
        known |= bytes_is(name, each);
        nearest_offer(&nearest, each);
    }
    if (!known)
        error_set(error, PENSTOCK_ECONFIG, "there is no %s '%.100s'%s", state_pause_kind_name(kind), typed.data,
                  nearest_hint(&nearest));
    bytes_free(&typed);
    return known ? PENSTOCK_OK : PENSTOCK_ECONFIG;
}

/* So that a fleet can be paused before its first worker starts. */
static enum penstock_status need_topics(struct ops *ops, struct penstock_error *error)
{
    int32_t partitions = 0;
    enum penstock_status status =
        kafka_partitions(ops->kafka, ops->config->policy.topics[TOPIC_STATE], &partitions, error);
    return status != PENSTOCK_OK || partitions > 0 ? status : topics_ensure(ops->kafka, ops->config, error);
}

static enum penstock_status change(struct ops *ops, struct state *state, bool paused, enum state_pause_kind kind,
                                   struct bytes name, struct ops_actor actor, struct penstock_error *error)
{
    json_t *record = audit_new(paused ? "pause" : "resume", NULL, actor, clock_wall_ms());
    field_set_text(record, "kind", state_pause_kind_name(kind));
    if (kind != STATE_PAUSE_ALL)
        field_set_bytes(record, "name", name);
    struct buf detail = {0};
    fields_write(&detail, record);
    enum penstock_status status = audit_publish(ops, record, error);
    if (status == PENSTOCK_OK)
        status = state_put_pause(state, ops->kafka, kind, name, paused ? buf_bytes(&detail) : (struct bytes){0}, error);
    buf_free(&detail);
    return status != PENSTOCK_OK ? status : state_refresh(state, ops->kafka, error);
}

enum penstock_status ops_pause(struct ops *ops, bool paused, const char *kind_name, struct bytes name,
                               struct ops_actor actor, json_t **out, struct penstock_error *error)
{
    enum state_pause_kind kind = 0;
    while (kind < STATE_PAUSE_KINDS && strcmp(kind_name, state_pause_kind_name(kind)) != 0)
        kind++;
    if (kind == STATE_PAUSE_KINDS)
        return error_set(error, PENSTOCK_ECONFIG, "a pause is of all, a tenant, a job, a dependency or a schedule");
    if (kind == STATE_PAUSE_ALL)
        name = bytes_of("");
    else if (name.size == 0 || name.size > ID_MAX)
        return error_set(error, PENSTOCK_ECONFIG, "the name of the %s must have 1 to %d bytes", kind_name, ID_MAX);
    if (audit_check_actor(actor, error) != PENSTOCK_OK ||
        (paused && check_name(ops->config, kind, name, error) != PENSTOCK_OK))
        return PENSTOCK_ECONFIG;

    struct state *state = state_new(ops->config->policy.topics[TOPIC_STATE]);
    enum penstock_status status = paused ? need_topics(ops, error) : PENSTOCK_OK;
    if (status == PENSTOCK_OK)
        status = state_refresh(state, ops->kafka, error);
    bool changed = state_is_paused(state, kind, name) != paused;
    /* A pause can be lifted even if what it names has left the configuration. */
    if (status == PENSTOCK_OK)
        status =
            changed ? change(ops, state, paused, kind, name, actor, error) : check_name(ops->config, kind, name, error);
    json_t *result = json_pack("{sb}", "changed", changed);
    set_pauses(result, state);
    state_free(state);
    return ops_return(status, result, out);
}

enum penstock_status ops_trust_spend(struct ops *ops, struct ops_actor actor, struct penstock_error *error)
{
    if (audit_check_actor(actor, error) != PENSTOCK_OK)
        return PENSTOCK_ECONFIG;
    struct store_client *store = ops_store(ops, error);
    struct store_clock clock;
    if (store == NULL || store_client_clock(store, &clock, error) != PENSTOCK_OK)
        return PENSTOCK_EFAILED;
    if (clock.epoch == 0)
        return error_set(error, PENSTOCK_EFAILED,
                         "no worker has used Redis since it lost its data; start one, then run this again");
    json_t *record = audit_new("resume", NULL, actor, clock_wall_ms());
    field_set_text(record, "kind", "spend");
    field_printf(record, "epoch", "%016" PRIx64, clock.epoch);
    enum penstock_status status = audit_publish(ops, record, error);
    struct state *state = state_new(ops->config->policy.topics[TOPIC_STATE]);
    if (status == PENSTOCK_OK)
        status = state_put_trusted_epoch(state, ops->kafka, clock.epoch, error);
    state_free(state);
    return status;
}
