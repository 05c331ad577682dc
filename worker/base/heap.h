/* heap.h: a priority queue, lowest key first, whose nodes live inside their owners. Both start as {0}. */
#ifndef PENSTOCK_HEAP_H
#define PENSTOCK_HEAP_H

#include "base/base.h"

struct heap_node {
    size_t place; /* From 1; 0 while in no heap. */
};

struct heap_slot {
    int64_t key;
    struct heap_node *node;
};

struct heap {
    struct heap_slot *slots; /* slots[0] is unused. */
    size_t count, capacity;
};

/* Adds the node, or moves it if it is there already. */
void heap_set(struct heap *heap, struct heap_node *node, int64_t key);
/* Does nothing if the node is in no heap. */
void heap_remove(struct heap *heap, struct heap_node *node);
void heap_free(struct heap *heap);

static inline struct heap_node *heap_first(const struct heap *heap)
{
    return heap->count > 0 ? heap->slots[1].node : NULL;
}

static inline int64_t heap_first_key(const struct heap *heap)
{
    return heap->count > 0 ? heap->slots[1].key : NEVER;
}

#endif
