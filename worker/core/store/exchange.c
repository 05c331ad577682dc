#include "core/store/exchange.h"

#include <endian.h>

#include "base/switches.h"
#include "core/deploy/rivals.h"
#include "core/dispatch/lane.h"
#include "core/dispatch/reservation.h"
#include "core/job/apply.h"
#include "core/job/attempt.h"
#include "core/job/deadlines.h"
#include "core/job/ending.h"
#include "core/job/job_history.h"
#include "core/job/permits.h"
#include "core/job/supersede.h"
#include "model/attempt_log.h"
#include "model/kept_output.h"

#define HOLD_SLACK_MS 10000 /* Past a pending job's last moment, for it to be visited and sent to review. */

void exchange_begin(struct exchange *exchange, const struct core *core, uint64_t number)
{
    exchange->batch = (struct batch){.worker = core->worker,
                                     .sequence = MUTANT(let_an_overtaken_batch_hand_back_permits) ? 0 : number,
                                     .epoch = core->redis.epoch,
                                     .ops = exchange->ops};
    exchange->late_claims = 0;
    exchange->has_holds = false;
    buf_clear(&exchange->values);
    sheet_begin(&exchange->sheet, &exchange->batch, number);
}

/* The value's bytes are at the end of `values`; its pointer is set when the batch is sealed. */
static struct batch_op *add_op(struct exchange *exchange, struct job *job, enum op_kind kind,
                               const struct record *record)
{
    size_t index = exchange->batch.op_count++, start = exchange->values.size;
    if (record != NULL) {
        record_pack(record, &exchange->values);
        exchange->records[index] = *record;
    }
    struct batch_op *op = &exchange->ops[index];
    *op = (struct batch_op){.kind = kind, .expected = job->known.stored, .value.size = exchange->values.size - start};
    memcpy(op->key, job->input.key, sizeof op->key);
    exchange->jobs[index] = job;
    exchange->roles[index] = ROLE_OWN;
    return op;
}

void exchange_add_late_claim(struct exchange *exchange, const unsigned char *key, struct bytes record)
{
    assert(exchange->batch.op_count == exchange->late_claims);
    struct batch_op *op = &exchange->ops[exchange->batch.op_count++];
    *op = (struct batch_op){.kind = OP_SWAP, .value.size = record.size};
    memcpy(op->key, key, sizeof op->key);
    buf_add_bytes(&exchange->values, record);
    exchange->late_claims++;
}

static struct batch_op *add_side_op(struct exchange *exchange, struct job *job, enum op_role role, enum op_kind kind,
                                    struct bytes value)
{
    struct batch_op *op = add_op(exchange, job, kind, NULL);
    exchange->roles[op - exchange->ops] = (uint8_t)role;
    buf_add_bytes(&exchange->values, value);
    op->value.size = value.size;
    op->expected = (struct bytes){0};
    return op;
}

/* Writes the job's, or with OP_SWAP only reads what is there. */
static void add_history(struct exchange *exchange, struct job *job, enum op_kind kind, bool ends)
{
    const struct type_policy *policy = job_policy(job);
    struct batch_op *op =
        add_side_op(exchange, job, ROLE_HISTORY, kind, kind == OP_PUT ? job->known.history : (struct bytes){0});
    attempt_log_key(job->input.key, op->key);
    op->keep_ms = policy->keep_ms + (ends ? 0 : policy->total_ms);
}

static void add_output(struct exchange *exchange, struct job *job)
{
    struct batch_op *op = add_side_op(exchange, job, ROLE_OUTPUT, OP_PUT, (struct bytes){0});
    size_t start = exchange->values.size;
    ending_pack_output(job, &exchange->values);
    op->value.size = exchange->values.size - start;
    kept_output_key(job->input.key, op->key);
    op->keep_ms = job_policy(job)->keep_ms;
}

static void add_permits(struct exchange *exchange, struct core *core, struct job *job)
{
    const struct view view = job_view(core, job);
    struct batch_op *op = add_side_op(exchange, job, ROLE_PERMITS, OP_HOLD, (struct bytes){0});
    op->needs = reservation_list_permits(core, &exchange->sheet, job);
    if (permits_due(job) == PERMITS_HELD)
        op->keep_ms = clamp64(deadlines_expiry_mono(job, &view) - core->now.mono, 0,
                              view.policy->total_ms + view.policy->settle_ms + view.policy->attempt_ms) +
                      HOLD_SLACK_MS;
    exchange->has_holds = true;
}

static void add_latest(struct exchange *exchange, const struct core *core, struct job *job)
{
    const struct bytes own = {(const char *)&job->latest->own, sizeof job->latest->own};
    supersede_ask(core, job, add_side_op(exchange, job, ROLE_LATEST, OP_RAISE, own));
}

static void add_guards(struct exchange *exchange, const struct core *core, struct job *job)
{
    struct rivals rivals;
    rivals_find(core, job, &rivals);
    for (size_t i = 0; i < rivals.count; i++) {
        uint64_t *fingerprint = &exchange->records[exchange->batch.op_count].fingerprint;
        *fingerprint = htole64(rivals.items[i].fingerprint);
        struct batch_op *op = add_op(exchange, job, OP_GUARD, NULL);
        op->expected = (struct bytes){(const char *)fingerprint, sizeof *fingerprint};
        memcpy(op->key, rivals.items[i].key, sizeof op->key);
    }
}

static struct record record_to_save(const struct job *job, uint64_t epoch)
{
    if (job->save.kind == SAVE_SENT)
        return ending_trimmed(&job->known.record);
    if (job->save.kind != SAVE_RECORD)
        return ending_record(job, job->save.ending, epoch);
    struct record record = job->known.record;
    record.epoch = epoch;
    return record;
}

void exchange_add_save(struct exchange *exchange, struct core *core, struct job *job)
{
    const struct job_save *save = &job->save;
    if (save->kind == SAVE_LATEST) {
        add_latest(exchange, core, job);
        return;
    }
    /* With the record that says `pending`, so that no crash comes between the two. */
    if (save->kind == SAVE_PERMITS ||
        (save->kind == SAVE_RECORD && permits_due(job) == PERMITS_HELD && job->known.permits != PERMITS_HELD))
        add_permits(exchange, core, job);
    if (save->kind == SAVE_PERMITS)
        return;
    if (job->known.history_unsaved)
        add_history(exchange, job, OP_PUT, save->kind >= SAVE_ENDING);
    if (save->kind == SAVE_SENT && ending_keeps_output(job, job->known.record.state))
        add_output(exchange, job);
    if (save->kind != SAVE_DONE)
        add_guards(exchange, core, job);
    if (save->kind == SAVE_CHECK) {
        struct batch_op *op = add_op(exchange, job, OP_SWAP, NULL);
        /* Only an answer that differs says whether the owner is alive. */
        if (job->known.record.state == RECORD_RUNNING)
            op->expected = (struct bytes){0};
        return;
    }
    int64_t *void_redis = &exchange->batch.void_redis;
    if (save->void_redis != 0 && (*void_redis == 0 || save->void_redis < *void_redis))
        *void_redis = MUTANT(write_an_ending_after_the_record_has_expired) ? 0 : save->void_redis;
    const struct record record = record_to_save(job, core->redis.epoch);
    struct batch_op *op = add_op(exchange, job, save->kind == SAVE_DONE ? OP_PUT : OP_SWAP, &record);
    op->keep_ms = ending_keep_ms(&record, job_policy(job));
    /* The job that went on in its place may wait that long before it looks, and counts on the record not expiring. */
    if (op->keep_ms > 0 && record.state == RECORD_DONE && job->position.partition == NULL &&
        !MUTANT(expire_a_late_result_like_any_other))
        op->keep_ms += job_policy(job)->total_ms;
}

void exchange_add_claim(struct exchange *exchange, struct core *core, struct job *job)
{
    bool recorded = job->attempt.role != CALLED_FOR_BUNDLE && attempt_needs_record(job);
    if (history_has_gaps(job))
        add_history(exchange, job, OP_SWAP, false);
    if (job->latest != NULL && job_is_unstarted(job))
        add_latest(exchange, core, job);
    if (recorded)
        add_guards(exchange, core, job);
    struct record *record = &exchange->records[exchange->batch.op_count];
    if (job->attempt.role == CALLED_ALONE) /* A bundle was planned when it was formed. */
        attempt_plan(core, job);
    attempt_write_claim(core, job, record);
    struct batch_op *op = add_op(exchange, job, recorded ? OP_CLAIM : OP_TAKE, recorded ? record : NULL);
    op->needs = reservation_ask(core, &exchange->sheet, job);
}

void exchange_seal(struct exchange *exchange, int64_t now_mono)
{
    const char *at = buf_bytes(&exchange->values).data;
    for (size_t i = 0; i < exchange->batch.op_count; at += exchange->ops[i++].value.size)
        exchange->ops[i].value.data = at;
    sheet_seal(&exchange->sheet);
    exchange->sent_mono = now_mono;
}

void exchange_free(struct exchange *exchange)
{
    buf_free(&exchange->values);
    buf_free(&exchange->sheet.names);
}
