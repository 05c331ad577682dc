/* The store against a real Redis, and against the simulator's model of one. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <hiredis/hiredis.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/log.h"
#include "base/text.h"
#include "redis/codec.h"
#include "redis/net/primary.h"
#include "tests/sim/redis_model.h"

#define DAY_MS INT64_C(86400000)
#define AGES_MS (400000 * DAY_MS)
#define KEYS 48
#define OPS_MOST 12
#define WORKERS 4

/* ---- A Redis, and a store on it ---- */

static struct {
    char folder[32], path[64], url[80];
    pid_t pid;
    redisContext *admin;
    uv_loop_t loop;
    struct log *log;
    struct store *store;
    struct store_client *client;
    struct batch *completed[BATCHES_MAX];
    size_t completed_count;
    struct bytes found; /* By the first operation of the last batch. */
} rig;

/* Returns the reply if that is an integer. */
static int64_t admin(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    redisReply *reply = redisvCommand(rig.admin, format, args);
    va_end(args);
    assert(reply != NULL);
    if (reply->type == REDIS_REPLY_ERROR)
        fail_msg("%s: %s", format, reply->str);
    int64_t integer = reply->integer;
    freeReplyObject(reply);
    return integer;
}

static int start_redis(void **unused)
{
    (void)unused;
    alarm(300); /* Every wait below is for a condition. */
    strcpy(rig.folder, "/tmp/penstock-XXXXXX");
    assert_non_null(mkdtemp(rig.folder));
    snprintf(rig.path, sizeof rig.path, "%s/redis", rig.folder);
    snprintf(rig.url, sizeof rig.url, "unix://%s", rig.path);
    rig.pid = fork();
    if (rig.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM);
        execlp("redis-server", "redis-server", "--port", "0", "--unixsocket", rig.path, "--save", "", "--dir",
               rig.folder, "--logfile", "/dev/null", NULL);
        _exit(1);
    }
    while ((rig.admin = redisConnectUnix(rig.path))->err != 0) {
        redisFree(rig.admin);
        assert_int_equal(waitpid(rig.pid, NULL, WNOHANG), 0);
        usleep(10000);
    }
    return 0;
}

static int stop_redis(void **unused)
{
    (void)unused;
    redisFree(rig.admin);
    kill(rig.pid, SIGTERM);
    waitpid(rig.pid, NULL, 0);
    return rmdir(rig.folder);
}

static void on_completed(struct batch *batch, void *user)
{
    (void)user;
    rig.completed[rig.completed_count++] = batch;
    bytes_free(&rig.found);
    if (batch->op_count > 0 && batch->status != BATCH_LOST)
        rig.found = bytes_copy(batch->ops[0].found);
}

static void ignore_line(enum penstock_level level, const char *line, void *user)
{
    (void)level, (void)line, (void)user;
}

static void await_ready(void)
{
    while (store_trouble(rig.store) != NULL)
        uv_run(&rig.loop, UV_RUN_ONCE);
}

static int open_store(void **unused)
{
    (void)unused;
    struct store_options options = {.url = rig.url, .timeout_ms = 60000};
    admin("CONFIG SET maxmemory 0");
    admin("FLUSHALL");
    uv_loop_init(&rig.loop);
    rig.log = log_new(PENSTOCK_INFO, false, ignore_line, NULL);
    struct store_events events = {.completed = on_completed};
    assert_int_equal(store_new(&rig.store, &rig.loop, "f", &options, events, rig.log, NULL), PENSTOCK_OK);
    assert_int_equal(store_client_new(&rig.client, "f", &options, NULL), PENSTOCK_OK);
    await_ready();
    return 0;
}

static int close_store(void **unused)
{
    (void)unused;
    store_client_free(rig.client);
    store_free(rig.store);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    log_free(rig.log);
    bytes_free(&rig.found);
    return uv_loop_close(&rig.loop);
}

static void await_completed(size_t count)
{
    while (rig.completed_count < count)
        uv_run(&rig.loop, UV_RUN_ONCE);
    rig.completed_count = 0;
}

static enum batch_status run(struct batch *batch)
{
    store_submit(rig.store, batch);
    assert_int_equal(rig.completed_count, 0);
    await_completed(1);
    return batch->status;
}

static uint64_t learn_epoch(void)
{
    struct batch batch = {0};
    assert_int_equal(run(&batch), BATCH_EPOCH);
    return batch.epoch;
}

static struct batch_op op_on(enum op_kind kind, uint64_t number, struct bytes value)
{
    struct batch_op op = {.kind = kind, .value = value};
    uint64_t key[2] = {random_next(&number), random_next(&number)};
    memcpy(op.key, key, sizeof op.key);
    return op;
}

/* ---- The same random batches for the scripts and the model ---- */

struct trial {
    struct batch batch;
    struct batch_op ops[OPS_MOST];
    struct batch_meter meters[8];
    struct batch_needs needs[4]; /* The last has only permits, for holds. */
    double latests[OPS_MOST][LATEST_WORDS];
};

struct duel {
    uint64_t random, sequence, real_epoch, model_epoch;
    int64_t now;
    struct redis_model *model;
    struct buf values[WORKERS + 3], answers, before[OPS_MOST];
    struct primary *primary;
    struct handshake handshake;
    struct trial real;
    bool answered;
    size_t results[OP_NO_ROOM + 1], statuses[BATCH_LOST + 1], owners_alive, waits, raises[2];
};

static bool one_in(struct duel *duel, int64_t count)
{
    return random_upto(&duel->random, count - 1) == 0;
}

static size_t pick(struct duel *duel, size_t count)
{
    return (size_t)random_upto(&duel->random, (int64_t)count - 1);
}

/* Every number is a multiple of a power of two, so that the order of additions cannot matter. */
static void draw_meters(struct duel *duel, struct trial *trial)
{
    static const struct batch_meter all[COUNT_OF(trial->meters)] = {
        {.name = {"a", 1}, .kind = METER_PERMITS, .limit = 3},
        {.name = {"b\0", 2}, .kind = METER_PERMITS, .limit = 12},
        {.name = {"a", 1}, .kind = METER_BUCKET, .limit = 8, .per_second = 7.8125},
        {.name = {"c", 1}, .kind = METER_BUCKET, .limit = 40, .per_second = 125},
        {.name = {"d", 1}, .kind = METER_DAY, .limit = 60},
        {.name = {"d", 1}, .kind = METER_MONTH, .limit = 100},
        {.name = {"e", 1}, .kind = METER_BUDGET, .per_second = 3.90625, .window_ms = 1024},
        {.name = {"f", 1}, .kind = METER_BUDGET, .window_ms = 3000},
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (one_in(duel, 3))
            continue;
        struct batch_meter *meter = &trial->meters[trial->batch.meter_count++];
        *meter = all[i];
        meter->limit += one_in(duel, 20) ? 2 : 0;
        meter->held = one_in(duel, 2) ? 0 : (uint32_t)pick(duel, (size_t)meter->limit / 2 + 2);
        meter->adjust = one_in(duel, 4) ? (double)pick(duel, 25) / 2 - 6 : 0;
        meter->gain = meter->kind == METER_BUDGET && one_in(duel, 2) ? (double)pick(duel, 8) / 4 : 0;
    }
    for (size_t n = 0; n < COUNT_OF(trial->needs); n++) {
        for (uint32_t i = 0; i < trial->batch.meter_count; i++) {
            if (n == COUNT_OF(trial->needs) - 1 ? trial->meters[i].kind != METER_PERMITS : !one_in(duel, 4))
                continue;
            struct batch_needs *needs = &trial->needs[n];
            double amount = one_in(duel, 10) ? 50 : (double)pick(duel, 6) / 2;
            needs->of[needs->count].meter = i;
            needs->of[needs->count++].amount = trial->meters[i].kind == METER_PERMITS ? 1 : amount;
        }
    }
}

static struct batch_op draw_hold(struct duel *duel)
{
    struct batch_op op = op_on(OP_HOLD, pick(duel, 3), (struct bytes){0});
    op.needs = COUNT_OF(duel->real.needs) - 1;
    op.keep_ms = (int64_t)pick(duel, 4) * 300;
    return op;
}

/* Redis expires a key by its own clock, so these too are kept for ages. */
static struct batch_op draw_raise(struct duel *duel, double latest[LATEST_WORDS])
{
    for (size_t i = 0; i < LATEST_WORDS; i++)
        latest[i] = (double)pick(duel, 3) - 1;
    struct batch_op op =
        op_on(OP_RAISE, ~(duel->sequence / 100), (struct bytes){(char *)latest, sizeof(struct latest)});
    op.keep_ms = AGES_MS + (int64_t)pick(duel, 3) * DAY_MS;
    return op;
}

static void draw_ops(struct duel *duel, struct trial *trial)
{
    bool fresh = one_in(duel, 2); /* As under load, when claims can be all or none. */
    trial->batch.op_count = pick(duel, OPS_MOST + 1);
    for (size_t i = 0; i < trial->batch.op_count; i++) {
        struct batch_op *op = &trial->ops[i];
        if (one_in(duel, fresh ? 40 : 8)) {
            *op = one_in(duel, 2) ? draw_hold(duel) : draw_raise(duel, trial->latests[i]);
            continue;
        }
        enum op_kind kind = fresh && !one_in(duel, 4) ? OP_CLAIM : (enum op_kind)pick(duel, fresh ? 1 : 3);
        kind = kind == OP_CLAIM && one_in(duel, 4) ? OP_TAKE : kind;
        uint64_t key = fresh && !one_in(duel, 20) ? KEYS + duel->sequence * 64 + pick(duel, 64) : pick(duel, KEYS);
        *op = op_on(kind, key, buf_bytes(&duel->values[pick(duel, COUNT_OF(duel->values))]));
        op->needs = (uint32_t)pick(duel, COUNT_OF(trial->needs));
        op->keep_ms = kind != OP_CLAIM && one_in(duel, 2) ? AGES_MS : 0;
        if (kind == OP_SWAP && one_in(duel, 4))
            op->value = (struct bytes){0};
        buf_clear(&duel->before[i]);
        if (!fresh && one_in(duel, 6))
            buf_add_bytes(&duel->before[i], buf_bytes(&duel->values[pick(duel, COUNT_OF(duel->values))]));
        else if (!fresh && !one_in(duel, 6))
            buf_add_bytes(&duel->before[i], redis_model_get(duel->model, op->key, duel->now));
        op->expected = buf_bytes(&duel->before[i]);
    }
}

static void point_inside(struct trial *trial)
{
    trial->batch.ops = trial->ops;
    trial->batch.meters = trial->meters;
    trial->batch.needs = trial->needs;
    trial->batch.needs_count = COUNT_OF(trial->needs);
}

#define SAME(field)                                                                                                    \
    if (real->field != model->field)                                                                                   \
    fail_msg("batch %d: " #field " is %.17g in Redis and %.17g in the model", (int)duel->sequence,                     \
             (double)real->field, (double)model->field)

static void compare_op(struct duel *duel, const struct batch_op *real, const struct batch_op *model)
{
    SAME(result);
    SAME(found.size);
    assert_true(bytes_equal(real->found, model->found));
    SAME(owner_alive);
    SAME(refused_by);
    duel->results[real->result]++;
    duel->raises[real->result == OP_OK] += real->kind == OP_RAISE;
    duel->owners_alive += real->owner_alive;
}

static void compare(struct duel *duel, const struct batch *real, const struct batch *model)
{
    SAME(status);
    duel->statuses[real->status]++;
    if (real->status == BATCH_LOST)
        return;
    SAME(time_redis);
    SAME(epoch_redis);
    for (size_t i = 0; i < real->op_count; i++) {
        enum op_kind kind = real->ops[i].kind;
        if (kind == OP_PUT || real->status == BATCH_OK)
            compare_op(duel, &real->ops[i], &model->ops[i]);
    }
    for (size_t i = 0; i < real->meter_count && real->status != BATCH_EPOCH; i++) {
        SAME(meters[i].left);
        SAME(meters[i].wait_ms);
        duel->waits += real->meters[i].wait_ms > 0;
    }
}

static void on_duel_answered(struct resp_values values, void *user)
{
    struct duel *duel = user;
    struct trial model = duel->real;
    point_inside(&model);
    model.batch.epoch = duel->model_epoch;
    redis_model_run(duel->model, &model.batch, duel->now, &duel->answers);
    bool full = false;
    assert_true(codec_take_batch(&duel->real.batch, values, &full));
    compare(duel, &duel->real.batch, &model.batch);
    duel->real_epoch = duel->real.batch.epoch;
    duel->model_epoch = model.batch.epoch;
    duel->answered = true;
}

static void on_duel_up(void *user)
{
    (void)user;
}

static void on_duel_down(void *user)
{
    const char *sentence = NULL;
    primary_trouble(((struct duel *)user)->primary, &sentence);
    fail_msg("%s", sentence);
}

/* The real script, but for its clock, which is a key: so months go by, and a failure can be repeated. It also fails if
 * it gives a command a number, which servers spell in different ways. */
static void load_script_with_our_clock(enum script which, char sha_out[SCRIPT_SHA_SIZE])
{
    struct bytes source = script_source(which);
    size_t flags = source.data[0] == '#' ? strcspn(source.data, "\n") + 1 : 0;
    struct buf script = {0};
    buf_add(&script, source.data, flags);
    buf_add_text(&script, "local real = redis "
                          "local function strict(run) return function(name, ...) "
                          "  for _, argument in ipairs({ ... }) do "
                          "    if type(argument) ~= 'string' then error(name .. ' is given a number') end end "
                          "  if name ~= 'TIME' then return run(name, ...) end "
                          "  return { 0, real.call('GET', 'clock') * 1000 + 500 } end end "
                          "local redis = { call = strict(real.call), pcall = strict(real.pcall) } ");
    buf_add(&script, source.data + flags, source.size - flags);
    redisReply *sha = redisCommand(rig.admin, "SCRIPT LOAD %b", script.data, script.size);
    assert_int_equal(sha->len, SCRIPT_SHA_SIZE);
    memcpy(sha_out, sha->str, SCRIPT_SHA_SIZE);
    freeReplyObject(sha);
    buf_free(&script);
}

static void duel_begin(struct duel *duel)
{
    duel->model = redis_model_new(1);
    struct primary_events events = {on_duel_up, on_duel_down, on_duel_answered, duel};
    primary_new(&duel->primary, &rig.loop, "f", FIRST_SHARD,
                &(struct store_options){.url = rig.url, .timeout_ms = 60000}, events, NULL);
    while (primary_handshake(duel->primary) == NULL)
        uv_run(&rig.loop, UV_RUN_ONCE);
    duel->handshake = *primary_handshake(duel->primary);
    load_script_with_our_clock(SCRIPT_BATCH, duel->handshake.shas[SCRIPT_BATCH]);
}

static void duel_send(struct duel *duel, struct codec_choices choices)
{
    struct buf out = {0};
    size_t count = codec_add_batch(&duel->handshake, &duel->real.batch, choices, &out);
    primary_send(duel->primary, buf_bytes(&out), count);
    buf_free(&out);
    for (duel->answered = false; !duel->answered;)
        uv_run(&rig.loop, UV_RUN_ONCE);
}

static void duel_end(struct duel *duel)
{
    primary_free(duel->primary);
    redis_model_free(duel->model);
    buf_free(&duel->answers);
    for (size_t i = 0; i < COUNT_OF(duel->values); i++)
        buf_free(&duel->values[i]);
    for (size_t i = 0; i < OPS_MOST; i++)
        buf_free(&duel->before[i]);
}

static void duel_once(struct duel *duel)
{
    bool full = one_in(duel, 8);
    duel->now += (int64_t)pick(duel, one_in(duel, 10) ? 1000 : 6) * 20;
    if (one_in(duel, 40))
        duel->now += (int64_t)pick(duel, 25) * DAY_MS + (int64_t)pick(duel, DAY_MS);
    if (one_in(duel, 300)) {
        admin("FLUSHALL");
        redis_model_flush(duel->model);
    } else if (one_in(duel, 300)) {
        snprintf(duel->handshake.server.run_id, sizeof duel->handshake.server.run_id, "%d", (int)duel->sequence);
        redis_model_restart(duel->model, true);
    }
    admin("SET clock %lld", (long long)duel->now);
    if (full)
        admin("CONFIG SET maxmemory 1");
    redis_model_set_full(duel->model, full);

    duel->sequence++;
    duel->real = (struct trial){.batch = {.worker = 1 + pick(duel, WORKERS),
                                          .sequence = 10 + duel->sequence - (one_in(duel, 20) ? 10 : 0),
                                          .lease_ms = (int64_t)pick(duel, 6) * 200,
                                          .epoch = duel->real_epoch}};
    if (one_in(duel, 20))
        duel->real.batch.void_redis = duel->now - 1 + (int64_t)pick(duel, 3);
    point_inside(&duel->real);
    draw_meters(duel, &duel->real);
    draw_ops(duel, &duel->real);
    duel->real.batch.all_or_none = batch_suits_all_or_none(&duel->real.batch) && !one_in(duel, 4);
    duel_send(duel, (struct codec_choices){random_next(&duel->random) | 1, full || one_in(duel, 5), false});
    if (full)
        admin("CONFIG SET maxmemory 0");
}

static void compare_records(struct duel *duel)
{
    for (uint64_t key = 0; key < KEYS; key++) {
        struct store_record record;
        memcpy(record.key, op_on(OP_PUT, key, (struct bytes){0}).key, sizeof record.key);
        assert_int_equal(store_client_record(rig.client, &record, NULL), PENSTOCK_OK);
        assert_true(bytes_equal(record.value, redis_model_get(duel->model, record.key, duel->now)));
        bool lasts = redis_model_get(duel->model, record.key, duel->now + 2 * AGES_MS).size > 0;
        assert_int_equal(record.ttl_ms > 0, record.value.size > 0 && !lasts);
    }
}

static void test_the_scripts_and_the_model_agree(void **unused)
{
    (void)unused;
    struct duel duel = {.random = 1, .now = date_to_days((struct date){2070, 1, 1}) * DAY_MS};
    for (size_t i = 0; i < COUNT_OF(duel.values); i++) {
        struct record record = {.state = i <= WORKERS ? RECORD_RUNNING : RECORD_DONE, .owner = i, .fingerprint = i};
        record_pack(&record, &duel.values[i]);
    }
    duel_begin(&duel);

    while (duel.sequence < 12000) {
        duel_once(&duel);
        if (duel.sequence % 200 == 0)
            compare_records(&duel);
    }
    duel_end(&duel);
    for (size_t i = 0; i < COUNT_OF(duel.results); i++)
        assert_true(duel.results[i] > 200);
    for (size_t i = 0; i < COUNT_OF(duel.statuses); i++)
        assert_true(duel.statuses[i] > 10);
    assert_true(duel.owners_alive > 100 && duel.waits > 100 && duel.raises[false] > 100 && duel.raises[true] > 100);
}

/* Such as 1803600000000, the end of 2027-02-25. This one is far enough ahead for the keys not to expire at once. */
static void test_an_expiry_that_is_a_round_number(void **unused)
{
    (void)unused;
    const int64_t midnight = INT64_C(3240000000000); /* 2072-09-02. */
    struct duel duel = {.now = midnight - 5000};
    duel_begin(&duel);
    admin("SET clock %lld", (long long)duel.now);
    for (int learning_the_epoch = 1; learning_the_epoch >= 0; learning_the_epoch--) {
        duel.real = (struct trial){.batch = {.worker = 1, .epoch = duel.real_epoch, .meter_count = 1},
                                   .meters = {{.name = {"d", 1}, .kind = METER_DAY, .limit = 60, .adjust = -1}}};
        point_inside(&duel.real);
        duel_send(&duel, (struct codec_choices){.spare_epoch = 1});
    }
    assert_int_equal(admin("PEXPIRETIME {f}:live"), midnight);
    duel_end(&duel);

    char sha[SCRIPT_SHA_SIZE];
    load_script_with_our_clock(SCRIPT_STATUS, sha);
    admin("EVALSHA %b 1 {f}:status worker report 5000", sha, sizeof sha);
    assert_int_equal(admin("PEXPIRETIME {f}:status"), midnight);
}

/* ---- The store ---- */

static void test_the_largest_batch(void **unused)
{
    (void)unused;
    static struct batch_op ops[2 * BATCH_OPS_MAX];
    static struct batch_meter meters[BATCH_METERS_MAX];
    static struct batch_needs needs[BATCH_OPS_MAX];
    static uint32_t names[BATCH_METERS_MAX];
    static char value[8192];
    for (uint32_t i = 0; i < BATCH_METERS_MAX; i++) {
        names[i] = i;
        meters[i] = (struct batch_meter){.name = {(char *)&names[i], 4}, .kind = METER_DAY, .limit = 5, .adjust = -1};
    }
    for (uint32_t i = 0; i < COUNT_OF(ops); i++) {
        ops[i] = op_on(i % 2 == 0 ? OP_CLAIM : OP_PUT, i, (struct bytes){value, sizeof value});
        ops[i].needs = i / 2;
        needs[i / 2] = (struct batch_needs){.count = 1, .of = {{i / 2, 1}}};
    }
    struct batch batch = {.worker = 1, .lease_ms = 60000, .ops = ops, .meters = meters, .needs = needs};
    batch.op_count = COUNT_OF(ops), batch.meter_count = COUNT_OF(meters), batch.needs_count = COUNT_OF(needs);
    batch.epoch = learn_epoch();
    for (int round = 0; round < 2; round++) {
        assert_int_equal(run(&batch), BATCH_OK);
        for (size_t i = 0; i < COUNT_OF(ops); i++) {
            assert_int_equal(ops[i].result, round == 1 && i % 2 == 0 ? OP_DIFFERS : OP_OK);
            assert_int_equal(ops[i].found.size, round == 1 ? sizeof value : 0);
        }
    }
}

static void test_batches_are_lost_in_order_and_the_store_comes_back(void **unused)
{
    (void)unused;
    static const char *const faults[] = {"SCRIPT FLUSH", "CLIENT KILL TYPE normal"};
    uint64_t epoch = learn_epoch();
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        struct store_clock clock;
        assert_int_equal(store_client_clock(rig.client, &clock, NULL), PENSTOCK_OK);
        assert_int_equal(clock.epoch, epoch);
        admin(faults[i]);
        struct batch first = {.epoch = epoch}, second = first;
        store_submit(rig.store, &first);
        store_submit(rig.store, &second);
        await_completed(2);
        assert_true(rig.completed[0] == &first && first.status == BATCH_LOST);
        assert_true(rig.completed[1] == &second && second.status == BATCH_LOST);
        await_ready();
        assert_int_equal(run(&first), BATCH_OK);
        assert_int_equal(store_client_put_status(rig.client, 1, bytes_of("up"), 1000, NULL), PENSTOCK_OK);
    }
}

static void test_a_full_redis_takes_results_and_no_claims(void **unused)
{
    (void)unused;
    struct batch_op ops[] = {op_on(OP_PUT, 1, bytes_of("done")), op_on(OP_CLAIM, 2, bytes_of("running"))};
    struct batch batch = {.ops = ops, .op_count = 2, .needs = &(struct batch_needs){0}, .needs_count = 1};
    batch.epoch = learn_epoch();
    admin("CONFIG SET maxmemory 1");
    assert_int_equal(run(&batch), BATCH_LOST);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(run(&batch), BATCH_OK);
        assert_int_equal(ops[1].result, OP_NO_ROOM);
    }
    assert_true(bytes_is(rig.found, "done"));
    assert_non_null(strstr(store_trouble(rig.store), "maxmemory"));
    admin("CONFIG SET maxmemory 0");
    assert_int_equal(run(&batch), BATCH_OK);
    assert_int_equal(ops[1].result, OP_OK);
    assert_null(store_trouble(rig.store));
}

static void test_claims_that_go_round_the_script_are_written_only_if_it_agrees(void **unused)
{
    (void)unused;
    struct batch_op ops[] = {op_on(OP_CLAIM, 1, bytes_of("running")), op_on(OP_CLAIM, 2, bytes_of("running"))};
    struct batch batch = {
        .ops = ops, .op_count = 2, .needs = &(struct batch_needs){0}, .needs_count = 1, .all_or_none = true};
    batch.epoch = learn_epoch() + 2;
    assert_int_equal(run(&batch), BATCH_EPOCH);
    assert_int_equal(admin("DBSIZE"), 1);

    /* Redis goes on with a transaction after one of its commands has failed. */
    static const char *const faults[][2] = {{"SCRIPT FLUSH", "PING"},
                                            {"SET {f}:live not-a-hash", "DEL {f}:live"},
                                            {"CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"}};
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        admin(faults[i][0]);
        assert_int_equal(run(&batch), BATCH_LOST);
        admin(faults[i][1]);
        assert_int_equal(admin("DBSIZE"), 1);
        while (run(&(struct batch){.epoch = batch.epoch}) != BATCH_OK)
            await_ready();
    }

    assert_int_equal(run(&batch), BATCH_OK);
    assert_true(ops[0].result == OP_OK && ops[1].result == OP_OK);
    ops[0] = op_on(OP_CLAIM, 3, bytes_of("running"));
    assert_int_equal(run(&batch), BATCH_OK);
    assert_true(ops[0].result == OP_UNTRIED && ops[1].result == OP_UNTRIED);
    assert_int_equal(admin("DBSIZE"), 3);
}

static void test_what_has_lapsed_leaves_nothing(void **unused)
{
    (void)unused;
    struct batch_meter meters[] = {
        {.name = {"a", 1}, .kind = METER_PERMITS, .limit = 5, .held = 2},
        {.name = {"a", 1}, .kind = METER_BUCKET, .limit = 5, .per_second = 100, .adjust = -5},
        {.name = {"a", 1}, .kind = METER_BUDGET, .per_second = 5, .window_ms = 50, .gain = 1},
    };
    struct batch batch = {.worker = 1, .lease_ms = 50, .meters = meters, .meter_count = 3, .epoch = learn_epoch()};
    assert_int_equal(run(&batch), BATCH_OK);
    while (admin("EXISTS {f}:live") == 1)
        usleep(10000);

    /* And when another worker keeps the hash alive. */
    struct batch other = {.worker = 2, .lease_ms = 600000, .epoch = batch.epoch};
    run(&other);
    run(&batch);
    while (admin("HLEN {f}:live") > 1)
        run(&other);
    assert_int_equal(admin("DBSIZE"), 2);
}

static void test_an_operation_holds_a_permit_whatever_becomes_of_its_worker(void **unused)
{
    (void)unused;
    struct batch_meter cap = {.name = {"a", 1}, .kind = METER_PERMITS, .limit = 1};
    struct batch_op op;
    struct batch batch = {.ops = &op, .op_count = 1, .meters = &cap, .meter_count = 1, .needs_count = 1};
    batch.needs = &(struct batch_needs){.count = 1, .of = {{0, 1}}};
    batch.epoch = learn_epoch();
    static const struct {
        const char *name;
        uint64_t worker, operation;
        int64_t keep_ms;
        enum op_kind kind;
        enum op_result want;
    } steps[] = {
        {"a hold", 1, 1, DAY_MS, OP_HOLD, OP_OK},
        {"the same again", 1, 1, DAY_MS, OP_HOLD, OP_OK},
        {"another, past the cap", 1, 2, DAY_MS, OP_HOLD, OP_OK},
        {"another worker gives one back", 2, 2, 0, OP_HOLD, OP_OK},
        {"one is still held", 2, 3, 0, OP_TAKE, OP_REFUSED},
        {"and the other", 2, 1, 0, OP_HOLD, OP_OK},
        {"none is held", 2, 3, 0, OP_TAKE, OP_OK},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        op = op_on(steps[i].kind, steps[i].operation, (struct bytes){0});
        op.keep_ms = steps[i].keep_ms;
        batch.worker = steps[i].worker, batch.sequence = i + 1, batch.lease_ms = steps[i].worker == 1 ? 1 : 60000;
        assert_int_equal(run(&batch), BATCH_OK);
        if (op.result != steps[i].want)
            fail_msg("%s: result %d, want %d", steps[i].name, (int)op.result, (int)steps[i].want);
        if (i == 0)
            assert_true(admin("PTTL {f}:live") > DAY_MS / 2);
    }
}

static void test_the_latest_is_kept_as_long_as_any_that_it_replaced(void **unused)
{
    (void)unused;
    const double early[LATEST_WORDS] = {5, 1, 9}, late[LATEST_WORDS] = {5, 2, 0};
    const struct bytes values[] = {{(const char *)early, sizeof early}, {(const char *)late, sizeof late}};
    struct batch_op ops[] = {op_on(OP_RAISE, 1, values[0]), op_on(OP_RAISE, 1, values[1]),
                             op_on(OP_RAISE, 1, values[1]), op_on(OP_RAISE, 1, values[0])};
    ops[0].keep_ms = DAY_MS;
    ops[1].keep_ms = ops[2].keep_ms = ops[3].keep_ms = 1000;
    assert_int_equal(run(&(struct batch){.ops = ops, .op_count = COUNT_OF(ops), .epoch = learn_epoch()}), BATCH_OK);
    for (size_t i = 0; i < COUNT_OF(ops); i++)
        assert_int_equal(ops[i].result, i < 3 ? OP_OK : OP_DIFFERS);

    struct store_record record;
    memcpy(record.key, ops[0].key, sizeof record.key);
    assert_int_equal(store_client_record(rig.client, &record, NULL), PENSTOCK_OK);
    assert_memory_equal(record.value.data, late, sizeof late);
    assert_true(record.ttl_ms > DAY_MS / 2);
}

static void test_the_client_swaps_only_what_it_read_even_in_a_full_redis(void **unused)
{
    (void)unused;
    static const struct {
        const char *expected, *value;
        int64_t keep_ms;
        const char *want;
        bool expires;
    } steps[] = {
        {"other", "a", 0, "", false}, {"", "b", DAY_MS, "b", true}, {"", "c", 0, "b", true},
        {"other", "d", 0, "b", true}, {"b", "e", 0, "e", false},
    };
    admin("CONFIG SET maxmemory 1");
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct store_record record = {.key = {1}, .value = bytes_of(steps[i].expected)};
        assert_int_equal(store_client_swap(rig.client, &record, bytes_of(steps[i].value), steps[i].keep_ms, NULL),
                         PENSTOCK_OK);
        assert_int_equal(store_client_record(rig.client, &record, NULL), PENSTOCK_OK);
        assert_true(bytes_equal(record.value, bytes_of(steps[i].want)));
        assert_int_equal(record.ttl_ms > 0, steps[i].expires);
    }
}

static void test_the_client_reads_reports(void **unused)
{
    (void)unused;
    const struct store_status *statuses = NULL;
    size_t count = 0;
    store_client_put_status(rig.client, 7, bytes_of("stays"), 600000, NULL);
    store_client_put_status(rig.client, 8, bytes_of("lapses"), 20, NULL);
    store_client_put_status(rig.client, 9, bytes_of("leaves"), 600000, NULL);
    store_client_put_status(rig.client, 9, (struct bytes){0}, 0, NULL);
    do
        assert_int_equal(store_client_statuses(rig.client, &statuses, &count, NULL), PENSTOCK_OK);
    while (count > 1);
    assert_true(count == 1 && statuses[0].worker == 7 && bytes_is(statuses[0].blob, "stays"));
}

static void test_urls(void **unused)
{
    (void)unused;
    static const struct {
        const char *text, *want; /* The parts, or a piece of the cause. */
    } cases[] = {
        {"redis://cache", "cache 6379 0 0 [] []"},
        {"REDISS://u:p%40%3a@[::1]:7000/3", "::1 7000 1 3 [u] [p@:]"},
        {"redis://:a/b@c?d:e@cache:1/", "cache 1 0 0 [] [a/b@c?d:e]"},
        {"unix:///run/r@1.sock?db=2", "/run/r@1.sock 0 0 2 [] []"},
        {"unix://u:p@/r", "/r 0 0 0 [u] [p]"},
        {"cache:6379", "does not start with"},
        {"redis://", "no host"},
        {"redis://secret@cache", "after a colon"},
        {"redis://:100%@cache", "%25"},
        {"redis://:a%00@cache", "%25"},
        {"redis://cache:65536", "port"},
        {"redis://cache/x", "database"},
        {"redis://cache?tls=1", "only db="},
        {"redis://ca\nche", "character"},
        {"unix://r.sock", "absolute"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct store_url url;
        char parts[2048];
        const char *cause = store_url_parse(cases[i].text, &url);
        snprintf(parts, sizeof parts, "%s %d %d %d [%s] [%s]", url.address.host, url.address.port, url.tls, url.db,
                 url.user, url.password);
        if (cause != NULL ? strstr(cause, cases[i].want) == NULL : strcmp(parts, cases[i].want) != 0)
            fail_msg("%s: got \"%s\", want \"%s\"", cases[i].text, cause != NULL ? cause : parts, cases[i].want);
    }
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, open_store, close_store)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_urls),
        WITH_STORE(test_the_scripts_and_the_model_agree),
        WITH_STORE(test_an_expiry_that_is_a_round_number),
        WITH_STORE(test_the_largest_batch),
        WITH_STORE(test_batches_are_lost_in_order_and_the_store_comes_back),
        WITH_STORE(test_a_full_redis_takes_results_and_no_claims),
        WITH_STORE(test_claims_that_go_round_the_script_are_written_only_if_it_agrees),
        WITH_STORE(test_what_has_lapsed_leaves_nothing),
        WITH_STORE(test_an_operation_holds_a_permit_whatever_becomes_of_its_worker),
        WITH_STORE(test_the_latest_is_kept_as_long_as_any_that_it_replaced),
        WITH_STORE(test_the_client_swaps_only_what_it_read_even_in_a_full_redis),
        WITH_STORE(test_the_client_reads_reports),
    };
    return cmocka_run_group_tests(tests, start_redis, stop_redis);
}
