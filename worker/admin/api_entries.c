/* The routes about dead letters and review items: looking, deciding, and what was decided. */
#include <microhttpd.h>

#include "admin/parameters.h"
#include "base/clock.h"
#include "json/entries_json.h"

#define LIST_DEFAULT 100
#define LIST_MAX 1000

static struct ops_filter filter_of(struct api_call *call)
{
    return (struct ops_filter){.queue = call->route->queue,
                               .job = parameter_text(call, "job"),
                               .tenant = parameter_text(call, "tenant"),
                               .id = parameter_text(call, "id"),
                               .reason = parameter_text(call, "reason"),
                               .error = parameter_text(call, "error"),
                               .search = parameter_text(call, "search"),
                               .cause = parameter_text(call, "cause"),
                               .seen = parameter_text(call, "seen"),
                               .after = parameter_text(call, "after"),
                               .through = parameter_text(call, "through"),
                               .since_wall = parameter_time(call, "since"),
                               .until_wall = parameter_time(call, "until"),
                               .limit = parameter_count(call, "limit")};
}

static struct ops_filter page_of(struct api_call *call)
{
    struct ops_filter filter = filter_of(call);
    filter.limit = filter.limit > 0 ? min64(filter.limit, LIST_MAX) : LIST_DEFAULT;
    return filter;
}

/* An answer that is only a status and a sentence. */
static enum penstock_status answer_with(struct api_call *call, unsigned status, const char *why)
{
    call->status = status;
    return error_set(&call->error, PENSTOCK_OK, "%s", why);
}

/* ---- Looking ---- */

enum penstock_status api_get_summary(struct api_call *call)
{
    struct ops_filter filter = filter_of(call);
    if (call->wrong)
        return PENSTOCK_ECONFIG;
    struct entry_summary summary;
    enum penstock_status status = ops_summary(call->ops, &filter, &summary, &call->error);
    if (status == PENSTOCK_OK)
        call->answer = entry_summary_json(&summary);
    return status;
}

static bool collect(const struct entry_view *entry, void *array)
{
    return json_array_append_new(array, entry_json(entry)) == 0;
}

enum penstock_status api_get_entries(struct api_call *call)
{
    struct ops_filter filter = page_of(call);
    call->answer = json_array();
    return call->wrong ? PENSTOCK_ECONFIG
                       : ops_list(call->ops, &filter, OPS_BRIEF, collect, call->answer, &call->error);
}

enum penstock_status api_get_entry(struct api_call *call)
{
    const struct entry_view *entry = NULL;
    enum penstock_status status =
        ops_show(call->ops, call->route->queue, call->item.data, OPS_FULL, parameter_actor(call), &entry, &call->error);
    if (status == PENSTOCK_OK && entry == NULL)
        return answer_with(call, MHD_HTTP_NOT_FOUND, "there is no such entry; it may have been trimmed or erased");
    if (status == PENSTOCK_OK)
        call->answer = entry_history_json(entry);
    return status;
}

enum penstock_status api_get_audit(struct api_call *call)
{
    struct audit_filter filter = {.entries = page_of(call),
                                  .by = parameter_text(call, "by"),
                                  .action = parameter_text(call, "action"),
                                  .before = NEVER};
    struct bytes before = parameter_text(call, "before"), entry = parameter_text(call, "entry");
    if (before.data != NULL && (!bytes_to_int(before, &filter.before) || filter.before < 0))
        parameter_wrong(call, "before", "the `position` of a record");
    filter.entries.entries = &entry.data;
    filter.entries.entry_count = entry.data != NULL;
    struct audit_page page = {0};
    enum penstock_status status = call->wrong ? PENSTOCK_ECONFIG : ops_audit(call->ops, &filter, &page, &call->error);
    call->answer = json_array();
    for (size_t i = 0; i < page.count; i++)
        json_array_append_new(call->answer, audit_line_json(&page.items[i]));
    return status;
}

/* ---- Deciding ---- */

/* The caller frees the array, whose strings are the parameters'. */
static const char **entries_of(struct api_call *call, size_t *size)
{
    const json_t *entries = json_object_get(call->parameters, "entries");
    *size = json_array_size(entries);
    const char **names = xcalloc(*size, sizeof *names);
    for (size_t i = 0; i < *size; i++)
        if ((names[i] = json_string_value(json_array_get(entries, i))) == NULL)
            parameter_wrong(call, "entries", "a list of strings");
    if (entries != NULL ? *size == 0 || parameter_flag(call, "all") : !parameter_flag(call, "all"))
        parameter_wrong(call, "entries", "a list of entries, or be left out with `all` set to true");
    return names;
}

/* JSON cannot hold every byte. */
static struct bytes payload_of(struct api_call *call, struct buf *space)
{
    struct bytes text = parameter_text(call, "payload"), hex = parameter_text(call, "payload_hex");
    if (hex.data != NULL && (text.data != NULL || !buf_add_unhex(space, hex)))
        parameter_wrong(call, "payload_hex", "pairs of hex digits, and be given in place of `payload`");
    return hex.data != NULL ? buf_bytes(space) : text;
}

static enum penstock_status start_task(struct api_call *call, const struct ops_request *request)
{
    const struct task *task = NULL;
    enum penstock_status status = ops_start_task(call->ops, request, &task, &call->error);
    if (status != PENSTOCK_OK)
        return status;
    call->status = task != NULL ? MHD_HTTP_ACCEPTED : MHD_HTTP_TOO_MANY_REQUESTS;
    if (task != NULL)
        call->answer = task_json(task);
    return status;
}

static enum penstock_status decide(struct api_call *call, const struct ops_request *request)
{
    int64_t started_wall = clock_wall_ms();
    struct decide_result result;
    enum penstock_status status = ops_decide(call->ops, request, &result, &call->error);
    if (status != PENSTOCK_OK)
        return status;
    call->answer = decide_result_json(&result);
    field_set_time(call->answer, "time", started_wall);
    if (result.decided == 0 && result.refused > 0 && result.refusals[0].code == REFUSED_FORBIDDEN &&
        !request->dry_run) {
        call->status = MHD_HTTP_FORBIDDEN;
        field_set_text(call->answer, "error", result.refusals[0].message);
    }
    return status;
}

enum penstock_status api_post_decision(struct api_call *call)
{
    struct buf payload = {0};
    struct bytes action = parameter_required(call, "action");
    struct ops_request request = {.filter = filter_of(call),
                                  .action = action.data != NULL ? ops_action_named(action.data) : OPS_ACTIONS,
                                  .actor = parameter_actor(call),
                                  .payload = payload_of(call, &payload),
                                  .id = parameter_text(call, "set_id"),
                                  .tenant = parameter_text(call, "set_tenant"),
                                  .output = parameter_text(call, "output"),
                                  .dry_run = parameter_flag(call, "dry_run"),
                                  .rate = (double)parameter_count(call, "rate")};
    bool dead = call->route->queue == TOPIC_DEAD, background = parameter_flag(call, "background");
    if (request.action == OPS_ACTIONS || (request.action <= OPS_DISCARD) != dead)
        parameter_wrong(call, "action", dead ? "redrive or discard" : "done, retry, rejected, recheck or approved");
    /* An unset variable would choose every entry. An empty `error` does so too, but released programs may send one. */
    if (request.filter.search.data != NULL && request.filter.search.size == 0)
        parameter_wrong(call, "search", "left out, or not be empty, which would choose every entry");
    const char **entries = entries_of(call, &request.filter.entry_count);
    request.filter.entries = entries;
    enum penstock_status status;
    if (call->wrong)
        status = PENSTOCK_ECONFIG;
    else if (call->visitor.role == ROLE_APPROVER && request.action != OPS_APPROVED && request.action != OPS_REJECTED)
        status = answer_with(call, MHD_HTTP_FORBIDDEN, "an approver answers only approvals");
    else
        status = background && !request.dry_run ? start_task(call, &request) : decide(call, &request);
    free(entries);
    buf_free(&payload);
    return status;
}

/* ---- Tasks ---- */

enum penstock_status api_get_tasks(struct api_call *call)
{
    struct tasks tasks;
    enum penstock_status status = ops_tasks(call->ops, &tasks, &call->error);
    call->answer = json_array();
    for (size_t i = 0; i < tasks.count; i++)
        json_array_append_new(call->answer, task_json(&tasks.items[i]));
    return status;
}

enum penstock_status api_post_stop(struct api_call *call)
{
    const struct task *task = NULL;
    enum penstock_status status = ops_stop_task(call->ops, call->item, parameter_actor(call), &task, &call->error);
    if (status != PENSTOCK_OK)
        return status;
    if (task == NULL)
        return answer_with(call, MHD_HTTP_NOT_FOUND, "there is no such task");
    if (task->progress.state < TASK_STOPPING)
        return answer_with(call, MHD_HTTP_FORBIDDEN, "an approver can stop only their own tasks");
    call->answer = task_json(task);
    return status;
}
