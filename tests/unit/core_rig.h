/* core_rig.h: one core, with a Kafka and a Redis that answer at once, and a trace of all that happens.
 * A test changes `rig` as it likes, calls start(), gives events, and compares the trace. In the trace, ">" marks an
 * event, "[...]" the phase that a job has entered, and a line of dashes the time that has passed since the start. */
#ifndef PENSTOCK_CORE_RIG_H
#define PENSTOCK_CORE_RIG_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "core/core.h"
#include "model/envelope.h"

#define SECONDS INT64_C(1000)

extern struct rig {
    struct policy policy;
    struct type_policy types[3]; /* The first is `charge`, which reads the topic `charges`. */
    struct dependency_policy bank;
    struct workflow_policy workflow;
    bool redis_is_away, replies_are_lost, commits_fail, publishes_fail;
    size_t attempt_log_ops; /* The trace leaves these out. */
} rig;

struct sent {
    const char *id;          /* NULL leaves the header out. */
    const char *value, *key; /* Both are optional. */
    int64_t delay, deadline; /* From now; 0 is none. */
};

int rig_open(void **unused);
int rig_close(void **unused);
#define STORY(test) cmocka_unit_test_setup_teardown(test, rig_open, rig_close)

/* Makes `charge` the first step of a workflow whose second is `ship`, and whose compensation for it is `refund`. */
void use_workflow(void);
void start(void);
/* Also sends the job "a", and checks and drops the trace up to its first call. */
void start_and_call_a(void);

#define SEND(...) send_job((struct sent){__VA_ARGS__})
void send_job(struct sent sent);
/* Ends the oldest call that is running for this id. */
void answer(const char *id, enum penstock_outcome outcome);
/* A person decides the latest dead letter or review item. */
void decide(enum verdict verdict);
void pass(int64_t ms);
/* Sets one of the rig's switches, and says so in the trace. */
void turn(bool *which, bool on, const char *words);
void flush_redis(void);
void pause_all(bool paused);
/* The worker is killed, and another starts `ms` later. */
void crash(int64_t ms);
/* The worker gives up its partitions, and gets them back if `regain` is set. */
void rebalance(bool regain);
void stop(void);

/* Compares the trace since the last call. */
void expect(const char *trace);

#endif
