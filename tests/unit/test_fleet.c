/* The decisions about a fleet that need no running core. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/fleet/joining.h"
#include "core/read/repeats.h"

#define SESSION_MS 10000
#define OWN_EPOCH 7

/* Looks each second at two members with a partition each. Returns the first verdict that ends the wait, and its time.
 */
static enum joining_verdict watch_members(bool second_lives, uint64_t their_epoch, int64_t *at_mono)
{
    struct joining *joining = joining_new(2, SESSION_MS, 0);
    enum joining_verdict verdict = JOIN_AFTER_THE_DEAD;
    for (int64_t now = 0; verdict == JOIN_AFTER_THE_DEAD || verdict == JOIN_AFTER_REDIS; now += 1000) {
        assert_true(now < 6 * (int64_t)SESSION_MS);
        int64_t second = second_lives ? now : 0;
        bool expired = !second_lives && now >= SESSION_MS;
        const struct seen_commit commits[] = {{0, (uint64_t)now, their_epoch, now},
                                              {expired ? 0 : 1, (uint64_t)second, their_epoch, second}};
        const struct group_look look = {now, OWN_EPOCH, GROUP_STABLE, expired ? 1 : 2, NO_MEMBER, true, commits};
        verdict = joining_judge(joining, &look);
        *at_mono = now;
    }
    joining_free(joining);
    return verdict;
}

static void a_newcomer_joins_the_living_soon_and_waits_out_the_dead(void **state)
{
    (void)state;
    int64_t at_mono;
    assert_int_equal(watch_members(true, OWN_EPOCH, &at_mono), JOIN_NOW);
    assert_int_equal(at_mono, 1000);
    assert_int_equal(watch_members(false, OWN_EPOCH, &at_mono), JOIN_NOW);
    assert_int_equal(at_mono, SESSION_MS);
}

static void a_newcomer_refuses_members_that_go_on_with_another_redis(void **state)
{
    (void)state;
    int64_t at_mono;
    assert_int_equal(watch_members(true, OWN_EPOCH + 1, &at_mono), JOIN_NEVER_OTHER_REDIS);
}

static void a_newcomer_that_hears_of_a_new_epoch_after_the_members_joins_them(void **state)
{
    (void)state;
    struct joining *joining = joining_new(1, SESSION_MS, 0);
    for (int64_t now = 0; now <= 3000; now += 250) {
        bool heard = now == 3000;
        const struct seen_commit commit = {0, (uint64_t)now, OWN_EPOCH + 1, now};
        const struct group_look look = {now, OWN_EPOCH + heard, GROUP_STABLE, 1, NO_MEMBER, true, &commit};
        assert_int_equal(joining_judge(joining, &look), heard ? JOIN_NOW : JOIN_AFTER_REDIS);
    }
    joining_free(joining);
}

static void only_a_later_copy_of_a_move_is_a_repeat(void **state)
{
    (void)state;
    struct repeats repeats = {0};
    assert_false(repeats_has(&repeats, 5, 10));
    repeats_note(&repeats, (struct admitted){5, 10, 20});
    assert_true(repeats_has(&repeats, 5, 11));
    assert_false(repeats_has(&repeats, 5, 10)); /* It may be read again after its lane fell behind. */
    assert_false(repeats_has(&repeats, 5, 20)); /* It may be the same job, come round again. */
    assert_false(repeats_has(&repeats, 5 + REPEATS_REMEMBERED, 11));
    assert_false(repeats_has(&repeats, 0, 11));
    free(repeats.slots);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_newcomer_joins_the_living_soon_and_waits_out_the_dead),
        cmocka_unit_test(a_newcomer_refuses_members_that_go_on_with_another_redis),
        cmocka_unit_test(a_newcomer_that_hears_of_a_new_epoch_after_the_members_joins_them),
        cmocka_unit_test(only_a_later_copy_of_a_move_is_a_repeat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
