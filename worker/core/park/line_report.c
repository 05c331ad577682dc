#include "core/park/line_report.h"

#include "core/dispatch/key_order.h"
#include "core/park/parking.h"
#include "core/read/cursor.h"
#include "core/read/stuck_keys.h"
#include "core/read/topic.h"

static int64_t weight_of(const struct stuck_key_report *key)
{
    return key->stops_lane ? NEVER : key->behind;
}

/* Keeps the heaviest, the heaviest first, and copies their texts. */
static void add_key(struct report *report, struct stuck_key_report key)
{
    struct stuck_key_report *keys = report->stuck_keys;
    if (report->all_stuck_keys++ == 0)
        keys = report->stuck_keys = xcalloc(STUCK_KEYS_REPORTED, sizeof *keys);
    if (report->stuck_key_count == STUCK_KEYS_REPORTED) {
        if (weight_of(&key) <= weight_of(&keys[STUCK_KEYS_REPORTED - 1]))
            return;
        stuck_key_report_free(&keys[--report->stuck_key_count]);
    }
    key.tenant = bytes_copy(key.tenant);
    key.label = bytes_copy(key.label);
    key.id = bytes_copy(key.id);
    size_t at = report->stuck_key_count++;
    for (; at > 0 && weight_of(&keys[at - 1]) < weight_of(&key); at--)
        keys[at] = keys[at - 1];
    keys[at] = key;
}

static void add_line(struct core *core, const struct line *line, struct report *report, struct lane_report *unread)
{
    const struct slot *first = line_slot(line, 0);
    const struct partition *home = first != NULL ? parking_home_of(core, line) : NULL;
    if (home == NULL)
        return;
    size_t type = job_type_named(core, line->type)->index;
    bool blocked = (first->traits & PARKED_BLOCK) != 0, pending = (first->traits & PARKED_PENDING) != 0;
    int64_t jobs = line->count - line->blocks, behind = jobs - !blocked;
    report->types[type].pending += pending;
    report->types[type].parked += (uint64_t)(jobs - pending);

    enum hold hold = behind > 0 ? HOLD_ORDER : pending ? HOLD_PENDING : HOLD_BACKOFF;
    int64_t *oldest_wall = &unread[type].oldest_wall[hold];
    if (jobs > 0 && line->since_wall > 0 && (*oldest_wall == 0 || line->since_wall < *oldest_wall))
        *oldest_wall = line->since_wall;
    if (behind > 0 && (blocked || (first->traits & PARKED_BEGUN)))
        add_key(report, (struct stuck_key_report){type, home->topic->index, home->number, line->tenant, line->label,
                                                  .entry = blocked ? first->name : 0, behind, line->since_wall});
}

static void add_job(const struct core *core, const struct job *first, struct report *report, struct buf *scratch)
{
    const struct partition *partition = first->position.partition;
    struct stuck_key_report key = {.stops_lane =
                                       cursor_of(partition, first->position.lane)->jam.order == first->input.order};
    if ((key_order_next(first) == NULL && !key.stops_lane) || !key_is_stuck(core, first))
        return;
    for (const struct job *job = key_order_next(first); job != NULL; job = key_order_next(job))
        key.behind++;
    key.type = job_type_of(first)->index;
    key.topic = partition->topic->index;
    key.partition = partition->number;
    key.tenant = job_tenant(first);
    key.label = key_order_label(first, scratch);
    key.id = first->input.id;
    key.since_wall = first->input.since_wall;
    add_key(report, key);
}

void line_report_add(struct core *core, struct report *report, struct lane_report *unread)
{
    report->facts = core->parking->facts.count;
    LIST_EACH (link, &core->parking->lines.all)
        add_line(core, CONTAINER_OF(link, struct line, link), report, unread);

    struct buf scratch = {0};
    for (size_t i = 0; i < core->keys->bucket_count; i++)
        for (const struct table_entry *entry = core->keys->buckets[i]; entry != NULL; entry = entry->next)
            add_job(core, CONTAINER_OF(entry, struct job, position.key_entry), report, &scratch);
    buf_free(&scratch);
}
