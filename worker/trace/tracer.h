/* tracer.h: makes each call of a handler or reconciler a span, and decides which spans are sent.
 *
 * Nothing about a trace is stored. Its id is that of the record's `traceparent`, which travels with the job, or else
 * is worked out from the operation's name; and whether it is sent follows from those. So all workers agree.
 * Only the loop's thread may call these, unless it says otherwise. */
#ifndef PENSTOCK_TRACER_H
#define PENSTOCK_TRACER_H

#include "core/core.h"
#include "model/traceparent.h"
#include "trace/exporter.h"

struct tracer;

/* The caller finds the room for it, and changes none of its fields. */
struct span {
    struct tracer *tracer;
    const struct call *call;
    struct span *members; /* Of a batch: one for each of the call's. */
    const char *parent;   /* The record's `traceparent`, if it is valid. */
    int64_t began_ns;     /* 0 unless it has yet to be sent. */
    char traceparent[TRACEPARENT_SIZE + 1];
    bool adds_header; /* The record has no `traceparent` to replace. */
};

/* NULL if the options have no URL. The policy and the log must outlive it. `instance` names this worker. */
struct tracer *tracer_new(const struct trace_options *options, const struct policy *policy, const char *instance,
                          struct log *log);
/* Once every span is freed. Accepts NULL. */
void tracer_free(struct tracer *tracer);
/* For its counts and its stop. From any thread. */
struct exporter *tracer_exporter(const struct tracer *tracer);

/* Even a call that is not sent has a span, since its handler must be told so. The call must outlive it. */
void span_begin(struct span *span, struct tracer *tracer, const struct call *call);
/* The same for a call with members, each of which gets a span too. Those end and are freed with this one. */
void span_begin_batch(struct span *span, struct tracer *tracer, const struct call *call);
/* Queues it, if it is to be sent. Only the first time counts. */
void span_end(struct span *span, const struct result *result);
/* Frees what it holds. */
void span_free(struct span *span);

/* The record's headers as the handler sees them, with this span as the `traceparent`. From any thread. */
size_t span_header_count(const struct span *span);
struct header span_header(const struct span *span, size_t index);

#endif
