#include "tests/sim/redis_model.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/digest.h"
#include "base/table.h"

#define DAY_MS 86400000
#define WAIT_MAX_MS (400.0 * DAY_MS)
#define BUDGET_SLOTS 10

/* Records, leases and meters are all entries. A key's first byte tells them apart. */
struct entry {
    struct table_entry link;
    struct bytes key, value;
    int64_t expires;
};

struct redis_model {
    struct table entries;
    uint64_t random, epoch;
    int64_t epoch_time;
    bool full;
};

/* ---- Entries ---- */

static struct entry *entry_find(const struct redis_model *model, char kind, struct bytes name)
{
    uint64_t hash = digest_fast(name, (uint64_t)kind);
    for (struct table_entry *link = NULL; (link = table_find(&model->entries, hash, link)) != NULL;) {
        struct entry *entry = CONTAINER_OF(link, struct entry, link);
        if (entry->key.data[0] == kind && bytes_equal((struct bytes){entry->key.data + 1, entry->key.size - 1}, name))
            return entry;
    }
    return NULL;
}

static struct bytes entry_get(const struct redis_model *model, char kind, struct bytes name, int64_t now)
{
    const struct entry *entry = entry_find(model, kind, name);
    return entry != NULL && entry->expires > now ? entry->value : (struct bytes){0};
}

static void entry_set(struct redis_model *model, char kind, struct bytes name, struct bytes value, int64_t expires)
{
    struct entry *entry = entry_find(model, kind, name);
    if (entry == NULL) {
        struct buf key = {0};
        buf_add_char(&key, kind);
        buf_add_bytes(&key, name);
        entry = xcalloc(1, sizeof *entry);
        entry->key = buf_bytes(&key);
        table_add(&model->entries, &entry->link, digest_fast(name, (uint64_t)kind));
    }
    struct bytes copy = bytes_copy(value);
    bytes_free(&entry->value);
    entry->value = copy;
    entry->expires = expires;
}

static void entries_copy(struct redis_model *to, const struct redis_model *from)
{
    for (size_t i = 0; i < from->entries.bucket_count; i++) {
        for (struct table_entry *link = from->entries.buckets[i]; link != NULL; link = link->next) {
            const struct entry *entry = CONTAINER_OF(link, struct entry, link);
            struct bytes name = {entry->key.data + 1, entry->key.size - 1};
            entry_set(to, entry->key.data[0], name, entry->value, entry->expires);
        }
    }
}

/* ---- Meters ---- */

struct holder {
    uint64_t worker;
    double held;
    int64_t until, since, waits_until;
};

struct bucket {
    double level;
    int64_t at;
    double gains[BUDGET_SLOTS]; /* The newest slot first. */
};

/* A meter during one batch. */
struct meter {
    struct batch_meter *given;
    struct bucket bucket;
    double cap;
    double wanted; /* By the first claim that it refused. */
    bool refused;
    struct holder *holders; /* The caller first. */
    size_t holder_count;
};

static int64_t period_end(enum meter_kind kind, int64_t now)
{
    if (kind == METER_DAY)
        return (now / DAY_MS + 1) * DAY_MS;
    struct tm date;
    gmtime_r(&(time_t){now / 1000}, &date);
    return timegm(&(struct tm){.tm_year = date.tm_year, .tm_mon = date.tm_mon + 1, .tm_mday = 1}) * 1000;
}

static int64_t time_to_gain(double amount, double per_second)
{
    if (amount <= 0)
        return 0;
    return (int64_t)(per_second > 0 ? fmin(ceil(amount * 1000 / per_second), WAIT_MAX_MS) : WAIT_MAX_MS);
}

static int64_t slot_ms(const struct batch_meter *given)
{
    return max64(1, given->window_ms / BUDGET_SLOTS);
}

static double budget_base(const struct batch_meter *given)
{
    return given->per_second * (double)given->window_ms / 1000;
}

static void permits_load(struct meter *meter, struct bytes stored, const struct batch *batch, int64_t now)
{
    size_t count = stored.size / sizeof(struct holder);
    meter->holders = xcalloc(count + 1 + batch->op_count, sizeof(struct holder));
    meter->holder_count = 1;
    for (size_t i = 0; i < count; i++) {
        struct holder holder;
        memcpy(&holder, stored.data + i * sizeof holder, sizeof holder);
        if (holder.until <= now)
            holder.held = 0;
        if (holder.worker == batch->worker)
            meter->holders[0] = holder;
        else if (holder.held > 0 || holder.waits_until > now)
            meter->holders[meter->holder_count++] = holder;
    }
    meter->holders[0].worker = batch->worker;
    meter->holders[0].held = meter->given->held;
    meter->holders[0].until = now + batch->lease_ms;
}

static void meter_load(struct meter *meter, const struct redis_model *model, const struct batch *batch, int64_t now)
{
    const struct batch_meter *given = meter->given;
    struct bytes stored = entry_get(model, (char)('0' + given->kind), given->name, now);
    if (given->kind == METER_PERMITS) {
        permits_load(meter, stored, batch, now);
        return;
    }
    struct bucket *bucket = &meter->bucket, old = {.at = now};
    meter->cap = given->kind == METER_BUDGET ? budget_base(given) : given->limit;
    bool periodic = given->kind == METER_DAY || given->kind == METER_MONTH;
    if (stored.size > 0)
        memcpy(&old, stored.data, sizeof old);
    else
        old.level = periodic ? 0 : meter->cap;
    if (given->kind == METER_BUDGET) {
        int64_t shift = max64(0, now / slot_ms(given) - old.at / slot_ms(given));
        for (int64_t i = shift; i < BUDGET_SLOTS; i++)
            meter->cap += bucket->gains[i] = old.gains[i - shift];
    }
    if (periodic) /* What is stored is the use, so that a change of limit counts at once. */
        bucket->level = meter->cap - old.level;
    else
        bucket->level = fmin(meter->cap, old.level + (double)max64(0, now - old.at) * given->per_second / 1000);
    if (given->kind == METER_BUDGET) {
        bucket->gains[0] += given->gain;
        bucket->level += given->gain;
        meter->cap += given->gain;
    }
    bucket->level = fmin(meter->cap, bucket->level + given->adjust);
    bucket->at = now;
}

static double meter_available(const struct meter *meter, int64_t now)
{
    if (meter->given->kind != METER_PERMITS)
        return meter->bucket.level;
    const struct holder *caller = &meter->holders[0];
    double available = meter->given->limit - caller->held;
    for (size_t i = 1; i < meter->holder_count; i++) {
        const struct holder *other = &meter->holders[i];
        bool longer = caller->waits_until <= now || other->since < caller->since;
        bool its_turn = other->held == 0 && now - other->since >= METER_TURN_MS && longer;
        available -= other->held;
        if (other->waits_until > now && (other->held < caller->held || its_turn))
            available -= 1;
    }
    return available;
}

/* What must be available for `amount` to be taken. */
static double meter_need(const struct meter *meter, double amount)
{
    enum meter_kind kind = meter->given->kind;
    return kind == METER_PERMITS || kind == METER_BUDGET ? amount : fmin(amount, meter->given->limit);
}

static void meter_take(struct meter *meter, double amount)
{
    if (meter->given->kind == METER_PERMITS) {
        meter->holders[0].held += amount;
        meter->holders[0].waits_until = 0;
    } else {
        meter->bucket.level -= amount;
    }
}

static void meter_refuse(struct meter *meter, double amount, int64_t now)
{
    if (!meter->refused)
        meter->wanted = meter_need(meter, amount);
    meter->refused = true;
    if (meter->given->kind != METER_PERMITS)
        return;
    if (meter->holders[0].waits_until <= now)
        meter->holders[0].since = now;
    meter->holders[0].waits_until = now + METER_WAITER_MS;
}

static int64_t meter_wait(const struct meter *meter, int64_t now)
{
    const struct batch_meter *given = meter->given;
    if (!meter->refused || given->kind == METER_PERMITS)
        return 0;
    if (given->kind == METER_DAY || given->kind == METER_MONTH)
        return period_end(given->kind, now) - now;
    if (given->kind == METER_BUDGET && meter->wanted > budget_base(given))
        return given->window_ms;
    return time_to_gain(meter->wanted - meter->bucket.level, given->per_second);
}

static void meter_save(struct meter *meter, struct redis_model *model, int64_t now)
{
    struct batch_meter *given = meter->given;
    given->left = fmax(0, meter_available(meter, now));
    given->wait_ms = meter_wait(meter, now);

    struct bucket *bucket = &meter->bucket;
    struct bytes value = {(const char *)bucket, sizeof *bucket};
    int64_t expires = NEVER;
    if (given->kind == METER_PERMITS) {
        value = (struct bytes){(const char *)meter->holders, meter->holder_count * sizeof(struct holder)};
    } else if (given->kind == METER_BUCKET) {
        expires = now + time_to_gain(meter->cap - bucket->level, given->per_second);
    } else if (given->kind == METER_BUDGET) {
        expires = now + time_to_gain(budget_base(given) - bucket->level, given->per_second);
        for (int64_t i = 0; i < BUDGET_SLOTS; i++) {
            if (bucket->gains[i] > 0)
                expires = max64(expires, (now / slot_ms(given) + BUDGET_SLOTS - i) * slot_ms(given));
        }
    } else {
        bucket->level = meter->cap - bucket->level;
        expires = period_end(given->kind, now);
    }
    entry_set(model, (char)('0' + given->kind), given->name, value, expires);
    free(meter->holders);
}

/* ---- Operations ---- */

static struct bytes key_of(const unsigned char *key)
{
    return (struct bytes){(const char *)key, OPERATION_KEY_SIZE};
}

static void op_write(struct redis_model *model, const struct batch_op *op, int64_t now)
{
    if (op->value.size > 0 && op->kind != OP_TAKE)
        entry_set(model, 'r', key_of(op->key), op->value, op->keep_ms > 0 ? now + op->keep_ms : NEVER);
}

/* `answers` may yet move, so only the place is noted, and redis_model_run() makes it a pointer at the end. */
static void op_found(struct batch_op *op, struct bytes found, struct buf *answers, size_t *place)
{
    *place = answers->size;
    op->found.size = found.size;
    buf_add_bytes(answers, found);
}

static bool owner_alive(const struct redis_model *model, struct bytes packed, int64_t now)
{
    struct record record;
    if (!record_unpack(packed, &record) || record.state != RECORD_RUNNING)
        return false;
    return entry_get(model, 'l', (struct bytes){(const char *)&record.owner, sizeof record.owner}, now).size > 0;
}

static bool claim_take(struct batch_op *op, const struct batch *batch, struct meter *meters, int64_t now)
{
    assert(op->needs < batch->needs_count);
    const struct batch_needs *needs = &batch->needs[op->needs];
    for (size_t i = 0; i < needs->count; i++) {
        struct meter *meter = &meters[needs->of[i].meter];
        if (meter_available(meter, now) < meter_need(meter, needs->of[i].amount)) {
            meter_refuse(meter, needs->of[i].amount, now);
            op->result = OP_REFUSED;
            op->refused_by = needs->of[i].meter;
            return false;
        }
    }
    for (size_t i = 0; i < needs->count; i++)
        meter_take(&meters[needs->of[i].meter], needs->of[i].amount);
    return true;
}

static void hold(const struct batch_op *op, const struct batch *batch, struct meter *meters, int64_t now)
{
    const struct batch_needs *needs = &batch->needs[op->needs];
    uint64_t who = operation_digest(op->key);
    for (size_t i = 0; i < needs->count; i++) {
        struct meter *meter = &meters[needs->of[i].meter];
        size_t at = 1;
        while (at < meter->holder_count && meter->holders[at].worker != who)
            at++;
        meter->holder_count += at == meter->holder_count;
        meter->holders[at] = (struct holder){.worker = who, .held = op->keep_ms > 0, .until = now + op->keep_ms};
    }
}

static double double_at(struct bytes bytes, size_t word)
{
    double value;
    memcpy(&value, bytes.data + word * sizeof value, sizeof value);
    return value;
}

/* False if a later one is there. */
static bool raise_latest(struct redis_model *model, const struct batch_op *op, struct bytes found, int64_t now)
{
    size_t word = 0;
    while (found.size > 0 && word < LATEST_OFFSET && double_at(found, word) == double_at(op->value, word))
        word++;
    if (found.size > 0 && double_at(found, word) > double_at(op->value, word))
        return false;
    double value[LATEST_WORDS + 1];
    memcpy(value, op->value.data, sizeof(struct latest));
    value[LATEST_WORDS] = fmax((double)(now + op->keep_ms), found.size > 0 ? double_at(found, LATEST_WORDS) : 0);
    entry_set(model, 'r', key_of(op->key), (struct bytes){(const char *)value, sizeof value},
              (int64_t)value[LATEST_WORDS]);
    return true;
}

static void claim_all_or_none(struct redis_model *model, struct batch *batch, struct meter *meters, int64_t now)
{
    bool room = true, fresh = true;
    double *wants = xcalloc(batch->meter_count + 1, sizeof *wants);
    for (struct batch_op *op = batch->ops; op < batch->ops + batch->op_count; op++) {
        if (op->kind == OP_PUT)
            continue;
        fresh &= op->kind == OP_TAKE || redis_model_get(model, op->key, now).size == 0;
        for (size_t i = 0; i < batch->needs[op->needs].count; i++)
            wants[batch->needs[op->needs].of[i].meter] += batch->needs[op->needs].of[i].amount;
    }
    for (size_t i = 0; i < batch->meter_count; i++) {
        room &= wants[i] == 0 || wants[i] <= meter_available(&meters[i], now);
        for (size_t other = 1; wants[i] > 0 && other < meters[i].holder_count; other++)
            room &= meters[i].holders[other].waits_until <= now;
    }
    for (size_t i = 0; i < batch->meter_count && room; i++)
        if (wants[i] > 0)
            meter_take(&meters[i], wants[i]);
    for (struct batch_op *op = batch->ops; op < batch->ops + batch->op_count; op++) {
        if (op->kind != OP_PUT && room && fresh)
            op_write(model, op, now);
        else if (op->kind != OP_PUT)
            op->result = OP_UNTRIED;
    }
    free(wants);
}

static bool has_fingerprint(struct bytes record, struct bytes fingerprint)
{
    size_t at = record.size > 1 && record.data[1] == RECORD_RUNNING ? 10 : 2;
    return record.size >= at + 8 && bytes_equal((struct bytes){record.data + at, 8}, fingerprint);
}

static void run_atomic_part(struct redis_model *model, struct batch *batch, int64_t now, struct buf *answers,
                            size_t *places)
{
    if (batch->lease_ms > 0) {
        struct bytes worker = {(const char *)&batch->worker, sizeof batch->worker};
        struct bytes sequence = {(const char *)&batch->sequence, sizeof batch->sequence};
        entry_set(model, 'l', worker, sequence, now + batch->lease_ms);
    }
    struct meter *meters = xcalloc(batch->meter_count + 1, sizeof *meters);
    for (size_t i = 0; i < batch->meter_count; i++) {
        meters[i].given = &batch->meters[i];
        meter_load(&meters[i], model, batch, now);
    }
    if (batch->all_or_none)
        claim_all_or_none(model, batch, meters, now);
    bool guarded = false;
    for (size_t i = 0; i < batch->op_count && !batch->all_or_none; i++) {
        struct batch_op *op = &batch->ops[i];
        if (op->kind == OP_PUT)
            continue;
        struct bytes found = redis_model_get(model, op->key, now);
        bool is_value = op->kind == OP_SWAP && op->value.size > 0 && bytes_equal(found, op->value);
        bool differs = op->kind == OP_GUARD ? has_fingerprint(found, op->expected)
                                            : !is_value && !bytes_equal(found, op->expected);
        if (op->kind == OP_HOLD) {
            hold(op, batch, meters, now);
        } else if (op->kind == OP_RAISE) {
            op->result = raise_latest(model, op, found, now) ? OP_OK : OP_DIFFERS;
            op_found(op, op->result == OP_DIFFERS ? found : (struct bytes){0}, answers, &places[i]);
        } else if (op->kind == OP_TAKE && !model->full) {
            claim_take(op, batch, meters, now);
        } else if (op->kind != OP_GUARD && op->kind != OP_TAKE && guarded && found.size == 0) {
            op->result = OP_UNTRIED;
        } else if (op_has_needs(op) && model->full) {
            op->result = OP_NO_ROOM;
        } else if (differs) {
            op->result = OP_DIFFERS;
            op->owner_alive = owner_alive(model, found, now);
            op_found(op, found, answers, &places[i]);
        } else if (op->kind == OP_SWAP || (op->kind == OP_CLAIM && claim_take(op, batch, meters, now))) {
            op_write(model, op, now);
        }
        guarded = op->kind == OP_GUARD && (guarded || differs);
    }
    for (size_t i = 0; i < batch->meter_count; i++)
        meter_save(&meters[i], model, now);
    free(meters);
}

static bool is_overtaken(const struct redis_model *model, const struct batch *batch, int64_t now)
{
    struct bytes lease = entry_get(model, 'l', (struct bytes){(const char *)&batch->worker, sizeof batch->worker}, now);
    uint64_t sequence = 0;
    if (lease.size > 0)
        memcpy(&sequence, lease.data, sizeof sequence);
    return sequence > batch->sequence;
}

static void run_script(struct redis_model *model, struct batch *batch, int64_t now, struct buf *answers, size_t *places)
{
    if (model->epoch == 0) {
        model->epoch = random_next(&model->random) | 1;
        model->epoch_time = now;
    }
    bool stale = is_overtaken(model, batch, now) || (batch->void_redis != 0 && now >= batch->void_redis);
    batch->status = batch->epoch == model->epoch && !stale ? BATCH_OK : BATCH_EPOCH;
    batch->epoch = model->epoch;
    batch->epoch_redis = model->epoch_time;
    batch->time_redis = now;
    if (batch->status == BATCH_OK)
        run_atomic_part(model, batch, now, answers, places);
}

void redis_model_run(struct redis_model *model, struct batch *batch, int64_t now, struct buf *answers)
{
    size_t *places = xcalloc(batch->op_count + 1, sizeof *places);
    buf_clear(answers);
    for (size_t i = 0; i < batch->op_count; i++) {
        struct batch_op *op = &batch->ops[i];
        op->result = OP_OK;
        op->found = (struct bytes){0};
        op->owner_alive = false;
        if (op->kind == OP_PUT) {
            op_found(op, redis_model_get(model, op->key, now), answers, &places[i]);
            op_write(model, op, now);
        }
    }
    if (batch->all_or_none && model->full)
        batch->status = BATCH_LOST;
    else
        run_script(model, batch, now, answers, places);
    for (size_t i = 0; i < batch->op_count; i++) {
        if (batch->ops[i].found.size > 0)
            batch->ops[i].found.data = answers->data + places[i];
    }
    free(places);
}

/* ---- The server ---- */

struct redis_model *redis_model_new(uint64_t seed)
{
    struct redis_model *model = xcalloc(1, sizeof *model);
    model->random = seed;
    return model;
}

void redis_model_free(struct redis_model *model)
{
    if (model == NULL)
        return;
    redis_model_flush(model);
    free(model);
}

struct bytes redis_model_get(const struct redis_model *model, const unsigned char key[OPERATION_KEY_SIZE], int64_t now)
{
    return entry_get(model, 'r', key_of(key), now);
}

void redis_model_set(struct redis_model *model, const unsigned char key[OPERATION_KEY_SIZE], struct bytes record)
{
    entry_set(model, 'r', key_of(key), record, NEVER);
}

uint64_t redis_model_epoch(const struct redis_model *model)
{
    return model->epoch;
}

void redis_model_flush(struct redis_model *model)
{
    for (size_t i = 0; i < model->entries.bucket_count; i++) {
        for (struct table_entry *link = model->entries.buckets[i], *next; link != NULL; link = next) {
            struct entry *entry = CONTAINER_OF(link, struct entry, link);
            next = link->next;
            bytes_free(&entry->key);
            bytes_free(&entry->value);
            free(entry);
        }
    }
    table_free(&model->entries);
    model->epoch = 0;
}

void redis_model_restart(struct redis_model *model, bool keep_data)
{
    if (!keep_data)
        redis_model_flush(model);
    model->epoch = 0; /* Even if it was kept, it was stored under another run_id. */
}

struct redis_model *redis_model_snapshot(const struct redis_model *model)
{
    struct redis_model *snapshot = redis_model_new(0);
    entries_copy(snapshot, model);
    return snapshot;
}

void redis_model_restore(struct redis_model *model, const struct redis_model *snapshot)
{
    redis_model_flush(model);
    entries_copy(model, snapshot);
}

void redis_model_set_full(struct redis_model *model, bool full)
{
    model->full = full;
}
