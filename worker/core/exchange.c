/* exchange.c: gathers results and claims into batches for Redis, and hands the answers back to their jobs.
 * A batch goes as soon as there is anything to send and few enough are in flight, so batches grow with the load. */
#include "core/state.h"

#define HEARTBEAT_MS 1000
#define IDLE_HEARTBEAT_MS 2000
#define PROBE_MS 100
#define FULL_PAUSE_MS 500
#define LEASE_SLACK_MS 3000
/* A minute from the last batch: only a heartbeat renews every permit, and other batches may follow it. */
#define LEASE_MAX_MS (60000 + 2 * HEARTBEAT_MS)
#define SKEW_KEEP_MS 10000
#define BATCH_CLAIMS_MIN 128
#define ALL_OR_NONE_MIN 4 /* Fewer claims are as cheap one by one. */
#define CAREFUL_MS 1000   /* After a claim that was not granted, the next are tried one by one for this long. */
#define VALUES_MAX (4 << 20)

/* The value's bytes are at the end of exchange.values; its pointer is set when the batch is sealed. */
static struct batch_op *add_op(struct exchange *exchange, struct job *job, enum op_kind kind,
                               const struct record *record)
{
    size_t index = exchange->batch.op_count++, start = exchange->values.size;
    if (record != NULL) {
        record_pack(record, &exchange->values);
        exchange->records[index] = *record;
    }
    struct batch_op *op = &exchange->ops[index];
    *op = (struct batch_op){.kind = kind, .expected = job->stored, .value.size = exchange->values.size - start};
    memcpy(op->key, job->key, sizeof op->key);
    exchange->jobs[index] = job;
    return op;
}

static void add_save(struct core *core, struct exchange *exchange, struct job *job)
{
    if (job->save == SAVE_CHECK) {
        struct batch_op *op = add_op(exchange, job, OP_SWAP, NULL);
        /* Only an answer that differs says whether the owner is alive. */
        if (job->record.state == RECORD_RUNNING)
            op->expected = (struct bytes){0};
        return;
    }
    int64_t *void_at = &exchange->batch.void_at;
    if (job->void_at != 0 && (*void_at == 0 || job->void_at < *void_at))
        *void_at = job->void_at;
    struct record record = job->record;
    record.epoch = core->epoch;
    if (job->save == SAVE_SENT)
        record = ending_trimmed(&job->record);
    else if (job->save != SAVE_RECORD)
        record = ending_record(core, job);
    add_op(exchange, job, job->save == SAVE_DONE ? OP_PUT : OP_SWAP, &record)->keep_ms = ending_keep_ms(job, &record);
}

/* Many slots are spread over several batches, so that Redis works on one while the handlers work on another. A batch
 * has a cost of its own, so few slots are not. */
static uint64_t batches_wanted(const struct core *core)
{
    return core->store_up ? (uint64_t)clamp64(core->policy->slots / BATCH_CLAIMS_MIN, 2, BATCHES_MAX) : 1;
}

static void add_work(struct core *core, struct exchange *exchange)
{
    struct batch *batch = &exchange->batch;
    size_t others = 0;
    while (!list_empty(&core->saving) && batch->op_count < BATCH_OPS_MAX && exchange->values.size < VALUES_MAX) {
        struct job *job = CONTAINER_OF(core->saving.next, struct job, link);
        list_remove(&job->link);
        job_prefetch(core->saving.next);
        others += job->save != SAVE_DONE;
        add_save(core, exchange, job);
    }
    limits_report(core, exchange);
    if (core->stopping || core->now < core->claim_at)
        return;
    size_t most =
        (size_t)min64(max64(core->policy->slots / BATCHES_MAX, BATCH_CLAIMS_MIN), BATCH_OPS_MAX - (int64_t)others);
    struct job *job;
    for (size_t claims = 0; claims < most && batch->meter_count + NEEDS_MAX + 2 <= BATCH_METERS_MAX &&
                            (job = scheduler_next(core)) != NULL;
         claims++) {
        struct record record = call_claim(core, job);
        add_op(exchange, job, OP_CLAIM, &record)->needs = limits_ask(core, exchange, job);
    }
}

static void seal(struct core *core, struct exchange *exchange)
{
    struct batch *batch = &exchange->batch;
    const char *at = buf_bytes(&exchange->values).data;
    for (size_t i = 0; i < batch->op_count; at += batch->ops[i++].value.size)
        batch->ops[i].value.data = at;
    at = exchange->names.data;
    for (size_t i = 0; i < batch->meter_count; at += batch->meters[i++].name.size)
        batch->meters[i].name.data = at;
    /* What a dead worker held comes back soon after its last deadline, or after a minute if that is sooner. */
    if (core_slots_used(core) > 0)
        batch->lease_ms = min64(max64(core->latest_deadline - core->now, 0) + LEASE_SLACK_MS, LEASE_MAX_MS);
    batch->all_or_none = core->now >= core->careful_until && batch_fresh_claims(batch) >= ALL_OR_NONE_MIN;
    exchange->sent_at = core->now;
    core->exchanges_built++;
}

static bool build(struct core *core)
{
    struct exchange *exchange = &core->exchanges[core->exchanges_built % BATCHES_MAX];
    struct batch *batch = &exchange->batch;
    bool heartbeat = core->now >= core->heartbeat_at;
    *batch = (struct batch){.worker = core->worker,
                            .epoch = core->epoch,
                            .ops = exchange->ops,
                            .meters = exchange->meters,
                            .needs = exchange->needs};
    batch->sequence = exchange->number = core->exchanges_built + 1;
    buf_clear(&exchange->values);
    buf_clear(&exchange->names);
    if (heartbeat) {
        limits_report_all_held(core);
        core->heartbeat_at = core->now + (core_slots_used(core) > 0 ? HEARTBEAT_MS : IDLE_HEARTBEAT_MS);
    }
    if (core->store_up) {
        add_work(core, exchange);
        budget_report(core, exchange, heartbeat || batch->op_count + batch->meter_count > 0);
    }
    if (!heartbeat && batch->op_count + batch->meter_count == 0)
        return false;
    seal(core, exchange);
    return true;
}

void exchange_advance(struct core *core)
{
    if (core->phases[JOB_CALLING] > 0 && core->now - core->heard_at >= SILENCE_MAX_MS)
        calls_cancel_all(core);
    else if (core->phases[JOB_CALLING] > 0)
        core_wake_by(core, core->heard_at + SILENCE_MAX_MS);

    while (core->exchanges_built - core->exchanges_answered < batches_wanted(core)) {
        /* Looking for claims can turn up records to save. */
        if (build(core) || (core->store_up && !list_empty(&core->saving)))
            continue;
        core_wake_by(core, core->heartbeat_at);
        if (core->claim_at > core->now)
            core_wake_by(core, core->claim_at);
        return;
    }
}

void saves_reconsider(struct core *core)
{
    struct list end = {0};
    list_append(&core->saving, &end);
    while (core->saving.next != &end) {
        struct job *job = CONTAINER_OF(core->saving.next, struct job, link);
        if (job->save < SAVE_DONE)
            job_proceed(core, job);
        else
            job_save(core, job, job->save);
    }
    list_remove(&end);
}

/* Redis read its clock between the sending and now. A slow answer says less than a recent quick one. */
static void learn_time(struct core *core, const struct exchange *exchange)
{
    int64_t time = exchange->batch.time, low = time - core->now - 1, high = time - exchange->sent_at + 1;
    core->store_time = time;
    if (core->epoch == exchange->batch.epoch && low <= core->skew_low && high >= core->skew_high &&
        core->now - core->skew_at < SKEW_KEEP_MS)
        return;
    core->skew_low = low;
    core->skew_high = high;
    core->skew_at = core->now;
}

static void adopt_written(struct job *job, const struct exchange *exchange, const struct batch_op *op)
{
    job_set_record(job, &exchange->records[op - exchange->ops]);
    job->dirty = job->inherited = job->doubted = false;
    job->touched = true;
    job->doubt_until = 0;
    job->tries = 0;
}

static void put_answered(struct core *core, const struct exchange *exchange, struct job *job, const struct batch_op *op)
{
    /* Usually our own claim, which need not be unpacked. */
    struct record old;
    if (!bytes_equal(op->found, job->stored) && record_unpack(op->found, &old) && old.state >= RECORD_DEAD)
        job->closes = old.entry;
    adopt_written(job, exchange, op);
    if (job->record.unsent)
        job_set_stored(job, op->value);
    job_proceed(core, job);
}

static void swap_answered(struct core *core, const struct exchange *exchange, struct job *job,
                          const struct batch_op *op)
{
    if (job->save == SAVE_SENT) {
        ending_finish(core, job); /* If it differs, somebody else has cleared the mark or gone further. */
    } else if (op->result == OP_DIFFERS) {
        job_merge(core, job, op->found, op->owner_alive);
    } else if (job->save == SAVE_CHECK && job->record.state == RECORD_RUNNING) {
        job_merge(core, job, (struct bytes){0}, false);
    } else {
        if (job->save != SAVE_CHECK) {
            adopt_written(job, exchange, op);
            job_set_stored(job, op->value);
        }
        job->checked = true;
        job_proceed(core, job);
    }
}

static void save_answered(struct core *core, const struct exchange *exchange, struct job *job,
                          const struct batch_op *op)
{
    const struct batch *batch = &exchange->batch;
    job->ours |= job->save == SAVE_ENDING;
    if (batch->status != BATCH_LOST && op->kind == OP_PUT)
        put_answered(core, exchange, job, op);
    else if (batch->status == BATCH_OK || batch->status == BATCH_FULL)
        swap_answered(core, exchange, job, op);
    else if (job->save == SAVE_DONE || job->save == SAVE_SENT)
        job_save(core, job, job->save);
    else
        job_proceed(core, job);
}

/* Returns false if the job is to go back to its queue. */
static bool claim_answered(struct core *core, const struct exchange *exchange, struct job *job,
                           const struct batch_op *op)
{
    enum batch_status status = exchange->batch.status;
    limits_answered(core, exchange, job, op);
    if (status != BATCH_OK || op->result != OP_OK) {
        core->careful_until = core->now + CAREFUL_MS;
    } else {
        job_set_stored(job, op->value);
        if (call_may_start(core, job)) {
            adopt_written(job, exchange, op);
            call_start(core, job);
            return true;
        }
        limits_release(core, job, NULL);
        job_take_back_claim(job);
    }
    call_forget(core, job);
    if (status == BATCH_LOST)
        job_take_back_claim(job);
    if (status != BATCH_OK || op->result != OP_DIFFERS)
        return false;
    job_merge(core, job, op->found, op->owner_alive);
    return true;
}

static void learn_status(struct core *core, const struct exchange *exchange)
{
    const struct batch *batch = &exchange->batch;
    bool was_up = core->store_up;
    core->store_up = batch->status != BATCH_LOST;
    if (!core->store_up) {
        core->heartbeat_at = core->now + PROBE_MS;
        return;
    }
    learn_time(core, exchange);
    if (batch->epoch != core->epoch)
        core_new_epoch(core, batch->epoch, batch->epoch_time);
    else if (!was_up)
        saves_reconsider(core);
    if (batch->status == BATCH_EPOCH)
        return;
    core->heard_at = exchange->sent_at;
    if (batch->status == BATCH_FULL) {
        core->claim_at = core->now + FULL_PAUSE_MS;
        if (!core->store_full)
            note_add(core, (struct note){.level = PENSTOCK_ERROR,
                                         .message = "Redis is at maxmemory, so no job can start; give it more memory "
                                                    "or lower `keep`"});
    }
    core->store_full = batch->status == BATCH_FULL || (core->store_full && batch->lease_ms == 0);
}

void core_stored(struct core *core, struct batch *batch)
{
    struct exchange *exchange = &core->exchanges[core->exchanges_answered++ % BATCHES_MAX];
    assert(batch == &exchange->batch);
    learn_status(core, exchange);
    size_t returning = 0;
    for (size_t i = 0; i < batch->op_count; i++) {
        struct job *job = exchange->jobs[i];
        if (i + 2 < batch->op_count)
            prefetch(exchange->jobs[i + 2], sizeof *job);
        if (i + 1 < batch->op_count)
            prefetch(exchange->jobs[i + 1]->in_lane.next, 1);
        if (batch->ops[i].kind != OP_CLAIM)
            save_answered(core, exchange, job, &batch->ops[i]);
        else if (!claim_answered(core, exchange, job, &batch->ops[i]))
            exchange->jobs[returning++] = job;
    }
    /* Last first, so that each lane gets its jobs back in their order. */
    while (returning > 0)
        scheduler_undo(core, exchange->jobs[--returning]);
    if (batch->status == BATCH_OK)
        limits_learn(core, exchange);
}
