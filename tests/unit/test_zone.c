#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include <ftw.h>
#include <stdio.h>
#include <time.h>

#include "schedule/calendar.h"
#include "schedule/zone_rule.h"

#define FOLDER "/usr/share/zoneinfo"
#define YEAR_2101 INT64_C(4133980800)

static int zones_compared;

static void compare_at(const char *name, struct zone_span span, int64_t at)
{
    struct tm local;
    localtime_r(&(time_t){at}, &local);
    if (local.tm_gmtoff != span.offset)
        fail_msg("%s at %ld: %d, want %ld", name, (long)at, span.offset, local.tm_gmtoff);
}

/* Both ends of a span, and enough of its middle to see a change that it left out. */
static void compare_span(const char *name, struct zone_span span, int64_t from)
{
    int64_t last = min64(span.end, YEAR_2101) - 1;
    assert_true(span.start <= from && from <= last);
    for (int64_t at = from; at < last; at += 20 * DAY_S)
        compare_at(name, span, at);
    compare_at(name, span, last);
}

static void use_in_c_library(const char *name)
{
    setenv("TZ", name, 1);
    tzset();
}

static int compare_file(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)walk;
    const char *name = path + sizeof FOLDER;
    if (kind != FTW_F || name[0] < 'A' || name[0] > 'Z' || strchr(name, '.') != NULL || strcmp(name, "SECURITY") == 0)
        return 0;
    struct zone *zone = NULL;
    struct penstock_error error;
    if (zone_load(name, &zone, &error) != PENSTOCK_OK)
        fail_msg("%s", error.message);
    use_in_c_library(path);
    for (int64_t at = 0; at < YEAR_2101; at = zone_span(zone, at).end)
        compare_span(name, zone_span(zone, at), at);
    zone_free(zone);
    zones_compared++;
    return 0;
}

static void test_every_zone_agrees_with_the_c_library_from_1970_to_2100(void **unused)
{
    (void)unused;
    unsetenv("TZDIR");
    assert_int_equal(nftw(FOLDER, compare_file, 8, FTW_PHYS), 0);
    assert_true(zones_compared > 300);
}

static void test_rules_agree_with_the_c_library(void **unused)
{
    (void)unused;
    static const char *const rules[] = {"EST5",
                                        "<+0545>-5:45",
                                        "IST-1GMT0,M10.5.0,M3.5.0/1",
                                        "<-02>2<-01>,M3.5.0/-1,M10.5.0/0",
                                        "EET-2EEST,M3.4.4/50,M10.4.4/50",
                                        "AAA3:10:20BBB,J59/1:30,J300",
                                        "AAA3BBB,J60,J300",
                                        "AAA-3BBB-5,59,299"};
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct zone_rule rule;
        assert_true(zone_rule_parse(bytes_of(rules[i]), &rule));
        use_in_c_library(rules[i]);
        for (int64_t at = 1000000000; at < YEAR_2101; at = zone_rule_span(&rule, at).end)
            compare_span(rules[i], zone_rule_span(&rule, at), at);
    }
}

static void test_summer_time_all_year(void **unused)
{
    (void)unused;
    struct zone_rule rule;
    assert_true(zone_rule_parse(bytes_of("EST5EDT,0/0,J365/25"), &rule));
    for (int64_t at = 0; at < YEAR_2101; at = zone_rule_span(&rule, at).end)
        assert_int_equal(zone_rule_span(&rule, at).offset, -4 * 3600);
}

static void test_bad_rules(void **unused)
{
    (void)unused;
    static const char *const rules[] = {"5",
                                        "EST",
                                        "EST25",
                                        "<EST5",
                                        "EST5EDT",
                                        "A5B,J0,J9",
                                        "A5B,M13.1.0,J9",
                                        "A5B,M3.6.0,J9",
                                        "A5B,J1,J9/168",
                                        "A5B,J1,J9,"};
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (zone_rule_parse(bytes_of(rules[i]), &(struct zone_rule){0}))
            fail_msg("accepted %s", rules[i]);
}

static void test_bad_names_get_their_cause(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"Mars/Olympus", "unknown time zone \"Mars/Olympus\""},
        {"", "unknown time zone"},
        {"Asia", "unknown time zone"},
        {"Asia/../UTC", "unknown time zone"},
        {"localtime", "unknown time zone"},
        {"two\nlines", "\"two\\nlines\""},
        {"leapseconds", "not a time zone file"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct zone *zone = NULL;
        struct penstock_error error;
        assert_int_equal(zone_load(cases[i][0], &zone, &error), PENSTOCK_ECONFIG);
        if (strstr(error.message, cases[i][1]) == NULL)
            fail_msg("%s: %s", cases[i][0], error.message);
    }
}

static void test_a_file_cut_anywhere_is_refused(void **unused)
{
    (void)unused;
    static char file[ZONE_FILE_MAX];
    FILE *stream = fopen(FOLDER "/Europe/Berlin", "rb");
    assert_non_null(stream);
    size_t size = fread(file, 1, sizeof file, stream);
    (void)fclose(stream);
    for (size_t cut = 0; cut <= size; cut++) {
        struct zone *zone = NULL;
        struct bytes part = bytes_copy((struct bytes){file, cut});
        assert_int_equal(zone_parse(part, &zone) == NULL, cut == size);
        bytes_free(&part);
        zone_free(zone);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_zone_agrees_with_the_c_library_from_1970_to_2100),
        cmocka_unit_test(test_rules_agree_with_the_c_library),
        cmocka_unit_test(test_summer_time_all_year),
        cmocka_unit_test(test_bad_rules),
        cmocka_unit_test(test_bad_names_get_their_cause),
        cmocka_unit_test(test_a_file_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
