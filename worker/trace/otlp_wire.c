#include "trace/otlp_wire.h"

#include <endian.h>

#include "base/text.h"
#include "model/traceparent.h"
#include "registry/transcript.h"

enum wire { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_SIZED = 2, WIRE_FIXED32 = 5 };

/* The numbers of each message's fields. */
enum { REQUEST_RESOURCE_SPANS = 1 };
enum { RESOURCE_SPANS_RESOURCE = 1, RESOURCE_SPANS_SCOPE_SPANS = 2 };
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_SPANS_SCOPE = 1, SCOPE_SPANS_SPANS = 2 };
enum { SCOPE_NAME = 1, SCOPE_VERSION = 2 };
enum { CONTEXT_TRACE_ID = 1, CONTEXT_SPAN_ID = 2, CONTEXT_TRACE_STATE = 3 }; /* Of both a span and a link. */
enum {
    SPAN_PARENT_ID = 4,
    SPAN_NAME = 5,
    SPAN_KIND = 6,
    SPAN_START = 7,
    SPAN_END = 8,
    SPAN_ATTRIBUTES = 9,
    SPAN_LINKS = 13,
    SPAN_STATUS = 15,
    SPAN_FLAGS = 16
};
enum { STATUS_MESSAGE = 2, STATUS_CODE = 3 };
enum { ATTRIBUTE_KEY = 1, ATTRIBUTE_VALUE = 2 };
enum { VALUE_STRING = 1, VALUE_INT = 3 };
enum { REPLY_PARTIAL_SUCCESS = 1 };
enum { PARTIAL_SUCCESS_REJECTED = 1 };

#define KIND_CONSUMER 5
#define CODE_ERROR 2
#define FLAG_KNOWS_IF_REMOTE 0x100
#define FLAG_PARENT_IS_REMOTE 0x200
#define VARINT_MAX 10

/* ---- Protobuf ---- */

static size_t put_varint(unsigned char out[VARINT_MAX], uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        out[size++] = (unsigned char)(value | 0x80);
    out[size] = (unsigned char)value;
    return size + 1;
}

static void add_long_varint(struct buf *out, uint64_t value)
{
    unsigned char digits[VARINT_MAX];
    buf_add(out, digits, put_varint(digits, value));
}

/* A span has about a hundred, and nearly all take one byte. */
static inline void add_varint(struct buf *out, uint64_t value)
{
    if (value < 0x80)
        buf_add_char(out, (char)value);
    else
        add_long_varint(out, value);
}

static void add_number(struct buf *out, unsigned field, uint64_t value)
{
    add_varint(out, field << 3 | WIRE_VARINT);
    add_varint(out, value);
}

static void add_fixed(struct buf *out, unsigned field, enum wire wire, uint64_t value)
{
    uint64_t little = htole64(value);
    add_varint(out, field << 3 | wire);
    buf_add(out, &little, wire == WIRE_FIXED64 ? 8 : 4);
}

static void add_bytes(struct buf *out, unsigned field, struct bytes bytes)
{
    add_varint(out, field << 3 | WIRE_SIZED);
    add_varint(out, bytes.size);
    buf_add_bytes(out, bytes);
}

/* Begins a field whose size is not known yet. Give what it returns to end_field(). */
static size_t begin_field(struct buf *out, unsigned field)
{
    add_varint(out, field << 3 | WIRE_SIZED);
    buf_add_char(out, 0);
    return out->size;
}

static void end_field(struct buf *out, size_t start)
{
    size_t size = out->size - start;
    if (size < 0x80) { /* It fits the one byte that was left for it. */
        out->data[start - 1] = (char)size;
        return;
    }
    unsigned char digits[VARINT_MAX];
    size_t more = put_varint(digits, size) - 1;
    buf_extend(out, more);
    memmove(out->data + start + more, out->data + start, size);
    memcpy(out->data + start - 1, digits, more + 1);
}

/* One string that is not UTF-8 would make a collector refuse the whole request. */
static void add_text(struct buf *out, unsigned field, struct bytes text)
{
    if (text_is_token(text)) {
        add_bytes(out, field, text);
        return;
    }
    size_t start = begin_field(out, field);
    text_add_printable(out, text);
    end_field(out, start);
}

/* ---- Requests ---- */

static void add_id(struct buf *out, unsigned field, const char *hex, size_t digits)
{
    size_t start = begin_field(out, field);
    buf_add_unhex(out, (struct bytes){hex, digits});
    end_field(out, start);
}

static void add_context(struct buf *out, const char *traceparent)
{
    add_id(out, CONTEXT_TRACE_ID, traceparent + TRACE_ID_AT, TRACE_ID_SIZE);
    add_id(out, CONTEXT_SPAN_ID, traceparent + SPAN_ID_AT, SPAN_ID_SIZE);
}

/* `name` is printable UTF-8. */
static void add_attribute(struct buf *out, unsigned field, struct bytes name, const struct otlp_attribute *attribute)
{
    size_t whole = begin_field(out, field);
    add_bytes(out, ATTRIBUTE_KEY, name);
    size_t value = begin_field(out, ATTRIBUTE_VALUE);
    if (attribute->text.data != NULL)
        add_text(out, VALUE_STRING, attribute->text);
    else
        add_number(out, VALUE_INT, (uint64_t)attribute->number);
    end_field(out, value);
    end_field(out, whole);
}

void otlp_add_span(struct buf *spans, const struct otlp_span *span)
{
    size_t whole = begin_field(spans, SCOPE_SPANS_SPANS);
    add_context(spans, span->traceparent);
    if (span->tracestate.size > 0)
        add_text(spans, CONTEXT_TRACE_STATE, span->tracestate);
    if (span->parent != NULL)
        add_id(spans, SPAN_PARENT_ID, span->parent + SPAN_ID_AT, SPAN_ID_SIZE);
    add_text(spans, SPAN_NAME, span->name);
    add_number(spans, SPAN_KIND, KIND_CONSUMER);
    add_fixed(spans, SPAN_START, WIRE_FIXED64, (uint64_t)span->began_ns);
    add_fixed(spans, SPAN_END, WIRE_FIXED64, (uint64_t)span->ended_ns);
    for (size_t i = 0; i < span->attribute_count; i++)
        add_attribute(spans, SPAN_ATTRIBUTES, bytes_of(span->attributes[i].name), &span->attributes[i]);
    for (size_t i = 0; i < span->link_count; i++) {
        size_t link = begin_field(spans, SPAN_LINKS);
        add_context(spans, span->links[i]);
        end_field(spans, link);
    }
    if (span->failure != NULL) {
        size_t status = begin_field(spans, SPAN_STATUS);
        add_text(spans, STATUS_MESSAGE, bytes_of(span->failure));
        add_number(spans, STATUS_CODE, CODE_ERROR);
        end_field(spans, status);
    }
    add_fixed(spans, SPAN_FLAGS, WIRE_FIXED32,
              traceparent_flags(span->traceparent) | FLAG_KNOWS_IF_REMOTE |
                  (span->parent != NULL ? FLAG_PARENT_IS_REMOTE : 0U));
    end_field(spans, whole);
}

void otlp_add_resource(struct buf *resource, const struct otlp_attribute *attribute)
{
    struct buf name = {0};
    text_add_printable(&name, bytes_of(attribute->name));
    add_attribute(resource, RESOURCE_ATTRIBUTES, buf_bytes(&name), attribute);
    buf_free(&name);
}

void otlp_add_request(struct buf *out, struct bytes resource, struct bytes spans)
{
    size_t resource_spans = begin_field(out, REQUEST_RESOURCE_SPANS);
    add_bytes(out, RESOURCE_SPANS_RESOURCE, resource);
    size_t scope_spans = begin_field(out, RESOURCE_SPANS_SCOPE_SPANS);
    size_t scope = begin_field(out, SCOPE_SPANS_SCOPE);
    add_bytes(out, SCOPE_NAME, bytes_of("penstock"));
    add_bytes(out, SCOPE_VERSION, bytes_of(PENSTOCK_VERSION));
    end_field(out, scope);
    buf_add_bytes(out, spans);
    end_field(out, scope_spans);
    end_field(out, resource_spans);
}

/* ---- Replies ---- */

struct field_value {
    uint64_t number;
    struct bytes bytes;
};

/* The last with this number, or zeros. */
static struct field_value find_field(struct transcript *reading, struct bytes message, unsigned field)
{
    struct field_value found = {0};
    while (message.size > 0 && reading->trouble == NULL) {
        struct field_value value = {0};
        uint64_t tag = transcript_take_varint(reading, &message), wire = tag & 7;
        if (wire == WIRE_VARINT)
            value.number = transcript_take_varint(reading, &message);
        else if (wire == WIRE_SIZED)
            value.bytes = transcript_take(reading, &message, transcript_take_varint(reading, &message));
        else if (wire == WIRE_FIXED64 || wire == WIRE_FIXED32)
            transcript_take(reading, &message, wire == WIRE_FIXED64 ? 8 : 4);
        else
            transcript_fail(reading, "it is damaged");
        found = tag >> 3 == field ? value : found;
    }
    return found;
}

uint64_t otlp_rejected(struct bytes reply)
{
    struct transcript reading = {0};
    struct bytes partial = find_field(&reading, reply, REPLY_PARTIAL_SUCCESS).bytes;
    uint64_t rejected = find_field(&reading, partial, PARTIAL_SUCCESS_REJECTED).number;
    return reading.trouble == NULL && rejected <= INT64_MAX ? rejected : 0;
}
