/* Setting and clearing live limits. Each change is audited, and then written to the state topic. */
#include "base/clock.h"
#include "kafka/limit_table.h"
#include "ops/audit.h"
#include "ops/deploy/older_workers.h"
#include "ops/limits/limit_records.h"
#include "ops/limits/limit_request.h"
#include "ops/limits/limit_views.h"
#include "ops/status/obedience.h"

struct edit {
    struct limit_request request;
    struct live_limit before, after;
};

struct edits {
    struct edit *items;
    size_t count;
};

static bool changes_anything(const struct edit *edit)
{
    return memcmp(&edit->before, &edit->after, sizeof edit->before) != 0;
}

/* ---- Planning ---- */

static struct live_limit edited(struct live_limit limit, const struct limit_request *request, int64_t now_wall)
{
    if (request->clear)
        limit = (struct live_limit){0};
    for (enum live_field field = 0; field < LIVE_FIELDS; field++) {
        struct live_value *value = &limit.of[field];
        int64_t given = request->values[field];
        if (given != 0 && request->is_temporary)
            *value = (struct live_value){value->lasting, given, now_wall + request->duration_ms};
        else if (given != 0)
            *value = (struct live_value){.lasting = given};
        else if (request->is_temporary && !request->has_values)
            *value = (struct live_value){.lasting = value->lasting};
    }
    return limit;
}

struct plan {
    struct edits edits;
    int64_t now_wall;
    size_t added; /* To the table. */
    bool sets_values;
    struct table named[LIVE_KINDS];
};

static bool plan_one(struct ops *ops, struct plan *plan, const struct limit_change *typed, struct penstock_error *error)
{
    struct edit *edit = &plan->edits.items[plan->edits.count++];
    const struct limit_request *request = &edit->request;
    if (!limit_read_request(ops, typed, &edit->request, error))
        return false;
    size_t known = plan->named[request->kind].count;
    if (results_number(ops->results, &plan->named[request->kind], request->name) < known)
        return error_refuse(error, "this %s is in the list twice", live_kind_name(request->kind));

    const struct live_limits live = limit_table_view(ops->limits);
    const struct live_limit stored = live.find(live.user, request->kind, request->name);
    edit->before = live_limit_at(stored, plan->now_wall);
    edit->after = edited(edit->before, request, plan->now_wall);
    plan->added += live_limit_is_empty(&stored) && request->has_values;
    plan->sets_values |= request->has_values;
    return true;
}

static enum penstock_status plan_all(struct ops *ops, struct plan *plan, const struct limit_change *changes,
                                     size_t count, struct penstock_error *error)
{
    struct penstock_error why;
    size_t good = 0;
    *plan = (struct plan){.edits.items = arena_alloc(ops->results, count, sizeof(struct edit)),
                          .now_wall = clock_wall_ms()};
    while (good < count && plan_one(ops, plan, &changes[good], &why))
        good++;
    for (enum live_kind kind = 0; kind < LIVE_KINDS; kind++)
        table_free(&plan->named[kind]);
    if (good == count)
        return PENSTOCK_OK;
    return count == 1 ? error_set(error, PENSTOCK_ECONFIG, "%s", why.message)
                      : error_set(error, PENSTOCK_ECONFIG, "limits[%zu]: %s; nothing was changed", good, why.message);
}

/* ---- Writing ---- */

/* A value is deleted after its replacement is set, so that no worker falls back to the configuration in between. */
static enum penstock_status send_edit(struct ops *ops, const struct edit *edit, struct bytes by,
                                      struct penstock_error *error)
{
    enum penstock_status status = PENSTOCK_OK;
    for (enum live_field field = 0; field < LIVE_FIELDS && status == PENSTOCK_OK; field++) {
        const struct live_value *before = &edit->before.of[field], *after = &edit->after.of[field];
        const struct limit_request *of = &edit->request;
        const struct live_record lasting = {of->kind, field, false, of->name, after->lasting, 0, by};
        const struct live_record temporary = {of->kind, field, true, of->name, after->temporary, after->until_wall, by};
        if (after->lasting != before->lasting && after->lasting != 0)
            status = limit_records_send(ops, &lasting, error);
        if (status == PENSTOCK_OK && (after->temporary != before->temporary || after->until_wall != before->until_wall))
            status = limit_records_send(ops, &temporary, error);
        if (status == PENSTOCK_OK && after->lasting != before->lasting && after->lasting == 0)
            status = limit_records_send(ops, &lasting, error);
    }
    return status;
}

static enum penstock_status write_edits(struct ops *ops, struct edits edits, struct bytes by,
                                        struct penstock_error *error)
{
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < edits.count && status == PENSTOCK_OK; i++)
        status = send_edit(ops, &edits.items[i], by, error);
    status = ops_flush(ops, status, error);
    return status != PENSTOCK_OK ? status : ops_read_state(ops, error);
}

static enum penstock_status audit_edits(struct ops *ops, const struct plan *plan, struct ops_actor actor,
                                        struct penstock_error *error)
{
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < plan->edits.count && status == PENSTOCK_OK; i++) {
        const struct limit_request *request = &plan->edits.items[i].request;
        if (!changes_anything(&plan->edits.items[i]))
            continue;
        const struct value_text rate = live_value_text(LIVE_RATE, request->values[LIVE_RATE]);
        struct audit_record record = audit_new(AUDIT_LIMIT, actor, plan->now_wall);
        record.kind = live_kind_name(request->kind);
        record.name = request->name;
        record.until_wall = request->is_temporary ? plan->now_wall + request->duration_ms : 0;
        record.limit = (struct audited_limit){.concurrency = request->values[LIVE_CONCURRENCY],
                                              .rate = request->values[LIVE_RATE] != 0 ? rate.text : NULL,
                                              .weight = request->values[LIVE_WEIGHT],
                                              .clear = request->clear};
        status = audit_send(ops, &record, NULL, error);
    }
    return ops_flush(ops, status, error);
}

/* ---- The whole ---- */

static enum obedience judge(const struct ops *ops, const struct worker_identity *worker, const void *version)
{
    (void)ops;
    if (worker->limits_version == UNREPORTED)
        return OBEYS_UNTOLD;
    return worker->limits_version >= *(const int64_t *)version ? OBEYS : OBEYS_NOT_YET;
}

static enum penstock_status check_plan(struct ops *ops, const struct plan *plan, struct penstock_error *error)
{
    size_t count = limit_table_count(ops->limits);
    if (plan->added > 0 && count + plan->added > LIVE_LIMITS_MAX)
        return error_set(error, PENSTOCK_ECONFIG,
                         "there are %zu live limits, and the most is %d; clear some, or give what most tenants have to "
                         "`default`",
                         count, LIVE_LIMITS_MAX);
    /* While Redis is away the workers are not known. The change is made, and the answer says that none confirmed it. */
    if (plan->sets_values && older_workers_refuse(ops, "limit", error) == PENSTOCK_ECONFIG)
        return PENSTOCK_ECONFIG;
    return PENSTOCK_OK;
}

enum penstock_status ops_change_limits(struct ops *ops, const struct limit_change *changes, size_t count,
                                       struct ops_actor actor, struct limit_result *out, struct penstock_error *error)
{
    struct plan plan = {0};
    *out = (struct limit_result){0};
    if (count == 0 || count > LIMIT_CHANGES_MAX)
        return error_set(error, PENSTOCK_ECONFIG, "give from 1 to %d limits at a time", LIMIT_CHANGES_MAX);
    enum penstock_status status = audit_check_actor(actor, error);
    if (status == PENSTOCK_OK)
        status = ops_read_state(ops, error);
    if (status == PENSTOCK_OK)
        status = limit_records_sweep(ops, count, error);
    if (status == PENSTOCK_OK)
        status = plan_all(ops, &plan, changes, count, error);
    if (status == PENSTOCK_OK)
        status = check_plan(ops, &plan, error);
    if (status == PENSTOCK_OK && plan.sets_values)
        status = ops_ensure_topics(ops, error);
    if (status == PENSTOCK_OK)
        status = audit_edits(ops, &plan, actor, error);
    if (status == PENSTOCK_OK)
        status = write_edits(ops, plan.edits, bytes_of(actor.name), error);
    if (status != PENSTOCK_OK)
        return status;

    for (size_t i = 0; i < plan.edits.count; i++)
        out->changed += changes_anything(&plan.edits.items[i]);
    if (plan.edits.count == 1) {
        struct limit_view *view = arena_alloc(ops->results, 1, sizeof *view);
        *view = limits_view_one(ops, plan.edits.items[0].request.kind, plan.edits.items[0].request.name);
        out->view = view;
    }
    const int64_t version = limit_table_version(ops->limits);
    out->unheard = obedience_await(ops, (struct order_given){judge, &version, ", whose release ignores live limits"});
    return PENSTOCK_OK;
}
