#include "runtime/calls_bindings.h"

#include <stdlib.h>

#include "config/config.h"
#include "handlers/exec/exec.h"
#include "handlers/http/client.h"
#include "handlers/http/http.h"
#include "handlers/llm/llm.h"

static struct binding bind_handler(const struct config_handler *from, struct http_client *client)
{
    switch (from->kind) {
    case HANDLER_HTTP:
        return (struct binding){.handler = http_handler_new(client, from->http), .release = http_handler_free};
    case HANDLER_EXEC:
        return (struct binding){.handler = exec_handler_new(from->exec), .release = exec_handler_free};
    case HANDLER_LLM:
        return (struct binding){.handler = llm_handler_new(client, from->llm), .release = llm_handler_free};
    default:
        return from->linked != NULL ? (struct binding){.handler = *from->linked} : (struct binding){0};
    }
}

struct bindings *bindings_new(const struct config *config, struct http_client **client, struct penstock_error *error)
{
    size_t count = config->policy.type_count;
    for (size_t i = 0; i < count && *client == NULL; i++) {
        if (config->handlers[i].kind != HANDLER_HTTP && config->handlers[i].kind != HANDLER_LLM)
            continue;
        *client = http_client_new(error);
        if (*client == NULL)
            return NULL;
    }
    struct bindings *bindings = xcalloc(1, sizeof *bindings + count * sizeof bindings->items[0]);
    bindings->users = 1;
    bindings->slots = config->policy.slots;
    bindings->count = count;
    for (size_t i = 0; i < count; i++) {
        struct binding *binding = &bindings->items[i];
        *binding = bind_handler(&config->handlers[i], *client);
        binding->is_step = config->policy.types[i].workflow != NULL;
        binding->handler.type = binding->type = xstrdup(config->policy.types[i].name);
    }
    return bindings;
}

void bindings_release(struct bindings *bindings)
{
    if (--bindings->users > 0)
        return;
    for (size_t i = 0; i < bindings->count; i++) {
        if (bindings->items[i].release != NULL)
            bindings->items[i].release(&bindings->items[i].handler);
        free(bindings->items[i].type);
    }
    free(bindings);
}
