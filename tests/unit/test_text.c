#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include <time.h>

#include "base/log.h"
#include "base/text.h"

static void test_escaping(void **unused)
{
    (void)unused;
    static const struct {
        void (*add)(struct buf *, struct bytes);
        const char *text, *want;
    } cases[] = {
        {text_add_printable, "", ""},
        {text_add_printable, "plain \"é\" 中 😀", "plain \"é\" 中 😀"},
        {text_add_printable, "a\nb\x1b[2J\x7f", "a\\nb\\x1b[2J\\x7f"},
        {text_add_printable, "\xc2\x9b \xe2\x80\x8f \xe2\x80\xa8", "\\u009b \\u200f \\u2028"},
        {text_add_printable, "\xff \xc0\xaf \xed\xa0\x80 \xe4\xb8", "\\xff \\xc0\\xaf \\xed\\xa0\\x80 \\xe4\\xb8"},
        {text_add_json, "", "\"\""},
        {text_add_json, "a\"b\\c\n\x01é", "\"a\\\"b\\\\c\\n\\u0001é\""},
        {text_add_json, "\xf4\x90\x80\x80", "\"\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\xef\xbf\xbd\""},
        {text_add_base64, "", ""},
        {text_add_base64, "f", "Zg=="},
        {text_add_base64, "fo", "Zm8="},
        {text_add_base64, "foo\xfb\xff\xfe", "Zm9v+//+"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {0};
        cases[i].add(&out, bytes_of(cases[i].text));
        assert_string_equal(out.data, cases[i].want);
        buf_free(&out);
    }
}

static void test_cutting_keeps_characters_whole(void **unused)
{
    (void)unused;
    static const size_t want[] = {0, 1, 1, 3, 3, 3, 3, 7, 8, 8};
    for (size_t most = 0; most < COUNT_OF(want); most++)
        assert_int_equal(text_cut(bytes_of("aé😀z"), most).size, want[most]);
    assert_int_equal(text_cut(bytes_of("\x80\x80\x80\x80\x80"), 4).size, 4);
}

static void test_reading_times(void **unused)
{
    (void)unused;
    static const struct {
        const char *text, *want; /* NULL: refused. */
    } cases[] = {
        {"1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z"},
        {"2028-02-29t09:00:00+08:00", "2028-02-29T01:00:00Z"},
        {"2027-12-31 23:59:59.5-00:30", "2028-01-01T00:29:59.500Z"},
        {"2027-01-01T00:00:00.0010001z", "2027-01-01T00:00:00.002Z"},
        {"2027-01-01T00:00:00.001000Z", "2027-01-01T00:00:00.001Z"},
        {"1969-12-31T23:59:59.999Z", "1969-12-31T23:59:59.999Z"},
        {"2016-12-31T23:59:60Z", "2017-01-01T00:00:00Z"},
        {"2027-02-29T00:00:00Z", NULL},
        {"2100-02-29T00:00:00Z", NULL},
        {"2027-00-10T00:00:00Z", NULL},
        {"2027-01-00T00:00:00Z", NULL},
        {"2027-01-01T24:00:00Z", NULL},
        {"2027-01-01T00:00:00", NULL},
        {"2027-01-01T00:00:00.Z", NULL},
        {"2027-01-01T00:00:00+0800", NULL},
        {"2027-01-01T00:00:00Z ", NULL},
        {"", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t ms = 0;
        if (text_to_time(bytes_of(cases[i].text), &ms) != (cases[i].want != NULL))
            fail_msg("%s", cases[i].text);
        struct buf out = {0};
        text_add_time(&out, ms);
        if (cases[i].want != NULL)
            assert_string_equal(out.data, cases[i].want);
        buf_free(&out);
    }
}

static void test_dates_agree_with_the_c_library(void **unused)
{
    (void)unused;
    for (int64_t day = -150000; day < 200000; day++) {
        struct tm want;
        gmtime_r(&(time_t){day * 86400}, &want);
        struct date got = date_from_days(day);
        if (got.year != want.tm_year + 1900 || got.month != want.tm_mon + 1 || got.day != want.tm_mday ||
            date_to_days(got) != day)
            fail_msg("day %ld", (long)day);
    }
}

static void test_durations(void **unused)
{
    (void)unused;
    static const struct {
        int64_t ms;
        const char *want;
    } cases[] = {{0, "0s"},          {250, "250ms"},    {2000, "2s"},     {1500, "1s500ms"},
                 {5400000, "1h30m"}, {259200000, "3d"}, {86460000, "1d"}, {-61000, "-1m1s"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {0};
        text_add_duration(&out, cases[i].ms);
        assert_string_equal(out.data, cases[i].want);
        buf_free(&out);
    }
}

static void keep_line(enum penstock_level level, const char *line, void *user)
{
    (void)level;
    buf_add_text(user, line);
}

static void test_a_value_cannot_forge_a_log_line_or_field(void **unused)
{
    (void)unused;
    static const char *const want[] = {
        "Z warning two\\nlines id=order-1 tenant=\"a b=\\\"c\\\"\\n\" empty=\"\"",
        "Z\",\"level\":\"warning\",\"message\":\"two\\nlines\",\"id\":\"order-1\",\"tenant\":\"a b=\\\"c\\\"\\n\","
        "\"empty\":\"\"}"};
    const struct log_field fields[] = {
        {"id", bytes_of("order-1")}, {"tenant", bytes_of("a b=\"c\"\n")}, {"absent", {0}}, {"empty", bytes_of("")}};
    for (int json = 0; json < 2; json++) {
        struct buf lines = {0};
        struct log *log = log_new(PENSTOCK_WARNING, json, keep_line, &lines);
        log_printf(log, PENSTOCK_INFO, "below the level");
        log_fields(log, PENSTOCK_WARNING, "two\nlines", fields, COUNT_OF(fields));
        assert_string_equal(strchr(lines.data, 'Z'), want[json]);

        buf_clear(&lines);
        log_printf(log, PENSTOCK_ERROR, "%100000d", 1);
        assert_in_range(lines.size, 2048, 2200);
        log_free(log);
        buf_free(&lines);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_escaping),      cmocka_unit_test(test_cutting_keeps_characters_whole),
        cmocka_unit_test(test_reading_times), cmocka_unit_test(test_dates_agree_with_the_c_library),
        cmocka_unit_test(test_durations),     cmocka_unit_test(test_a_value_cannot_forge_a_log_line_or_field),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
