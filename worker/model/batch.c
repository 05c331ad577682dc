#include "model/batch.h"

#include "base/switches.h"

#define ALL_OR_NONE_MIN BOUND(4U, 1U) /* Fewer claims are as cheap one by one. */

static bool needs_only_permits(const struct batch *batch, const struct batch_needs *needs)
{
    for (size_t i = 0; i < needs->count; i++)
        if (batch->meters[needs->of[i].meter].kind != METER_PERMITS)
            return false;
    return true;
}

/* Keys are digests, so a part of one serves as its hash. Two that share that part only cost the batch its short cut. */
bool batch_suits_all_or_none(const struct batch *batch)
{
    uint64_t seen[2 * BATCH_OPS_MAX];
    size_t size = (size_t)min64((int64_t)batch->op_count * 2, COUNT_OF(seen)), count = 0;
    memset(seen, 0, size * sizeof seen[0]);
    for (size_t i = 0; i < batch->op_count; i++) {
        const struct batch_op *op = &batch->ops[i];
        if (op->kind == OP_PUT)
            continue;
        if (!op_has_needs(op) || op->expected.size > 0 || !needs_only_permits(batch, &batch->needs[op->needs]))
            return false;
        count++;
        if (op->kind == OP_TAKE)
            continue;
        uint64_t part = 0;
        memcpy(&part, op->key, sizeof part);
        size_t slot = (uint32_t)part % (uint32_t)size;
        for (part |= 1ULL << 63; seen[slot] != 0; slot = slot + 1 < size ? slot + 1 : 0) {
            if (seen[slot] == part && !MUTANT(claim_one_key_twice_in_one_step))
                return false;
        }
        seen[slot] = part;
    }
    return count >= ALL_OR_NONE_MIN;
}
