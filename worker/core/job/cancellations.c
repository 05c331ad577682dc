#include "core/job/cancellations.h"

#include "core/deploy/others.h"
#include "core/dispatch/lane.h"
#include "core/job/phase.h"
#include "core/job/workflow.h"
#include "core/park/parking.h"
#include "core/read/partition.h"
#include "model/steps.h"

struct cancellations *cancellations_new(void)
{
    return xcalloc(1, sizeof(struct cancellations));
}

void cancellations_free(struct cancellations *cancellations)
{
    free(cancellations->keys);
    free(cancellations);
}

static int by_key(const void *left, const void *right)
{
    return memcmp(left, right, OPERATION_KEY_SIZE);
}

static int by_digest(const void *digest, const void *key)
{
    return (*(const uint64_t *)digest > operation_digest(key)) - (*(const uint64_t *)digest < operation_digest(key));
}

static bool has(const struct cancellations *all, const unsigned char key[OPERATION_KEY_SIZE])
{
    return bsearch(key, all->keys, all->count, sizeof *all->keys, by_key) != NULL;
}

static bool has_named(const struct core *core, struct bytes name, struct bytes tenant, struct bytes id)
{
    unsigned char key[OPERATION_KEY_SIZE];
    operation_key(core->policy->name, name, tenant, id, key);
    return has(core->cancellations, key);
}

bool cancellations_may_have(const struct cancellations *all, uint64_t operation)
{
    return all->count > 0 && bsearch(&operation, all->keys, all->count, sizeof *all->keys, by_digest) != NULL;
}

void cancellations_tell(const struct core *core, struct job *job)
{
    const struct type_policy *policy = job_policy(job);
    if (core->cancellations->count == 0 || policy->compensates || MUTANT(go_by_the_mark_alone))
        return;
    job->known.record.cancelled |= has(core->cancellations, job->input.key) ||
                                   (policy->workflow != NULL && has_named(core, steps_workflow(workflow_steps(job)),
                                                                          job_tenant(job), job->input.id));
}

bool cancellations_recall(const struct core *core, const struct envelope *envelope)
{
    if (core->cancellations->count == 0 || envelope->unknown || envelope->handed_over != HANDED_NOT)
        return false;
    const struct type_policy *type = policy_type(core->policy, envelope->type);
    return type != NULL && !type->compensates &&
           (has_named(core, envelope->type, envelope->tenant, envelope->id) ||
            (type->workflow != NULL &&
             has_named(core, bytes_of(type->workflow->name), envelope->tenant, envelope->id)));
}

bool cancellations_are_known(const struct core *core)
{
    return core->others->known_mono >= core->redis.learnt_mono || MUTANT(start_before_cancellations_are_known);
}

void core_set_cancellations(struct core *core, unsigned char (*keys)[OPERATION_KEY_SIZE], size_t count)
{
    free(core->cancellations->keys);
    *core->cancellations = (struct cancellations){keys, count};
    if (count == 0)
        return;
    qsort(keys, count, sizeof *keys, by_key);

    LIST_EACH (link, &core->partitions->all) {
        struct partition *partition = CONTAINER_OF(link, struct partition, link);
        partition->tier.offset = -1;
        OPEN_OFFSETS_EACH (item, &partition->open) {
            struct job *job = item->job;
            if (job->known.record.cancelled || job->known.recordless)
                continue;
            cancellations_tell(core, job);
            if (job->known.record.cancelled)
                job_wake(core, job);
        }
    }
    for (size_t i = 0; i < count && core->parking->lines.slot_count > 0; i++)
        parking_look_at_lines_of(core, operation_digest(keys[i]));
}
