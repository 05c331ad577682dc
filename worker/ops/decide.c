/* Deciding by filter: one pass plans, and a second carries out exactly what was planned. */
#include <stdlib.h>
#include <uv.h>

#include "base/clock.h"
#include "ops/docket.h"
#include "ops/search.h"
#include "ops/vet.h"

#define PACE_SLICE_MS 100

struct deciding {
    struct ops *ops;
    const struct ops_request *request;
    struct ledger ledger;
    struct docket docket;
    struct vetting vetting;
    struct positions plan;
    json_t *result;
    int64_t visited;
    double next_ms; /* When --rate lets the next entry go. */
    enum penstock_status status;
    struct penstock_error *error;
};

static enum penstock_status check_request(const struct ops_request *request, struct penstock_error *error)
{
    const char *wrong = NULL;
    bool corrects = request->payload.data != NULL || request->id.data != NULL || request->tenant.data != NULL;
    if (request->action >= OPS_ACTIONS || (request->action <= OPS_DISCARD) != (request->filter.queue == TOPIC_DEAD))
        wrong = "a dead letter takes redrive or discard, and a review item done, retry, rejected, recheck or approved";
    else if (corrects && request->action != OPS_REDRIVE && request->action != OPS_RETRY)
        wrong = "only a redrive or a retry can correct the payload, id or tenant";
    else if (request->output.data != NULL && request->action != OPS_DONE)
        wrong = "only `done` takes an output";
    else if ((request->payload.data != NULL || request->id.data != NULL || request->output.data != NULL) &&
             request->filter.entry_count != 1)
        wrong = "a new payload, id or output is for one entry; name it";
    else if ((request->id.data != NULL && (request->id.size == 0 || request->id.size > ID_MAX)) ||
             (request->tenant.data != NULL && (request->tenant.size == 0 || request->tenant.size > ID_MAX)))
        wrong = "a new id or tenant must have 1 to 1024 bytes";
    else if (request->output.size > OUTPUT_MAX)
        wrong = "an output can have at most 64 KiB";
    else if (!(request->rate >= 0) || request->filter.limit < 0)
        wrong = "a rate or limit cannot be negative";
    return wrong != NULL ? error_set(error, PENSTOCK_ECONFIG, "%s", wrong) : audit_check_actor(request->actor, error);
}

static void refuse(struct deciding *deciding, uint64_t name, const char *code, const char *message)
{
    json_t *refusals = json_object_get(deciding->result, "refusals");
    field_add_int(deciding->result, "refused", 1);
    if (json_array_size(refusals) == OPS_REFUSALS_MAX)
        return;
    json_t *refusal = json_pack("{ssss}", "entry", entry_name(name).text, "code", code);
    field_set_text(refusal, "message", message);
    json_array_append_new(refusals, refusal);
}

static void tally(const struct entry *entry, bool won, void *user)
{
    struct deciding *deciding = user;
    if (!won) {
        refuse(deciding, entry->envelope.entry, "decided", "it was decided already");
        return;
    }
    const struct type_policy *type = policy_type(&deciding->ops->config->policy, entry->envelope.type);
    field_add_int(deciding->result, "decided", 1);
    if (entry->envelope.unknown)
        field_add_int(deciding->result, "unknown", 1);
    if (deciding->request->action == OPS_DISCARD && type != NULL && type->workflow != NULL && !entry_is_stray(entry))
        field_add_int(deciding->result, "stopped_runs", 1);
}

static bool admit(struct deciding *deciding, const struct entry *entry, int64_t now)
{
    if (ledger_winner(&deciding->ledger, entry->envelope.entry) >= 0)
        tally(entry, false, deciding);
    else if (!vet(&deciding->vetting, &deciding->ops->config->policy, deciding->request, entry, now))
        refuse(deciding, entry->envelope.entry, deciding->vetting.code, deciding->vetting.why.message);
    else
        return true;
    return false;
}

static bool plan_entry(const struct entry *entry, void *user)
{
    struct deciding *deciding = user;
    bool taken = ledger_winner(&deciding->ledger, entry->envelope.entry) >= 0;
    if ((taken && deciding->request->filter.entry_count == 0) || !admit(deciding, entry, clock_wall_ms()))
        return true;
    tally(entry, true, deciding);
    positions_add(&deciding->plan, entry->place);
    return (int64_t)deciding->plan.count != deciding->request->filter.limit;
}

static enum penstock_status plan(struct deciding *deciding)
{
    const struct ops_filter *filter = &deciding->request->filter;
    struct search search = {filter, filter->entry_count > 0, plan_entry, deciding};
    enum penstock_status status = search_run(deciding->ops, &deciding->ledger, search, deciding->error);
    if (status != PENSTOCK_OK || (filter->limit > 0 && (int64_t)deciding->plan.count == filter->limit))
        return status;
    for (size_t i = 0; i < filter->entry_count; i++) {
        uint64_t name = 0;
        entry_name_parse(bytes_of(filter->entries[i]), &name);
        uint64_t word = marks_get(&deciding->ledger.marks, name);
        if (!(word & MARK_SEEN))
            refuse(deciding, name, word & MARK_DECIDED ? "decided" : "missing",
                   filter->queue == TOPIC_DEAD ? "there is no such dead letter" : "there is no such review item");
    }
    return PENSTOCK_OK;
}

static bool flush(struct deciding *deciding)
{
    const struct ops_request *request = deciding->request;
    deciding->status = docket_flush(&deciding->docket, deciding->error);
    if (deciding->status != PENSTOCK_OK)
        return false;
    if (request->progress == NULL || request->progress(deciding->visited, (int64_t)deciding->plan.count, request->user))
        return true;
    field_set_flag(deciding->result, "cancelled", deciding->visited < (int64_t)deciding->plan.count);
    return false;
}

static double steady_ms(void)
{
    return (double)uv_hrtime() / 1e6;
}

/* Sends what has fallen due, then sleeps until there is a slice more. A stall is made up for by a second at most. */
static bool pace(struct deciding *deciding)
{
    while (deciding->next_ms > steady_ms()) {
        if (!flush(deciding))
            return false;
        if (deciding->next_ms + PACE_SLICE_MS / 2.0 > steady_ms())
            uv_sleep(PACE_SLICE_MS);
    }
    double floor_ms = steady_ms() - (deciding->visited > 0 ? 1000 : 0);
    deciding->next_ms = (deciding->next_ms > floor_ms ? deciding->next_ms : floor_ms) + 1000 / deciding->request->rate;
    return true;
}

static bool decide_entry(const struct entry *entry, void *user)
{
    struct deciding *deciding = user;
    const struct ops_request *request = deciding->request;
    if (request->rate > 0 && !pace(deciding))
        return false;
    deciding->visited++;
    int64_t now = clock_wall_ms();
    if (admit(deciding, entry, now))
        docket_add(&deciding->docket, entry, vet_decision(&deciding->vetting, request, entry, now), request->payload,
                   request->output);
    return !docket_is_full(&deciding->docket) || flush(deciding);
}

static enum penstock_status carry_out(struct deciding *deciding)
{
    const struct ops_request *request = deciding->request;
    bool confirmed = request->confirm == NULL || request->confirm(deciding->result, request->user);
    field_set_int(deciding->result, "decided", 0);
    field_set_int(deciding->result, "unknown", 0);
    field_set_int(deciding->result, "stopped_runs", 0);
    field_set_flag(deciding->result, "cancelled", !confirmed);
    if (!confirmed)
        return PENSTOCK_OK;
    enum penstock_status status =
        entries_fetch(deciding->ops, &deciding->plan, decide_entry, deciding, deciding->error);
    if (status == PENSTOCK_OK && deciding->status == PENSTOCK_OK && !field_flag(deciding->result, "cancelled"))
        flush(deciding);
    return status != PENSTOCK_OK ? status : deciding->status;
}

/* Tells the loser who won. */
static enum penstock_status name_winners(struct deciding *deciding)
{
    const json_t *refusals = json_object_get(deciding->result, "refusals");
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < json_array_size(refusals) && status == PENSTOCK_OK; i++) {
        json_t *refusal = json_array_get(refusals, i);
        uint64_t name = 0;
        entry_name_parse(field_bytes(refusal, "entry"), &name);
        status = ledger_add_decision(&deciding->ledger, deciding->ops, name, refusal, deciding->error);
        const json_t *decision = json_object_get(refusal, "decision");
        if (field_is(decision, "action", "timeout")) {
            field_set_text(refusal, "code", "late");
            field_printf(refusal, "message", "its time limit had passed by %s", field_text(decision, "at"));
        } else if (decision != NULL) {
            field_printf(refusal, "message", "it was decided already: %s, by %s at %s", field_text(decision, "action"),
                         field_text(decision, "by"), field_text(decision, "at"));
        }
    }
    return status;
}

enum penstock_status ops_decide(struct ops *ops, const struct ops_request *request, json_t **out,
                                struct penstock_error *error)
{
    enum penstock_status status = check_request(request, error);
    if (status != PENSTOCK_OK)
        return status;
    struct deciding deciding = {.ops = ops, .request = request, .error = error};
    deciding.docket = (struct docket){.ops = ops, .ledger = &deciding.ledger, .settled = tally, .user = &deciding};
    deciding.result = json_pack("{sssbsisisisisisbs[]}", "action", ops_action_name(request->action), "dry_run",
                                request->dry_run, "decided", 0, "unknown", 0, "stopped_runs", 0, "finished", 0,
                                "refused", 0, "cancelled", false, "refusals");
    ledger_init(&deciding.ledger);
    int64_t finished = 0;
    status = ledger_refresh(&deciding.ledger, ops, ops->kafka, error);
    if (status == PENSTOCK_OK && !request->dry_run &&
        docket_finish(ops, &deciding.ledger, NEVER, &finished, error) != PENSTOCK_OK)
        field_set_text(deciding.result, "unfinished", error->message);
    field_set_int(deciding.result, "finished", finished);
    if (status == PENSTOCK_OK)
        status = plan(&deciding);
    if (status == PENSTOCK_OK && !request->dry_run && deciding.plan.count > 0)
        status = carry_out(&deciding);
    if (status == PENSTOCK_OK)
        status = name_winners(&deciding);
    free(deciding.plan.items);
    vetting_free(&deciding.vetting);
    docket_free(&deciding.docket);
    ledger_free(&deciding.ledger);
    return ops_return(status, deciding.result, out);
}
