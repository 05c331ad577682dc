/* list.h: a circular list whose links live inside its members. A link that is in no list is all zero. */
#ifndef PENSTOCK_LIST_H
#define PENSTOCK_LIST_H

#include "base/base.h"

struct list {
    struct list *next, *prev;
};

/* The body may remove `link`, but no other member. */
#define LIST_EACH(link, head)                                                                                          \
    for (struct list * (link) = (head)->next, *link##_next = (link)->next; (link) != (head);                           \
         (link) = link##_next, link##_next = (link)->next)

static inline void list_init(struct list *head)
{
    head->next = head->prev = head;
}

static inline bool list_empty(const struct list *head)
{
    return head->next == head;
}

static inline bool list_linked(const struct list *link)
{
    return link->next != NULL;
}

static inline void list_insert_after(struct list *place, struct list *link)
{
    link->prev = place;
    link->next = place->next;
    place->next->prev = link;
    place->next = link;
}

static inline void list_append(struct list *head, struct list *link)
{
    list_insert_after(head->prev, link);
}

/* Does nothing if the link is in no list. */
static inline void list_remove(struct list *link)
{
    if (!list_linked(link))
        return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->next = link->prev = NULL;
}

#endif
