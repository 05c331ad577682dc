/* lines.h: the parked topic's lines in memory, for whoever reads that topic from its start. A parked job takes 32
 * bytes here, and its payload stays in Kafka. */
#ifndef PENSTOCK_LINES_H
#define PENSTOCK_LINES_H

#include "base/heap.h"
#include "base/list.h"
#include "base/table.h"
#include "model/parked.h"

struct slot {
    int64_t offset;
    int64_t at : 56; /* Its offset in the parked topic. */
    uint8_t traits : 8;
    uint64_t name; /* A job's operation, or a block's entry. */
    uint32_t tag;
    uint32_t wake_s; /* Rounded up. */
};

struct line {
    struct table_entry by_order, by_first; /* The second is by its first slot's name, while it has one. */
    struct list link;
    struct slot *slots; /* By offset. A block comes after the jobs that have its own. */
    uint32_t first, count, capacity;
    uint32_t blocks;
    int32_t partition;
    int64_t since_wall;                      /* When its first job was written, or one just before that. */
    struct bytes topic, type, tenant, label; /* As its first record had them. */

    /* A worker's core uses these. A line lasts while it is visited, even if it is empty. */
    enum { VISIT_NONE, VISIT_FETCHING, VISIT_ADMITTED } visit;
    struct heap_node timer;
    int64_t result_brought; /* The offset of the result that its last visit had. */
};

struct lines {
    struct table by_order, by_first;
    struct list all;
    size_t slot_count;
};

void lines_init(struct lines *lines);
void lines_free(struct lines *lines);

/* Takes in the topic's next record. Returns the line that it changed, or NULL. The caller drops one that is empty. */
struct line *lines_apply(struct lines *lines, const struct message *record);
void lines_drop(struct lines *lines, struct line *line);

/* Each gives NULL if there is none. */
struct line *lines_find(const struct lines *lines, uint64_t order);
struct line *lines_next_with_first(const struct lines *lines, uint64_t operation, const struct line *previous);
const struct slot *line_find_job(const struct line *line, struct parked_place place);

static inline const struct slot *line_slot(const struct line *line, size_t index)
{
    return index < line->count ? &line->slots[line->first + index] : NULL;
}

static inline int64_t slot_wake_wall(const struct slot *slot)
{
    return slot->wake_s * INT64_C(1000);
}

#endif
