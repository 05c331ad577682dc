#include "kafka/backlog.h"

struct held *held_new(struct recycler *recycler, enum held_kind kind, const struct message *message)
{
    size_t size = sizeof(struct held) + message_size(message);
    struct held *held = recycler_take(recycler, size);
    *held = (struct held){.size = (int64_t)size, .kind = kind, .message = message_copy(message, held->headers)};
    return held;
}

void held_free(struct recycler *recycler, struct held *held)
{
    recycler_give(recycler, held, (size_t)held->size);
}

void backlog_add(struct backlog *backlog, struct held *held)
{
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
    held_free(backlog->recycler, held);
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
