#include "core/store/late_claims.h"

#include <stdlib.h>

#include "base/switches.h"
#include "core/read/partition.h"

void late_claims_free(struct late_claims *claims)
{
    for (size_t i = 0; i < claims->count; i++)
        bytes_free(&claims->items[i].record);
    free(claims->items);
    *claims = (struct late_claims){0};
}

void late_claims_add(struct late_claims *claims, struct job *job)
{
    struct buf packed = {0};
    record_pack(&job->known.record, &packed);
    job_set_stored(job, buf_bytes(&packed));
    job->known.footprint = FOOTPRINT_COMING;
    claims->items = xgrow(claims->items, claims->count, &claims->capacity, sizeof *claims->items);
    struct late_claim *claim = &claims->items[claims->count++];
    memcpy(claim->key, job->input.key, sizeof claim->key);
    claim->record = buf_bytes(&packed);
}

bool late_claims_ask(struct late_claims *claims, struct exchange *exchange, size_t most)
{
    for (; claims->sent < claims->count && exchange->batch.op_count < most; claims->sent++)
        exchange_add_late_claim(exchange, claims->items[claims->sent].key, claims->items[claims->sent].record);
    return claims->sent == claims->count;
}

/* The call's own `done` is written first if it is in the same batch. That of another payload does not stand for the
 * call, since it would not stop the job from running as another job type. */
static bool is_done_already(const struct batch_op *op)
{
    struct record claim, found;
    return record_unpack(op->value, &claim) && record_unpack(op->found, &found) && found.state == RECORD_DONE &&
           (found.fingerprint == claim.fingerprint || MUTANT(count_on_another_payloads_done));
}

static bool has_landed(const struct batch *batch, const struct batch_op *op)
{
    return batch->status == BATCH_OK && (op->result == OP_OK || is_done_already(op));
}

void late_claims_hear(struct late_claims *claims, const struct core *core, const struct exchange *exchange)
{
    for (size_t i = 0; i < exchange->late_claims; i++, claims->answered++)
        claims->failed |= !has_landed(&exchange->batch, &exchange->ops[i]) && !MUTANT(count_on_a_lost_late_claim);
    if (exchange->late_claims == 0 || claims->answered < claims->count)
        return;
    LIST_EACH (link, &core->partitions->all) {
        OPEN_OFFSETS_EACH (item, &CONTAINER_OF(link, struct partition, link)->open) {
            if (item->job->known.footprint == FOOTPRINT_COMING)
                item->job->known.footprint = claims->failed ? FOOTPRINT_NONE : FOOTPRINT_RECORD;
        }
    }
    late_claims_free(claims);
}
