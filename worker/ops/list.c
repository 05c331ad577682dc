/* Looking at dead letters and review items: the summary, the list, and one in full. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/digest.h"
#include "ops/mask.h"
#include "ops/search.h"
#include "ops/view.h"

struct group {
    struct table_entry by_kind;
    struct bytes type, error;
    enum reason reason;
    int64_t count, unknown, oldest, newest;
    uint64_t example;
};

struct summary {
    const struct policy *policy;
    struct table by_kind;
    struct group **groups;
    size_t count, capacity;
    uint64_t seed;
    struct buf folded;
};

/* NULL if there is none and no room for one. */
static struct group *find_group(struct summary *summary, struct group kind, bool always)
{
    uint64_t hash = digest_fast(kind.error, digest_fast(kind.type, summary->seed + kind.reason));
    for (struct table_entry *found = NULL; (found = table_find(&summary->by_kind, hash, found)) != NULL;) {
        struct group *group = CONTAINER_OF(found, struct group, by_kind);
        if (group->reason == kind.reason && bytes_equal(group->type, kind.type) &&
            bytes_equal(group->error, kind.error))
            return group;
    }
    if (summary->count >= OPS_GROUPS_MAX && !always)
        return NULL;
    struct group *group = xmalloc(sizeof *group);
    *group = kind;
    group->type = bytes_copy(kind.type);
    group->error = bytes_copy(kind.error);
    table_add(&summary->by_kind, &group->by_kind, hash);
    summary->groups = xgrow(summary->groups, summary->count, &summary->capacity, sizeof(struct group *));
    summary->groups[summary->count++] = group;
    return group;
}

static bool count_entry(const struct entry *entry, void *user)
{
    struct summary *summary = user;
    const struct envelope *envelope = &entry->envelope;
    buf_clear(&summary->folded);
    mask_particulars(&summary->folded, envelope->error);
    struct group kind = {.type = envelope->type,
                         .error = buf_bytes(&summary->folded),
                         .reason = envelope->reason,
                         .oldest = NEVER,
                         .example = envelope->entry};
    struct group *group = find_group(summary, kind, false);
    if (group == NULL) {
        kind.error = bytes_of("(other errors)");
        if (policy_type(summary->policy, kind.type) == NULL)
            kind.type = bytes_of("");
        group = find_group(summary, kind, true);
    }
    group->count++;
    group->unknown += envelope->unknown;
    group->oldest = min64(group->oldest, entry->time);
    group->newest = max64(group->newest, entry->time);
    return true;
}

static json_t *take_group(struct group *group)
{
    json_t *view = json_object();
    field_set_bytes(view, "job", group->type);
    field_set_text(view, "reason", reason_name(group->reason));
    field_set_bytes(view, "error", group->error);
    field_set_int(view, "count", group->count);
    field_set_int(view, "unknown", group->unknown);
    field_set_time(view, "oldest", group->oldest);
    field_set_time(view, "newest", group->newest);
    field_set_text(view, "example", entry_name(group->example).text);
    bytes_free(&group->type);
    bytes_free(&group->error);
    free(group);
    return view;
}

enum penstock_status ops_summary(struct ops *ops, const struct ops_filter *filter, json_t **out,
                                 struct penstock_error *error)
{
    struct summary summary = {.policy = &ops->config->policy, .seed = (uint64_t)clock_wall_ms()};
    struct ledger ledger;
    enum penstock_status status = search_prepare(ops, &ledger, error);
    if (status == PENSTOCK_OK)
        status = search_run(ops, &ledger, (struct search){filter, false, count_entry, &summary}, error);
    ledger_free(&ledger);

    json_t *result = json_pack("{sssis[]}", "queue", ops_queue_name(filter->queue), "open", 0, "groups");
    json_t *groups = json_object_get(result, "groups");
    for (size_t i = 0; i < summary.count; i++) {
        field_add_int(result, "open", summary.groups[i]->count);
        json_array_append_new(groups, take_group(summary.groups[i]));
    }
    fields_sort(groups, "count");
    free(summary.groups);
    table_free(&summary.by_kind);
    buf_free(&summary.folded);
    return ops_return(status, result, out);
}

struct listing {
    const struct config *config;
    struct ledger ledger;
    enum ops_detail detail;
    int64_t left;
    bool (*each)(json_t *entry, void *user);
    void *user;
};

static bool list_entry(const struct entry *entry, void *user)
{
    struct listing *listing = user;
    json_t *view = view_entry(listing->config, &listing->ledger, entry, listing->detail);
    bool more = listing->each(view, listing->user);
    json_decref(view);
    return more && --listing->left != 0;
}

enum penstock_status ops_list(struct ops *ops, const struct ops_filter *filter, enum ops_detail detail,
                              bool (*each)(json_t *entry, void *user), void *user, struct penstock_error *error)
{
    struct listing listing = {
        .config = ops->config, .detail = detail, .left = filter->limit, .each = each, .user = user};
    enum penstock_status status = search_prepare(ops, &listing.ledger, error);
    if (status == PENSTOCK_OK)
        status = search_run(ops, &listing.ledger, (struct search){filter, false, list_entry, &listing}, error);
    ledger_free(&listing.ledger);
    return status;
}

static bool keep_entry(json_t *entry, void *kept)
{
    *(json_t **)kept = json_incref(entry);
    return false;
}

enum penstock_status ops_show(struct ops *ops, enum own_topic queue, const char *entry, enum ops_detail detail,
                              json_t **out, struct penstock_error *error)
{
    uint64_t name = 0;
    if (entry_name_read(entry, &name, error) != PENSTOCK_OK)
        return PENSTOCK_ECONFIG;
    json_t *view = NULL;
    struct ops_filter filter = {.queue = queue, .entries = &entry, .entry_count = 1};
    struct listing listing = {.config = ops->config, .detail = detail, .each = keep_entry, .user = &view};
    enum penstock_status status = search_prepare(ops, &listing.ledger, error);
    if (status == PENSTOCK_OK)
        status = search_run(ops, &listing.ledger, (struct search){&filter, true, list_entry, &listing}, error);
    if (status == PENSTOCK_OK && view != NULL) {
        field_set_flag(view, "open", !(marks_get(&listing.ledger.marks, name) & MARK_CLOSED));
        status = ledger_add_decision(&listing.ledger, ops, name, view, error);
    }
    ledger_free(&listing.ledger);
    return ops_return(status, view, out);
}
