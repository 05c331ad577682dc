#include "model/lines.h"

#include "base/text.h"

void lines_init(struct lines *lines)
{
    *lines = (struct lines){0};
    list_init(&lines->all);
}

void lines_drop(struct lines *lines, struct line *line)
{
    table_remove(&lines->by_order, &line->by_order);
    if (line->count > 0)
        table_remove(&lines->by_first, &line->by_first);
    list_remove(&line->link);
    free(line->slots);
    free(line);
}

void lines_free(struct lines *lines)
{
    LIST_EACH (link, &lines->all)
        lines_drop(lines, CONTAINER_OF(link, struct line, link));
    table_free(&lines->by_order);
    table_free(&lines->by_first);
}

struct line *lines_find(const struct lines *lines, uint64_t order)
{
    struct table_entry *entry = table_find(&lines->by_order, order, NULL);
    return entry != NULL ? CONTAINER_OF(entry, struct line, by_order) : NULL;
}

struct line *lines_next_with_first(const struct lines *lines, uint64_t operation, const struct line *previous)
{
    struct table_entry *entry = table_find(&lines->by_first, operation, previous != NULL ? &previous->by_first : NULL);
    return entry != NULL ? CONTAINER_OF(entry, struct line, by_first) : NULL;
}

/* ---- Slots ---- */

static struct slot slot_for(struct parked_place place, unsigned traits)
{
    return (struct slot){.offset = place.offset, .traits = (uint8_t)traits, .tag = (uint32_t)place.tag};
}

static int compare(const struct slot *a, const struct slot *b)
{
    if (a->offset != b->offset)
        return a->offset < b->offset ? -1 : 1;
    int blocks = (a->traits & PARKED_BLOCK) - (b->traits & PARKED_BLOCK);
    return blocks != 0 ? blocks : (a->tag > b->tag) - (a->tag < b->tag);
}

/* The index at which it is, or belongs. */
static uint32_t search(const struct line *line, const struct slot *wanted)
{
    uint32_t low = 0, high = line->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (compare(line_slot(line, middle), wanted) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct slot *line_find_job(const struct line *line, struct parked_place place)
{
    const struct slot wanted = slot_for(place, 0), *found = line_slot(line, search(line, &wanted));
    return found != NULL && compare(found, &wanted) == 0 ? found : NULL;
}

static void resize(struct line *line)
{
    if (line->first > 0)
        memmove(line->slots, line->slots + line->first, line->count * sizeof *line->slots);
    line->first = 0;
    line->capacity = line->count + line->count / 4 + 1;
    line->slots = xrealloc(line->slots, line->capacity * sizeof *line->slots);
}

static void open_gap(struct line *line, uint32_t index)
{
    if (index == 0 && line->first > 0) {
        line->first--;
    } else {
        if (line->first + line->count == line->capacity)
            resize(line);
        struct slot *at = &line->slots[line->first + index];
        memmove(at + 1, at, (line->count - index) * sizeof *at);
    }
    line->count++;
}

/* Slots leave from the front, or near it. */
static void close_gap(struct line *line, uint32_t index)
{
    struct slot *front = &line->slots[line->first++];
    memmove(front + 1, front, index * sizeof *front);
    if (--line->count < line->capacity / 2)
        resize(line);
}

/* ---- Records ---- */

static struct line *line_new(struct lines *lines, const struct parked *parked, const struct message *record)
{
    struct bytes type = text_cut(message_header(record, "penstock-job"), ID_MAX),
                 tenant = text_cut(message_header(record, "penstock-tenant"), ID_MAX),
                 topic = text_cut(parked->topic, ID_MAX);
    struct line *line = xcalloc(1, sizeof *line + topic.size + type.size + tenant.size + parked->label.size + 4);
    char *at = (char *)(line + 1);
    line->topic = bytes_place(&at, topic);
    line->type = bytes_place(&at, type);
    line->tenant = bytes_place(&at, tenant);
    line->label = bytes_place(&at, parked->label);
    line->partition = parked->partition;
    line->result_brought = -1;
    table_add(&lines->by_order, &line->by_order, parked->place.order);
    list_append(&lines->all, &line->link);
    return line;
}

struct line *lines_apply(struct lines *lines, const struct message *record)
{
    struct parked parked;
    bool deletes = record->value.data == NULL;
    if (!parked_read_key(record->key, &parked) || (!deletes && !parked_read_headers(record, &parked)))
        return NULL;
    struct line *line = lines_find(lines, parked.place.order);
    if (line == NULL && deletes)
        return NULL;
    line = line != NULL ? line : line_new(lines, &parked, record);

    struct slot slot = slot_for(parked.place, parked.traits);
    uint32_t index = search(line, &slot);
    bool known = index < line->count && compare(line_slot(line, index), &slot) == 0;
    if (deletes && !known)
        return NULL;
    if (index == 0 && line->count > 0)
        table_remove(&lines->by_first, &line->by_first);

    int change = deletes ? -1 : !known;
    lines->slot_count += (size_t)change;
    line->blocks += (uint32_t)change * (slot.traits & PARKED_BLOCK);
    if (deletes) {
        close_gap(line, index);
    } else {
        if (!known)
            open_gap(line, index);
        slot.at = record->offset & ((INT64_C(1) << 55) - 1);
        slot.name = slot.traits & PARKED_BLOCK ? parked.place.tag : parked.operation;
        slot.wake_s = (uint32_t)clamp64((parked.wake_wall + 999) / 1000, 0, UINT32_MAX);
        line->slots[line->first + index] = slot;
        if (index == 0)
            text_to_time(message_header(record, "penstock-due"), &line->since_wall);
    }
    if (index == 0 && line->count > 0)
        table_add(&lines->by_first, &line->by_first, line_slot(line, 0)->name);
    return line;
}
