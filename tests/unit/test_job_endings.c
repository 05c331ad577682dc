/* Each ending that a job can come to, with nothing else going wrong. */
#include "tests/unit/core_rig.h"

static void test_done(void **unused)
{
    (void)unused;
    start();
    SEND(.id = "a");
    answer("a", PENSTOCK_DONE);
    pass(SECONDS);
    expect("> a is sent\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 1\n"
           "> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n"
           "--- 250ms\n"
           "commits charges at 1\n");
}

static void test_rejected_and_reported_to_results(void **unused)
{
    (void)unused;
    rig.types[0].results = "results";
    start_and_call_a();
    answer("a", PENSTOCK_REJECTED);
    expect("> a answers rejected\n"
           "a [saving]\n"
           "Redis: rejected, unsent\n"
           "a [publishing]\n"
           "publishes to results\n"
           "a [saving]\n"
           "Redis: rejected\n"
           "a [gone]\n");
}

static void test_failed_is_dead_at_once(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_FAILED);
    pass(SECONDS);
    expect("> a answers failed\n"
           "a [saving]\n"
           "Redis: dead failed, unsent\n"
           "a [publishing]\n"
           "publishes to dead: failed, applied: no\n"
           "a [saving]\n"
           "Redis: dead failed\n"
           "a [gone]\n"
           "--- 250ms\n"
           "commits charges at 1\n");
}

static void test_denied_is_dead_at_once(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_DENIED);
    expect("> a answers denied\n"
           "a [saving]\n"
           "Redis: dead denied, unsent\n"
           "a [publishing]\n"
           "publishes to dead: denied, applied: no\n"
           "a [saving]\n"
           "Redis: dead denied\n"
           "a [gone]\n");
}

static void test_out_of_attempts_and_then_redriven(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_RETRY);
    pass(2 * SECONDS);
    answer("a", PENSTOCK_RETRY);
    decide(VERDICT_REDRIVE);
    answer("a", PENSTOCK_DONE);
    expect("> a answers retry\n"
           "a [saving]\n"
           "Redis: waiting\n"
           "a [waiting for backoff]\n"
           "--- 1s2ms\n"
           "a [starved]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 2\n"
           "--- 2s\n"
           "> a answers retry\n"
           "a [saving]\n"
           "Redis: dead attempts, unsent\n"
           "a [publishing]\n"
           "publishes to dead: attempts, applied: no\n"
           "a [saving]\n"
           "Redis: dead attempts\n"
           "a [gone]\n"
           "> the verdict is redrive\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds dead\n"
           "a [saving]\n"
           "Redis: waiting\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 3\n"
           "> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n");
}

static void test_the_handler_asks_for_a_person_who_says_done(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_REVIEW);
    decide(VERDICT_DONE);
    expect("> a answers review\n"
           "a [saving]\n"
           "Redis: review asked, unsent\n"
           "a [publishing]\n"
           "publishes to review: asked, applied: no\n"
           "a [saving]\n"
           "Redis: review asked\n"
           "a [gone]\n"
           "> the verdict is done\n"
           "a [saving]\n"
           "Redis: done; finds review\n"
           "Redis: done\n"
           "a [gone]\n");
}

static void test_its_time_in_review_runs_out(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_REVIEW);
    decide(VERDICT_EXPIRED);
    expect("> a answers review\n"
           "a [saving]\n"
           "Redis: review asked, unsent\n"
           "a [publishing]\n"
           "publishes to review: asked, applied: no\n"
           "a [saving]\n"
           "Redis: review asked\n"
           "a [gone]\n"
           "> the verdict is expired\n"
           "a [saving]\n"
           "Redis: dead review-timeout, unsent; finds review\n"
           "Redis: dead review-timeout, unsent\n"
           "a [publishing]\n"
           "publishes to dead: review-timeout, applied: no\n"
           "a [saving]\n"
           "Redis: dead review-timeout\n"
           "a [gone]\n");
}

static void test_skipped(void **unused)
{
    (void)unused;
    rig.types[0].kind = TYPE_SKIP;
    start();
    SEND(.id = "a");
    expect("> a is sent\n"
           "a [saving]\n"
           "Redis: dropped skip\n"
           "a [gone]\n");
}

static void test_invalid(void **unused)
{
    (void)unused;
    start();
    SEND(.id = NULL);
    pass(SECONDS);
    expect("> a record with no id is sent\n"
           "? [publishing]\n"
           "publishes to dead: invalid, applied: no\n"
           "? [gone]\n"
           "--- 250ms\n"
           "commits charges at 1\n");
}

static void test_a_duplicate(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_DONE);
    SEND(.id = "a");
    expect("> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n"
           "> a is sent\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds done\n"
           "a [gone]\n");
}

static void test_a_conflict(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_DONE);
    SEND(.id = "a", .value = "other");
    expect("> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n"
           "> a is sent\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running; finds done\n"
           "a [publishing]\n"
           "publishes to review: conflict, applied: no\n"
           "a [gone]\n");
}

static void test_past_its_deadline(void **unused)
{
    (void)unused;
    start();
    SEND(.id = "a", .deadline = 500);
    answer("a", PENSTOCK_RETRY);
    expect("> a is sent\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: running\n"
           "a [calling]\n"
           "calls charge, attempt 1\n"
           "> a answers retry\n"
           "a [saving]\n"
           "Redis: dead deadline, unsent\n"
           "a [publishing]\n"
           "publishes to dead: deadline, applied: no\n"
           "a [saving]\n"
           "Redis: dead deadline\n"
           "a [gone]\n");
}

static void test_too_long_in_the_queue(void **unused)
{
    (void)unused;
    rig.types[0].queue_ms = 3 * SECONDS;
    start();
    pause_all(true);
    SEND(.id = "a");
    pass(3 * SECONDS);
    expect("> the fleet is paused\n"
           "> a is sent\n"
           "a [queued]\n"
           "--- 3s\n"
           "a [saving]\n"
           "Redis: dead queue-timeout, unsent\n"
           "a [publishing]\n"
           "publishes to dead: queue-timeout, applied: no\n"
           "a [saving]\n"
           "Redis: dead queue-timeout\n"
           "a [gone]\n");
}

static void test_dropped_after_waiting(void **unused)
{
    (void)unused;
    rig.types[0].drop_ms = 3 * SECONDS;
    start();
    pause_all(true);
    SEND(.id = "a");
    pass(3 * SECONDS);
    expect("> the fleet is paused\n"
           "> a is sent\n"
           "a [queued]\n"
           "--- 3s\n"
           "a [saving]\n"
           "Redis: dropped drop-after\n"
           "a [gone]\n");
}

static void test_a_step_leads_to_the_next(void **unused)
{
    (void)unused;
    use_workflow();
    start_and_call_a();
    answer("a", PENSTOCK_DONE);
    answer("a", PENSTOCK_DONE);
    expect("> a answers done\n"
           "a [saving]\n"
           "Redis: done, unsent\n"
           "a [publishing]\n"
           "publishes to ready: ship\n"
           "a [saving]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: done\n"
           "Redis: running\n"
           "a [gone]\n"
           "a [calling]\n"
           "calls ship, attempt 1\n"
           "> a answers done\n"
           "a [saving]\n"
           "Redis: done\n"
           "a [gone]\n");
}

static void test_an_approval_that_is_rejected_is_compensated(void **unused)
{
    (void)unused;
    use_workflow();
    rig.types[1].kind = TYPE_APPROVAL;
    start_and_call_a();
    answer("a", PENSTOCK_DONE);
    decide(VERDICT_REJECTED);
    expect("> a answers done\n"
           "a [saving]\n"
           "Redis: done, unsent\n"
           "a [publishing]\n"
           "publishes to ready: ship\n"
           "a [saving]\n"
           "a [saving]\n"
           "Redis: done\n"
           "Redis: review approval, unsent\n"
           "a [gone]\n"
           "a [publishing]\n"
           "publishes to review: approval, applied: no\n"
           "a [saving]\n"
           "Redis: review approval\n"
           "a [gone]\n"
           "> the verdict is rejected\n"
           "a [saving]\n"
           "Redis: rejected, unsent; finds review\n"
           "Redis: rejected, unsent\n"
           "a [publishing]\n"
           "publishes to ready: refund\n"
           "a [saving]\n"
           "a [queued]\n"
           "a [claiming]\n"
           "Redis: rejected\n"
           "Redis: running\n"
           "a [gone]\n"
           "a [calling]\n"
           "calls refund, attempt 1\n");
}

static void test_only_a_job_that_does_not_succeed_at_once_has_its_attempts_logged(void **unused)
{
    (void)unused;
    start_and_call_a();
    answer("a", PENSTOCK_DONE);
    assert_int_equal(rig.attempt_log_ops, 0);
    SEND(.id = "b");
    answer("b", PENSTOCK_RETRY);
    assert_int_equal(rig.attempt_log_ops, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORY(test_done),
        STORY(test_rejected_and_reported_to_results),
        STORY(test_failed_is_dead_at_once),
        STORY(test_denied_is_dead_at_once),
        STORY(test_out_of_attempts_and_then_redriven),
        STORY(test_the_handler_asks_for_a_person_who_says_done),
        STORY(test_its_time_in_review_runs_out),
        STORY(test_skipped),
        STORY(test_invalid),
        STORY(test_a_duplicate),
        STORY(test_a_conflict),
        STORY(test_past_its_deadline),
        STORY(test_too_long_in_the_queue),
        STORY(test_dropped_after_waiting),
        STORY(test_a_step_leads_to_the_next),
        STORY(test_an_approval_that_is_rejected_is_compensated),
        STORY(test_only_a_job_that_does_not_succeed_at_once_has_its_attempts_logged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
