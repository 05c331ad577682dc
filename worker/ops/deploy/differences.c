#include "ops/deploy/differences.h"

#include "base/text.h"
#include "model/fingerprint.h"
#include "model/steps.h"

struct listing {
    struct arena *arena;
    struct sentences *out;
    struct buf line;
};

static void end_line(struct listing *listing)
{
    bool known = false;
    for (size_t i = 0; i < listing->out->count; i++)
        known |= strcmp(listing->out->items[i], listing->line.data) == 0;
    if (!known)
        sentences_add(listing->arena, listing->out, "%s", listing->line.data);
    buf_clear(&listing->line);
}

static void begin_line(struct listing *listing, const char *verb, const struct type_policy *type)
{
    buf_printf(&listing->line, "%s %s %s", verb, type->workflow != NULL ? "step" : "job type", type->title);
}

static void compare_topics(struct listing *listing, const struct type_policy *was, const struct type_policy *type)
{
    struct buf before = {0}, now = {0};
    topic_choice_add_text(&was->topics, &before);
    topic_choice_add_text(&type->topics, &now);
    if (before.size > 0 && now.size > 0 && !bytes_equal(buf_bytes(&before), buf_bytes(&now))) {
        begin_line(listing, "changes the `topic` of", type);
        buf_printf(&listing->line, " from %s to %s", before.data, now.data);
        end_line(listing);
    }
    buf_free(&before);
    buf_free(&now);
}

static void add_keep(struct buf *out, const struct type_policy *type)
{
    if (type->keeps_nothing)
        buf_add_text(out, "off");
    else
        text_add_duration(out, type->keep_ms);
}

static void compare_type(struct listing *listing, const struct type_policy *was, const struct type_policy *type)
{
    compare_topics(listing, was, type);
    if (type_has_topic(was) && type_has_topic(type) && !type_has_same_when(was, type)) {
        begin_line(listing, "changes the `when` of", type);
        end_line(listing);
    }
    if (type_runs(was) != type_runs(type)) {
        begin_line(listing, type_runs(type) ? "no longer skips" : "skips", type);
        end_line(listing);
    }
    /* With no record to read, only the setting makes a difference. */
    if (fingerprint_of(&(struct message){0}, was) != fingerprint_of(&(struct message){0}, type)) {
        begin_line(listing, "changes the `compare` of", type);
        end_line(listing);
    }
    if (was->skips_tombstones != type->skips_tombstones) {
        begin_line(listing, "changes the `tombstones` of", type);
        end_line(listing);
    }
    if (was->keep_ms != type->keep_ms || was->keeps_nothing != type->keeps_nothing) {
        begin_line(listing, "changes the `keep` of", type);
        buf_add_text(&listing->line, " from ");
        add_keep(&listing->line, was);
        buf_add_text(&listing->line, " to ");
        add_keep(&listing->line, type);
        end_line(listing);
    }
}

static void compare_steps(struct listing *listing, struct bytes before, const struct policy *now)
{
    const struct workflow_policy *workflow = policy_workflow(now, steps_workflow(before));
    struct buf steps = {0};
    if (workflow != NULL)
        steps_write(workflow, &steps);
    if (workflow != NULL && !bytes_equal(before, buf_bytes(&steps))) {
        size_t skipped = strlen(workflow->name) + 1;
        buf_printf(&listing->line, "changes the steps of workflow %s from %s to %s, for runs that have not begun",
                   workflow->title, before.size >= skipped ? before.data + skipped : "", steps.data + skipped);
        end_line(listing);
    }
    buf_free(&steps);
}

static void compare_order(struct listing *listing, const struct policy *before, const struct policy *now)
{
    const struct type_policy *last = NULL;
    for (const struct type_policy *type = now->types; type < now->types + now->type_count; type++) {
        const struct type_policy *was = policy_type(before, bytes_of(type->name));
        if (was == NULL || !type_has_topic(was) || !type_has_topic(type))
            continue;
        if (last != NULL && was < last) {
            buf_add_text(&listing->line, "changes the order in which job types are matched");
            end_line(listing);
        }
        last = was;
    }
}

void differences_add(struct arena *arena, struct sentences *out, const struct shape *before, const struct policy *now)
{
    struct listing listing = {arena, out, {0}};
    const struct policy *old = &before->policy;
    for (const struct type_policy *type = now->types; type < now->types + now->type_count; type++) {
        const struct type_policy *was = policy_type(old, bytes_of(type->name));
        if (was != NULL) {
            compare_type(&listing, was, type);
        } else {
            begin_line(&listing, "adds", type);
            end_line(&listing);
        }
    }
    for (const struct type_policy *was = old->types; was < old->types + old->type_count; was++) {
        if (policy_type(now, bytes_of(was->name)) == NULL) {
            begin_line(&listing, "removes", was);
            end_line(&listing);
        }
    }
    for (size_t i = 0; i < before->workflow_count; i++)
        compare_steps(&listing, before->steps[i], now);
    compare_order(&listing, old, now);
    if (old->decodes != now->decodes) {
        buf_printf(&listing.line, "%s `schema_registry`", now->decodes ? "adds" : "removes");
        end_line(&listing);
    }
    buf_free(&listing.line);
}
