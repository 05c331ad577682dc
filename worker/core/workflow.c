/* workflow.c: what one step hands to the next. A run has no state but the job that is its current step. */
#include "base/json_scan.h"
#include "base/text.h"
#include "core/state.h"

const struct type_policy *workflow_next(const struct type_policy *type, enum record_state state)
{
    if (type->workflow == NULL || state == RECORD_DEAD || state == RECORD_REVIEW)
        return NULL;
    return state == RECORD_DONE || type->compensates ? type->next : type->undo;
}

static void add_name(struct buf *out, struct bytes name)
{
    if (out->data[out->size - 1] != '{')
        buf_add_char(out, ',');
    text_add_json(out, name);
    buf_add_char(out, ':');
}

static void add_string(struct buf *out, const char *name, struct bytes value)
{
    if (value.size == 0)
        return;
    add_name(out, bytes_of(name));
    text_add_json(out, value);
}

/* JSON goes in as it is, and anything else as a string. */
static void add_value(struct buf *out, struct bytes name, struct bytes value)
{
    add_name(out, name);
    if (value.size == 0)
        buf_add_text(out, "null");
    else if (json_scan_valid(value) && text_is_utf8(value))
        buf_add_bytes(out, value);
    else
        text_add_json(out, value);
}

static struct bytes earlier_outputs(const struct job *job)
{
    struct bytes outputs = job->carried != NULL ? job->carried->outputs : (struct bytes){0};
    return outputs.size >= 2 ? outputs : bytes_of("{}");
}

static bool adds_output(const struct job *job)
{
    return job->record.state == RECORD_DONE && !job_policy(job)->compensates && job->record.reason == REASON_NONE;
}

static void add_outputs(const struct job *job, struct buf *out)
{
    struct bytes earlier = earlier_outputs(job);
    buf_add(out, earlier.data, earlier.size - 1);
    if (adds_output(job))
        add_value(out, job->lane->type->name, job->record.output);
    buf_add_char(out, '}');
}

void workflow_add_body(const struct job *job, struct buf *out)
{
    buf_add_char(out, '{');
    add_string(out, "run", job->id);
    if (text_is_utf8(job->message.value)) {
        add_value(out, bytes_of("input"), job->message.value);
    } else {
        buf_add_text(out, ",\"input_base64\":\"");
        text_add_base64(out, job->message.value);
        buf_add_char(out, '"');
    }
    add_name(out, bytes_of("outputs"));
    buf_add_bytes(out, earlier_outputs(job));
    if (job->carried != NULL)
        add_string(out, "cause", job->carried->cause);
    buf_add_char(out, '}');
}

static void add_cause(const struct job *job, struct buf *out)
{
    const struct record *record = &job->record;
    buf_printf(out, "%.*s: %s", BYTES_ARG(job->lane->type->name),
               record->reason != REASON_NONE ? reason_name(record->reason) : record_state_name(record->state));
}

void workflow_pass_on(const struct job *job, struct envelope *envelope, struct buf *outputs, struct buf *text)
{
    const struct type_policy *policy = job_policy(job), *next = workflow_next(policy, job->record.state);
    struct envelope step = *envelope;
    *envelope = (struct envelope){
        .type = bytes_of(next->name),
        .tenant = step.tenant,
        .id = step.id,
        .topic = step.topic,
        .partition = step.partition,
        .offset = step.offset,
        .timestamp = step.timestamp,
        .outputs = step.outputs,
        .cause = step.cause,
        .schedule = step.schedule,
        .fire_time = step.fire_time,
    };
    buf_clear(outputs);
    buf_clear(text);
    if (next->compensates) {
        if (!policy->compensates) {
            add_cause(job, text);
            envelope->cause = buf_bytes(text);
        }
        return;
    }
    envelope->deadline = step.deadline;
    /* A verdict's `due` is the time of the decision. On a first step, `valid_until` was only about starting late. */
    if (policy->valid_ms > 0)
        envelope->valid_until = step.due + policy->valid_ms;
    else if (policy != policy->workflow->first && policy->kind != TYPE_APPROVAL)
        envelope->valid_until = step.valid_until;

    add_outputs(job, outputs);
    if (adds_output(job) && outputs->size <= OUTPUT_MAX) {
        envelope->outputs = buf_bytes(outputs);
        return;
    }
    /* This step has taken effect, so it is the next one that fails. A redrive runs that without this output. */
    buf_printf(text, "the output of step %s brings the run's outputs past 64 KiB", policy->name);
    envelope->reason = REASON_INVALID;
    envelope->error = buf_bytes(text);
}

void workflow_add_result(const struct job *job, bool whole_run, struct buf *out)
{
    const struct type_policy *policy = job_policy(job);
    const struct record *record = &job->record;
    bool undone = whole_run && record->state < RECORD_DEAD && (policy->compensates || record->state != RECORD_DONE);
    buf_add_text(out, "{\"format\":1");
    add_string(out, whole_run ? "workflow" : "job", bytes_of(whole_run ? policy->workflow->name : policy->name));
    add_string(out, "tenant", job->lane->tenant->limit.name);
    add_string(out, "id", job->id);
    add_string(out, "ending", bytes_of(record_state_name(undone ? RECORD_REJECTED : record->state)));
    add_string(out, "reason", bytes_of(reason_name(record->reason)));
    add_string(out, "error", record->error);
    if (whole_run) {
        add_string(out, "step", job->lane->type->name);
        struct buf cause = {0};
        if (policy->compensates && job->carried != NULL)
            buf_add_bytes(&cause, job->carried->cause);
        else if (undone)
            add_cause(job, &cause);
        add_string(out, "cause", buf_bytes(&cause));
        buf_free(&cause);
        add_name(out, bytes_of("outputs"));
        add_outputs(job, out);
    } else {
        buf_printf(out, ",\"attempts\":%u", (unsigned)record->attempt);
        if (record->output.size > 0)
            add_value(out, bytes_of("output"), record->output);
    }
    if (policy->route != NULL && record->attempt > 0 && record->target < policy->target_count) {
        add_string(out, "route", bytes_of(policy->route));
        add_string(out, "route_version", bytes_of(policy->route_version));
        add_string(out, "model", bytes_of(policy->targets[record->target].model));
    }
    buf_add_char(out, '}');
}
