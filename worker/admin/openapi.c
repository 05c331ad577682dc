#include "admin/openapi.h"

#include <ctype.h>
#include <stdio.h>

#include "admin/api.h"
#include "admin/api_routes.h"
#include "ops/stored/fields.h"

#define MEDIA_TYPE "application/json"

/* What any route can answer, and then what any can that has a body. */
static const struct api_answer common_answers[] = {
    {400, "The request is wrong, and nothing was changed.", ONLY_ERROR},
    {401, "The token is missing or unknown.", ONLY_ERROR},
    {403, "The caller's role, or where the request comes from, does not allow this.", ONLY_ERROR},
    {503, "Kafka or Redis failed, or the worker is busy.", ONLY_ERROR},
    {0}};
static const struct api_answer body_answers[] = {
    {413, "The body is too large.", ONLY_ERROR},
    {415, "The Content-Type is not one that this route takes.", ONLY_ERROR},
    {0}};

/* ---- Outlines as schemas ---- */

struct context {
    json_t *components; /* The schemas of the outlines that have titles. */
    bool is_request;    /* A request may have no unknown field. An answer may gain some in a later release. */
};

static json_t *outline_schema(struct context context, const struct outline *outline);

static json_t *list_of(json_t *schema)
{
    return json_pack("{ssso}", "type", "array", "items", schema);
}

static json_t *field_schema(struct context context, const struct outline_field *field)
{
    static const char *const types[] = {
        [OUTLINE_TEXT] = "string",  [OUTLINE_BYTES] = "string", [OUTLINE_INT] = "integer", [OUTLINE_REAL] = "number",
        [OUTLINE_FLAG] = "boolean", [OUTLINE_TIME] = "string",  [OUTLINE_ANY] = NULL};
    json_t *schema = field->type == OUTLINE_OBJECT ? outline_schema(context, field->of)
                                                   : json_pack("{ss*ss*}", "type", types[field->type], "format",
                                                               field->type == OUTLINE_TIME ? "date-time" : NULL);
    json_t *words = field->words != NULL ? field_add_array(schema, "enum") : NULL;
    for (size_t i = 0; words != NULL && field->words[i] != NULL; i++)
        json_array_append_new(words, json_string(field->words[i]));
    if (field->list)
        schema = list_of(schema);
    return field->named ? json_pack("{ssso}", "type", "object", "additionalProperties", schema) : schema;
}

static void add_hex_twin(json_t *properties, const char *name)
{
    struct buf twin = {0};
    buf_printf(&twin, "%s_hex", name);
    json_object_set_new(properties, twin.data,
                        json_pack("{ssss++}", "type", "string", "description", "The bytes of `", name,
                                  "` in hex, if they are not UTF-8."));
    buf_free(&twin);
}

static void add_properties(struct context context, json_t *schema, const struct outline *outline)
{
    json_t *properties = json_object_get(schema, "properties");
    for (const struct outline_field *field = outline->fields; field->type != OUTLINE_END; field++) {
        if (field->type == OUTLINE_ALL_OF) {
            add_properties(context, schema, field->of);
            continue;
        }
        json_t *property = field_schema(context, field);
        field_set_text(property, "description", field->about);
        json_object_set_new(properties, field->name, property);
        if (field->type == OUTLINE_BYTES)
            add_hex_twin(properties, field->name);
        if (!field->optional)
            json_array_append_new(json_object_get(schema, "required"), json_string(field->name));
    }
}

static json_t *outline_schema(struct context context, const struct outline *outline)
{
    json_t *schema = json_pack("{sss{}s[]}", "type", "object", "properties", "required");
    add_properties(context, schema, outline);
    if (context.is_request)
        field_set_flag(schema, "additionalProperties", false);
    if (outline->title == NULL)
        return schema;
    json_object_set_new(context.components, outline->title, schema);
    return json_pack("{ss+}", "$ref", "#/components/schemas/", outline->title);
}

static json_t *content_of(json_t *schema)
{
    return json_pack("{s{so}}", MEDIA_TYPE, "schema", schema);
}

/* ---- Routes as operations ---- */

static void add_query(struct context context, json_t *parameters, const struct outline *outline)
{
    for (const struct outline_field *field = outline->fields; field->type != OUTLINE_END; field++) {
        if (field->type == OUTLINE_ALL_OF)
            add_query(context, parameters, field->of);
        else
            json_array_append_new(parameters, json_pack("{sssssssbso}", "name", field->name, "in", "query",
                                                        "description", field->about, "required", !field->optional,
                                                        "schema", field_schema(context, field)));
    }
}

static bool has_body(const struct api_route *route)
{
    return strcmp(route->method, "GET") != 0;
}

static void add_request(json_t *components, json_t *operation, const struct api_route *route)
{
    const struct outline nothing = OUTLINE(NULL, {0});
    const struct outline *takes = route->takes != NULL ? route->takes : &nothing;
    struct context context = {components, .is_request = true};
    json_t *parameters = field_add_array(operation, "parameters");
    if (route->item != NULL)
        json_array_append_new(parameters, json_pack("{sssssbs{ss}}", "name", route->item, "in", "path", "required",
                                                    true, "schema", "type", "string"));
    if (!has_body(route) || route->raw_body != NULL)
        add_query(context, parameters, takes);
    /* Even an empty body needs its Content-Type, which a client sends only with a body. */
    if (has_body(route))
        json_object_set_new(
            operation, "requestBody",
            json_pack("{ss*sbso}", "description", route->raw_body, "required", true, "content",
                      content_of(route->raw_body != NULL ? json_object() : outline_schema(context, takes))));
    if (route->raw_body != NULL)
        field_add_object(json_object_get(json_object_get(operation, "requestBody"), "content"),
                         "application/octet-stream");
}

/* A second row for a status adds another form that its body can have. */
static void add_response(json_t *components, json_t *responses, const struct api_answer *answer)
{
    char status[16];
    (void)snprintf(status, sizeof status, "%u", answer->status);
    json_t *schema = outline_schema((struct context){.components = components}, answer->gives);
    if (answer->list)
        schema = list_of(schema);
    const json_t *earlier = json_object_get(responses, status);
    if (earlier != NULL) {
        json_t *other = json_object_get(json_object_get(json_object_get(earlier, "content"), MEDIA_TYPE), "schema");
        schema = json_equal(other, schema) ? schema : json_pack("{s[Oo]}", "anyOf", other, schema);
    }
    json_object_set_new(responses, status,
                        json_pack("{ss++so}", "description", field_text(earlier, "description"),
                                  earlier != NULL ? " " : "", answer->about, "content", content_of(schema)));
    if (answer->retry_after)
        json_object_set_new(json_object_get(responses, status), "headers",
                            json_pack("{s{sss{ss}}}", "Retry-After", "description",
                                      "The seconds to wait before trying again.", "schema", "type", "integer"));
}

static void add_responses(json_t *components, json_t *operation, const struct api_route *route)
{
    const struct api_answer *tables[] = {route->answers, common_answers, has_body(route) ? body_answers : NULL};
    json_t *responses = field_add_object(operation, "responses");
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const struct api_answer *answer = tables[i]; answer != NULL && answer->status != 0; answer++)
            add_response(components, responses, answer);
}

/* Such as "/api/tasks/{task}/stop", and "post_tasks_task_stop". */
static void add_names(const struct api_route *route, struct buf *path, struct buf *id)
{
    buf_add_text(path, API_PREFIX);
    buf_add_char(id, '_');
    for (const char *at = route->path; *at != '\0'; at++) {
        if (*at == '*') {
            buf_printf(path, "{%s}", route->item);
            buf_add_text(id, route->item);
        } else {
            buf_add_char(path, *at);
            buf_add_char(id, isalnum((unsigned char)*at) ? *at : '_');
        }
    }
}

static void add_route(json_t *components, json_t *paths, const struct api_route *route)
{
    struct buf method = {0}, path = {0}, id = {0};
    for (const char *at = route->method; *at != '\0'; at++)
        buf_add_char(&method, (char)tolower((unsigned char)*at));
    buf_add_text(&id, method.data);
    add_names(route, &path, &id);

    /* The empty requirement is for a worker that has no tokens. */
    const char *role = role_name(route->role);
    json_t *operation =
        json_pack("{ssssss++s[{s[s]}{}]}", "operationId", id.data, "summary", route->about, "description",
                  "The least role that may do this is `", role,
                  route->producers != NULL ? "`. A `producer` may too." : "`.", "security", "token", role);
    if (route->producers != NULL)
        json_array_insert_new(json_object_get(operation, "security"), 1,
                              json_pack("{s[s]}", "token", role_name(ROLE_PRODUCER)));
    add_request(components, operation, route);
    add_responses(components, operation, route);
    if (json_object_get(paths, path.data) == NULL)
        field_add_object(paths, path.data);
    json_object_set_new(json_object_get(paths, path.data), method.data, operation);
    buf_free(&method);
    buf_free(&path);
    buf_free(&id);
}

json_t *openapi_json(void)
{
    json_t *components = json_object(), *paths = json_object();
    for (size_t i = 0; i < api_route_count; i++)
        add_route(components, paths, &api_routes[i]);
    json_t *info = json_pack("{ssssss}", "title", "penstock", "version", PENSTOCK_VERSION, "description",
                             "Any worker answers for the whole fleet. A later release may add fields to an answer.");
    json_t *token = json_pack("{ssssss}", "type", "http", "scheme", "bearer", "description", "One of `admin.tokens`.");
    return json_pack("{sssosos{sos{so}}}", "openapi", "3.1.0", "info", info, "paths", paths, "components", "schemas",
                     components, "securitySchemes", "token", token);
}

const struct outline openapi_outline =
    OUTLINE(NULL, {"openapi", "The version of OpenAPI.", AS_TEXT}, {"info", "What the API is.", AS_ANY},
            {"paths", "The routes.", AS_ANY}, {"components", "What the routes refer to.", AS_ANY});

enum penstock_status api_get_openapi(struct api_call *call)
{
    struct buf *document = call->request->openapi;
    if (document->size == 0)
        fields_write(document, openapi_json());
    buf_add_bytes(&call->text, buf_bytes(document));
    return PENSTOCK_OK;
}
