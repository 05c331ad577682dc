/* The routes about live limits. */
#include "admin/parameters.h"
#include "base/arena.h"
#include "json/limits_json.h"

#define PAGE_DEFAULT 100
#define PAGE_MAX 1000

enum penstock_status api_get_limits(struct api_call *call)
{
    int64_t most = parameter_count(call, "limit"), before = parameter_count(call, "before");
    const struct limit_query query = {.kind = parameter_text(call, "kind"),
                                      .name = parameter_text(call, "name"),
                                      .search = parameter_text(call, "search"),
                                      .before = before > 0 ? before : NEVER,
                                      .most = most > 0 ? min64(most, PAGE_MAX) : PAGE_DEFAULT};
    if (call->wrong)
        return PENSTOCK_ECONFIG;
    struct limit_views views;
    enum penstock_status status = ops_limits(call->ops, &query, &views, &call->error);
    if (status == PENSTOCK_OK)
        limit_views_json_set(call->answer = json_object(), &views);
    return status;
}

/* NULL if a change has no such member. */
static struct bytes *text_member(struct limit_change *change, const char *name)
{
    for (enum live_field field = 0; field < LIVE_FIELDS; field++)
        if (strcmp(name, live_field_name(field)) == 0)
            return &change->values[field];
    return strcmp(name, "kind") == 0   ? &change->kind
           : strcmp(name, "name") == 0 ? &change->name
           : strcmp(name, "for") == 0  ? &change->duration
                                       : NULL;
}

/* Returns what is wrong with the member, or NULL. A number becomes its text, which is checked as the command's is. */
static const char *read_member(struct arena *arena, const char *name, const json_t *value, struct limit_change *change)
{
    if (strcmp(name, "clear") == 0) {
        change->clear = json_is_true(value);
        return json_is_boolean(value) ? NULL : "must be true or false";
    }
    struct bytes *text = text_member(change, name);
    if (text == NULL)
        return "is not one of kind, name, concurrency, rate, weight, for and clear";
    if (json_is_string(value)) {
        *text = (struct bytes){json_string_value(value), json_string_length(value)};
    } else if (json_is_number(value)) {
        char *written = or_abort(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
        arena_own(arena, written, free);
        *text = bytes_of(written);
    }
    return text->data != NULL ? NULL : "must be a string or a number";
}

/* `place` begins the error. */
static bool read_change(struct api_call *call, struct arena *arena, json_t *object, const char *place,
                        struct limit_change *change)
{
    if (!json_is_object(object))
        return error_refuse(&call->error, "%sthis must be an object", place);
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        const char *name = json_object_iter_key(at);
        if (object == call->parameters && strcmp(name, "note") == 0)
            continue;
        const char *cause = read_member(arena, name, json_object_iter_value(at), change);
        if (cause != NULL)
            return error_refuse(&call->error, "%s`%.*s` %s", place, NAME_SHOWN_MAX, name, cause);
    }
    return true;
}

/* NULL, with the error set, if they are wrong. */
static struct limit_change *read_changes(struct api_call *call, struct arena *arena, size_t *count)
{
    json_t *list = json_object_get(call->parameters, "limits");
    *count = list != NULL ? json_array_size(list) : 1;
    struct limit_change *changes = arena_alloc(arena, *count, sizeof *changes);
    if (list == NULL)
        return read_change(call, arena, call->parameters, "", changes) ? changes : NULL;
    size_t others = json_object_size(call->parameters) - 1 - (json_object_get(call->parameters, "note") != NULL);
    bool good = (json_is_array(list) && others == 0) ||
                error_refuse(&call->error, "`limits` must be a list, with nothing beside it but `note`");
    for (size_t i = 0; i < *count && good; i++)
        good = read_change(call, arena, json_array_get(list, i), arena_printf(arena, "limits[%zu]: ", i), &changes[i]);
    return good ? changes : NULL;
}

enum penstock_status api_post_limits(struct api_call *call)
{
    struct ops_actor actor = parameter_actor(call);
    if (call->wrong)
        return PENSTOCK_ECONFIG;
    struct arena *arena = arena_new();
    struct limit_result result;
    size_t count = 0;
    const struct limit_change *changes = read_changes(call, arena, &count);
    enum penstock_status status =
        changes == NULL ? PENSTOCK_ECONFIG : ops_change_limits(call->ops, changes, count, actor, &result, &call->error);
    if (status == PENSTOCK_OK)
        call->answer = limit_result_json(&result);
    arena_free(arena);
    return status;
}
