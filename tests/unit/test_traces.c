/* The `traceparent` header, the settings, and which calls are sampled. No test here starts the exporter's thread. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "config/config.h"
#include "model/traceparent.h"
#include "trace/otlp_wire.h"
#include "trace/tracer.h"

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN "00f067aa0ba902b7"
#define OTLP "OTEL_EXPORTER_OTLP_"
#define ENDPOINT OTLP "ENDPOINT=http://env:4318"
#define FROM_ENV "http://env:4318/v1/traces"
#define IN_FILE "otlp: {url: 'http://file'}"
#define FROM_FILE "http://file/v1/traces"

static void test_traceparents(void **unused)
{
    (void)unused;
    static const struct {
        const char *text;
        int flags; /* -1 if it is not valid. */
    } cases[] = {
        {"00-" TRACE "-" SPAN "-01", 1},
        {" 00-" TRACE "-" SPAN "-00\t", 0},
        {"00-" TRACE "-" SPAN "-fe", 2},
        {"cc-" TRACE "-" SPAN "-09-more", 1},
        {"cc-" TRACE "-" SPAN "-01more", -1},
        {"00-" TRACE "-" SPAN "-01-more", -1},
        {"ff-" TRACE "-" SPAN "-01", -1},
        {"0g-" TRACE "-" SPAN "-01", -1},
        {"00-" TRACE "-" SPAN "-1", -1},
        {"00-" TRACE "-" SPAN "-0`", -1},
        {"00-" TRACE "_" SPAN "-01", -1},
        {"00-" TRACE "-0000000000000000-01", -1},
        {"00-00000000000000000000000000000000-" SPAN "-01", -1},
        {"00-4BF92F3577B34DA6A3CE929D0E0E4736-" SPAN "-01", -1},
        {"", -1},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *valid = traceparent_check(bytes_of(cases[i].text));
        if ((valid != NULL ? (int)traceparent_flags(valid) : -1) != cases[i].flags)
            fail_msg("%s", cases[i].text);
    }
}

/* `variables` has a line for each. */
static struct config *load(const char *section, const char *variables, struct penstock_error *error)
{
    clearenv();
    for (struct bytes rest = bytes_of(variables); rest.size > 0;) {
        struct bytes value = bytes_take_until(&rest, '\n'), name = bytes_copy(bytes_take_until(&value, '='));
        value = bytes_copy(value);
        setenv(name.data, value.data, 1);
        bytes_free(&name);
        bytes_free(&value);
    }
    struct buf text = {0};
    buf_printf(&text, "name: t\njobs: {a: {topic: a, id: key, handler: linked}}\n%s\n", section);
    struct config *config = NULL;
    config_load(&config, &(struct config_source){.text = text.data}, 0, error);
    buf_free(&text);
    return config;
}

static void test_settings(void **unused)
{
    (void)unused;
    static const struct {
        const char *section, *variables, *url, *warning;
        size_t headers;
    } cases[] = {
        {"", "", .url = NULL},
        {"", OTLP "ENDPOINT= \n" OTLP "HEADERS=bad\nOTEL_TRACES_EXPORTER=otlp", .url = NULL},
        {"", ENDPOINT "/\n" OTLP "TRACES_ENDPOINT=", .url = FROM_ENV},
        {"", ENDPOINT "/a?b=c", .url = "http://env:4318/a/v1/traces?b=c"},
        {"", ENDPOINT "\n" OTLP "TRACES_ENDPOINT=http://own", .url = "http://own"},
        {"", OTLP "ENDPOINT=env:4317", .warning = OTLP "ENDPOINT is not a URL"},
        {"", OTLP "ENDPOINT=http://env:4317", .url = "http://env:4317/v1/traces", .warning = "usually for gRPC"},
        {"", ENDPOINT "\n" OTLP "PROTOCOL=GRPC", .warning = "asks for gRPC"},
        {"", ENDPOINT "\n" OTLP "PROTOCOL=grpc\n" OTLP "TRACES_PROTOCOL=http/protobuf", .url = FROM_ENV},
        {"", ENDPOINT "\n" OTLP "PROTOCOL=http/json", .url = FROM_ENV, .warning = "PROTOCOL is ignored"},
        {"", ENDPOINT "\nOTEL_SDK_DISABLED=True", .url = NULL},
        {"", ENDPOINT "\nOTEL_SDK_DISABLED=1", .url = FROM_ENV, .warning = "neither true nor false"},
        {"", ENDPOINT "\nOTEL_TRACES_EXPORTER=none", .url = NULL},
        {"", ENDPOINT "\nOTEL_TRACES_EXPORTER=zipkin", .warning = "does not list otlp"},
        {"", ENDPOINT "\nOTEL_TRACES_EXPORTER=console, otlp", .url = FROM_ENV},
        {"", ENDPOINT "\n" OTLP "HEADERS=a=1,b=,", .url = FROM_ENV, .headers = 2},
        {"", ENDPOINT "\n" OTLP "HEADERS=a=1,b=2\n" OTLP "TRACES_HEADERS=c=3", .url = FROM_ENV, .headers = 1},
        {"", ENDPOINT "\n" OTLP "HEADERS=a=1,Key: hunter2", .url = FROM_ENV, .warning = "HEADERS is ignored"},
        {"", ENDPOINT "\n" OTLP "HEADERS=Key: hunter2==", .url = FROM_ENV, .warning = "HEADERS is ignored"},
        {"", ENDPOINT "\n" OTLP "HEADERS=a=hunter2%0D%0Ab: c", .url = FROM_ENV, .warning = "line break"},
        {"", ENDPOINT "\n" OTLP "HEADERS=a=hunter2%00", .url = FROM_ENV, .warning = "HEADERS is ignored"},
        {"", ENDPOINT "\n" OTLP "TIMEOUT=5s", .url = FROM_ENV, .warning = "milliseconds"},
        {"", ENDPOINT "\n" OTLP "CERTIFICATE=/no/such.pem", .url = FROM_ENV, .warning = "cannot be read"},
        {"", ENDPOINT "\nOTEL_RESOURCE_ATTRIBUTES==1", .url = FROM_ENV, .warning = "ATTRIBUTES is ignored"},
        {"", ENDPOINT "\nOTEL_TRACES_SAMPLER=xray", .url = FROM_ENV, .warning = "SAMPLER is ignored"},
        {"otlp: off", ENDPOINT "\n" OTLP "PROTOCOL=grpc", .url = NULL},
        {"otlp: {sample: 0.1}", "", .warning = "no traces are sent"},
        {"otlp: {url: '${UNSET:-}'}", "", .url = NULL},
        {"otlp: {headers: {a: b}}", ENDPOINT "\n" OTLP "HEADERS=a=1,b=2", .url = FROM_ENV, .headers = 1},
        {"otlp: {url: 'http://file/own'}", "", .url = "http://file/own"},
        {IN_FILE, OTLP "HEADERS=a=1", .url = FROM_FILE, .headers = 1},
        {IN_FILE, ENDPOINT "\n" OTLP "HEADERS=a=1\n" OTLP "PROTOCOL=grpc", .url = FROM_FILE},
        {IN_FILE, "OTEL_TRACES_EXPORTER=none", .warning = "OTEL_TRACES_EXPORTER turns traces off"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct penstock_error error;
        struct config *config = load(cases[i].section, cases[i].variables, &error);
        if (config == NULL) {
            fail_msg("%s %s: %s", cases[i].section, cases[i].variables, error.message);
            return;
        }
        const char *warning = config->warning_count > 0 ? config->warnings[0] : "";
        bool warns_well = cases[i].warning != NULL ? strstr(warning, cases[i].warning) != NULL : warning[0] == '\0';
        if (!bytes_equal(bytes_of(config->otlp.url), bytes_of(cases[i].url)) || !warns_well ||
            strstr(warning, "hunter2") != NULL || config->otlp.header_count != cases[i].headers)
            fail_msg("%s %s: '%.*s' %s", cases[i].section, cases[i].variables, BYTES_ARG(bytes_of(config->otlp.url)),
                     warning);
        config_free(config);
    }
}

static void test_a_fault_in_the_file_is_an_error_that_shows_no_secret(void **unused)
{
    (void)unused;
    static const char *const cases[][2] = {
        {"otlp: {url: 'hunter2@host:4318'}", "otlp.url: must start with http://"},
        {"otlp: http://hunter2@host", "otlp: must be the word off, or a map"},
        {"otlp: {sample: 5}", "otlp.sample: '5' is out of range"},
        {"otlp: {headers: {a: \"hunter2\\n\"}}", "otlp.headers: the value of a has a line break"},
        {"otlp: {headers: a=hunter2}", "otlp.headers: must be a map"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct penstock_error error = {""};
        if (load(cases[i][0], "", &error) != NULL || strstr(error.message, cases[i][1]) == NULL ||
            strstr(error.message, "hunter2") != NULL)
            fail_msg("%s: %s", cases[i][0], error.message);
    }
}

/* Of 10,000 operations whose records have this `traceparent`, or none. */
static int count_sampled(const struct config *config, const char *traceparent)
{
    struct tracer *tracer = tracer_new(&config->otlp, &config->policy, "worker", NULL);
    const struct header header = {bytes_of("traceparent"), bytes_of(traceparent)};
    const struct message message = {.headers = &header, .header_count = traceparent != NULL};
    int sampled = 0;
    for (int i = 0; i < 10000; i++) {
        unsigned char key[OPERATION_KEY_SIZE];
        operation_key("t", bytes_of("a"), bytes_of("acme"), (struct bytes){(const char *)&i, sizeof i}, key);
        const struct call call = {.key = key, .message = &message};
        struct span span;
        memset(&span, 0xff, sizeof span); /* Its room has served another call. */
        span_begin(&span, tracer, &call);
        assert_int_equal(span_header_count(&span), 1);
        const char *given = traceparent_check(span_header(&span, 0).value);
        assert_non_null(given);
        assert_int_equal(strlen(given), TRACEPARENT_SIZE); /* A handler may read it as a C string. */
        sampled += (traceparent_flags(given) & TRACE_SAMPLED) != 0;
        span_free(&span);
    }
    tracer_free(tracer);
    return sampled;
}

static void test_sampling(void **unused)
{
    (void)unused;
#define SAMPLER ENDPOINT "\nOTEL_TRACES_SAMPLER="
#define ARG "\nOTEL_TRACES_SAMPLER_ARG="
#define YES "00-" TRACE "-" SPAN "-01"
#define NO "00-" TRACE "-" SPAN "-00"
    static const struct {
        const char *section, *variables, *traceparent;
        int least, most;
    } cases[] = {
        {"", ENDPOINT, NULL, 10000, 10000},
        {"", ENDPOINT, NO, 0, 0},
        {"", ENDPOINT ARG "0", NULL, 10000, 10000},
        {"otlp: {sample: 0}", ENDPOINT, NULL, 0, 0},
        {"otlp: {sample: 0}", ENDPOINT, YES, 10000, 10000},
        {"otlp: {sample: 0.01}", ENDPOINT, NULL, 70, 130},
        {"otlp: {sample: 0.01}", ENDPOINT, "damaged", 70, 130},
        {"otlp: {sample: 0.01}", SAMPLER "parentbased_always_on", NULL, 70, 130},
        {"", SAMPLER "parentbased_traceidratio" ARG "0.25", NULL, 2350, 2650},
        {"", SAMPLER "parentbased_traceidratio" ARG "1e-2", NULL, 70, 130},
        {"", SAMPLER "parentbased_traceidratio" ARG "2", NULL, 10000, 10000},
        {"", SAMPLER "parentbased_always_off", YES, 10000, 10000},
        {"", SAMPLER "always_off", YES, 0, 0},
        {"", SAMPLER "ALWAYS_ON", NO, 10000, 10000},
        /* The last 56 bits of TRACE are 0.807 of the way to their highest value. */
        {"", SAMPLER "traceidratio" ARG "0.19", YES, 0, 0},
        {"", SAMPLER "traceidratio" ARG "0.20", NO, 10000, 10000},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config *config = load(cases[i].section, cases[i].variables, NULL);
        assert_non_null(config);
        int sampled = count_sampled(config, cases[i].traceparent);
        if (sampled < cases[i].least || sampled > cases[i].most)
            fail_msg("case %zu: %d were sampled", i + 1, sampled);
        config_free(config);
    }
}

static void test_a_name_in_the_resource_that_is_not_utf8_is_escaped(void **unused)
{
    (void)unused;
    struct buf resource = {0};
    otlp_add_resource(&resource, &(struct otlp_attribute){"caf\xe9", .text = bytes_of("x")});
    assert_string_equal(resource.data, "\n\016\n\007caf\\xe9\022\003\n\001x");
    buf_free(&resource);
}

static void test_replies(void **unused)
{
    (void)unused;
    assert_int_equal(otlp_rejected(bytes_of("")), 0);
    assert_int_equal(otlp_rejected(bytes_of("\x10\x05\x0a\x06\x12\x01?\x08\xac\x02")), 300);
    assert_int_equal(otlp_rejected(bytes_of("\x0a\x07\x12\x01?\x08\xac\x02")), 0);
    assert_int_equal(otlp_rejected(bytes_of("{\"partialSuccess\":{}}")), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_traceparents),
        cmocka_unit_test(test_settings),
        cmocka_unit_test(test_a_fault_in_the_file_is_an_error_that_shows_no_secret),
        cmocka_unit_test(test_sampling),
        cmocka_unit_test(test_a_name_in_the_resource_that_is_not_utf8_is_escaped),
        cmocka_unit_test(test_replies),
    };
    return cmocka_run_group_tests_name("traces", tests, NULL, NULL);
}
