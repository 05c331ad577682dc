/* What a span says of its call. The record's key, headers and value, and the call's output and error, could all hold
 * users' data, so it has none of them. */
#include <stdio.h>

#include "base/clock.h"
#include "trace/otlp_wire.h"
#include "trace/tracer_parts.h"

#define TRACESTATE_MAX 512
#define ATTRIBUTES_MAX 20
#define LINKS_MAX 128 /* As in OpenTelemetry's own libraries. */

struct attributes {
    struct otlp_attribute items[ATTRIBUTES_MAX];
    size_t count;
};

static void add_attribute(struct attributes *attributes, struct otlp_attribute attribute)
{
    assert(attributes->count < ATTRIBUTES_MAX);
    attributes->items[attributes->count++] = attribute;
}

static void add_text(struct attributes *attributes, const char *name, struct bytes text)
{
    if (text.data != NULL)
        add_attribute(attributes, (struct otlp_attribute){name, .text = text});
}

static void add_number(struct attributes *attributes, const char *name, int64_t number)
{
    add_attribute(attributes, (struct otlp_attribute){name, .number = number});
}

/* A rejection is the business's answer, and no fault. */
static bool is_failure(enum penstock_outcome outcome)
{
    return outcome != PENSTOCK_DONE && outcome != PENSTOCK_REJECTED && outcome != PENSTOCK_ABSENT &&
           outcome != PENSTOCK_PENDING;
}

static struct bytes tracestate_of(const struct span *span)
{
    struct bytes state = bytes_trim(message_header(span->call->message, "tracestate"));
    return span->parent != NULL && state.size <= TRACESTATE_MAX ? state : (struct bytes){0};
}

/* A call as it ended. */
struct span_ending {
    const struct span *span;
    enum penstock_outcome outcome; /* PENSTOCK_LATER for a batch whose jobs differ in it. */
    struct bytes topic;            /* Absent for a batch whose jobs differ in it. */
    const char *const *links;
    size_t link_count;
};

/* Adds what the spans of jobs and of batches share to `attributes`, and queues it. */
static void queue_span(const struct span_ending *ending, struct attributes *attributes)
{
    const struct span *span = ending->span;
    const struct call *call = span->call;
    struct tracer *tracer = span->tracer;
    const struct type_policy *type = &tracer->policy->types[call->type];
    const char *operation = call->reconcile ? "reconcile" : "process";
    const char *outcome = ending->outcome != PENSTOCK_LATER ? outcome_name(ending->outcome) : NULL;
    const char *failure = is_failure(ending->outcome) ? outcome : NULL;
    add_text(attributes, "messaging.system", bytes_of("kafka"));
    add_text(attributes, "messaging.operation.name", bytes_of(operation));
    add_text(attributes, "messaging.operation.type", bytes_of("process"));
    add_text(attributes, "messaging.consumer.group.name", bytes_of(tracer->policy->name));
    add_text(attributes, "messaging.destination.name", ending->topic);
    add_text(attributes, "penstock.job", bytes_of(type->title));
    add_text(attributes, "penstock.workflow", bytes_of(type->workflow != NULL ? type->workflow->title : NULL));
    add_text(attributes, "penstock.tenant", call->tenant);
    add_text(attributes, "penstock.outcome", bytes_of(outcome));
    add_text(attributes, "error.type", bytes_of(failure));
    if (type->route != NULL && call->target < type->target_count)
        add_text(attributes, "gen_ai.request.model", bytes_of(type->targets[call->target].model));

    struct buf *name = &tracer->scratch;
    buf_clear(name);
    buf_add_text(name, operation);
    buf_add_text(name, ending->topic.size > 0 ? " " : "");
    buf_add_bytes(name, ending->topic);
    const struct otlp_span whole = {.traceparent = span->traceparent,
                                    .parent = span->parent,
                                    .tracestate = tracestate_of(span),
                                    .name = buf_bytes(name),
                                    .began_ns = span->began_ns,
                                    .ended_ns = max64(span->began_ns, clock_wall_ns()),
                                    .attributes = attributes->items,
                                    .attribute_count = attributes->count,
                                    .links = ending->links,
                                    .link_count = ending->link_count,
                                    .failure = failure};
    buf_clear(&tracer->encoded);
    otlp_add_span(&tracer->encoded, &whole);
    exporter_add(tracer->exporter, buf_bytes(&tracer->encoded));
}

/* `batch` is the `traceparent` of the span to link it to, or NULL. */
static void end_job(struct span *span, enum penstock_outcome outcome, const char *batch)
{
    const struct call *call = span->call;
    struct attributes attributes = {0};
    char partition[12];
    if (call->partition >= 0) { /* A job that penstock made itself has no first place. */
        snprintf(partition, sizeof partition, "%d", (int)call->partition);
        add_text(&attributes, "messaging.destination.partition.id", bytes_of(partition));
        add_number(&attributes, "messaging.kafka.offset", call->message->offset);
    }
    char key[2 * OPERATION_KEY_SIZE];
    put_hex(key, call->key, OPERATION_KEY_SIZE);
    add_text(&attributes, "messaging.message.id", call->id);
    add_text(&attributes, "penstock.idempotency_key", (struct bytes){key, sizeof key});
    add_number(&attributes, "penstock.attempt", call->attempt);

    const char *links[2];
    struct span_ending ending = {span, outcome, call->topic, .links = links};
    if (span->parent != NULL)
        links[ending.link_count++] = span->parent;
    if (batch != NULL)
        links[ending.link_count++] = batch;
    queue_span(&ending, &attributes);
    span->began_ns = 0;
}

static enum penstock_outcome outcome_of(const struct result *result, size_t member)
{
    return result->each != NULL ? result->each[member].outcome : result->outcome;
}

static void end_batch(struct span *span, const struct result *result)
{
    const struct call *call = span->call;
    const char *links[LINKS_MAX];
    struct span_ending ending = {span, outcome_of(result, 0), call->members[0].topic, .links = links};
    for (size_t i = 0; i < call->member_count; i++) {
        struct span *member = &span->members[i];
        if (outcome_of(result, i) != ending.outcome)
            ending.outcome = PENSTOCK_LATER;
        if (!bytes_equal(call->members[i].topic, ending.topic))
            ending.topic = (struct bytes){0};
        if (member->began_ns == 0)
            continue;
        if (ending.link_count < LINKS_MAX)
            links[ending.link_count++] = member->traceparent;
        end_job(member, outcome_of(result, i), span->began_ns != 0 ? span->traceparent : NULL);
    }
    if (span->began_ns == 0)
        return;
    struct attributes attributes = {0};
    add_number(&attributes, "messaging.batch.message_count", (int64_t)call->member_count);
    queue_span(&ending, &attributes);
    span->began_ns = 0;
}

void span_end(struct span *span, const struct result *result)
{
    if (span->members != NULL)
        end_batch(span, result);
    else if (span->began_ns != 0)
        end_job(span, result->outcome, NULL);
}
