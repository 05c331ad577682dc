/* otlp_wire.h: the Protobuf messages of OTLP, the OpenTelemetry protocol, that carry spans. No I/O. */
#ifndef PENSTOCK_OTLP_WIRE_H
#define PENSTOCK_OTLP_WIRE_H

#include "base/bytes.h"

/* A number if the text is absent. The text may hold any bytes: those that are not printable UTF-8 are escaped. */
struct otlp_attribute {
    const char *name;
    struct bytes text;
    int64_t number;
};

/* Each `traceparent` here must be a valid one. */
struct otlp_span {
    const char *traceparent;
    const char *parent; /* Or NULL. */
    struct bytes tracestate, name;
    int64_t began_ns, ended_ns;
    const struct otlp_attribute *attributes; /* Their names are ours, and are written unchecked. */
    size_t attribute_count;
    const char *const *links; /* The `traceparent` of each span that it links to. */
    size_t link_count;
    const char *failure; /* Or NULL. */
};

/* Each of these appends. `spans` and `resource` are what the first two wrote. */
void otlp_add_span(struct buf *spans, const struct otlp_span *span);
void otlp_add_resource(struct buf *resource, const struct otlp_attribute *attribute);
void otlp_add_request(struct buf *out, struct bytes resource, struct bytes spans);

/* How many spans a reply of 200 says that the collector threw away. 0 if it cannot be read. */
uint64_t otlp_rejected(struct bytes reply);

#endif
