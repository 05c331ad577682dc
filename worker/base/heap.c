#include "base/heap.h"

#include <stdlib.h>

static void put(struct heap *heap, size_t place, struct heap_slot slot)
{
    heap->slots[place] = slot;
    slot.node->place = place;
}

/* Fills the hole at `place` with `slot`, moving it up or down until the order holds. */
static void settle(struct heap *heap, size_t place, struct heap_slot slot)
{
    for (; place > 1 && heap->slots[place / 2].key > slot.key; place /= 2)
        put(heap, place, heap->slots[place / 2]);
    for (size_t child = place * 2; child <= heap->count; place = child, child *= 2) {
        if (child < heap->count && heap->slots[child + 1].key < heap->slots[child].key)
            child++;
        if (heap->slots[child].key >= slot.key)
            break;
        put(heap, place, heap->slots[child]);
    }
    put(heap, place, slot);
}

void heap_set(struct heap *heap, struct heap_node *node, int64_t key)
{
    if (node->place == 0) {
        node->place = ++heap->count;
        heap->slots = xgrow(heap->slots, heap->count, &heap->capacity, sizeof *heap->slots);
    }
    settle(heap, node->place, (struct heap_slot){key, node});
}

void heap_remove(struct heap *heap, struct heap_node *node)
{
    if (node->place == 0)
        return;
    struct heap_slot last = heap->slots[heap->count--];
    if (last.node != node)
        settle(heap, node->place, last);
    node->place = 0;
}

void heap_free(struct heap *heap)
{
    free(heap->slots);
    *heap = (struct heap){0};
}
