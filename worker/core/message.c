#include "core/message.h"

#include "base/json_scan.h"

size_t message_size(const struct message *message)
{
    size_t size = message->key.size + message->value.size + 2;
    for (size_t i = 0; i < message->header_count; i++)
        size += sizeof(struct header) + message->headers[i].name.size + message->headers[i].value.size + 2;
    return size;
}

struct message message_copy(const struct message *message, void *room)
{
    struct message copy = *message;
    struct header *headers = room;
    char *at = (char *)(headers + message->header_count);
    for (size_t i = 0; i < message->header_count; i++) {
        headers[i].name = bytes_place(&at, message->headers[i].name);
        headers[i].value = bytes_place(&at, message->headers[i].value);
    }
    copy.headers = headers;
    copy.key = bytes_place(&at, message->key);
    copy.value = bytes_place(&at, message->value);
    return copy;
}

const char *selector_prefix(struct selector selector)
{
    static const char *const prefixes[] = {
        "", [SELECT_HEADER] = "header:", [SELECT_KEY] = "key", [SELECT_JSON] = "json:"};
    return prefixes[selector.kind];
}

struct bytes message_header(const struct message *message, const char *name)
{
    struct bytes wanted = bytes_of(name);
    for (size_t i = message->header_count; i-- > 0;)
        if (bytes_equal(message->headers[i].name, wanted))
            return message->headers[i].value;
    return (struct bytes){0};
}

const char *message_select(const struct message *message, struct selector selector, struct buf *scratch,
                           struct bytes *out)
{
    *out = (struct bytes){0};
    switch (selector.kind) {
    case SELECT_DEFAULT:
        *out = bytes_of("default");
        break;
    case SELECT_HEADER:
        *out = message_header(message, selector.name);
        if (out->data == NULL)
            return "the record has no such header";
        break;
    case SELECT_KEY:
        *out = message->key;
        if (out->data == NULL)
            return "the record has no key";
        break;
    case SELECT_JSON: {
        if (message->value.data == NULL)
            return "the record has no value";
        buf_clear(scratch);
        const char *cause = json_scan_field(message->value, selector.name, scratch);
        if (cause != NULL)
            return cause;
        *out = buf_bytes(scratch);
        break;
    }
    }
    if (out->size > 0 && out->size <= ID_MAX)
        return NULL;
    bool empty = out->size == 0;
    *out = (struct bytes){0};
    return empty ? "it is empty" : "it is longer than 1024 bytes";
}

static bool condition_holds(const struct message *message, const struct condition *condition, struct buf *scratch)
{
    struct bytes found;
    if (message_select(message, condition->selector, scratch, &found) != NULL)
        return false;
    for (size_t i = 0; i < condition->value_count; i++)
        if (bytes_is(found, condition->values[i]))
            return true;
    return false;
}

bool message_matches(const struct message *message, const struct type_policy *type, struct buf *scratch)
{
    for (size_t i = 0; i < type->when_count; i++)
        if (!condition_holds(message, &type->when[i], scratch))
            return false;
    return true;
}
