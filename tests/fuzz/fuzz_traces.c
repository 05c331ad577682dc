/* Any bytes as a record's headers and id, as a collector's reply, and as OpenTelemetry's variables. */
#include "config/config.h"
#include "model/traceparent.h"
#include "trace/otlp_wire.h"
#include "trace/tracer.h"

static void trace_a_call(const struct config *config, struct bytes text)
{
    static const unsigned char key[OPERATION_KEY_SIZE] = {1};
    const struct header headers[] = {{bytes_of("traceparent"), text}, {bytes_of("tracestate"), text}};
    const struct message message = {.headers = headers, .header_count = COUNT_OF(headers)};
    const struct call call = {.key = key, .id = text, .message = &message};
    struct tracer *tracer = tracer_new(&config->otlp, &config->policy, "worker", NULL);
    struct span span;
    span_begin(&span, tracer, &call);
    assert(traceparent_check(span_header(&span, 0).value) != NULL);
    span_end(&span, &(struct result){.outcome = PENSTOCK_DONE});
    span_free(&span);
    tracer_free(tracer);
}

/* The exporter is never started, so nothing is sent. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const variables[] = {"OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_HEADERS",
                                            "OTEL_EXPORTER_OTLP_TIMEOUT",  "OTEL_RESOURCE_ATTRIBUTES",
                                            "OTEL_TRACES_SAMPLER",         "OTEL_TRACES_SAMPLER_ARG"};
    const struct bytes whole = {size > 0 ? (const char *)data : "", size};
    assert(otlp_rejected(whole) <= INT64_MAX);

    /* A line for each variable, and the rest for the record. Unlike setenv(), putenv() keeps no copy. */
    struct bytes rest = whole;
    struct buf lines[COUNT_OF(variables)] = {0};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        struct bytes value = bytes_take_until(&rest, '\n');
        buf_printf(&lines[i], "%s=%.*s", variables[i], BYTES_ARG(value));
        putenv(lines[i].data);
    }
    const struct config_source source = {.text = "name: t\njobs: {a: {topic: a, handler: linked}}"};
    struct config *config = NULL;
    enum penstock_status status = config_load(&config, &source, 0, NULL);
    assert(status == PENSTOCK_OK);
    if (config->otlp.url != NULL)
        trace_a_call(config, rest);
    config_free(config);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        unsetenv(variables[i]);
        buf_free(&lines[i]);
    }
    return 0;
}
