/* tracer_parts.h: what stands behind a tracer. For tracer.c and span_end.c only. */
#ifndef PENSTOCK_TRACER_PARTS_H
#define PENSTOCK_TRACER_PARTS_H

#include "trace/tracer.h"

/* W3C makes the last 56 bits of a trace's id random. OpenTelemetry's samplers keep the ids where those are highest. */
#define RANDOM_DIGITS 14

struct tracer {
    const struct policy *policy;
    struct exporter *exporter;
    bool ignores_parent;
    /* A trace is sampled if its last digits sort at or after this text. Every hex digit sorts before "none". */
    char least_sampled[RANDOM_DIGITS + 1];
    uint64_t random;
    struct buf scratch, encoded;
};

#endif
