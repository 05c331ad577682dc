/* handlers.c: a job type's `handler`, and `routes`. Each handler checks its own options once they are filled in. */
#include <math.h>
#include <strings.h>

#include "config/nearest.h"
#include "config/sections.h"
#include "handlers/exec/exec.h"
#include "handlers/llm/llm.h"

#define HEADERS_MAX 100
#define MODEL_TOKENS_MAX 100000000

/* ---- Linked handlers ---- */

static bool fail_table(struct reader *reader, size_t index, const char *cause)
{
    if (!reader->failed)
        error_set(reader->error, PENSTOCK_ECONFIG, "entry %zu of the program's table of handlers %s", index, cause);
    reader->failed = true;
    return false;
}

/* The program may have been built with a later header, and so have longer entries. */
static bool copy_entry(struct reader *reader, const struct config_source *source, size_t index,
                       struct penstock_handler *out)
{
    size_t size = source->handlers->size;
    const unsigned char *from = (const unsigned char *)source->handlers + index * size;
    if (size < sizeof *out || memcmp(from, &source->handlers->size, sizeof out->size) != 0)
        return fail_table(reader, index, "has the wrong size; fill it in with PENSTOCK_HANDLER()");
    memcpy(out, from, sizeof *out);
    bool unknown = (out->flags & ~(uint32_t)PENSTOCK_ASYNC) != 0;
    for (size_t i = sizeof *out; i < size; i++)
        unknown |= from[i] != 0;
    if (unknown)
        return fail_table(reader, index, "uses a flag or field that libpenstock " PENSTOCK_VERSION " does not have");
    if (out->type == NULL || out->run == NULL)
        return fail_table(reader, index, "needs both .type and .run");
    out->size = sizeof *out;
    out->type = arena_text(reader->arena, bytes_of(out->type));
    return true;
}

static const struct penstock_handler *find_linked(const struct config_source *source, const char *type)
{
    for (size_t i = 0; i < source->handler_count; i++) {
        if (strcmp(source->handlers[i].type, type) == 0)
            return &source->handlers[i];
    }
    return NULL;
}

void handlers_read_table(struct reader *reader, const struct config_source *source)
{
    struct config_source *own = &reader->config->source;
    struct penstock_handler *table = arena_alloc(reader->arena, source->handler_count, sizeof *table);
    own->handlers = table;
    if (source->handler_count > 0 && source->handlers == NULL) {
        fail_table(reader, 0, "is missing, since the table is NULL");
        return;
    }
    for (size_t i = 0; i < source->handler_count && copy_entry(reader, source, i, &table[i]); i++) {
        if (find_linked(own, table[i].type) != NULL)
            fail_table(reader, i, "is for the same job type as an earlier one");
        own->handler_count++;
    }
}

static void read_linked(struct reader *reader, const struct node *node, const struct draft *draft)
{
    const struct config_source *source = &reader->config->source;
    const struct penstock_handler *linked = find_linked(source, draft->type->name);
    *draft->handler = (struct config_handler){.kind = HANDLER_LINKED, .linked = linked};
    draft->type->kind = TYPE_LINKED;
    draft->type->reconciles = linked == NULL || linked->reconcile != NULL;
    if (linked != NULL || !source->bind)
        return;
    struct nearest nearest = {.typed = draft->type->name};
    for (size_t i = 0; i < source->handler_count; i++)
        nearest_offer(&nearest, source->handlers[i].type);
    reader_fail(reader, node, "this program has no linked handler for '%s'%s", draft->type->name,
                nearest.count > 0 ? nearest_hint(&nearest) : "; run the program that passes it to penstock_main()");
}

/* ---- http and exec ---- */

static bool read_free_map(struct reader *reader, const struct node *node, size_t most, const char *example)
{
    if (node == NULL || node->kind == NODE_BLANK || (node->kind == NODE_MAP && node->count <= most))
        return true;
    return reader_fail(reader, node, "must be a map of at most %zu entries, such as %s", most, example);
}

static const struct http_header *read_headers(struct reader *reader, const struct node *map, size_t *count)
{
    if (!read_free_map(reader, map, HEADERS_MAX, "{Accept: text/plain}"))
        return NULL;
    struct http_header *headers = arena_alloc(reader->arena, node_count(map), sizeof *headers);
    NODE_EACH (item, map) {
        if (strchr(item->key, ':') != NULL)
            reader_fail(reader, map, "write a space after the colon of '%.*s'", (int)strcspn(item->key, ":"),
                        item->key);
        headers[(*count)++] = (struct http_header){item->key, read_any_text(reader, item)};
    }
    return headers;
}

static struct http_tls read_tls(struct reader *reader, const struct node *map)
{
    return (struct http_tls){.ca_file = read_path(reader, node_get(map, "ca_file")),
                             .cert_file = read_path(reader, node_get(map, "cert_file")),
                             .key_file = read_path(reader, node_get(map, "key_file"))};
}

static void read_statuses(struct reader *reader, const struct node *map, struct http_options *http)
{
    if (!read_free_map(reader, map, 500, "{402: rejected, 5xx: retry}"))
        return;
    struct http_status_rule *rules = arena_alloc(reader->arena, node_count(map), sizeof *rules);
    http->statuses = rules;
    NODE_EACH (item, map) {
        const char *key = item->key;
        struct http_status_rule *rule = &rules[http->status_count++];
        int64_t status = 0;
        if (key[0] >= '2' && key[0] <= '5' && strcasecmp(key + 1, "xx") == 0) {
            rule->first = (key[0] - '0') * 100;
            rule->last = rule->first + 99;
        } else if (bytes_to_int(bytes_of(key), &status) && status >= 200 && status <= 599) {
            rule->first = rule->last = (int)status;
        } else {
            reader_fail(reader, item, "this is not a status from 200 to 599, nor a class such as 4xx");
        }
        rule->outcome = (enum penstock_outcome)read_choice(
            reader, item, CHOICES("unknown", "done", "rejected", "retry", "failed", "denied", "review"), 0);
    }
}

static void read_http(struct reader *reader, const struct node *map, const struct draft *draft)
{
    struct http_options *http = arena_alloc(reader->arena, 1, sizeof *http);
    *draft->handler = (struct config_handler){.kind = HANDLER_HTTP, .http = http};
    http->url = read_text(reader, read_required(reader, map, "url", "where each job is posted"));
    http->reconcile_url = read_text(reader, node_get(map, "reconcile_url"));
    http->reconcile_post = read_choice(reader, node_get(map, "reconcile_method"), CHOICES("GET", "POST"), 0) == 1;
    if (http->reconcile_url == NULL)
        read_none_of(reader, map, CHOICES("reconcile_method"), "has no meaning without a 'reconcile_url'");
    http->headers = read_headers(reader, node_get(map, "headers"), &http->header_count);
    read_statuses(reader, node_get(map, "statuses"), http);
    http->quote_key = read_switch(reader, node_get(map, "quote_key"), false);
    http->signing_secret = read_text(reader, node_get(map, "signing_secret"));
    http->tls = read_tls(reader, map);
    draft->type->reconciles = http->reconcile_url != NULL;

    struct penstock_error error;
    if (!reader->failed && !http_options_check(http, &error))
        reader_pass_on(reader, map, error.message);
}

static const char *const *read_command(struct reader *reader, const struct node *node)
{
    if (node == NULL)
        return NULL;
    if (node->text != NULL && strpbrk(node->text, " \t\n") != NULL)
        reader_fail(reader, node, "no shell splits this; write a list, such as [./charge, --live] or [sh, -c, TEXT]");
    size_t count = 0;
    const char *const *command = read_texts(reader, node, &count);
    if (count == 0 || command[0][0] == '\0')
        reader_fail(reader, node, "names no program");
    return command;
}

static void read_exec(struct reader *reader, const struct node *map, const struct draft *draft)
{
    struct exec_options *exec = arena_alloc(reader->arena, 1, sizeof *exec);
    *draft->handler = (struct config_handler){.kind = HANDLER_EXEC, .exec = exec};
    exec->command = read_command(reader, read_required(reader, map, "command", "a program and its arguments"));
    exec->reconcile_command = read_command(reader, node_get(map, "reconcile_command"));
    draft->type->reconciles = exec->reconcile_command != NULL;
}

/* ---- llm ---- */

static const char *read_object(struct reader *reader, const struct node *node)
{
    if (node != NULL && node->kind != NODE_MAP && node->kind != NODE_TEXT)
        reader_fail(reader, node, "must be a map, or a JSON object as text");
    return node != NULL && node->kind == NODE_TEXT ? node->text : read_json(reader, node);
}

static void read_model(struct reader *reader, const struct node *map, struct llm_model *model, struct target *target)
{
    const struct node *price = node_get(map, "price");
    model->name = read_text(reader, read_required(reader, map, "model", "the provider's name for the model"));
    model->api =
        (enum llm_api)read_choice(reader, read_required(reader, map, "api", "openai, openai-compatible or anthropic"),
                                  CHOICES("openai", "openai-compatible", "anthropic"), 0);
    model->url = read_text(reader, read_required(reader, map, "url", "the base URL of the provider's API"));
    model->key = read_text(reader, node_get(map, "key"));
    model->headers = read_headers(reader, node_get(map, "headers"), &model->header_count);
    model->tls = read_tls(reader, map);
    if (price != NULL) {
        static const char *const what = "the price of a million tokens";
        model->input_price = read_number(reader, read_required(reader, price, "input", what), 0, 1e9, 0);
        model->output_price = read_number(reader, read_required(reader, price, "output", what), 0, 1e9, 0);
    }
    model->context = read_count(reader, node_get(map, "context"), 1, MODEL_TOKENS_MAX, 0);
    model->extra = read_object(reader, node_get(map, "extra"));

    target->model = model->name;
    target->overflow = read_switch(reader, node_get(map, "overflow"), false);
    target->dependency = read_reference(
        reader, read_required(reader, map, "dependency", "what holds this model's limits and breaker"), "dependencies");

    struct penstock_error error;
    if (!reader->failed && !llm_model_check(model, &error))
        reader_pass_on(reader, map, error.message);
}

/* Fills in the type's route and targets, and the options' models. */
static void read_route(struct reader *reader, const struct node *route, struct type_policy *type,
                       struct llm_options *llm)
{
    const struct node *list = node_get(route, "models");
    type->route = read_name(reader, route, route->key);
    type->route_version = read_text(reader, read_required(reader, route, "version", "shown with each result"));
    if (node_count(list) == 0 || node_count(list) > TARGETS_MAX) {
        reader_fail(reader, node_place(route, "models"), "a route needs 'models', a list of 1 to %d", TARGETS_MAX);
        return;
    }
    struct llm_model *models = arena_alloc(reader->arena, list->count, sizeof *models);
    llm->models = models;
    llm->model_count = type->target_count = list->count;
    for (size_t i = 0; i < list->count; i++)
        read_model(reader, list->items[i], &models[i], &type->targets[i]);
}

static void read_llm(struct reader *reader, const struct node *map, const struct draft *draft)
{
    struct type_policy *type = draft->type;
    struct llm_options *llm = arena_alloc(reader->arena, 1, sizeof *llm);
    *draft->handler = (struct config_handler){.kind = HANDLER_LLM, .llm = llm};
    read_none_of(reader, draft->node, CHOICES("dependency", "reserve"), "with an llm handler, the route decides this");
    size_t route = read_reference(reader, read_required(reader, map, "route", "an entry of 'routes'"), "routes");
    if (route == SIZE_MAX)
        return;
    read_route(reader, node_get(reader->root, "routes")->items[route], type, llm);
    llm->prompt = read_text(reader, read_required(reader, map, "prompt", "the template of what the model is asked"));
    llm->system = read_text(reader, node_get(map, "system"));
    llm->max_tokens =
        read_count(reader, read_required(reader, map, "max_tokens", "the output limit"), 1, MODEL_TOKENS_MAX, 0);
    llm->contract = read_object(reader, node_get(map, "contract"));
    llm->cases_file = read_path(reader, node_get(map, "cases"));
    llm->pass_file = arena_printf(reader->arena, "%s%s.pass", reader->folder, type->route);
    llm->pass_mark = read_number(reader, node_get(map, "pass_mark"), 0.001, 1, 1);

    struct penstock_error error;
    if (!reader->failed && !llm_options_check(llm, &error))
        reader_pass_on(reader, map, error.message);
    for (size_t i = 0; i < type->target_count && !reader->failed; i++) {
        struct llm_bound bound = llm_bound(llm, i);
        struct target *target = &type->targets[i];
        target->reserve = (struct reserve){.tokens = (int64_t)ceil(bound.tokens),
                                           .cost = (int64_t)ceil(bound.cost * COST_UNIT),
                                           .tokens_per_byte = bound.tokens_per_byte,
                                           .cost_per_byte = bound.cost_per_byte * COST_UNIT};
        target->barred = !llm_admitted(llm, i, &error);
        if (target->barred)
            reader_warn(reader, map, "the fallback '%s' will not be used: %s", target->model, error.message);
    }
}

/* ---- Any handler ---- */

void handler_read(struct reader *reader, const struct draft *draft)
{
    const struct node *node = read_required(reader, draft->node, "handler", "http, exec, llm, linked or skip");
    const struct node *http = node_get(node, "http"), *exec = node_get(node, "exec"), *llm = node_get(node, "llm");
    if (node == NULL)
        return;
    draft->type->sends_headers = http != NULL || exec != NULL;
    if (node->kind == NODE_TEXT) {
        int word = read_choice(reader, node, CHOICES("skip", "linked", "http", "exec", "llm"), 0);
        if (word == 0)
            draft->type->kind = TYPE_SKIP;
        else if (word == 1)
            read_linked(reader, node, draft);
        else
            reader_refuse(reader, node, "needs its settings, as in `handler: {http: {url: URL}}`");
    } else if ((http != NULL) + (exec != NULL) + (llm != NULL) != 1) {
        reader_fail(reader, node, "needs exactly one of http, exec and llm, or the word linked or skip");
    } else if (http != NULL) {
        read_http(reader, http, draft);
    } else if (exec != NULL) {
        read_exec(reader, exec, draft);
    } else {
        read_llm(reader, llm, draft);
    }
}

void handlers_check_unused(struct reader *reader)
{
    NODE_EACH (route, node_get(reader->root, "routes"))
        read_route(reader, route, &(struct type_policy){0}, &(struct llm_options){0});

    const struct config *config = reader->config;
    for (size_t i = 0; i < config->source.handler_count; i++) {
        const char *name = config->source.handlers[i].type;
        const struct type_policy *type = policy_type(&config->policy, bytes_of(name));
        if (type != NULL && type->kind != TYPE_LINKED)
            reader_warn(reader, node_get(node_get(reader->root, "jobs"), name),
                        "this program's own handler for it is not used, since it does not say `handler: linked`");
    }
}
