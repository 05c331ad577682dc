/* watch.c: what the judges learn by watching Redis: which calls it has granted, and which records it has lost. */
#include "core/store/shards.h"
#include "model/attempt_log.h"
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"

/* ---- Losses ---- */

void watch_loss(struct sim *sim, uint32_t shard, int64_t since)
{
    sim->any_loss = true;
    sim->losses += shard == FIRST_SHARD;
    if (shard != FIRST_SHARD)
        tally(sim, TALLY_SHARD_LOSSES);
    for (struct op *op = sim->ops; op != NULL; op = op->previous)
        if (op->stored >= since && shard_of_op(sim, op) == shard)
            op->lost = sim->now;
}

static void notice_expiry(struct sim *sim, struct op *op)
{
    if (redis_clock(sim, shard_of_op(sim, op)) < op->keep_until)
        return;
    tally(sim, TALLY_EXPIRIES);
    TRACE(sim, NULL, op, "its record has expired");
    op->keep_until = NEVER;
    op->lost = sim->now;
}

bool was_lost_since(struct sim *sim, struct op *op, int64_t since)
{
    notice_expiry(sim, op);
    /* What `keep: off` gives up: a producer's second copy never meets the first. */
    bool given_up = op->written_as->repeated && (op->unrecorded || (op->twin != NULL && op->twin->unrecorded));
    return given_up || (op->lost >= 0 && op->lost >= since);
}

/* ---- Grants ---- */

static struct grant grant_now(const struct sim *sim)
{
    int64_t day = redis_clock(sim, FIRST_SHARD) / DAY + 2 * (int64_t)sim->days_repeated;
    return (struct grant){.time = sim->now, .day = day, .losses = sim->losses};
}

/* The last for this claim, or with no claim the first in that time. It leaves the list. */
static struct grant use_take(struct op *op, const struct process *process, struct bytes claim, int64_t since,
                             int64_t until)
{
    struct take **found = NULL;
    for (struct take **link = &op->takes, *take; (take = *link) != NULL; link = &take->earlier)
        if (take->process == process && take->claim.size == claim.size && take->grant.time >= since &&
            take->grant.time <= until && (claim.size == 0 || (found == NULL && bytes_equal(take->claim, claim))))
            found = link;
    if (found == NULL)
        return (struct grant){.time = -1};
    const struct grant grant = (*found)->grant;
    *found = (*found)->earlier;
    return grant;
}

/* The job has ended without using them, and they must not pass for the grant of its redrive. */
static void forget_unrecorded_takes(struct op *op, const struct process *process)
{
    for (struct take **link = &op->takes, *take; (take = *link) != NULL;)
        if (take->process == process && take->grant.unrecorded)
            *link = take->earlier;
        else
            link = &take->earlier;
}

/* After a loss, a redrive can replace the claim of another copy, whose call is about to begin. Each has a grant. */
static void set_claim_aside(struct sim *sim, struct op *op, const struct process *process, uint32_t redrives)
{
    struct grant *claimed = &op->grants[process->host->index];
    if (op->state != RECORD_RUNNING || claimed->time < 0 || claimed->redrives >= redrives || !was_lost(sim, op))
        return;
    struct take *take = sim_alloc(sim, sizeof *take);
    *take = (struct take){op->takes, process, {0}, *claimed};
    op->takes = take;
    claimed->time = -1;
}

struct grant watch_use_grant(struct process *process, struct op *op, int64_t deadline)
{
    struct grant *claimed = &op->grants[process->host->index];
    int64_t since = max64(deadline - op->type->attempt_ms, 0);
    struct grant grant =
        use_take(op, process, (struct bytes){0}, since, claimed->time >= since ? claimed->time : NEVER);
    if (grant.time < 0) {
        grant = *claimed;
        claimed->time = -1;
    }
    return grant;
}

const struct grant *watch_bundles_grant(const struct sim *sim, const struct call *call)
{
    for (const struct take *take = sim->bundle_takes; take != NULL; take = take->earlier)
        if (memcmp(take->claim.data, call->key, OPERATION_KEY_SIZE) == 0)
            return &take->grant;
    return NULL;
}

static void watch_bundles_take(struct sim *sim, const struct process *process, const struct batch_op *take,
                               struct grant grant)
{
    struct take *kept = sim_alloc(sim, sizeof *kept);
    struct bytes key = sim_keep(sim, (struct bytes){(const char *)take->key, sizeof take->key});
    *kept = (struct take){sim->bundle_takes, process, key, grant};
    sim->bundle_takes = kept;
}

void watch_take(struct sim *sim, const struct process *process, const struct batch_op *granted)
{
    struct op *op = op_find(sim, granted->key);
    if (op == NULL) {
        watch_bundles_take(sim, process, granted, grant_now(sim));
        return;
    }
    struct take *take = sim_alloc(sim, sizeof *take);
    *take = (struct take){op->takes, process, granted->value, grant_now(sim)};
    take->grant.unrecorded = granted->value.size == 0;
    op->takes = take;
    op->unrecorded |= take->grant.unrecorded;
    TRACE(sim, process, op, "takes its needs");
}

void watch_write(struct sim *sim, struct process *process, const struct batch_op *write)
{
    struct op *op = op_find(sim, write->key);
    struct record record;
    if (op == NULL && write->keep_ms == RIVALS_LOCK_MS) {
        tally(sim, TALLY_LOCKS);
        return;
    }
    unsigned char logged[OPERATION_KEY_SIZE];
    attempt_log_key(write->key, logged); /* It is its own inverse. */
    if (op == NULL && op_find(sim, logged) != NULL)
        return;
    if (op == NULL || !record_unpack(write->value, &record)) {
        sim_fail(sim, op, "%s wrote a record that is damaged or belongs to no operation", process->name);
        return;
    }
    notice_expiry(sim, op);
    TRACE(sim, process, op, "%s %s %s%s%s, attempt %u, redrives %u",
          write->kind == OP_CLAIM ? "claims:" : "records:", record_state_name(record.state), reason_name(record.reason),
          record.unknown ? " (unknown)" : "", record.unsent ? " (unsent)" : "", record.attempt, record.redrives);
    if (write->keep_ms != 0 && (!record_ended(&record) || write->keep_ms < op->type->keep_ms))
        sim_fail(sim, op, "its record would expire too soon");
    op->stored = sim->now;
    op->keep_until = write->keep_ms != 0 ? redis_clock(sim, shard_of_op(sim, op)) + write->keep_ms : NEVER;
    set_claim_aside(sim, op, process, record.redrives);
    if (write->kind == OP_CLAIM && process == process->host->process) {
        struct grant *grant = &op->grants[process->host->index];
        *grant = sim->policy->shards > 1 ? use_take(op, process, write->value, 0, NEVER) : grant_now(sim);
        grant->redrives = record.redrives;
    }
    bool redrive_claims = write->kind == OP_CLAIM && record.redrives > 0; /* A take can arrive after the entry. */
    if ((record_is_entry(record.state) || redrive_claims) && !op->written_as->repeated)
        forget_unrecorded_takes(op, process);
    if (write->kind == OP_SWAP && record.state == RECORD_RUNNING)
        tally(sim, TALLY_LATE_CLAIMS);
    judge_write(sim, op, write->kind == OP_PUT ? write->found : write->expected, &record);
}
