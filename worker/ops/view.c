#include "ops/view.h"

#include <strings.h>

#include "base/clock.h"
#include "ops/mask.h"
#include "ops/vet.h"

const char *view_reason(enum reason reason)
{
    static const char *const sentences[REASONS] = {
        [REASON_NONE] = "",
        [REASON_ATTEMPTS] = "It used all the attempts that retry.max_attempts allows.",
        [REASON_DEADLINE] = "Its time ran out: timeouts.total, or a deadline of its own.",
        [REASON_QUEUE_TIMEOUT] = "It waited longer than timeouts.queue to start.",
        [REASON_FAILED] = "The handler said that it will not work unchanged.",
        [REASON_DENIED] = "The receiver refused our credentials, credit or certificate.",
        [REASON_INVALID] = "It could not be read as a job.",
        [REASON_UNMATCHED] = "No job type matched it.",
        [REASON_CRASHES] = "Its worker died twice while running nothing else.",
        [REASON_REVIEW_TIMEOUT] = "Nobody answered within its time limit.",
        [REASON_UNKNOWN] = "An attempt may have taken effect, and penstock could not find out.",
        [REASON_CONFLICT] = "Another job has the same id and a different payload. This one has not run.",
        [REASON_ASKED] = "The handler asked for a person.",
        [REASON_APPROVAL] = "Its workflow run waits for an approval.",
        [REASON_EVENT] = "Its workflow run waits for an outside event.",
        [REASON_SKIP] = "Its job type's handler is `skip`.",
        [REASON_DROP_AFTER] = "It waited longer than drop_after.",
    };
    return sentences[reason];
}

void view_set_key(json_t *object, const struct policy *policy, struct bytes type, struct bytes tenant, struct bytes id)
{
    unsigned char key[OPERATION_KEY_SIZE];
    operation_key(policy->name, type, tenant, id, key);
    struct buf hex = {0};
    buf_add_hex(&hex, (struct bytes){(const char *)key, sizeof key});
    field_set_text(object, "idempotency_key", hex.data);
    buf_free(&hex);
}

static bool is_secret(const struct config_admin *admin, struct bytes header)
{
    for (size_t i = 0; i < admin->mask_header_count; i++)
        if (strlen(admin->mask_headers[i]) == header.size &&
            strncasecmp(admin->mask_headers[i], header.data, header.size) == 0)
            return true;
    return false;
}

/* True if it masked anything. */
static bool set_masked(json_t *object, const char *name, struct bytes value, const struct config_admin *admin)
{
    struct buf shown = {0};
    bool masked = mask_json(&shown, value, admin->mask_json, admin->mask_json_count);
    field_set_bytes(object, name, masked ? buf_bytes(&shown) : value);
    buf_free(&shown);
    return masked;
}

static void add_payload(json_t *view, const struct message *job, const struct config_admin *admin)
{
    bool masked = set_masked(view, "key", job->key, admin);
    masked |= set_masked(view, "value", job->value, admin);
    json_t *headers = json_array();
    for (size_t i = 0; i < job->header_count; i++) {
        json_t *header = json_object();
        bool secret = is_secret(admin, job->headers[i].name);
        field_set_bytes(header, "name", job->headers[i].name);
        field_set_bytes(header, "value", secret ? bytes_of(MASK) : job->headers[i].value);
        json_array_append_new(headers, header);
        masked |= secret;
    }
    json_object_set_new(view, "headers", headers);
    field_set_flag(view, "masked", masked);
}

static void add_actions(json_t *view, const struct policy *policy, const struct entry *entry, bool undecided)
{
    json_t *actions = json_array();
    struct vetting vetting = {0};
    for (struct ops_request request = {0}; undecided && request.action < OPS_ACTIONS; request.action++)
        if ((request.action <= OPS_DISCARD) == (entry->place.queue == TOPIC_DEAD) &&
            vet(&vetting, policy, &request, entry, clock_wall_ms()))
            json_array_append_new(actions, json_string(ops_action_name(request.action)));
    vetting_free(&vetting);
    json_object_set_new(view, "actions", actions);
}

json_t *view_entry(const struct config *config, const struct ledger *ledger, const struct entry *entry,
                   enum ops_detail detail)
{
    const struct envelope *envelope = &entry->envelope;
    const struct type_policy *type = policy_type(&config->policy, envelope->type);
    json_t *view = json_object();
    field_set_text(view, "entry", entry_name(envelope->entry).text);
    field_set_text(view, "queue", ops_queue_name(entry->place.queue));
    field_set_bytes(view, "job", envelope->type);
    if (type != NULL && type->workflow != NULL)
        field_set_text(view, "workflow", type->workflow->name);
    field_set_bytes(view, "tenant", envelope->tenant);
    field_set_bytes(view, "id", envelope->id);
    field_set_text(view, "reason", reason_name(envelope->reason));
    field_set_text(view, "applied", envelope->unknown ? "unknown" : "no");
    field_set_bytes(view, "error", envelope->error);
    field_set_int(view, "attempts", envelope->attempts);
    field_set_time(view, "at", entry->time);
    field_set_time(view, "expires", envelope->expires);
    if (envelope->type.size > 0 && envelope->tenant.size > 0 && envelope->id.size > 0)
        view_set_key(view, &config->policy, envelope->type, envelope->tenant, envelope->id);
    field_set_bytes(view, "topic", envelope->topic);
    field_set_int(view, "partition", envelope->partition);
    field_set_int(view, "offset", envelope->offset);
    field_set_time(view, "timestamp", envelope->timestamp);
    if (ledger_unapplied(ledger, envelope->entry) != NULL)
        field_set_flag(view, "deciding", true);
    if (detail == OPS_BRIEF)
        return view;

    struct record record = {0};
    if (record_unpack(envelope->record, &record)) {
        field_set_int(view, "redrives", record.redrives);
        field_set_time(view, "first_attempt", record.first);
    }
    field_set_text(view, "why", view_reason(envelope->reason));
    add_actions(view, &config->policy, entry, ledger_winner(ledger, envelope->entry) < 0);
    static const struct config_admin no_masks;
    add_payload(view, &entry->job, detail == OPS_UNMASKED ? &no_masks : &config->admin);
    return view;
}
