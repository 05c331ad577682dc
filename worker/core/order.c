/* order.c: jobs with the same Kafka key, lane and partition go one at a time, in the order they were read. */
#include "base/digest.h"
#include "core/state.h"

bool order_join(struct core *core, struct job *job)
{
    uint64_t hash = digest_fast(job->message.key, core->table_seed ^ job->lane->digest);
    for (struct table_entry *entry = NULL; (entry = table_find(&core->keys, hash, entry)) != NULL;) {
        struct job *first = CONTAINER_OF(entry, struct job, key_entry);
        if (first->lane == job->lane && first->partition == job->partition &&
            bytes_equal(first->message.key, job->message.key)) {
            list_append(&first->in_key, &job->in_key);
            return false;
        }
    }
    list_init(&job->in_key);
    table_add(&core->keys, &job->key_entry, hash);
    job->first_of_key = true;
    return true;
}

struct job *order_leave(struct core *core, struct job *job)
{
    struct job *next = NULL;
    if (job->first_of_key) {
        job->first_of_key = false;
        table_remove(&core->keys, &job->key_entry);
        if (!list_empty(&job->in_key)) {
            next = CONTAINER_OF(job->in_key.next, struct job, in_key);
            next->first_of_key = true;
            table_add(&core->keys, &next->key_entry, job->key_entry.hash);
        }
    }
    list_remove(&job->in_key);
    return next;
}

void order_replace(struct core *core, struct job *old, struct job *job)
{
    if (!list_linked(&old->in_key))
        return;
    list_insert_after(&old->in_key, &job->in_key);
    order_leave(core, old);
}
