/* Bookmarks, checkpoints, copies and recalls, on a core that is given records and never hears from Redis or Kafka. */
#include "core/dispatch/lane.h"
#include "core/read/commit.h"
#include "core/read/crowd.h"
#include "core/read/progress.h"
#include "core/read/read_position.h"
#include "core/read/recall.h"
#include "tests/unit/core_rig.h"

#define NOW (1000 * SECONDS) /* On all three clocks. */
#define EPOCH 7

static struct core *core;

static int open_core(void **unused)
{
    rig_open(unused);
    start();
    rig.policy.default_tenant.weight = 1;
    core = core_new(&rig.policy, 1);
    core_set_time(core, NOW, NOW);
    return 0;
}

static int close_core(void **unused)
{
    core_free(core);
    return rig_close(unused);
}

static struct partition *assign(const char *topic, int32_t number)
{
    struct partition *partition = NULL;
    const struct assignment assignment = {topic, number, .log_end = 1000};
    assert_int_equal(core_assign(core, &assignment, &partition, NULL), PENSTOCK_OK);
    return partition;
}

static struct lane *lane_of(int tenant)
{
    return lane_get(core, &core->types->items[0], (struct bytes){(const char *)&tenant, sizeof tenant});
}

/* Gives the partition its next record, in `envelope` unless that is NULL. Returns the newest job in memory. */
static struct job *offer(struct partition *partition, const struct envelope *envelope)
{
    const struct header id = {bytes_of("id"), bytes_of("a")};
    struct envelope_space space = {0};
    struct message message = {.headers = &id, .header_count = 1};
    if (envelope != NULL)
        message = envelope_write(envelope, &message, &space);
    message.offset = partition->readers[READER_MAIN].position;
    partition->readers[READER_MAIN].seek = false;
    assert_true(core_offer(core, partition, READER_MAIN, &message));
    envelope_space_free(&space);
    return partition->open.items[partition->open.jobs - 1].job;
}

static struct envelope envelope_of(const char *id)
{
    return (struct envelope){.type = bytes_of("charge"), .id = bytes_of(id), .topic = bytes_of("charges")};
}

static void test_a_bookmark_moves_only_over_what_a_reader_has_shown_to_be_others(void **unused)
{
    (void)unused;
    struct partition *partition = assign("charges", 0);
    struct lane *lane = lane_of(1);
    struct bookmark *bookmark = bookmark_for(core, partition, lane, 0);
    reader_advance(core, partition, READER_MAIN, 10, NULL);
    assert_int_equal(cursor_next(&bookmark_find(partition, lane)->cursor), 10);

    bookmark_pass(bookmark, READER_MAIN, 10, false);
    reader_advance(core, partition, READER_MAIN, 500, NULL);
    assert_int_equal(cursor_next(&bookmark_find(partition, lane)->cursor), 10);

    reader_seek(core, partition, READER_CATCH_UP, 11);
    reader_advance(core, partition, READER_CATCH_UP, 20, NULL);
    assert_int_equal(cursor_next(&bookmark_find(partition, lane)->cursor), 10);

    /* That was the only record which the main reader left, so the rest need not be read again. */
    reader_seek(core, partition, READER_CATCH_UP, 10);
    bookmark_pass(bookmark, READER_CATCH_UP, 10, true);
    assert_int_equal(cursor_next(&bookmark_find(partition, lane)->cursor), 500);
}

static void test_the_main_entry_speaks_for_bookmarks_from_when_they_were_passed(void **unused)
{
    (void)unused;
    struct partition *partition = assign("charges", 0);
    struct checkpoint checkpoint = {0};
    int64_t inherited[CURSORS_MAX] = {0}, keep_ms = rig.types[0].keep_ms, passed = NOW + keep_ms;
    core_set_time(core, passed, passed);
    reader_advance(core, partition, READER_MAIN, 40, NULL);
    assert_int_equal(crowd_add_to_checkpoint(core, partition, &checkpoint, inherited), NEVER);
    for (int tenant = 0; tenant < 100; tenant++) {
        bookmark_pass(bookmark_for(core, partition, lane_of(tenant), 40 + tenant), READER_MAIN, 40 + tenant, false);
        reader_advance(core, partition, READER_MAIN, 41 + tenant, NULL);
    }
    for (int64_t late_ms = 0; late_ms <= 1; late_ms++) {
        core_set_time(core, passed + keep_ms / 2 + late_ms, NOW);
        assert_int_equal(crowd_add_to_checkpoint(core, partition, &checkpoint, inherited), passed);
        assert_int_equal(crowd_stops_reader(partition, 140), late_ms);
    }
    assert_int_equal(partition->cursor_count, 1);
    assert_int_equal(ranges_count(&checkpoint.entries[0].unfinished), 1);
    assert_int_equal(ranges_at(&checkpoint.entries[0].unfinished, 0).start, 40);

    assert_int_equal(inherited[0], 0);
    partition->cursors[0]->doubt.inherited = 41;
    crowd_add_to_checkpoint(core, partition, &checkpoint, inherited);
    assert_int_equal(inherited[0], 41);
    checkpoint_free(&checkpoint);
}

static void test_a_checkpoint_keeps_an_earlier_owners_date_for_what_that_owner_may_have_finished(void **unused)
{
    (void)unused;
    struct partition *partition = assign("charges", 0);
    const int64_t earlier = -3600 * SECONDS;
    offer(partition, NULL);
    reader_advance(core, partition, READER_MAIN, 50, NULL);
    for (int64_t inherited = 0; inherited <= 50; inherited += 50) {
        struct checkpoint checkpoint = {0};
        partition->cursors[0]->doubt.inherited = inherited;
        partition->holes_redis = earlier;
        progress_checkpoint(core, partition, 0, &checkpoint);
        assert_int_equal(checkpoint.offset, 0);
        assert_int_equal(checkpoint.oldest_redis == earlier, inherited > 0);
        checkpoint_free(&checkpoint);
    }
}

static void test_a_claimed_job_stays_covered_when_the_horizon_draws_back(void **unused)
{
    (void)unused;
    struct job *job = offer(assign("charges", 0), NULL);
    assert_false(commit_covers(job));
    job->attempt.started_mono = NOW;
    assert_true(commit_covers(job));
}

static void test_two_moves_of_one_job_meet_in_the_wait_topic(void **unused)
{
    (void)unused;
    struct partition *tier = assign("wait", 0);
    struct envelope first = envelope_of("a"), copy = first, other = envelope_of("b");
    tier->log_end = 3;
    first.move = 1;
    copy.move = 2;
    const struct job *job = offer(tier, &first);
    assert_ptr_equal(offer(tier, &copy), job);
    assert_ptr_not_equal(offer(tier, &other), job);
}

static void test_a_job_that_carries_an_unsent_done_is_in_doubt_until_redis_confirms_it(void **unused)
{
    (void)unused;
    struct partition *ready = assign("ready", 0);
    struct envelope envelope = envelope_of("a");
    struct buf packed = {0};
    assert_int_equal(offer(ready, &envelope)->known.doubt.until_mono, 0);
    record_pack(&(struct record){RECORD_DONE, .attempt = 1, .unsent = true, .epoch = EPOCH}, &packed);
    envelope.record = buf_bytes(&packed);
    assert_int_equal(offer(ready, &envelope)->known.doubt.until_mono, NOW + rig.types[0].attempt_ms);
    buf_free(&packed);
}

static void test_bookmarks_have_bounds(void **unused)
{
    (void)unused;
    struct partition *partition = assign("charges", 0);
    assert_true(crowd_may_form(partition));
    rig.types[0].keep_ms--;
    assert_false(crowd_may_form(partition));
    for (int tenant = 0; tenant < (int)BOOKMARKS_MAX; tenant++)
        assert_non_null(bookmark_for(core, partition, lane_of(tenant), 0));
    assert_null(bookmark_for(core, partition, lane_of(-1), 0));
}

static void test_a_crowd_has_the_turns_of_32_lanes(void **unused)
{
    (void)unused;
    struct partition *partition = assign("charges", 0);
    for (int tenant = 0; tenant < 320; tenant++)
        bookmark_for(core, partition, lane_of(tenant), 0);
    struct lane *flood = lane_of(0), *quiet = lane_of(-1);
    lane_charge(flood, 1);
    lane_charge(quiet, 1);
    assert_int_equal(flood->pass, 10 * quiet->pass);
    assert_int_equal(lane_of(319)->pass, flood->pass);
}

static void test_a_recall_cuts_a_wait_down_to_the_jobs_own(void **unused)
{
    (void)unused;
    static const struct {
        const char *name;
        int32_t tier;
        int64_t written_wall, due_wall;
        struct record record;
        enum handed_over handed_over;
        int64_t want_wall; /* 0: it is not recalled. */
    } cases[] = {
        {"it only made room", 4, NOW - 1, 5, .want_wall = 5},
        {"it was written since", 4, NOW, 5, .want_wall = 0},
        {"its tier is soon over", 1, NOW - 1, 5, .want_wall = 0},
        {"its tier is too long to make room in", 5, NOW - 1, 5, .want_wall = 0},
        {"it is delayed", 4, NOW - 1, 2 * NOW, .want_wall = 2 * NOW},
        {"it backs off", 4, NOW - 1, 5, {RECORD_WAITING, .epoch = EPOCH, .due_redis = NOW + 9}, .want_wall = NOW + 9},
        {"by a lost clock", 4, NOW - 1, 5, {RECORD_WAITING, .epoch = 3, .due_redis = NOW + 9}, .want_wall = 2 * NOW},
        {"it rests between two configurations", 4, NOW - 1, 5, .handed_over = HANDED_JOB, .want_wall = 2 * NOW},
    };
    core_hear_recall(core, (struct recall){.away_until_wall = NOW + 1, .asked_wall = 1});
    recall_advance(core);
    core->redis.epoch = EPOCH;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf packed = {0};
        if (cases[i].record.state != RECORD_NONE)
            record_pack(&cases[i].record, &packed);
        struct envelope envelope = {.record = buf_bytes(&packed),
                                    .due_wall = cases[i].due_wall,
                                    .wake_wall = 2 * NOW,
                                    .handed_over = cases[i].handed_over};
        bool recalled = recall_applies(core, assign("wait", cases[i].tier),
                                       &(struct message){.timestamp = cases[i].written_wall}, &envelope);
        buf_free(&packed);
        if ((recalled ? envelope.wake_wall : 0) != cases[i].want_wall)
            fail_msg("%s: recalled %d, until %lld", cases[i].name, recalled, (long long)envelope.wake_wall);
    }
}

static struct recall told_after(int64_t ms)
{
    for (int64_t end = core->now.mono + ms; core->now.mono < end; recall_advance(core))
        core_set_time(core, core->now.mono + 100, core->now.wall + 100);
    return core_take_recall(core);
}

static void test_a_recall_is_asked_for_only_when_there_is_cause(void **unused)
{
    (void)unused;
    assign("charges", 0);
    assert_int_equal(told_after(5 * SECONDS).asked_wall, 0);

    core_set_pauses(core, &(struct pause){.kind = PAUSE_ALL}, 1);
    recall_note_move(core, lane_of(1), false);
    struct recall told = told_after(60 * SECONDS);
    assert_true(told.away_until_wall > core->now.wall + wait_tier_ms(4) && told.asked_wall == 0);

    assign("charges", 1);
    assert_int_not_equal(told_after(2 * SECONDS).asked_wall, 0);
    core_set_pauses(core, NULL, 0);
    assert_int_not_equal(told_after(2 * SECONDS).asked_wall, 0);
    assert_int_equal(told_after(60 * SECONDS).asked_wall, 0);
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, open_core, close_core)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(test_a_bookmark_moves_only_over_what_a_reader_has_shown_to_be_others),
        CASE(test_the_main_entry_speaks_for_bookmarks_from_when_they_were_passed),
        CASE(test_a_checkpoint_keeps_an_earlier_owners_date_for_what_that_owner_may_have_finished),
        CASE(test_a_claimed_job_stays_covered_when_the_horizon_draws_back),
        CASE(test_two_moves_of_one_job_meet_in_the_wait_topic),
        CASE(test_a_job_that_carries_an_unsent_done_is_in_doubt_until_redis_confirms_it),
        CASE(test_bookmarks_have_bounds),
        CASE(test_a_crowd_has_the_turns_of_32_lanes),
        CASE(test_a_recall_cuts_a_wait_down_to_the_jobs_own),
        CASE(test_a_recall_is_asked_for_only_when_there_is_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
