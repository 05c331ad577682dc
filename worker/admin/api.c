#include "admin/api.h"

#include <microhttpd.h>

#include "admin/api_enqueue.h"
#include "admin/parameters.h"
#include "base/json_scan.h"
#include "base/text.h"
#include "ops/stored/fields.h"

#define NOT_AN_OBJECT "the body is not a JSON object with each name once"
/* Parsed into a tree, JSON takes up to a hundred times its size, so a body's values are counted first. It may have a
 * few, and beyond those one string for each NAME_BYTES of its size, which is room for a long list of `entries`. */
#define NAME_BYTES 19 /* Of an entry's name, with its quotes and its comma. */
#define OTHER_VALUES_MAX 64

/* A "*" stands for one part of the path, which goes to *item. */
static bool path_matches(const char *pattern, const char *path, struct bytes *item)
{
    size_t fixed = strcspn(pattern, "*");
    if (strncmp(pattern, path, fixed) != 0 || pattern[fixed] == '\0')
        return strcmp(pattern, path) == 0;
    *item = (struct bytes){path + fixed, strcspn(path + fixed, "/")};
    return strcmp(pattern + fixed + 1, item->data + item->size) == 0;
}

static unsigned find_route(const struct request *request, struct api_call *call)
{
    unsigned status = MHD_HTTP_NOT_FOUND;
    for (const struct api_route *route = api_routes; route < api_routes + api_route_count; route++) {
        if (!path_matches(route->path, request->path + strlen(API_PREFIX), &call->item))
            continue;
        status = MHD_HTTP_METHOD_NOT_ALLOWED;
        if (strcmp(request->method, route->method) == 0) {
            call->route = route;
            return MHD_HTTP_OK;
        }
    }
    error_set(&call->error, PENSTOCK_ECONFIG, status == MHD_HTTP_NOT_FOUND ? "no such route" : "not with this method");
    return status;
}

unsigned api_admit(const struct request *request, struct api_call *call)
{
    call->request = request;
    call->config = request->config;
    unsigned status = access_identify(request, &call->visitor, &call->error);
    if (status == MHD_HTTP_OK)
        status = find_route(request, call);
    if (status != MHD_HTTP_OK)
        return status;
    const struct api_route *route = call->route;
    bool as_producer = route->producers != NULL && call->visitor.role == ROLE_PRODUCER;
    status = access_check_role(&call->visitor, as_producer ? ROLE_PRODUCER : route->role, &call->error);
    return status != MHD_HTTP_OK ? status : access_check_body(request, route->raw_body != NULL, &call->error);
}

/* An id may hold any byte, so the strings are not checked for UTF-8. They are never written out again as JSON. */
static enum MHD_Result add_from_query(void *user, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                      const char *value, size_t value_size)
{
    (void)kind, (void)name_size;
    json_object_set_new_nocheck(user, name, json_stringn_nocheck(value != NULL ? value : "", value_size));
    return MHD_YES;
}

/* What can be told of a body without building it. */
struct census {
    size_t values, strings;
    bool is_small; /* Then the values inside its `output` are not counted. */
    /* These say how long a decision may take: it is paced, it names its entries, and it names more than 100. */
    bool has_rate, names_some, names_many;
};

static bool count_value(void *user, struct bytes pointer)
{
    struct census *census = user;
    census->values += !(census->is_small && bytes_take_prefix(&(struct bytes){pointer.data, pointer.size}, "/output/"));
    census->has_rate |= bytes_is(pointer, "/rate");
    census->names_some |= bytes_is(pointer, "/entries") || bytes_is(pointer, "/id");
    census->names_many |= bytes_is(pointer, "/entries/100");
    return false;
}

static void count_string(void *census, struct bytes pointer, struct bytes quoted)
{
    (void)pointer, (void)quoted;
    ((struct census *)census)->strings++;
}

static bool is_true(struct bytes body, const char *pointer)
{
    struct buf value = {0};
    bool set = json_scan_field(body, pointer, &value) == NULL && bytes_is(buf_bytes(&value), "true");
    buf_free(&value);
    return set;
}

static enum desk_kind desk_for(const struct api_call *call, struct census census)
{
    if (call->route->desk != DESK_BULK)
        return call->route->desk;
    bool dry_run = is_true(call->body, "/dry_run");
    if (!dry_run && is_true(call->body, "/background"))
        return DESK_ENTRIES;
    if (!dry_run && (census.has_rate || json_object_get(call->parameters, "rate") != NULL))
        return DESK_PACED;
    return census.names_some && !census.names_many ? DESK_ENTRIES : DESK_BULK;
}

static bool has_parameters_in_body(const struct api_call *call)
{
    return call->route->raw_body == NULL && call->body.size > 0;
}

static bool take_census(struct api_call *call, struct census *census)
{
    struct bytes body = call->body;
    if (!json_scan_valid(body))
        return error_refuse(&call->error, NOT_AN_OBJECT);
    json_scan_each(body, (struct json_visitor){count_value, NULL, count_string, census});
    size_t names = (size_t)min64((int64_t)census->strings, (int64_t)body.size / NAME_BYTES);
    return census->values <= names + OTHER_VALUES_MAX + call->route->more_values ||
           error_refuse(&call->error, "the body has more values than any route takes");
}

bool api_read(const struct request *request, struct bytes body, struct api_call *call, enum desk_kind *desk)
{
    call->body = body;
    call->parameters = json_object();
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, add_from_query, call->parameters);
    struct census census = {.is_small = body.size <= 2 * OUTPUT_MAX};
    if (has_parameters_in_body(call) && !take_census(call, &census))
        return false;
    *desk = desk_for(call, census);
    return true;
}

static enum penstock_status refuse_parameter(struct api_call *call, const char *name)
{
    struct buf known = {0};
    outline_add_names(&known, call->route->takes);
    error_set(&call->error, PENSTOCK_ECONFIG, "there is no parameter `%.*s`; this route takes%s", NAME_SHOWN_MAX, name,
              known.size > 0 ? known.data : " none");
    buf_free(&known);
    return PENSTOCK_ECONFIG;
}

static enum penstock_status add_from_body(struct api_call *call)
{
    json_t *body = json_loadb(call->body.data, call->body.size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
    bool is_object = json_object_update_missing(call->parameters, body) == 0;
    json_decref(body);
    return is_object ? PENSTOCK_OK : error_set(&call->error, PENSTOCK_ECONFIG, NOT_AN_OBJECT);
}

/* An unknown one is not passed over, since a misspelt filter would widen a bulk change. */
static enum penstock_status check_parameter_names(struct api_call *call)
{
    for (void *at = json_object_iter(call->parameters); at != NULL; at = json_object_iter_next(call->parameters, at))
        if (!outline_has(call->route->takes, json_object_iter_key(at)))
            return refuse_parameter(call, json_object_iter_key(at));
    return PENSTOCK_OK;
}

const struct outline error_outline = OUTLINE("Error", {"error", "What is wrong, in a sentence.", AS_TEXT});

void api_write_error(struct reply *reply, const char *why)
{
    reply->content_type = "application/json";
    buf_add_text(&reply->body, "{\"error\":");
    text_add_json(&reply->body, bytes_of(why));
    buf_add_text(&reply->body, "}\n");
}

static enum penstock_status check_job(struct api_call *call)
{
    const char *source = call->route->producers;
    if (source == NULL)
        return PENSTOCK_OK;
    struct bytes name = call->route->item != NULL ? call->item : parameter_text(call, source);
    call->status = access_check_job(call->config, &call->visitor, name, &call->error);
    return call->status == MHD_HTTP_OK ? PENSTOCK_OK : PENSTOCK_ECONFIG;
}

static enum penstock_status first_step(struct api_call *call)
{
    call->status = MHD_HTTP_OK;
    enum penstock_status result = has_parameters_in_body(call) ? add_from_body(call) : PENSTOCK_OK;
    if (result == PENSTOCK_OK)
        result = check_parameter_names(call);
    if (result == PENSTOCK_OK)
        result = check_job(call);
    return result != PENSTOCK_OK ? result : call->route->run(call);
}

static void write_reply(struct api_call *call, enum penstock_status result, struct reply *reply)
{
    reply->status = result == PENSTOCK_OK || call->status >= MHD_HTTP_BAD_REQUEST ? call->status
                    : result == PENSTOCK_ECONFIG                                  ? MHD_HTTP_BAD_REQUEST
                                                                                  : MHD_HTTP_SERVICE_UNAVAILABLE;
    reply->retry_after_s = call->retry_after_s;
    if (result != PENSTOCK_OK || (call->answer == NULL && call->text.size == 0)) {
        json_decref(call->answer);
        api_write_error(reply, call->error.message);
        return;
    }
    reply->content_type = "application/json";
    reply->body = call->text;
    call->text = (struct buf){0};
    if (call->answer != NULL)
        fields_write(&reply->body, call->answer);
    buf_add_char(&reply->body, '\n');
}

void api_answer(struct api_call *call, struct ops *ops, struct reply *reply)
{
    api_route_fn *step = call->then != NULL ? call->then : first_step;
    call->then = NULL;
    call->ops = ops;
    if (ops != NULL)
        ops_use_config(ops, call->config);
    enum penstock_status result = step(call);
    if (call->then != NULL)
        return;
    json_object_clear(call->parameters);
    if (ops != NULL)
        ops_forget(ops);
    write_reply(call, result, reply);
}

void api_call_free(struct api_call *call)
{
    json_decref(call->parameters);
    job_call_free(call->job);
    buf_free(&call->text);
}
