#include "kafka/backlog.h"

static struct bytes put(char **next, struct bytes from)
{
    if (from.data == NULL)
        return from;
    char *copy = memcpy(*next, from.data, from.size);
    *next += from.size;
    return (struct bytes){copy, from.size};
}

void backlog_add(struct backlog *backlog, enum held_kind kind, const struct message *message)
{
    size_t size = sizeof(struct held) + message->key.size + message->value.size;
    for (size_t i = 0; i < message->header_count; i++)
        size += sizeof(struct header) + message->headers[i].name.size + message->headers[i].value.size;
    struct held *held = recycler_take(backlog->recycler, size);
    *held = (struct held){.size = (int64_t)size, .kind = kind, .message = *message};
    char *next = (char *)&held->headers[message->header_count];
    for (size_t i = 0; i < message->header_count; i++) {
        held->headers[i].name = put(&next, message->headers[i].name);
        held->headers[i].value = put(&next, message->headers[i].value);
    }
    held->message.headers = held->headers;
    held->message.key = put(&next, message->key);
    held->message.value = put(&next, message->value);

    if (backlog->first == NULL) {
        backlog->first = held;
    } else {
        backlog->last->next = held;
        backlog->bytes += held->size;
    }
    backlog->last = held;
}

void backlog_drop_first(struct backlog *backlog)
{
    struct held *held = backlog->first;
    backlog->first = held->next;
    if (held->next != NULL) {
        backlog->bytes -= held->next->size;
        prefetch(held->next->next, (size_t)min64(held->size, 512));
    }
    recycler_give(backlog->recycler, held, (size_t)held->size);
}

int64_t backlog_cut(struct backlog *backlog, int64_t bytes)
{
    struct held *last = backlog->first;
    if (last == NULL)
        return -1;
    int64_t kept = 0;
    for (; last->next != NULL && kept + last->next->size <= bytes; last = last->next)
        kept += last->next->size;
    struct backlog rest = {backlog->recycler, .first = last->next};
    int64_t offset = rest.first != NULL ? rest.first->message.offset : -1;
    while (rest.first != NULL)
        backlog_drop_first(&rest);
    last->next = NULL;
    *backlog = (struct backlog){backlog->recycler, backlog->first, last, kept};
    return offset;
}
