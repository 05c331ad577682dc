/* Each way in which a result can be unknown, and how it is settled. */
#include "tests/unit/core_rig.h"

static void test_the_reconciler_says_done(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_UNKNOWN);
    answer("a", PENSTOCK_DONE);
    expect("> a answers unknown\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n");
}

static void test_absent_is_believed_only_once_the_attempt_has_settled(void **unused)
{
    (void)unused;
    rig.types[0].retry.base_ms = 20 * SECONDS;
    start_and_call_a();
    answer("a", PENSTOCK_UNKNOWN);
    answer("a", PENSTOCK_ABSENT);
    pass(8 * SECONDS);
    answer("a", PENSTOCK_ABSENT);
    pass(21 * SECONDS);
    expect("> a answers unknown\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "> a answers absent\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [waiting for backoff]\n"
           "--- 7s24ms\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "--- 8s\n"
           "> a answers absent\n"
           "a [saving]\n"
           "Redis: waiting\n"
           "a [waiting for backoff]\n"
           "--- 28s2ms\n"
           "a [starved]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 2\n");
}

static void test_no_reconciler_means_review(void **unused)
{
    (void)unused;
    rig.types[0].on_unknown = UNKNOWN_REVIEW;
    start_and_call_a();
    answer("a", PENSTOCK_UNKNOWN);
    decide(VERDICT_RETRY);
    expect("> a answers unknown\n"
           "a [saving]\n"
           "Redis: review unknown, unknown, unsent\n"
           "a [publishing]\n"
           "publishes to review: unknown, applied: unknown\n"
           "a [saving]\n"
           "Redis: review unknown, unknown\n"
           "a [gone]\n"
           "> the verdict is retry\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds review\n"
           "a [saving]\n"
           "Redis: waiting\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 2\n");
}

static void test_a_handler_that_is_safe_to_repeat(void **unused)
{
    (void)unused;
    rig.types[0].on_unknown = UNKNOWN_RETRY;
    start_and_call_a();
    answer("a", PENSTOCK_UNKNOWN);
    pass(2 * SECONDS);
    expect("> a answers unknown\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [waiting for backoff]\n"
           "--- 1s2ms\n"
           "a [starved]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "calls charge, attempt 2\n");
}

static void test_a_reconciler_that_never_knows(void **unused)
{
    (void)unused;
    rig.types[0].total_ms = 10 * SECONDS;
    start_and_call_a();
    answer("a", PENSTOCK_UNKNOWN);
    pause_all(true);
    answer("a", PENSTOCK_PENDING);
    pass(13 * SECONDS);
    expect("> a answers unknown\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "> the fleet is paused\n"
           "> a answers pending\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [waiting for backoff]\n"
           "--- 514ms\n"
           "a [queued]\n"
           "--- 12s2ms\n"
           "a [saving]\n"
           "Redis: review unknown, unknown, unsent\n"
           "a [publishing]\n"
           "publishes to review: unknown, applied: unknown\n"
           "a [saving]\n"
           "Redis: review unknown, unknown\n"
           "a [gone]\n"
           "--- 12s252ms\n"
           "commits charges at 1\n");
}

static void test_an_overrun_whose_late_done_closes_the_review(void **unused)
{
    (void)unused;
    rig.types[0].on_unknown = UNKNOWN_REVIEW;
    start_and_call_a();
    pass(6 * SECONDS);
    answer("a", PENSTOCK_DONE);
    expect("--- 5s\n"
           "cancels the call\n"
           "--- 5s250ms\n"
           "a [overrun]\n"
           "a [saving]\n"
           "Redis: review unknown, unknown, unsent\n"
           "a [publishing]\n"
           "publishes to review: unknown, applied: unknown\n"
           "a [saving]\n"
           "Redis: review unknown, unknown\n"
           "a [gone]\n"
           "--- 5s500ms\n"
           "commits charges at 1\n"
           "--- 6s\n"
           "> a answers done\n"
           "a [saving]\n"
           "Redis: check; finds review\n"
           "Redis: done\n"
           "a [publishing]\n"
           "publishes to audit\n"
           "a [gone]\n");
}

static void test_an_overrun_whose_late_failure_changes_nothing(void **unused)
{
    (void)unused;
    start_and_call_a();
    pass(6 * SECONDS);
    answer("a", PENSTOCK_RETRY);
    expect("--- 5s\n"
           "cancels the call\n"
           "--- 5s250ms\n"
           "a [overrun]\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "--- 6s\n"
           "> a answers retry\n"
           "a [gone]\n");
}

static void test_a_crash_during_the_call(void **unused)
{
    (void)unused;
    start_and_call_a();
    crash(12 * SECONDS);
    answer("a", PENSTOCK_DONE);
    expect("> the worker is killed\n"
           "--- 12s\n"
           "> another starts\n"
           "a [queued]\n"
           "a [gated]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds running\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n");
}

static void test_a_crash_and_a_loss_of_redis(void **unused)
{
    (void)unused;
    start_and_call_a();
    flush_redis();
    crash(12 * SECONDS);
    pass(1);
    expect("> Redis is flushed\n"
           "> the worker is killed\n"
           "--- 12s\n"
           "> another starts\n"
           "a [waiting for a commit]\n"
           "--- 12s1ms\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n");
}

static void test_a_crash_that_outlasts_keep(void **unused)
{
    (void)unused;
    rig.types[0].keep_ms = 10 * SECONDS;
    start_and_call_a();
    answer("a", PENSTOCK_DONE);
    crash(12 * SECONDS);
    pass(1);
    expect("> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n"
           "> the worker is killed\n"
           "--- 12s\n"
           "> another starts\n"
           "a [waiting for a commit]\n"
           "--- 12s1ms\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n");
}

static void test_a_doubted_job_keeps_its_key_while_it_may_be_running(void **unused)
{
    (void)unused;
    rig.types[0].ordered = true;
    rig.types[0].on_unknown = UNKNOWN_REVIEW;
    start();
    SEND(.id = "a", .key = "k");
    flush_redis();
    crash(12 * SECONDS);
    pass(5 * SECONDS);
    expect("> a is sent\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 1\n"
           "> Redis is flushed\n"
           "> the worker is killed\n"
           "--- 12s\n"
           "> another starts\n"
           "a [waiting for a commit]\n"
           "--- 12s1ms\n"
           "a [waiting for doubt]\n"
           "--- 17s\n"
           "a [saving]\n"
           "Redis: review unknown, unknown, unsent\n"
           "a [publishing]\n"
           "publishes to review: unknown, applied: unknown\n"
           "a [saving]\n"
           "Redis: review unknown, unknown\n"
           "a [gone]\n");
}

static void test_a_job_that_keeps_crashing_its_worker(void **unused)
{
    (void)unused;
    rig.types[0].kind = TYPE_LINKED;
    start_and_call_a();
    crash(12 * SECONDS);
    crash(12 * SECONDS);
    crash(12 * SECONDS);
    crash(12 * SECONDS);
    expect("> the worker is killed\n"
           "--- 12s\n"
           "> another starts\n"
           "a [queued]\n"
           "a [gated]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds running\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "> the worker is killed\n"
           "--- 24s\n"
           "> another starts\n"
           "a [queued]\n"
           "a [gated]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds running\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "> the worker is killed\n"
           "--- 36s\n"
           "> another starts\n"
           "a [queued]\n"
           "a [gated]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds running\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n"
           "> the worker is killed\n"
           "--- 48s\n"
           "> another starts\n"
           "a [queued]\n"
           "a [gated]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds running\n"
           "a [saving]\n"
           "Redis: dead crashes, unknown, unsent\n"
           "a [publishing]\n"
           "publishes to dead: crashes, applied: unknown\n"
           "a [saving]\n"
           "Redis: dead crashes, unknown\n"
           "a [gone]\n");
}

static void test_a_crash_between_an_ending_and_its_entry(void **unused)
{
    (void)unused;
    start_and_call_a();
    rig.publishes_fail = true;
    answer("a", PENSTOCK_FAILED);
    rig.publishes_fail = false;
    crash(12 * SECONDS);
    expect("> a answers failed\n"
           "a [saving]\n"
           "Redis: dead failed, unsent\n"
           "a [publishing]\n"
           "publishes to dead: failed, applied: no, which fails\n"
           "a [waiting for a topic]\n"
           "> the worker is killed\n"
           "--- 12s\n"
           "> another starts\n"
           "a [queued]\n"
           "a [gated]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds dead\n"
           "a [publishing]\n"
           "publishes to dead: failed, applied: no\n"
           "a [saving]\n"
           "Redis: dead failed\n"
           "a [gone]\n");
}

static void test_a_claim_whose_answer_is_lost_makes_nothing_unknown(void **unused)
{
    (void)unused;
    start();
    turn(&rig.replies_are_lost, true, "Redis's replies are lost");
    SEND(.id = "a");
    turn(&rig.replies_are_lost, false, "they arrive again");
    pass(SECONDS);
    expect("> Redis's replies are lost\n"
           "> a is sent\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; no answer\n"
           "a [saving]\n"
           "> they arrive again\n"
           "--- 100ms\n"
           "Redis: waiting; finds running\n"
           "Redis: waiting\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 1\n");
}

static void test_a_result_waits_for_redis(void **unused)
{
    (void)unused;
    start_and_call_a();
    turn(&rig.redis_is_away, true, "Redis is away");
    answer("a", PENSTOCK_DONE);
    turn(&rig.redis_is_away, false, "Redis is back");
    pass(SECONDS);
    expect("> Redis is away\n"
           "> a answers done\n"
           "a [saving]\n"
           "Redis: done; no answer\n"
           "> Redis is back\n"
           "--- 100ms\n"
           "Redis: done\n"
           "a [gone]\n"
           "--- 250ms\n"
           "commits charges at 1\n");
}

static void test_a_flush_has_a_retry_reconciled_first(void **unused)
{
    (void)unused;
    start_and_call_a();
    flush_redis();
    answer("a", PENSTOCK_RETRY);
    pass(2 * SECONDS);
    expect("> Redis is flushed\n"
           "> a answers retry\n"
           "a [saving]\n"
           "Redis: waiting; another epoch\n"
           "Redis: waiting, unknown; finds none\n"
           "Redis: waiting, unknown\n"
           "a [waiting for backoff]\n"
           "--- 1s2ms\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running, unknown\n"
           "a [calling]\n"
           "asks the reconciler about charge, attempt 1\n");
}

static void test_without_a_reconciler_a_flush_alone_makes_nothing_unknown(void **unused)
{
    (void)unused;
    rig.types[0].reconciles = false;
    rig.types[0].on_unknown = UNKNOWN_REVIEW;
    start_and_call_a();
    flush_redis();
    answer("a", PENSTOCK_RETRY);
    pass(2 * SECONDS);
    expect("> Redis is flushed\n"
           "> a answers retry\n"
           "a [saving]\n"
           "Redis: waiting; another epoch\n"
           "Redis: waiting; finds none\n"
           "Redis: waiting\n"
           "a [waiting for backoff]\n"
           "--- 1s2ms\n"
           "a [starved]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 2\n");
}

static void test_a_rebalance_lets_the_call_finish(void **unused)
{
    (void)unused;
    start_and_call_a();
    rebalance(false);
    answer("a", PENSTOCK_DONE);
    expect("> the partitions are taken away\n"
           "> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n");
}

static void test_a_failure_after_a_rebalance_is_saved_for_the_next_owner(void **unused)
{
    (void)unused;
    start_and_call_a();
    rebalance(false);
    answer("a", PENSTOCK_RETRY);
    expect("> the partitions are taken away\n"
           "> a answers retry\n"
           "a [saving]\n"
           "Redis: waiting\n"
           "a [gone]\n");
}

static void test_a_stop_cancels_what_outlasts_it(void **unused)
{
    (void)unused;
    start_and_call_a();
    stop();
    pass(4 * SECONDS);
    expect("> the worker is told to stop\n"
           "--- 3s\n"
           "cancels the call\n"
           "--- 3s250ms\n"
           "a [overrun]\n"
           "a [saving]\n"
           "Redis: waiting, unknown\n"
           "a [waiting for the next owner]\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_the_reconciler_says_done),
        STORY(test_absent_is_believed_only_once_the_attempt_has_settled),
        STORY(test_no_reconciler_means_review),
        STORY(test_a_handler_that_is_safe_to_repeat),
        STORY(test_a_reconciler_that_never_knows),
        STORY(test_an_overrun_whose_late_done_closes_the_review),
        STORY(test_an_overrun_whose_late_failure_changes_nothing),
        STORY(test_a_crash_during_the_call),
        STORY(test_a_crash_and_a_loss_of_redis),
        STORY(test_a_crash_that_outlasts_keep),
        STORY(test_a_doubted_job_keeps_its_key_while_it_may_be_running),
        STORY(test_a_job_that_keeps_crashing_its_worker),
        STORY(test_a_crash_between_an_ending_and_its_entry),
        STORY(test_a_claim_whose_answer_is_lost_makes_nothing_unknown),
        STORY(test_a_result_waits_for_redis),
        STORY(test_a_flush_has_a_retry_reconciled_first),
        STORY(test_without_a_reconciler_a_flush_alone_makes_nothing_unknown),
        STORY(test_a_rebalance_lets_the_call_finish),
        STORY(test_a_failure_after_a_rebalance_is_saved_for_the_next_owner),
        STORY(test_a_stop_cancels_what_outlasts_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
