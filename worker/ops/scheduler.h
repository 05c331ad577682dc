/* scheduler.h: the thread that fires schedules while this worker is the leader. */
#ifndef PENSTOCK_SCHEDULER_H
#define PENSTOCK_SCHEDULER_H

#include "schedule/plan.h"

struct scheduler;
struct worker;

/* The worker must outlive it. It connects only once this worker leads. With no schedules, *out is NULL. */
enum penstock_status scheduler_start(struct worker *worker, struct scheduler **out, struct penstock_error *error);
/* Waits for the thread, and frees. Takes NULL. */
void scheduler_stop(struct scheduler *scheduler);

/* What this worker did about one schedule while it led. */
struct schedule_counts {
    uint64_t fired, late, missed[MISSES];
    int64_t overdue_since; /* The next fire time to be fired or missed; 0 unless this worker leads. */
};

/* About config->schedules[index]. Any thread may call. */
struct schedule_counts scheduler_counts(struct scheduler *scheduler, size_t index);

#endif
