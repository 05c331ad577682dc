#include "json/entries_json.h"

json_t *audit_record_json(const struct audit_record *record)
{
    return fields_parse(record->stored);
}

json_t *audit_line_json(const struct audit_line *line)
{
    json_t *object = audit_record_json(&line->record);
    field_set_int(object, "position", line->offset);
    if (line->lost)
        field_set_flag(object, "lost", true);
    return object;
}

static void set_decision(json_t *object, const struct audit_record *decision)
{
    if (decision != NULL)
        json_object_set_new(object, "decision", audit_record_json(decision));
}

void attempts_json_set(json_t *object, const struct attempt_log *log, struct bytes trace)
{
    json_t *rows = field_add_array(object, "history");
    for (const struct logged_attempt *item = log->items; item < log->items + log->count; item++) {
        json_t *row = fields_add_row(rows);
        field_set_int(row, "attempt", item->number);
        field_set_time(row, "at", item->began_wall);
        if (item->length_ms >= 0)
            field_set_seconds(row, "seconds", item->length_ms);
        field_set_shown(row, "worker", item->worker);
        field_set_shown(row, "outcome", item->outcome);
        field_set_shown(row, "error", item->error);
    }
    field_set_shown(object, "trace_id", trace);
}

static void set_detail(json_t *object, const struct entry_detail *detail)
{
    if (detail->has_record)
        field_set_int(object, "redrives", detail->redrives);
    field_set_time(object, "first_attempt", detail->first_attempt_redis);
    field_set_text(object, "why", detail->why);
    json_t *actions = field_add_array(object, "actions");
    for (enum ops_action action = 0; action < OPS_ACTIONS; action++)
        if (detail->actions[action])
            json_array_append_new(actions, json_string(ops_action_name(action)));
    field_set_text(object, "barred", detail->barred);
    field_set_bytes(object, "outputs", detail->outputs);
    field_set_bytes(object, "compensating", detail->cause);
    field_set_bytes(object, "corrected", detail->corrected);
    field_set_bytes(object, "output", detail->output);
    field_set_bytes(object, "key", detail->job.key);
    field_set_bytes(object, "value", detail->job.value);
    if (detail->decoded.json.data != NULL)
        field_set_bytes(object, "decoded", detail->decoded.json);
    if (detail->decoded.trouble.data != NULL)
        field_set_shown(object, "undecoded", detail->decoded.trouble);
    json_t *headers = field_add_array(object, "headers");
    for (size_t i = 0; i < detail->job.header_count; i++) {
        json_t *header = fields_add_row(headers);
        field_set_bytes(header, "name", detail->job.headers[i].name);
        field_set_bytes(header, "value", detail->job.headers[i].value);
    }
    field_set_flag(object, "masked", detail->masked);
    attempts_json_set(object, &detail->history, detail->trace);
}

json_t *entry_json(const struct entry_view *entry)
{
    json_t *object = json_object();
    field_set_text(object, "entry", entry_name(entry->name).text);
    field_set_text(object, "queue", entry_queue_name(entry->queue));
    field_set_bytes(object, "job", entry->operation.job);
    field_set_text(object, "workflow", entry->workflow);
    field_set_bytes(object, "tenant", entry->operation.tenant);
    field_set_bytes(object, "id", entry->operation.id);
    field_set_text(object, "reason", reason_name(entry->reason));
    field_set_text(object, "applied", entry->unknown ? "unknown" : "no");
    field_set_bytes(object, "error", entry->error);
    field_set_int(object, "attempts", entry->attempts);
    field_set_time(object, "at", entry->at_wall);
    field_set_time(object, "expires", entry->expires_wall);
    if (entry->idempotency_key.text[0] != '\0')
        field_set_text(object, "idempotency_key", entry->idempotency_key.text);
    field_set_bytes(object, "topic", entry->topic);
    field_set_int(object, "partition", entry->partition);
    field_set_int(object, "offset", entry->offset);
    field_set_time(object, "timestamp", entry->written_wall);
    field_set_text(object, "cursor", entry_cursor(entry->order).text);
    if (entry->deciding)
        field_set_flag(object, "deciding", true);
    if (entry->line != 0 && entry->open)
        field_set_flag(object, "holds_key", true);
    if (entry->behind >= 0)
        field_set_int(object, "behind", entry->behind);
    if (entry->detail != NULL)
        set_detail(object, entry->detail);
    return object;
}

json_t *entry_history_json(const struct entry_view *entry)
{
    json_t *object = entry_json(entry);
    field_set_flag(object, "open", entry->open);
    set_decision(object, entry->decision);
    return object;
}

json_t *entry_group_json(const struct entry_group *group)
{
    json_t *object = json_object();
    field_set_bytes(object, "job", group->job);
    field_set_text(object, "reason", reason_name(group->reason));
    field_set_bytes(object, "error", group->error);
    field_set_int(object, "count", group->count);
    field_set_int(object, "unknown", group->unknown);
    field_set_time(object, "oldest", group->oldest_wall);
    field_set_time(object, "newest", group->newest_wall);
    field_set_text(object, "example", entry_name(group->example).text);
    if (group->cause != 0)
        field_set_text(object, "cause", entry_name(group->cause).text);
    return object;
}

json_t *entry_summary_json(const struct entry_summary *summary)
{
    json_t *object = json_object();
    field_set_text(object, "queue", entry_queue_name(summary->queue));
    field_set_int(object, "open", summary->open);
    field_set_text(object, "seen", summary->seen);
    json_t *groups = field_add_array(object, "groups");
    for (size_t i = 0; i < summary->group_count; i++)
        json_array_append_new(groups, entry_group_json(&summary->groups[i]));
    return object;
}

static void set_refusal(json_t *object, const struct refusal *refusal)
{
    static const char *const codes[] = {
        [REFUSED_DECIDED] = "decided",       [REFUSED_MISSING] = "missing",     [REFUSED_LATE] = "late",
        [REFUSED_UNSUITABLE] = "unsuitable", [REFUSED_FORBIDDEN] = "forbidden", [REFUSED_NOT_WAITING] = "not-waiting"};
    field_set_text(object, "code", codes[refusal->code]);
    field_set_text(object, "message", refusal->message);
}

json_t *decide_result_json(const struct decide_result *result)
{
    json_t *object = json_object();
    field_set_text(object, "action", ops_action_name(result->action));
    field_set_flag(object, "dry_run", result->dry_run);
    field_set_int(object, "decided", result->decided);
    field_set_int(object, "unknown", result->unknown);
    field_set_int(object, "stopped_runs", result->stopped_runs);
    field_set_int(object, "finished", result->finished);
    field_set_int(object, "refused", result->refused);
    field_set_flag(object, "cancelled", result->cancelled);
    field_set_text(object, "seen", result->seen);
    field_set_text(object, "through", result->through);
    json_t *refusals = field_add_array(object, "refusals");
    for (size_t i = 0; i < result->refusal_count; i++) {
        json_t *row = fields_add_row(refusals);
        field_set_text(row, "entry", entry_name(result->refusals[i].entry).text);
        set_refusal(row, &result->refusals[i]);
        set_decision(row, result->refusals[i].decision);
    }
    field_set_text(object, "unfinished", result->unfinished);
    return object;
}

json_t *event_result_json(const struct event_result *result)
{
    json_t *object = json_object();
    field_set_flag(object, "accepted", result->accepted);
    if (result->accepted) {
        field_set_text(object, "entry", result->entry != 0 ? entry_name(result->entry).text : NULL);
        field_set_time(object, "kept_until", result->kept_until_wall);
        field_set_bytes(object, "step", result->step);
    } else {
        set_decision(object, result->refusal.decision);
        set_refusal(object, &result->refusal);
    }
    return object;
}

json_t *trim_result_json(const struct trim_result *result)
{
    json_t *object = json_object();
    field_set_flag(object, "dry_run", result->dry_run);
    field_set_int(object, "dead", result->dead);
    field_set_int(object, "review", result->review);
    return object;
}

json_t *erase_result_json(const struct erase_result *result)
{
    json_t *object = json_object();
    field_set_flag(object, "dry_run", result->dry_run);
    field_set_flag(object, "cancelled", result->cancelled);
    field_set_int(object, "open", result->open);
    field_set_int(object, "closed", result->closed);
    field_set_int(object, "unknown", result->unknown);
    field_set_int(object, "stopped_runs", result->stopped_runs);
    field_set_int(object, "others_closed", result->others_closed);
    field_set_int(object, "rewritten", result->rewritten);
    field_set_int(object, "overtaken", result->overtaken);
    field_set_sentences(object, "absent", result->absent);
    field_set_sentences(object, "unreached", result->unreached);
    return object;
}

static void set_filter(json_t *object, const struct ops_filter *filter)
{
    field_set_bytes(object, "job", filter->job);
    field_set_bytes(object, "tenant", filter->tenant);
    field_set_bytes(object, "id", filter->id);
    field_set_bytes(object, "reason", filter->reason);
    field_set_bytes(object, "error", filter->error);
    field_set_bytes(object, "search", filter->search);
    field_set_bytes(object, "cause", filter->cause);
    field_set_time(object, "since", filter->since_wall);
    field_set_time(object, "until", filter->until_wall);
}

json_t *task_json(const struct task *task)
{
    const struct ops_request *request = &task->request;
    json_t *object = json_object();
    field_set_text(object, "task", task->id.text);
    field_set_text(object, "state", task_state_name(task->progress.state));
    field_set_text(object, "queue", entry_queue_name(request->filter.queue));
    field_set_text(object, "action", ops_action_name(request->action));
    field_set_text(object, "by", request->actor.name);
    field_set_text(object, "note", request->actor.note);
    field_set_time(object, "at", task->started_wall);
    set_filter(field_add_object(object, "filter"), &request->filter);
    if (request->rate > 0)
        field_set_int(object, "rate", (int64_t)request->rate);
    if (task->progress.planned) {
        field_set_int(object, "total", task->progress.total);
        field_set_int(object, "done", task->progress.done);
        field_set_int(object, "decided", task->progress.decided);
        field_set_int(object, "refused", task->progress.refused);
    }
    field_set_time(object, "updated", task->progress.at_wall);
    field_set_bytes(object, "stopped_by", task->stopped_by);
    field_set_bytes(object, "trouble", task->progress.trouble);
    return object;
}
