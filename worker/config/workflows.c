/* workflows.c: gives every job type its index, in the order of the file, and turns lists of steps into a graph. */
#include "config/sections.h"

struct layout {
    struct reader *reader;
    struct drafts *drafts;
    struct type_policy *types;
    struct config_handler *handlers;
    const struct node *jobs, *workflows;
};

static bool is_waiting_step(const struct layout *layout, const char *name)
{
    NODE_EACH (workflow, layout->workflows) {
        NODE_EACH (step, node_get(workflow, "steps")) {
            const struct node *uses[] = {node_get(step, "approval"), node_get(step, "event")};
            for (size_t i = 0; i < COUNT_OF(uses); i++)
                if (uses[i] != NULL && bytes_is(bytes_of(uses[i]->text), name))
                    return true;
        }
    }
    return false;
}

/* The first name of a job type or workflow. Each name means one thing, so that commands can take either. */
static const char *read_first_name(const struct layout *layout, const struct node *entry, const char *title)
{
    struct reader *reader = layout->reader;
    const struct node *was = node_get(entry, "was");
    const char *name = read_name(reader, was, read_text(reader, was));
    if (name == NULL || bytes_is(bytes_of(title), name))
        return title;
    const struct policy *policy = &reader->config->policy;
    if (node_get(layout->jobs, name) != NULL || node_get(layout->workflows, name) != NULL ||
        is_waiting_step(layout, name))
        reader_refuse(reader, was, "is still in use, and the two would share idempotency keys; rename that one");
    else if (policy_type(policy, bytes_of(name)) != NULL || policy_workflow(policy, bytes_of(name)) != NULL)
        reader_refuse(reader, was, "is also the first name of another, and the two would share idempotency keys");
    return name;
}

/* NULL on failure. */
static struct draft *add_type(struct layout *layout, const char *name, const struct node *node, const struct node *use)
{
    struct reader *reader = layout->reader;
    struct drafts *drafts = layout->drafts;
    if (drafts->count == TYPES_MAX)
        reader_fail(reader, use, "there are more than %d job types and waiting steps", TYPES_MAX);
    if (reader->failed)
        return NULL;
    if (node_get(layout->workflows, name) != NULL)
        reader_fail(reader, node, "a workflow is named '%s' too, so `send` could mean either; rename one", name);
    const struct type_policy *same = policy_type(&reader->config->policy, bytes_of(name));
    if (same != NULL && same->workflow != NULL)
        reader_fail(reader, use,
                    "'%s' is already a step or compensation of the workflow '%s'; each use needs its own name, so that "
                    "it has its own idempotency key",
                    name, same->workflow->title);
    if (reader->failed)
        return NULL;
    size_t index = drafts->count++;
    layout->types[index].title = name;
    layout->types[index].name = read_first_name(layout, node, name);
    reader->config->policy.type_count = drafts->count;
    drafts->all[index] = (struct draft){&layout->types[index], &layout->handlers[index], node, node};
    return &drafts->all[index];
}

static struct draft *add_job_step(struct layout *layout, const struct node *use)
{
    size_t index = read_reference(layout->reader, use, "jobs");
    if (index == SIZE_MAX)
        return NULL;
    const struct node *job = layout->jobs->items[index];
    read_none_of(layout->reader, job, CHOICES("topic", "when", "id", "tenant", "compare", "tombstones"),
                 "this job type is part of a workflow, so only the workflow can set that");
    return add_type(layout, job->key, job, use);
}

static struct draft *add_waiting_step(struct layout *layout, const struct node *step, const struct node *use)
{
    struct reader *reader = layout->reader;
    bool approval = strcmp(use->key, "approval") == 0;
    const char *name = read_name(reader, use, read_text(reader, use));
    if (name != NULL && node_get(layout->jobs, name) != NULL)
        reader_refuse(reader, use, "is also the name of a job type; a waiting step needs a name of its own");
    read_none_of(reader, step, CHOICES("compensate"), "a waiting step has no effect to undo");
    if (!approval)
        read_none_of(reader, step, CHOICES("valid_for", "by", "not_by"), "only an approval can have this");
    struct draft *draft = add_type(layout, name, step, use);
    if (draft != NULL)
        draft->type->kind = approval ? TYPE_APPROVAL : TYPE_EVENT;
    return draft;
}

static const struct node *job_of(const struct node *step)
{
    return step->kind == NODE_TEXT ? step : node_get(step, "job");
}

static struct draft *add_step(struct layout *layout, const struct node *step)
{
    const struct node *job = job_of(step), *approval = node_get(step, "approval"), *event = node_get(step, "event");
    if (event == NULL)
        read_none_of(layout->reader, step, CHOICES("early"), "only an event can have this");
    if ((job != NULL) + (approval != NULL) + (event != NULL) != 1) {
        reader_fail(layout->reader, step, "a step is a job type's name, or has one of 'job', 'approval' and 'event'");
        return NULL;
    }
    if (job == NULL)
        return add_waiting_step(layout, step, approval != NULL ? approval : event);
    read_none_of(layout->reader, step, CHOICES("timeout", "on_timeout", "escalate", "valid_for"),
                 "only a waiting step can have this; a job type's limits go in its entry under 'jobs'");
    read_none_of(layout->reader, step, CHOICES("by", "not_by"), "only an approval can have this");
    return add_job_step(layout, job);
}

static void add_workflow(struct layout *layout, const struct node *entry, struct workflow_policy *workflow)
{
    struct reader *reader = layout->reader;
    read_name(reader, entry, entry->key);
    workflow->name = read_first_name(layout, entry, entry->key);
    workflow->title = entry->key;
    reader->config->policy.workflow_count++;
    workflow->limit = limit_read(reader, entry);
    workflow->deadline_ms = read_duration(reader, node_get(entry, "deadline"), 0);
    workflow->results = read_topic(reader, node_get(entry, "results"));
    const struct node *steps = node_get(entry, "steps");
    if (node_count(steps) == 0)
        reader_fail(reader, node_place(entry, "steps"), "a workflow needs 'steps', a list of one or more");

    struct type_policy *previous = NULL;
    const struct type_policy *undo = NULL;
    NODE_EACH (step, steps) {
        struct draft *draft = add_step(layout, step);
        if (draft == NULL)
            return;
        draft->type->workflow = workflow;
        draft->type->undo = undo;
        draft->type->tenanted = node_get(entry, "tenant") != NULL;
        if (previous != NULL) {
            previous->next = draft->type;
        } else {
            workflow->first = draft->type;
            draft->feed = entry;
        }
        previous = draft->type;

        const struct draft *compensation = add_job_step(layout, node_get(step, "compensate"));
        if (compensation != NULL) {
            compensation->type->workflow = workflow;
            compensation->type->compensates = true;
            compensation->type->tenanted = previous->tenanted;
            compensation->type->next = undo;
            undo = compensation->type;
        }
    }
}

static bool is_in_workflow(const struct layout *layout, const char *name)
{
    NODE_EACH (workflow, layout->workflows) {
        NODE_EACH (step, node_get(workflow, "steps")) {
            const struct node *uses[] = {job_of(step), node_get(step, "compensate")};
            for (size_t i = 0; i < COUNT_OF(uses); i++) {
                if (uses[i] != NULL && bytes_is(bytes_of(uses[i]->text), name))
                    return true;
            }
        }
    }
    return false;
}

void workflows_lay_out(struct reader *reader, struct drafts *drafts)
{
    struct config *config = reader->config;
    struct layout layout = {
        .reader = reader,
        .drafts = drafts,
        .types = arena_alloc(reader->arena, TYPES_MAX, sizeof *layout.types),
        .handlers = arena_alloc(reader->arena, TYPES_MAX, sizeof *layout.handlers),
        .jobs = node_get(reader->root, "jobs"),
        .workflows = node_get(reader->root, "workflows"),
    };
    struct workflow_policy *workflows = arena_alloc(reader->arena, node_count(layout.workflows), sizeof *workflows);
    drafts->all = arena_alloc(reader->arena, TYPES_MAX, sizeof *drafts->all);
    config->policy.types = layout.types;
    config->policy.workflows = workflows;
    config->handlers = layout.handlers;

    NODE_EACH (job, layout.jobs)
        read_name(reader, job, job->key);
    NODE_EACH (section, reader->root) {
        NODE_EACH (entry, section) {
            if (reader->failed)
                return;
            if (section == layout.workflows)
                add_workflow(&layout, entry, &workflows[config->policy.workflow_count]);
            else if (section == layout.jobs && !is_in_workflow(&layout, entry->key))
                add_type(&layout, entry->key, entry, entry);
        }
    }
    if (drafts->count == 0)
        reader_fail(reader, node_place(reader->root, "jobs"), "there is nothing to run: add a job type under 'jobs'");
}
