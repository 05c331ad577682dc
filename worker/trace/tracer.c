#include "trace/tracer.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/digest.h"
#include "trace/otlp_wire.h"
#include "trace/tracer_parts.h"

#define BLANK_TRACEPARENT "00-00000000000000000000000000000000-0000000000000000-00"

/* ---- The tracer ---- */

static bool is_named_later(const struct otlp_attribute *attribute, const struct otlp_attribute *end)
{
    for (const struct otlp_attribute *later = attribute + 1; later < end; later++)
        if (strcmp(later->name, attribute->name) == 0)
            return true;
    return false;
}

static void add_resource(struct buf *out, const struct trace_options *options, const char *fleet, const char *instance)
{
    struct otlp_attribute *all = xcalloc(options->resource_count + 2, sizeof *all), *end = all;
    *end++ = (struct otlp_attribute){"service.name", .text = bytes_of(fleet)};
    *end++ = (struct otlp_attribute){"service.instance.id", .text = bytes_of(instance)};
    for (size_t i = 0; i < options->resource_count; i++)
        *end++ = (struct otlp_attribute){options->resource[i].name, .text = bytes_of(options->resource[i].value)};
    for (const struct otlp_attribute *attribute = all; attribute < end; attribute++)
        if (!is_named_later(attribute, end))
            otlp_add_resource(out, attribute);
    free(all);
}

struct tracer *tracer_new(const struct trace_options *options, const struct policy *policy, const char *instance,
                          struct log *log)
{
    if (options->url == NULL)
        return NULL;
    struct tracer *tracer = xmalloc(sizeof *tracer);
    *tracer = (struct tracer){
        .policy = policy, .ignores_parent = options->ignores_parent, .least_sampled = "none", .random = clock_seed()};
    const uint64_t all = UINT64_C(1) << 4 * RANDOM_DIGITS, sampled = (uint64_t)llround(options->sample * (double)all);
    if (sampled > 0)
        snprintf(tracer->least_sampled, sizeof tracer->least_sampled, "%014" PRIx64, (all - sampled) % all);
    add_resource(&tracer->encoded, options, policy->name, instance);
    tracer->exporter = exporter_new(options, buf_bytes(&tracer->encoded), log);
    return tracer;
}

void tracer_free(struct tracer *tracer)
{
    if (tracer == NULL)
        return;
    exporter_free(tracer->exporter);
    buf_free(&tracer->scratch);
    buf_free(&tracer->encoded);
    free(tracer);
}

struct exporter *tracer_exporter(const struct tracer *tracer)
{
    return tracer->exporter;
}

/* ---- A span's beginning, which every call pays for ---- */

/* A job's idempotency key serves as its trace's id. Each step of a run has its own, so they share the workflow's. */
static void put_own_trace_id(const struct policy *policy, const struct call *call, char *out)
{
    const struct workflow_policy *workflow = policy->types[call->type].workflow;
    unsigned char run_key[OPERATION_KEY_SIZE];
    if (workflow != NULL)
        operation_key(policy->name, bytes_of(workflow->name), call->tenant, call->id, run_key);
    put_hex(out, workflow != NULL ? run_key : call->key, OPERATION_KEY_SIZE);
}

/* Each half of each random byte becomes one digit, eight at a time. Their order does not matter. */
static inline void put_random_id(struct tracer *tracer, char out[SPAN_ID_SIZE])
{
    const uint64_t ones = 0x0101010101010101, id = random_next(&tracer->random) | 1; /* 0 is no id. */
    for (size_t half = 0; half < 2; half++) {
        uint64_t values = id >> 4 * half & 15 * ones, letters = (values + 6 * ones) >> 4 & ones;
        uint64_t digits = values + '0' * ones + ('a' - '0' - 10) * letters;
        memcpy(out + 8 * half, &digits, 8);
    }
}

/* Only a span that is sampled gets a time. */
static void set_flags(struct span *span, unsigned flags)
{
    span->traceparent[TRACE_FLAGS_AT + 1] = (char)('0' + flags);
    span->began_ns = flags & TRACE_SAMPLED ? clock_wall_ns() : 0;
}

/* Field by field, since gcc clears a whole struct of this size with a slow instruction. */
static void begin_blank(struct span *span, struct tracer *tracer, const struct call *call)
{
    span->tracer = tracer;
    span->call = call;
    span->members = NULL;
    span->parent = NULL;
    span->adds_header = true;
    memcpy(span->traceparent, BLANK_TRACEPARENT, sizeof span->traceparent);
}

void span_begin(struct span *span, struct tracer *tracer, const struct call *call)
{
    struct bytes given = message_traceparent(call->message);
    const char *parent = given.data != NULL ? traceparent_check(given) : NULL;
    begin_blank(span, tracer, call);
    span->parent = parent;
    span->adds_header = given.data == NULL;
    if (parent != NULL)
        memcpy(span->traceparent + TRACE_ID_AT, parent + TRACE_ID_AT, TRACE_ID_SIZE);
    else
        put_own_trace_id(tracer->policy, call, span->traceparent + TRACE_ID_AT);
    put_random_id(tracer, span->traceparent + SPAN_ID_AT);
    unsigned flags = parent != NULL ? traceparent_flags(parent) : 0;
    if (parent == NULL || tracer->ignores_parent) {
        const char *digits = span->traceparent + TRACE_ID_AT + TRACE_ID_SIZE - RANDOM_DIGITS;
        flags = (flags & TRACE_RANDOM) | (memcmp(digits, tracer->least_sampled, RANDOM_DIGITS) >= 0);
    }
    set_flags(span, flags);
}

/* Its jobs are in many traces, so it begins one of its own, which is sampled if any of theirs is. */
void span_begin_batch(struct span *span, struct tracer *tracer, const struct call *call)
{
    begin_blank(span, tracer, call);
    span->members = xmalloc(call->member_count * sizeof *span);
    unsigned flags = 0;
    for (size_t i = 0; i < call->member_count; i++) {
        span_begin(&span->members[i], tracer, &call->members[i]);
        flags |= span->members[i].began_ns != 0 ? TRACE_SAMPLED : 0;
    }
    if (call->member_count == 1) { /* It needs no span of its own, and the handler's work stays in the job's trace. */
        memcpy(span->traceparent, span->members[0].traceparent, TRACEPARENT_SIZE);
        return;
    }
    put_random_id(tracer, span->traceparent + TRACE_ID_AT);
    put_random_id(tracer, span->traceparent + TRACE_ID_AT + SPAN_ID_SIZE);
    put_random_id(tracer, span->traceparent + SPAN_ID_AT);
    set_flags(span, flags);
}

void span_free(struct span *span)
{
    free(span->members);
}

/* ---- What the handler sees ---- */

size_t span_header_count(const struct span *span)
{
    return span->call->message->header_count + span->adds_header;
}

struct header span_header(const struct span *span, size_t index)
{
    const struct message *message = span->call->message;
    const struct header own = {bytes_of("traceparent"), {span->traceparent, TRACEPARENT_SIZE}};
    if (index == message->header_count)
        return own;
    struct header header = message->headers[index];
    if (bytes_equal_any_case(header.name, own.name))
        return own;
    /* Without a valid parent the trace begins anew, and the state is that of another. */
    if (span->parent == NULL && bytes_equal_any_case(header.name, bytes_of("tracestate")))
        header.value = (struct bytes){0};
    return header;
}
