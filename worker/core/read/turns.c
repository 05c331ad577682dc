#include "core/read/turns.h"

#include "core/job/phase.h"

#define ROUND_MS BOUND(4000, 500) /* Once no other partition has been heard from for this long, the round is over. */
#define RECOUNT_MS 50

void turns_begin_round(struct core *core)
{
    if (core->partitions->count <= FEW_PARTITIONS)
        return;
    core->partitions->round.end_mono = core->now.mono + ROUND_MS;
    core->partitions->round.unheard = SIZE_MAX;
}

static size_t count_unheard(const struct partitions *partitions)
{
    size_t count = 0;
    LIST_EACH (link, &partitions->all)
        count += !CONTAINER_OF(link, struct partition, link)->heard;
    return count;
}

bool turns_round_goes_on(struct core *core)
{
    struct partitions *partitions = core->partitions;
    if (core->now.mono >= partitions->round.recount_mono) {
        partitions->round.recount_mono = core->now.mono + RECOUNT_MS;
        size_t unheard = count_unheard(partitions);
        if (unheard != partitions->round.unheard)
            partitions->round.end_mono = unheard > 0 ? core->now.mono + ROUND_MS : 0;
        partitions->round.unheard = unheard;
    }
    return core->phases->counts[JOB_QUEUED] >= core->policy->slots; /* No slot stays idle for it. */
}
