#include "ops/vet.h"

#include <inttypes.h>

#include "base/text.h"
#include "ops/audit.h"

static const char *const action_names[OPS_ACTIONS] = {"redrive",  "discard", "done",    "retry",
                                                      "rejected", "recheck", "approved"};

const char *ops_action_name(enum ops_action action)
{
    return action_names[action];
}

enum ops_action ops_action_named(const char *name)
{
    enum ops_action action = 0;
    while (action < OPS_ACTIONS && strcmp(action_names[action], name) != 0)
        action++;
    return action;
}

static bool refuse(struct vetting *vetting, const char *why)
{
    error_set(&vetting->why, PENSTOCK_EFAILED, "%s", why);
    return false;
}

static bool runs_again(enum ops_action action)
{
    return action == OPS_REDRIVE || action == OPS_RETRY;
}

static bool reads_topic(const struct type_policy *type, struct bytes topic)
{
    return type->topic != NULL && bytes_is(topic, type->topic);
}

/* As a worker would choose today. One that penstock fed, and no topic, keeps its type. */
static const struct type_policy *match(const struct policy *policy, const struct entry *entry,
                                       const struct message *job, struct buf *scratch)
{
    const struct type_policy *named = policy_type(policy, entry->envelope.type);
    if (named != NULL && (!reads_topic(named, entry->envelope.topic) || named->workflow != NULL))
        return named;
    for (const struct type_policy *type = policy->types; type < policy->types + policy->type_count; type++)
        if (reads_topic(type, entry->envelope.topic) && message_matches(job, type, scratch))
            return type;
    return NULL;
}

/* Leaves `out` as it is if the record does not say. Returns NULL, or why `out` is still empty. */
static const char *reread(struct buf *out, const struct message *job, struct selector selector, struct buf *scratch)
{
    struct bytes text = {0};
    const char *cause = selector.kind != SELECT_DEFAULT ? message_select(job, selector, scratch, &text) : NULL;
    if (cause == NULL && text.size > 0) {
        buf_clear(out);
        buf_add_bytes(out, text);
    }
    return out->size == 0 ? cause : NULL;
}

static void put(struct buf *out, struct bytes text)
{
    buf_clear(out);
    buf_add_bytes(out, text);
}

static bool lacks(struct vetting *vetting, const char *what, const char *cause)
{
    error_set(&vetting->why, PENSTOCK_EFAILED, "it still has no %s (%s); give one with --set-%s, or a new --payload",
              what, cause, what);
    return false;
}

/* An invalid or unmatched record is read again, as corrected and under today's configuration. */
static bool identify(struct vetting *vetting, const struct policy *policy, const struct ops_request *request,
                     const struct entry *entry, struct buf *scratch)
{
    const struct envelope *envelope = &entry->envelope;
    struct message job = entry->job;
    if (request->payload.data != NULL)
        job.value = request->payload;
    const struct type_policy *type = match(policy, entry, &job, scratch);
    if (type == NULL)
        return refuse(vetting, "no job type matches it; change a `when` in the configuration, or give a new --payload");
    put(&vetting->type, bytes_of(type->name));
    if (!reads_topic(type, envelope->topic))
        return true;
    const char *cause = request->tenant.data == NULL ? reread(&vetting->tenant, &job, type->tenant, scratch) : NULL;
    if (cause != NULL)
        return lacks(vetting, "tenant", cause);
    cause = request->id.data == NULL ? reread(&vetting->id, &job, type->id, scratch) : NULL;
    if (cause != NULL)
        return lacks(vetting, "id", cause);
    if (vetting->tenant.size == 0 && type->tenant.kind == SELECT_DEFAULT)
        buf_add_text(&vetting->tenant, DEFAULT_TENANT);
    if (vetting->id.size == 0 && type->id.kind == SELECT_DEFAULT)
        buf_printf(&vetting->id, "%s:%" PRId64 ":%" PRId64 ":%" PRId64, type->topic, envelope->partition,
                   envelope->offset, envelope->timestamp);
    return true;
}

static bool vet_unread(struct vetting *vetting, const struct policy *policy, const struct ops_request *request,
                       const struct entry *entry)
{
    struct buf scratch = {0};
    bool identified = identify(vetting, policy, request, entry, &scratch);
    buf_free(&scratch);
    if (!identified)
        return false;
    vetting->renamed = true;
    if (vetting->id.size == 0 || vetting->id.size > ID_MAX)
        return lacks(vetting, "id", "it is empty or too long");
    if (vetting->tenant.size == 0 || vetting->tenant.size > ID_MAX)
        return lacks(vetting, "tenant", "it is empty or too long");
    return true;
}

static bool vet_run(struct vetting *vetting, const struct policy *policy, const struct ops_request *request,
                    const struct entry *entry)
{
    const struct envelope *envelope = &entry->envelope;
    put(&vetting->type, envelope->type);
    put(&vetting->tenant, request->tenant.data != NULL ? request->tenant : envelope->tenant);
    put(&vetting->id, request->id.data != NULL ? request->id : envelope->id);
    bool stray = entry_is_stray(entry);
    if (stray && (envelope->reason == REASON_INVALID || envelope->reason == REASON_UNMATCHED))
        return vet_unread(vetting, policy, request, entry);
    const struct type_policy *type = policy_type(policy, envelope->type);
    if (type == NULL)
        return refuse(vetting, "its job type is not in this configuration");
    vetting->renamed = !bytes_equal(buf_bytes(&vetting->tenant), envelope->tenant) ||
                       !bytes_equal(buf_bytes(&vetting->id), envelope->id);
    if (!vetting->renamed)
        return !stray || refuse(vetting, "another job with a different payload has its id, so it can run only under a "
                                         "new one; give it with --set-id");
    if (type->workflow != NULL && type != type->workflow->first)
        return refuse(vetting, "it is a step of a workflow run, whose id and tenant cannot change");
    if (!stray && envelope->unknown && request->action == OPS_REDRIVE)
        return refuse(vetting, "it may have taken effect, and under a new id or tenant it could do so twice; redrive "
                               "it as it is, so that it is settled first");
    return true;
}

static bool vet_action(struct vetting *vetting, const struct policy *policy, const struct ops_request *request,
                       const struct entry *entry)
{
    enum ops_action action = request->action;
    const struct type_policy *type = policy_type(policy, entry->envelope.type);
    enum type_kind kind = type != NULL && !entry_is_stray(entry) ? type->kind : TYPE_CALL;
    if (action == OPS_DISCARD || action == OPS_REJECTED)
        return true;
    if (entry->foreign)
        return refuse(vetting, "this release cannot read its headers");
    if (action == OPS_REDRIVE)
        return vet_run(vetting, policy, request, entry);
    if (kind == TYPE_APPROVAL)
        return action == OPS_APPROVED ||
               refuse(vetting, "it waits for an approval: resolve it as approved or rejected");
    if (kind == TYPE_EVENT)
        return action == OPS_DONE || refuse(vetting, "it waits for an event: resolve it as done or rejected");
    if (action == OPS_APPROVED)
        return refuse(vetting, "it is not an approval: resolve it as done, retry, rejected or recheck");
    if (action == OPS_RECHECK && (entry_is_stray(entry) || !entry->envelope.unknown))
        return refuse(vetting, "no attempt of it is in doubt, so there is nothing to ask the reconciler");
    if (action == OPS_RECHECK && (type == NULL || !type->reconciles))
        return refuse(vetting, "its job type has no reconciler to ask");
    return action != OPS_RETRY || vet_run(vetting, policy, request, entry);
}

bool vet(struct vetting *vetting, const struct policy *policy, const struct ops_request *request,
         const struct entry *entry, int64_t now)
{
    vetting->renamed = false;
    if (entry->place.queue == TOPIC_REVIEW && entry->envelope.expires != 0 && now >= entry->envelope.expires) {
        struct buf time = {0};
        text_add_time(&time, entry->envelope.expires);
        error_set(&vetting->why, PENSTOCK_EFAILED, "its time limit passed at %s", time.data);
        buf_free(&time);
        vetting->code = "late";
    } else {
        vetting->code = vet_action(vetting, policy, request, entry) ? NULL : "unsuitable";
    }
    return vetting->code == NULL;
}

void vetting_free(struct vetting *vetting)
{
    buf_free(&vetting->type);
    buf_free(&vetting->tenant);
    buf_free(&vetting->id);
}

static void set_target(json_t *decision, struct bytes type, struct bytes tenant, struct bytes id)
{
    json_t *to = json_object();
    field_set_bytes(to, "job", type);
    field_set_bytes(to, "tenant", tenant);
    field_set_bytes(to, "id", id);
    json_object_set_new(decision, "to", to);
}

json_t *vet_decision(const struct vetting *vetting, const struct ops_request *request, const struct entry *entry,
                     int64_t now)
{
    json_t *decision = audit_new(ops_action_name(request->action), entry, request->actor, now);
    if (vetting->renamed)
        set_target(decision, buf_bytes(&vetting->type), buf_bytes(&vetting->tenant), buf_bytes(&vetting->id));
    if (request->action == OPS_DISCARD || (entry_is_stray(entry) && !runs_again(request->action)))
        field_set_flag(decision, "applied", true);
    return decision;
}

json_t *vet_timeout(const struct policy *policy, const struct entry *entry, int64_t now)
{
    static const char *const outcomes[] = {[TIMEOUT_DEAD] = "dead",
                                           [TIMEOUT_ESCALATE] = "escalate",
                                           [TIMEOUT_REJECT] = "reject",
                                           [TIMEOUT_REVIEW] = "review"};
    const struct type_policy *type = policy_type(policy, entry->envelope.type);
    enum on_timeout outcome = type != NULL ? type->on_timeout : TIMEOUT_DEAD;
    json_t *decision = audit_new("timeout", entry, (struct ops_actor){.name = "penstock"}, now);
    field_set_text(decision, "outcome", outcomes[outcome]);
    if (outcome == TIMEOUT_ESCALATE)
        set_target(decision, bytes_of(type->escalate->name), entry->envelope.tenant, entry->envelope.id);
    return decision;
}
