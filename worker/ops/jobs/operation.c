#include "ops/jobs/operation.h"

#include "ops/status/fleet_status.h"

enum penstock_status operation_spell(struct operation *operation, struct buf *tenant_space, struct buf *id_space,
                                     struct penstock_error *error)
{
    struct bytes tenant = operation->tenant, id = operation->id;
    if (id.size == 0)
        return error_set(error, PENSTOCK_ECONFIG, "the id is empty");
    if (id.size > ID_MAX || tenant.size > ID_MAX)
        return error_set(error, PENSTOCK_ECONFIG, "no id or tenant has more than %d bytes", ID_MAX);
    const struct type_policy *type = operation->type, *first = type->workflow != NULL ? type->workflow->first : type;
    operation->id = selector_tidy(first->id, id, id_space);
    operation->tenant =
        tenant.data != NULL ? selector_tidy(first->tenant, tenant, tenant_space) : bytes_of(DEFAULT_TENANT);
    return PENSTOCK_OK;
}

enum penstock_status operation_find(struct ops *ops, struct bytes name, struct bytes tenant, struct bytes id,
                                    struct operation *out, struct penstock_error *error)
{
    const struct type_policy *type = ops_find_type(ops->config, name, error);
    if (type == NULL)
        return PENSTOCK_ECONFIG;
    bool is_run = type->workflow != NULL && type->workflow == policy_workflow(&ops->config->policy, name);
    *out = (struct operation){type, is_run, tenant, id};
    struct buf tenant_space = {0}, id_space = {0};
    enum penstock_status status = operation_spell(out, &tenant_space, &id_space, error);
    if (status == PENSTOCK_OK) {
        out->tenant = results_copy(ops->results, out->tenant);
        out->id = results_copy(ops->results, out->id);
    }
    buf_free(&tenant_space);
    buf_free(&id_space);
    return status;
}

const char *operation_title(const struct operation *operation)
{
    return operation->is_run ? operation->type->workflow->title : operation->type->title;
}

enum penstock_status operation_check_tenant(const struct operation *operation, struct bytes given,
                                            struct penstock_error *error)
{
    const struct type_policy *type = operation->type;
    const char *title = operation_title(operation);
    if (type->tenanted && given.size == 0)
        return error_set(error, PENSTOCK_ECONFIG, "%s has tenants, so say whose job this is", title);
    if (!type->tenanted && type_has_topic(type) && !bytes_is(operation->tenant, DEFAULT_TENANT))
        return error_set(error, PENSTOCK_ECONFIG, "%s has no `tenant` setting, so leave the tenant out", title);
    return PENSTOCK_OK;
}

enum penstock_status operation_read(struct ops *ops, const struct operation *operation, const struct type_policy *step,
                                    struct store_record *stored, struct record *out, struct penstock_error *error)
{
    *out = (struct record){0};
    *stored = (struct store_record){0};
    operation_key(ops->config->policy.name, bytes_of(step->name), operation->tenant, operation->id, stored->key);
    struct store_client *store = ops_store(ops, error);
    if (store == NULL || store_client_record(store, stored, error) != PENSTOCK_OK)
        return PENSTOCK_EFAILED;
    return record_unpack(stored->value, out)
               ? PENSTOCK_OK
               : error_set(error, PENSTOCK_EFAILED, "its record is damaged, or from a later release");
}

bool operation_is_remembered(const struct ops *ops, const struct type_policy *step, const struct store_clock *clock)
{
    uint64_t first = state_first_epoch(ops->state);
    bool lost_nothing = first == 0 || first == clock->epoch;
    return !step->keeps_nothing &&
           (lost_nothing || (clock->epoch != 0 && clock->now_redis - clock->epoch_began_redis >= step->keep_ms));
}

struct fact operation_fact(const struct ops *ops, const struct operation *operation, enum fact_kind kind)
{
    const struct type_policy *type = operation->type;
    struct fact fact = {.kind = kind,
                        .job = bytes_of(operation->is_run ? type->workflow->name : type->name),
                        .tenant = operation->tenant,
                        .id = operation->id,
                        .redrives = ANY_REDRIVES};
    operation_key(ops->config->policy.name, fact.job, fact.tenant, fact.id, fact.key);
    return fact;
}

static enum penstock_status send_fact(struct ops *ops, const struct fact *fact, bool deletes,
                                      struct penstock_error *error)
{
    struct buf key = {0}, value = {0};
    fact_write_key(fact, &key);
    if (!deletes)
        fact_write_value(fact, &value);
    const struct message record = {.key = buf_bytes(&key), .value = {value.data, value.size}};
    enum penstock_status status = kafka_send(
        ops->kafka, ops_topic(ops, fact->kind == FACT_CANCEL ? TOPIC_STATE : TOPIC_PARKED), 0, &record, NULL, error);
    buf_free(&key);
    buf_free(&value);
    return status;
}

enum penstock_status fact_publish(struct ops *ops, const struct fact *fact, struct penstock_error *error)
{
    enum penstock_status status = send_fact(ops, fact, false, error);
    return ops_flush(ops, status, error);
}

enum penstock_status fact_send_deletion(struct ops *ops, const struct fact *fact, struct penstock_error *error)
{
    return send_fact(ops, fact, true, error);
}

enum penstock_status facts_check_room(struct ops *ops, struct penstock_error *error)
{
    struct fleet_status fleet;
    fleet_status_read(ops, &fleet, NULL);
    if (fleet.facts < FACTS_MAX)
        return PENSTOCK_OK;
    return error_set(error, PENSTOCK_EFAILED, "%d results and early events are kept already; try again later",
                     FACTS_MAX);
}
