#include "core/dispatch/key_order.h"

#include "base/digest.h"
#include "base/text.h"
#include "core/dispatch/lane.h"
#include "core/read/cursor.h"
#include "core/read/topic.h"

static void make_first(struct core *core, struct job *job, uint64_t hash)
{
    job->position.key_place = KEY_FIRST;
    table_add(core->keys, &job->position.key_entry, hash);
}

static const char *select_key(const struct job *job, struct buf *scratch, struct bytes *out)
{
    struct selector by = job_policy(job)->order.by;
    *out = job->input.message.key;
    return by.kind == SELECT_DEFAULT || by.kind == SELECT_KEY ? NULL
                                                              : message_select(&job->input.message, by, scratch, out);
}

const char *key_order_name(struct core *core, struct job *job, struct buf *scratch)
{
    const struct partition *partition = job->position.partition;
    const struct order_policy *policy = &job_policy(job)->order;
    struct bytes key;
    const char *cause = select_key(job, scratch, &key);
    job->input.ordered = cause == NULL && key.data != NULL;
    if (!job->input.ordered)
        return cause;
    if (!policy->parks) {
        uint64_t place = partition->topic->index << 32 | (uint32_t)partition->number;
        job->input.order = digest_fast(key, core->table_seed ^ job->position.lane->digest ^ place);
        return NULL;
    }
    /* This one is stored, and no tenant must be able to choose another's. */
    uint32_t number = htobe32((uint32_t)partition->number);
    bool grouped = policy->group != NULL && !MUTANT(order_each_type_of_a_group_alone);
    const struct bytes parts[] = {bytes_of(grouped ? "group" : "job"),
                                  grouped ? bytes_of(policy->group) : job_type_of(job)->name,
                                  job_tenant(job),
                                  partition->topic->name,
                                  {(const char *)&number, sizeof number},
                                  key};
    job->input.order = digest_parts64(parts, COUNT_OF(parts));
    return NULL;
}

struct bytes key_order_label(const struct job *job, struct buf *scratch)
{
    struct bytes key;
    /* An object may hold a masked field. */
    if (select_key(job, scratch, &key) != NULL || job_policy(job)->order.masked ||
        (key.size > 0 && memchr(key.data, '{', key.size) != NULL))
        return bytes_of("***");
    return text_cut(key, LABEL_MAX);
}

struct job *key_order_first(const struct core *core, const struct partition *partition, uint64_t order)
{
    for (struct table_entry *entry = NULL; (entry = table_find(core->keys, order, entry)) != NULL;) {
        struct job *first = CONTAINER_OF(entry, struct job, position.key_entry);
        if (first->position.partition == partition)
            return first;
    }
    return NULL;
}

struct job *key_order_next(const struct job *job)
{
    if (job->position.key_place == KEY_NONE)
        return NULL;
    struct job *next = CONTAINER_OF(job->position.in_key.next, struct job, position.in_key);
    return next->position.key_place == KEY_BEHIND ? next : NULL;
}

void key_order_join(struct core *core, struct job *job)
{
    struct job_position *position = &job->position;
    struct job *first = key_order_first(core, position->partition, job->input.order);
    if (first != NULL) {
        list_append(&first->position.in_key, &position->in_key);
        position->key_place = KEY_BEHIND;
        return;
    }
    list_init(&position->in_key);
    make_first(core, job, job->input.order);
}

struct job *key_order_leave(struct core *core, struct job *job)
{
    struct job_position *position = &job->position;
    struct job *next = NULL;
    if (position->key_place == KEY_FIRST) {
        table_remove(core->keys, &position->key_entry);
        if (position->partition != NULL && position->partition->cursor_count > 1)
            cursor_unjam(cursor_of(position->partition, position->lane), job->input.order);
        if (!list_empty(&position->in_key)) {
            next = CONTAINER_OF(position->in_key.next, struct job, position.in_key);
            make_first(core, next, position->key_entry.hash);
        }
    }
    position->key_place = KEY_NONE;
    list_remove(&position->in_key);
    return next;
}

void key_order_replace(struct core *core, struct job *old, struct job *job)
{
    if (old->position.key_place == KEY_NONE)
        return;
    list_insert_after(&old->position.in_key, &job->position.in_key);
    key_order_leave(core, old);
}
