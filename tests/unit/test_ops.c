#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "ops/audit.h"
#include "ops/mask.h"

static void test_masking(void **unused)
{
    (void)unused;
    static const char *const fields[] = {"/card/number", "/keys/1", "/a~1b"};
    static const struct {
        const char *name, *json, *want;
    } cases[] = {
        {"only that path", "{\"card\": {\"number\": 42}, \"number\": 1.10}",
         "{\"card\": {\"number\": \"***\"}, \"number\": 1.10}"},
        {"a whole container", "{\"card\":{\"number\":{\"a\":[\"}\"]},\"b\":2}}",
         "{\"card\":{\"number\":\"***\",\"b\":2}}"},
        {"in a workflow's input", "{\"input\":{\"card\":{\"number\":\"4\"}}}",
         "{\"input\":{\"card\":{\"number\":\"***\"}}}"},
        {"an element", "{\"keys\":[[1,2],\"s\",3]}", "{\"keys\":[[1,2],\"***\",3]}"},
        {"an escaped name", "{\"c\\u0061rd\":{\"number\":4},\"a/b\":5}",
         "{\"c\\u0061rd\":{\"number\":\"***\"},\"a/b\":\"***\"}"},
        {"a repeated name", "{\"a/b\":1,\"a/b\":2}", "{\"a/b\":\"***\",\"a/b\":\"***\"}"},
        {"cut short", "{\"card\":{\"number\":\"4242 42", "{\"card\":{\"number\":\"***\""},
        {"a longer name", "{\"discard\":{\"number\":4}}", "{\"discard\":{\"number\":4}}"},
        {"not JSON", "hello", "hello"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {0};
        bool masked = mask_json(&out, bytes_of(cases[i].json), fields, COUNT_OF(fields));
        if (strcmp(out.data, cases[i].want) != 0 || masked != (strcmp(cases[i].json, cases[i].want) != 0))
            fail_msg("%s: %s, want %s", cases[i].name, out.data, cases[i].want);
        buf_free(&out);
    }
}

static void test_folding(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"HTTP 402: order-17 owes 12.50.", "HTTP 402: # owes #."},
        {"no 3f2a9c1e-0b7d-4e55-8f00-aaaaaaaaaaaa at 10.0.0.7:8080", "no # at #"},
        {"card declined", "card declined"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct buf out = {0};
        mask_particulars(&out, bytes_of(cases[i][0]));
        assert_string_equal(out.data, cases[i][1]);
        buf_free(&out);
    }
}

static void test_marks_survive_growth(void **unused)
{
    (void)unused;
    struct marks marks = {0};
    for (uint64_t name = 0; name < 50000; name++)
        marks_set(&marks, name, name + 1);
    for (uint64_t name = 0; name < 60000; name++)
        assert_int_equal(marks_get(&marks, name), name < 50000 ? name + 1 : 0);
    marks_free(&marks);
}

static void test_the_first_decision_wins(void **unused)
{
    (void)unused;
    static const char redrive[] = "{\"action\":\"redrive\"}", mark[] = "{\"action\":\"applied\"}",
                      discard[] = "{\"action\":\"discard\",\"applied\":true}";
    static const struct {
        const char *name, *records[3];
        int64_t winner;
        bool closed;
    } cases[] = {
        {"not yet applied", {redrive}, 0, false},
        {"applied", {redrive, mark}, 0, true},
        {"a loser that has nothing to apply closes nothing", {redrive, discard}, 0, false},
        {"a loser is never applied", {discard, redrive}, 0, true},
        {"the decision was deleted", {mark, redrive}, 0, true},
        {"rubbish is no decision", {"{", "{}", redrive}, 2, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ledger ledger;
        ledger_init(&ledger);
        for (int64_t at = 0; at < 3 && cases[i].records[at] != NULL; at++) {
            struct message message = {
                .key = bytes_of("00000000000000ab"), .value = bytes_of(cases[i].records[at]), .offset = at};
            ledger_take(&ledger, &message);
        }
        bool closed = marks_get(&ledger.marks, 0xab) & MARK_CLOSED;
        if (ledger_winner(&ledger, 0xab) != cases[i].winner || closed != cases[i].closed ||
            (ledger_unapplied(&ledger, 0xab) == NULL) != closed)
            fail_msg("%s", cases[i].name);
        ledger_free(&ledger);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_masking), cmocka_unit_test(test_folding),
                                       cmocka_unit_test(test_marks_survive_growth),
                                       cmocka_unit_test(test_the_first_decision_wins)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
