#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/json_scan.h"

static void test_validity(void **unused)
{
    (void)unused;
    static const char *const good[] = {"0",
                                       "-0.5e+10",
                                       " [ ] ",
                                       "{}",
                                       "null",
                                       "\"\\u00e9\\/\"",
                                       "[1,{\"a\":[true]}]\n",
                                       "\"longer than eight bytes, with é and \\\" in it\"",
                                       "\"\\ud800\""};
    static const char *const bad[] = {"",
                                      " ",
                                      "01",
                                      "1.",
                                      ".5",
                                      "-",
                                      "1e",
                                      "+1",
                                      "NaN",
                                      "tru",
                                      "truex",
                                      "[1,]",
                                      "[,]",
                                      "[1 2]",
                                      "[1}",
                                      "[",
                                      "{",
                                      "{\"a\"}",
                                      "{a:1}",
                                      "{\"a\":}",
                                      "{\"a\":1,}",
                                      "{} {}",
                                      "\"open",
                                      "\"\\x\"",
                                      "\"\\u12\"",
                                      "\"\\",
                                      "'a'",
                                      "\"a tab\tin a long string\"",
                                      "\"\xc0\xaf\"",
                                      "\"a long string with \xff in it\""};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        if (!json_scan_valid(bytes_of(good[i])))
            fail_msg("refused %s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        if (json_scan_valid(bytes_of(bad[i])))
            fail_msg("accepted %s", bad[i]);
}

static void test_fields(void **unused)
{
    (void)unused;
    static const struct {
        const char *json, *pointer, *want, *cause;
    } cases[] = {
        {"{\"id\":\"a\"}", "/id", "a", NULL},
        {"{\"id\":9007199254740993}", "/id", "9007199254740993", NULL},
        {"{\"id\" : 1.0E2 }", "/id", "1.0E2", NULL},
        {"{\"id\":false}", "/id", "false", NULL},
        {"\"whole\"", "", "whole", NULL},
        {"\xef\xbb\xbf{\"id\":1}", "/id", "1", NULL},
        {"{\"id\":\"\\u00e9\\n\\ud83d\\ude00\\u4e2d\"}", "/id", "é\n😀中", NULL},
        {"{\"\\u0069d\":1,\"i\":2,\"idx\":3}", "/id", "1", NULL},
        {"{\"a/b\":{\"~\":{\"\":7}}}", "/a~1b/~0/", "7", NULL},
        {"{\"x\":{\"id\":1},\"id\":2,\"y\":[{\"id\":3}]}", "/id", "2", NULL},
        {"[0,1,2,3,4,5,6,7,8,9,[\"a\",\"b\"]]", "/10/1", "b", NULL},
        {"{\"id\":1,\"id\":2}", "/id", "2", NULL},
        {"{\"a\":{\"id\":1},\"a\":{}}", "/a/id", "", "no such field"},
        {"[1,2]", "/01", "", "no such field"},
        {"{\"a\":1}", "/a/b", "", "no such field"},
        {"{\"id\":null}", "/id", "", "null"},
        {"{\"id\":[1]}", "/id", "", "an array"},
        {"{\"id\":{}}", "/id", "", "an object"},
        {"{\"id\":\"\"}", "/id", "", "empty"},
        {"{\"id\":\"a\\ud800\"}", "/id", "", "surrogate"},
        {"{\"id\":\"a\",\"cut\":", "/id", "", "not JSON"},
        {NULL, "/id", "", "not JSON"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {0};
        buf_add_char(&out, '>');
        const char *cause = json_scan_field(bytes_of(cases[i].json), cases[i].pointer, &out);
        if (cause == NULL ? cases[i].cause != NULL : cases[i].cause == NULL || strstr(cause, cases[i].cause) == NULL)
            fail_msg("%s: %s", cases[i].json, cause != NULL ? cause : "accepted");
        assert_int_equal(out.data[0], '>');
        assert_string_equal(out.data + 1, cases[i].want);
        buf_free(&out);
    }
}

static void test_a_schema_registry_prefix_is_passed_over(void **unused)
{
    (void)unused;
    static const char value[] = "\0\0\0\0\7{\"id\":\"a\\u0000b\"}";
    struct buf out = {0};
    assert_null(json_scan_field((struct bytes){value, sizeof value - 1}, "/id", &out));
    assert_true(bytes_equal(buf_bytes(&out), (struct bytes){"a\0b", 3}));
    buf_free(&out);
}

static void test_depth_is_bounded(void **unused)
{
    (void)unused;
    for (size_t depth = JSON_SCAN_DEPTH_MAX; depth <= JSON_SCAN_DEPTH_MAX + 1; depth++) {
        char json[2 * (JSON_SCAN_DEPTH_MAX + 1)];
        memset(json, '[', depth);
        memset(json + depth, ']', depth);
        assert_int_equal(json_scan_valid((struct bytes){json, 2 * depth}), depth == JSON_SCAN_DEPTH_MAX);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_validity),
        cmocka_unit_test(test_fields),
        cmocka_unit_test(test_a_schema_registry_prefix_is_passed_over),
        cmocka_unit_test(test_depth_is_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
