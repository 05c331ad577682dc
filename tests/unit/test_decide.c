/* The decisions that need only a job and a view. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/job/decide.h"
#include "core/job/merge.h"

/* All three clocks read the same. */
#define NOW 100000
#define EPOCH 7

static void test_steps(void **unused)
{
    (void)unused;
    static const struct {
        const char *name;
        struct job_knowledge known;
        int64_t wake_wall;
        bool ordered, confirmed, stopping;
        enum tenure tenure;
        enum eviction eviction;
        struct step want;
    } cases[] = {
        {"a new job", .want = {.kind = STEP_QUEUE, .until_mono = NEVER}},
        {"exactly due", .wake_wall = NOW, .want = {.kind = STEP_QUEUE, .until_mono = NEVER}},
        {"1 ms early", .wake_wall = NOW + 1, .want = {.kind = STEP_WAIT, .wait = WAIT_DUE, .until_mono = NOW + 1}},
        {"the longest wait in memory", .wake_wall = NOW + 29999,
         .want = {.kind = STEP_WAIT, .wait = WAIT_DUE, .until_mono = NOW + 29999}},
        {"a long wait checks the record first", .wake_wall = NOW + 30000,
         .want = {.kind = STEP_SAVE, .save = SAVE_CHECK}},
        {"and then moves", .wake_wall = NOW + 30000, .confirmed = true,
         .want = {.kind = STEP_MOVE, .wake_wall = NOW + 30000}},
        {"but not without a recent commit", .wake_wall = NOW + 30000, .tenure = TENURE_UNSURE,
         .want = {.kind = STEP_WAIT, .wait = WAIT_LEASE, .until_mono = NEVER}},
        {"nor is a record called unmatched, since the next owner may have a job type for it",
         {.record = {.state = RECORD_DEAD, .reason = REASON_UNMATCHED}, .recordless = true},
         .tenure = TENURE_UNSURE,
         .want = {.kind = STEP_WAIT, .wait = WAIT_LEASE, .until_mono = NEVER}},
        {"a held job makes room for as long as it has waited", .eviction = EVICTION_HELD, .confirmed = true,
         .want = {.kind = STEP_MOVE, .wake_wall = NOW + 64000}},
        {"one whose short wait has just ended is soon back, however old it is", .eviction = EVICTION_BRIEF,
         .confirmed = true, .want = {.kind = STEP_MOVE, .wake_wall = NOW + 4000}},
        {"an ordered job backs off in memory",
         {.record = {.state = RECORD_WAITING, .attempt = 1, .epoch = EPOCH, .due_redis = NOW + 60000}},
         .ordered = true,
         .want = {.kind = STEP_WAIT, .wait = WAIT_BACKOFF, .until_mono = NOW + 60000}},
        {"one attempt left",
         {.record = {.state = RECORD_WAITING, .attempt = 2, .epoch = EPOCH}},
         .want = {.kind = STEP_QUEUE, .until_mono = NEVER}},
        {"no attempt left",
         {.record = {.state = RECORD_WAITING, .attempt = 3, .epoch = EPOCH}},
         .want = {.kind = STEP_SAVE, .save = SAVE_ENDING, .ending = {RECORD_DEAD, REASON_ATTEMPTS}}},
        {"unknown, with no reconciler",
         {.record = {.state = RECORD_WAITING, .unknown = true, .attempt = 1, .epoch = EPOCH}},
         .want = {.kind = STEP_SAVE, .save = SAVE_ENDING, .ending = {RECORD_REVIEW, REASON_UNKNOWN}}},
        {"another copy is within its grace",
         {.record = {.state = RECORD_RUNNING, .epoch = EPOCH, .due_redis = NOW - 999}},
         .confirmed = true,
         .want = {.kind = STEP_WAIT, .wait = WAIT_COPY, .until_mono = NOW + 1}},
        {"another copy is past it",
         {.record = {.state = RECORD_RUNNING, .epoch = EPOCH, .due_redis = NOW - 1000}},
         .confirmed = true,
         .want = {.kind = STEP_TAKE_OVER}},
        {"inherited, and Redis is the same",
         {.doubt = {.origin = DOUBT_INHERITED}},
         .want = {.kind = STEP_QUEUE, .until_mono = NEVER}},
        {"inherited, and Redis lost data", {.doubt = {.origin = DOUBT_LOST}}, .want = {.kind = STEP_ASSUME_ATTEMPT}},
        {"the worker is stopping", .stopping = true,
         .want = {.kind = STEP_WAIT, .wait = WAIT_STOPPING, .until_mono = NEVER}},
        {"the partition has moved", .tenure = TENURE_LOST, .want = {.kind = STEP_LET_GO}},
        {"done is saved even then, after a look if it is late",
         {.decided = {.state = RECORD_DONE}, .unsaved = UNSAVED_DONE},
         .tenure = TENURE_LOST,
         .want = {.kind = STEP_SAVE, .save = SAVE_CHECK}},
        {"an unsent ending", {.record = {.state = RECORD_DEAD, .unsent = true}}, .want = {.kind = STEP_FILL_OUTBOX}},
        {"a sent one", {.record = {.state = RECORD_DEAD}}, .want = {.kind = STEP_FINISH}},
    };
    const struct clocks now = {.mono = NOW, .wall = NOW};
    const struct type_policy policy = {.on_unknown = UNKNOWN_REVIEW, .retry.max_attempts = 3, .keep_ms = 1000};
    const struct handover handover = {.epoch = EPOCH, .since_redis = NOW};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const struct job job = {
            .input = {.wake_wall = cases[i].wake_wall, .expires_wall = NEVER, .ordered = cases[i].ordered},
            .position = {.eviction = cases[i].eviction},
            .known = cases[i].known};
        const struct view view = {.now = &now,
                                  .policy = &policy,
                                  .handover = handover,
                                  .keep_ms = policy.keep_ms,
                                  .covered = true,
                                  .epoch = EPOCH,
                                  .tenure = cases[i].tenure,
                                  .stopping = cases[i].stopping,
                                  .confirmed = cases[i].confirmed};
        const struct step got = job_decide(&job, &view), want = cases[i].want;
        if (got.kind != want.kind || got.wait != want.wait || got.save != want.save ||
            got.ending.state != want.ending.state || got.ending.reason != want.ending.reason ||
            got.until_mono != want.until_mono || got.wake_wall != want.wake_wall)
            fail_msg("%s: step %d, want %d, or their details differ", cases[i].name, got.kind, want.kind);
    }
}

static struct step step_of(const struct job *job, enum tenure tenure)
{
    const struct clocks now = {.mono = NOW, .wall = NOW};
    const struct type_policy policy = {.on_unknown = UNKNOWN_RETRY, .keep_ms = 1000};
    const struct view view = {
        .now = &now, .policy = &policy, .covered = true, .confirmed = true, .epoch = EPOCH, .tenure = tenure};
    return job_decide(job, &view);
}

static void test_only_the_owner_writes_a_mere_doubt(void **unused)
{
    (void)unused;
    struct job job = {
        .input.expires_wall = NEVER,
        .known = {.record = {.state = RECORD_WAITING, .unknown = true, .epoch = EPOCH}, .unsaved = UNSAVED_RECORD}};
    assert_int_equal(step_of(&job, TENURE_HELD).kind, STEP_SAVE);
    assert_int_equal(step_of(&job, TENURE_UNSURE).wait, WAIT_LEASE);
    assert_int_equal(step_of(&job, TENURE_LOST).kind, STEP_LET_GO);
    job.known.touched = true;
    assert_int_equal(step_of(&job, TENURE_LOST).kind, STEP_SAVE);
}

static void test_only_the_owner_hands_over_a_users_record(void **unused)
{
    (void)unused;
    struct envelope carried = {.handed_over = HANDED_RECORD, .hops = 1};
    const struct job job = {.input = {.foreign = true, .carried = &carried}, .known.recordless = true};
    assert_int_equal(step_of(&job, TENURE_HELD).kind, STEP_MOVE);
    assert_int_equal(step_of(&job, TENURE_UNSURE).wait, WAIT_LEASE);
    carried.hops++;
    assert_int_equal(step_of(&job, TENURE_UNSURE).kind, STEP_MOVE);
}

static void test_a_visitor_that_must_sit_out_a_doubt_gives_up_its_room(void **unused)
{
    (void)unused;
    const int64_t over = NOW + 5000;
    struct job_place place = {.how = PLACE_VISITING};
    const struct job job = {
        .input = {.ordered = true, .expires_wall = NOW - 1},
        .place = &place,
        .known.record = {RECORD_WAITING, .unknown = true, .epoch = EPOCH, .due_redis = over, .deadline_redis = over}};
    assert_int_equal(step_of(&job, TENURE_HELD).kind, STEP_PARK);
    assert_int_equal(step_of(&job, TENURE_HELD).wake_wall, over);
    place.how = PLACE_READ;
    assert_int_equal(step_of(&job, TENURE_HELD).wait, WAIT_DOUBT);
}

static void test_the_latest_job_overrules_a_superseded_copy(void **unused)
{
    (void)unused;
    static const struct {
        const char *name;
        struct record ours;
        bool beaten, want_ended;
    } cases[] = {
        {"it has no record yet", .want_ended = false},
        {"it shared that copy's doubt",
         {.state = RECORD_WAITING, .unknown = true, .epoch = EPOCH},
         .want_ended = false},
        {"it is superseded too", .beaten = true, .want_ended = true},
    };
    const struct clocks now = {.mono = NOW, .wall = NOW};
    const struct type_policy policy = {0};
    const struct view view = {.now = &now, .policy = &policy, .epoch = EPOCH};
    struct buf theirs = {0};
    record_pack(&(struct record){.state = RECORD_DROPPED, .reason = REASON_SUPERSEDED, .epoch = EPOCH}, &theirs);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job_latest latest = {.standing = cases[i].beaten ? LATEST_BEATEN : LATEST_STANDS};
        struct job job = {.known.record = cases[i].ours, .latest = &latest};
        merge_found(&job, &view, buf_bytes(&theirs), false);
        job_set_stored(&job, (struct bytes){0});
        if (record_ended(&job.known.record) != cases[i].want_ended)
            fail_msg("%s: state %d", cases[i].name, job.known.record.state);
    }
    buf_free(&theirs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_steps),
                                       cmocka_unit_test(test_only_the_owner_writes_a_mere_doubt),
                                       cmocka_unit_test(test_only_the_owner_hands_over_a_users_record),
                                       cmocka_unit_test(test_a_visitor_that_must_sit_out_a_doubt_gives_up_its_room),
                                       cmocka_unit_test(test_the_latest_job_overrules_a_superseded_copy)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
