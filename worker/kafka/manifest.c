/* The manifest's records, and its job types. */
#include "kafka/manifest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "config/config.h"

#define TYPES_PREFIX "manifest/types/"

enum penstock_status manifest_read(const struct manifest *manifest, const char *prefix, json_t **out,
                                   struct penstock_error *error)
{
    *out = NULL;
    const struct state_entry *entry = state_next(manifest->state, prefix, NULL);
    if (entry == NULL)
        return PENSTOCK_OK;
    json_t *value = json_loadb(entry->value.data, entry->value.size, 0, NULL);
    if (json_integer_value(json_object_get(value, "format")) == 1) {
        *out = value;
        return PENSTOCK_OK;
    }
    json_decref(value);
    return error_set(error, PENSTOCK_ECONFIG,
                     "the record at offset %" PRId64 " of topic %s was written by a later release, or is damaged",
                     entry->offset, manifest->config->policy.topics[TOPIC_STATE]);
}

enum penstock_status manifest_write(const struct manifest *manifest, const char *prefix, const char *name,
                                    json_t *value, struct penstock_error *error)
{
    json_t *record = json_pack("{s:i,s:o}", "format", 1, name, value);
    char *text = json_dumps(record, JSON_COMPACT);
    assert(text != NULL);
    struct buf key = {0};
    buf_printf(&key, "%s%016" PRIx64, prefix, manifest->writer);
    enum penstock_status status = state_put(manifest->state, manifest->kafka, buf_bytes(&key), bytes_of(text), error);
    if (status == PENSTOCK_OK)
        status = state_refresh(manifest->state, manifest->kafka, error);
    if (status == PENSTOCK_OK && state_get(manifest->state, buf_bytes(&key)).data == NULL)
        status = error_set(error, PENSTOCK_EFAILED, "cannot read back what was just written to topic %s",
                           manifest->config->policy.topics[TOPIC_STATE]);
    buf_free(&key);
    free(text);
    json_decref(record);
    return status;
}

static json_t *describe_selector(struct selector selector)
{
    if (selector.kind == SELECT_HEADER || selector.kind == SELECT_JSON)
        return json_sprintf("%s:%s", selector.kind == SELECT_HEADER ? "header" : "json", selector.name);
    return json_string(selector.kind == SELECT_KEY ? "key" : "the default");
}

static json_t *describe_types(const struct policy *policy)
{
    json_t *types = json_object();
    for (const struct type_policy *type = policy->types; type < policy->types + policy->type_count; type++) {
        json_object_set_new(types, type->name,
                            json_pack("{s:s,s:o,s:o}", "topic", type->topic != NULL ? type->topic : "no topic", "id",
                                      describe_selector(type->id), "tenant", describe_selector(type->tenant)));
    }
    return types;
}

static const char *text_of(const json_t *type, const char *field)
{
    const char *text = json_string_value(json_object_get(type, field));
    return text != NULL ? text : "";
}

/* Whether the job type `name` changed in a dangerous way; if so, says how. */
static bool is_changed(const char *name, const json_t *was, const json_t *now, struct penstock_error *how)
{
    static const char *const fields[] = {"topic", "id", "tenant"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        if (strcmp(text_of(was, fields[i]), text_of(now, fields[i])) == 0)
            continue;
        error_set(how, PENSTOCK_ECONFIG, "the `%s` of job type %s changed from %s to %s: %s", fields[i], name,
                  text_of(was, fields[i]), text_of(now, fields[i]),
                  i == 0 ? "unfinished jobs in the old topic would be stranded, and copies in the new could run again"
                         : "jobs would get new idempotency keys, so those that are read again could run again");
        return true;
    }
    return false;
}

/* Whether a new job type has the topic of `name`, which is gone. */
static bool is_renamed(const char *name, const json_t *recorded, json_t *current, struct penstock_error *how)
{
    const char *topic = text_of(json_object_get(recorded, name), "topic");
    const char *other = NULL;
    json_t *type = NULL;
    json_object_foreach (current, other, type) {
        if (json_object_get(recorded, other) != NULL || strcmp(text_of(type, "topic"), topic) != 0)
            continue;
        error_set(how, PENSTOCK_ECONFIG,
                  "job type %s seems to have been renamed to %s: jobs would get new idempotency keys, so those that "
                  "are read again could run again, and those that wait under the old name would be stranded",
                  name, other);
        return true;
    }
    return false;
}

/* Adds to `current` the recorded job types that are merely gone, so that a rename in two steps is noticed too. */
static enum penstock_status merge_types(const struct manifest *manifest, json_t *recorded, json_t *current,
                                        struct penstock_error *error)
{
    const char *name = NULL;
    json_t *was = NULL;
    json_object_foreach (recorded, name, was) {
        struct penstock_error how;
        const json_t *now = json_object_get(current, name);
        if (now != NULL ? is_changed(name, was, now, &how) : is_renamed(name, recorded, current, &how)) {
            if (!manifest->accept_changes)
                return error_set(error, PENSTOCK_ECONFIG, "%s. Undo the change, or go on with `run --accept-changes`",
                                 how.message);
            log_printf(manifest->log, PENSTOCK_WARNING, "accepted: %s", how.message);
        } else if (now == NULL) {
            json_object_set(current, name, was);
        }
    }
    return PENSTOCK_OK;
}

static int64_t last_generation(const struct state *state)
{
    int64_t last = 0;
    const struct state_entry *entry = NULL;
    while ((entry = state_next(state, TYPES_PREFIX, entry)) != NULL)
        last = max64(last, min64(strtoll(entry->key.data + strlen(TYPES_PREFIX), NULL, 10), NEVER));
    return last;
}

enum penstock_status manifest_agree_types(const struct manifest *manifest, bool record, struct penstock_error *error)
{
    enum penstock_status status = PENSTOCK_OK;
    for (bool agreed = !record && manifest->accept_changes; status == PENSTOCK_OK && !agreed;) {
        int64_t generation = last_generation(manifest->state);
        char prefix[64];
        (void)snprintf(prefix, sizeof prefix, TYPES_PREFIX "%" PRId64 "/", generation);
        json_t *last = NULL;
        json_t *current = describe_types(&manifest->config->policy);
        status = manifest_read(manifest, prefix, &last, error);
        json_t *recorded = json_object_get(last, "types");
        if (status == PENSTOCK_OK)
            status = merge_types(manifest, recorded, current, error);
        agreed = !record || json_equal(recorded, current);
        (void)snprintf(prefix, sizeof prefix, TYPES_PREFIX "%" PRId64 "/", generation + 1);
        if (status == PENSTOCK_OK && !agreed)
            status = manifest_write(manifest, prefix, "types", json_incref(current), error);
        json_decref(current);
        json_decref(last);
    }
    return status;
}
