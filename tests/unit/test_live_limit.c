/* Which value is in force, from records as the state topic has them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "kafka/limit_table.h"

#define PLAN "limit/tenant/concurrency/acme=1 5 0 ada\n"
#define BOOST "limit/tenant/temporary-concurrency/acme=1 9 1000 ada\n"
#define DEFAULT "limit/tenant/concurrency/default=1 3 0 ada\n"

static const struct tenant_policy named[] = {
    {"bursty", {.requests = {100, 5000}}, 1}, {"named", {.concurrency = 7}, 1}, {"smooth", {.requests = {100, 2}}, 1}};
static const struct policy policy = {
    .default_tenant = {"default", {.concurrency = 2}, 1}, .tenants = named, .tenant_count = COUNT_OF(named)};

/* Each line is KEY=VALUE, or only a key for a deletion. */
static void feed(struct limit_table *table, const char *lines)
{
    struct bytes rest = bytes_of(lines);
    for (int64_t offset = 0; rest.size > 0; offset++) {
        struct bytes value = bytes_take_until(&rest, '\n'), key = bytes_take_until(&value, '=');
        limit_table_apply(table, 0, &(struct message){.key = key, .value = value, .offset = offset});
    }
}

static struct limit_terms in_force(const char *lines, const char *tenant, int64_t now_wall, int64_t *lapse_wall)
{
    struct limit_table *table = limit_table_new();
    feed(table, lines);
    struct limit_terms terms = limit_terms_configured(&policy, LIVE_TENANT, bytes_of(tenant));
    *lapse_wall =
        limit_terms_overlay(&terms, limit_table_view(table), &policy, LIVE_TENANT, bytes_of(tenant), now_wall);
    limit_table_free(table);
    return terms;
}

static void test_which_cap_holds(void **unused)
{
    (void)unused;
    static const struct {
        const char *name, *records, *tenant;
        int64_t now_wall, want, want_lapse_wall;
    } cases[] = {
        {"nothing is set", "", "acme", 0, 2, NEVER},
        {"a plan", PLAN, "acme", 0, 5, NEVER},
        {"another's plan", PLAN, "acm", 0, 2, NEVER},
        {"a job type of that name", "limit/job/concurrency/acme=1 5 0 ada", "acme", 0, 2, NEVER},
        {"only a weight", "limit/tenant/weight/acme=1 5 0 ada", "acme", 0, 2, NEVER},
        {"1 ms before it lapses", PLAN BOOST, "acme", 999, 9, 1000},
        {"as it lapses", PLAN BOOST, "acme", 1000, 5, NEVER},
        {"lapsed with no plan", BOOST, "acme", 1000, 2, NEVER},
        {"lapsed over a live default", DEFAULT BOOST, "acme", 1000, 3, NEVER},
        {"a plan over a live default", PLAN DEFAULT, "acme", 0, 5, NEVER},
        {"a named tenant and a live default", DEFAULT, "named", 0, 7, NEVER},
        {"deleted", PLAN "limit/tenant/concurrency/acme", "acme", 0, 2, NEVER},
        {"the plan deleted under a boost", PLAN BOOST "limit/tenant/concurrency/acme", "acme", 0, 9, 1000},
        {"past its bound", PLAN "limit/tenant/concurrency/acme=1 1000001 0 ada", "acme", 0, 2, NEVER},
        {"a later release's field", PLAN "limit/tenant/burst/acme=1 1 0 ada", "acme", 0, 5, NEVER},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t lapse_wall = 0;
        uint32_t got = in_force(cases[i].records, cases[i].tenant, cases[i].now_wall, &lapse_wall).limit.concurrency;
        if (got != cases[i].want || lapse_wall != cases[i].want_lapse_wall)
            fail_msg("%s: %u until %lld", cases[i].name, got, (long long)lapse_wall);
    }
}

static void test_the_burst_of_a_live_rate(void **unused)
{
    (void)unused;
    static const struct {
        const char *records, *tenant;
        double per_second, burst;
    } cases[] = {
        {"limit/tenant/rate/acme=1 864000000 0 ada", "acme", 10, 10},
        {"limit/tenant/rate/acme=1 43200000 0 ada", "acme", 0.5, 1},
        {"limit/tenant/rate/bursty=1 864000000 0 ada", "bursty", 10, 10},
        {"limit/tenant/rate/smooth=1 864000000 0 ada", "smooth", 10, 2},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct rate got = in_force(cases[i].records, cases[i].tenant, 0, &(int64_t){0}).limit.requests;
        if (got.per_second != cases[i].per_second || got.burst != cases[i].burst)
            fail_msg("%s: %g/s with a burst of %g", cases[i].records, got.per_second, got.burst);
    }
}

static void test_a_second_reader_cannot_bring_back_what_was_deleted(void **unused)
{
    (void)unused;
    struct limit_table *table = limit_table_new();
    feed(table, PLAN "limit/tenant/concurrency/acme");
    feed(table, PLAN);
    assert_int_equal(limit_table_count(table), 0);
    assert_int_equal(limit_table_version(table), 2);
    limit_table_free(table);
}

static void test_a_reader_of_a_log_that_was_replaced_changes_nothing(void **unused)
{
    (void)unused;
    struct limit_table *table = limit_table_new();
    feed(table, PLAN);
    limit_table_leave_log(table, 0);
    feed(table, PLAN);
    assert_int_equal(limit_table_count(table), 0);

    struct bytes line = bytes_of(PLAN), value = bytes_take_until(&line, '\n'), key = bytes_take_until(&value, '=');
    limit_table_apply(table, limit_table_log(table), &(struct message){.key = key, .value = value});
    limit_table_leave_log(table, 0);
    assert_int_equal(limit_table_count(table), 1);
    limit_table_free(table);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_which_cap_holds),
                                       cmocka_unit_test(test_a_reader_of_a_log_that_was_replaced_changes_nothing),
                                       cmocka_unit_test(test_the_burst_of_a_live_rate),
                                       cmocka_unit_test(test_a_second_reader_cannot_bring_back_what_was_deleted)};
    return cmocka_run_group_tests_name("live limits", tests, NULL, NULL);
}
