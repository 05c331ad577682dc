/* An outside event is a decision like any other, about the entry in which its run waits. */
#include "base/clock.h"
#include "ops/docket.h"
#include "ops/search.h"

struct delivery {
    struct docket docket;
    struct bytes step, body;
    struct ops_actor actor;
    json_t *result;
    bool late;
    uint64_t last_closed;
};

static void on_settled(const struct entry *entry, bool won, void *user)
{
    struct delivery *delivery = user;
    field_set_flag(delivery->result, "accepted", won);
    if (won) {
        field_set_text(delivery->result, "entry", entry_name(entry->envelope.entry).text);
        field_set_bytes(delivery->result, "step", entry->envelope.type);
    } else {
        delivery->last_closed = entry->envelope.entry;
    }
}

static bool offer(const struct entry *entry, void *user)
{
    struct delivery *delivery = user;
    const struct envelope *envelope = &entry->envelope;
    const struct type_policy *type = policy_type(&delivery->docket.ops->config->policy, envelope->type);
    if (type == NULL || type->kind != TYPE_EVENT || entry_is_stray(entry) ||
        (delivery->step.data != NULL && !bytes_is(delivery->step, type->name)))
        return true;
    int64_t now = clock_wall_ms();
    if (ledger_winner(delivery->docket.ledger, envelope->entry) >= 0) {
        delivery->last_closed = envelope->entry;
        return true;
    }
    /* After a time limit, a step that is handed to people is theirs to resolve. */
    if (envelope->reason != REASON_EVENT || (envelope->expires != 0 && now >= envelope->expires)) {
        delivery->late = true;
        return true;
    }
    docket_add(&delivery->docket, entry, audit_new("event", entry, delivery->actor, now), (struct bytes){0},
               delivery->body);
    return false;
}

static enum penstock_status explain_refusal(struct delivery *delivery, struct penstock_error *error)
{
    json_t *result = delivery->result;
    enum penstock_status status =
        ledger_add_decision(delivery->docket.ledger, delivery->docket.ops, delivery->last_closed, result, error);
    const json_t *decision = json_object_get(result, "decision");
    bool late = delivery->late || field_is(decision, "action", "timeout");
    field_set_text(result, "code", late ? "late" : "not-waiting");
    if (late)
        field_set_text(result, "message", "the step's time limit has passed");
    else if (decision != NULL)
        field_printf(result, "message", "the run is not waiting for an event: step %s was answered by %s at %s",
                     field_text(decision, "job"), field_text(decision, "by"), field_text(decision, "at"));
    else
        field_set_text(
            result, "message",
            "the run is not waiting for an event: it has not reached that step yet, or there is no such run");
    return status;
}

static enum penstock_status check_event(const struct config *config, struct bytes workflow, struct bytes step,
                                        struct bytes body, struct penstock_error *error)
{
    const struct type_policy *type = ops_find_type(config, workflow, error);
    if (type == NULL)
        return PENSTOCK_ECONFIG;
    while (type != NULL && (type->kind != TYPE_EVENT || (step.data != NULL && !bytes_is(step, type->name))))
        type = type->next;
    if (type == NULL || !ops_names_type(&config->policy, workflow, bytes_of(type->name)))
        return error_set(error, PENSTOCK_ECONFIG, "%.*s has no %sstep that waits for an event", BYTES_ARG(workflow),
                         step.data != NULL ? "such " : "");
    if (body.size > OUTPUT_MAX)
        return error_set(error, PENSTOCK_ECONFIG, "the event has %zu bytes; the most is %d", body.size, OUTPUT_MAX);
    return PENSTOCK_OK;
}

enum penstock_status ops_event(struct ops *ops, struct bytes workflow, struct bytes step, struct bytes tenant,
                               struct bytes id, struct bytes body, struct ops_actor actor, json_t **out,
                               struct penstock_error *error)
{
    if (check_event(ops->config, workflow, step, body, error) != PENSTOCK_OK ||
        audit_check_actor(actor, error) != PENSTOCK_OK)
        return PENSTOCK_ECONFIG;
    if (id.size == 0)
        return error_set(error, PENSTOCK_ECONFIG, "an event needs the id of its run");
    struct ledger ledger;
    struct delivery delivery = {.step = step, .body = body, .actor = actor};
    delivery.docket = (struct docket){.ops = ops, .ledger = &ledger, .settled = on_settled, .user = &delivery};
    delivery.result = json_pack("{sb}", "accepted", false);
    struct ops_filter filter = {.queue = TOPIC_REVIEW,
                                .job = workflow,
                                .tenant = tenant.data != NULL ? tenant : bytes_of(DEFAULT_TENANT),
                                .id = id};
    enum penstock_status status = search_prepare(ops, &ledger, error);
    if (status == PENSTOCK_OK)
        status = search_run(ops, &ledger, (struct search){&filter, true, offer, &delivery}, error);
    if (status == PENSTOCK_OK)
        status = docket_flush(&delivery.docket, error);
    if (status == PENSTOCK_OK && !field_flag(delivery.result, "accepted"))
        status = explain_refusal(&delivery, error);
    docket_free(&delivery.docket);
    ledger_free(&ledger);
    return ops_return(status, delivery.result, out);
}
