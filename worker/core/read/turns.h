/* turns.h: with many partitions, a few could fill the buffer, and on a slow worker the others would wait minutes for
 * room. So each partition can always have one job in memory, and after an assignment each gets that one first. */
#ifndef PENSTOCK_TURNS_H
#define PENSTOCK_TURNS_H

#include "core/read/buffer.h"
#include "core/read/partition.h"

#define FEW_PARTITIONS BOUND(32U, 6U) /* So few get their turns soon enough as jobs end. */

/* A partition has been assigned. */
void turns_begin_round(struct core *core);
bool turns_round_goes_on(struct core *core);

/* Whether it would be owed a job if it had this many fewer. */
static inline bool turns_owe(const struct core *core, const struct partition *partition, size_t fewer)
{
    return core->partitions->count > FEW_PARTITIONS && partition->open.jobs == fewer;
}

/* The room that a record of this partition must leave for those that are owed a job. */
static inline int64_t turns_reserve(const struct core *core, const struct partition *partition,
                                    const struct job_type *type)
{
    if (core->partitions->count <= FEW_PARTITIONS || partition->open.jobs == 0)
        return 0;
    return min64((int64_t)core->partitions->count * core->buffer->unit, buffer_allowance(core, type) / 8);
}

/* Whether it must let others have their first job. A lane's queue is in the order of reading, so they would be last. */
static inline bool turns_give_way(struct core *core, const struct partition *partition)
{
    return core->now.mono < core->partitions->round.end_mono && partition->open.jobs > 0 && turns_round_goes_on(core);
}

#endif
