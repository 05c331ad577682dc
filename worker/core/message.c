#include "core/message.h"

#include "base/json_scan.h"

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
