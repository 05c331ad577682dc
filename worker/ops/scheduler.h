/* scheduler.h: the thread that fires schedules while this worker is the leader. */
#ifndef PENSTOCK_SCHEDULER_H
#define PENSTOCK_SCHEDULER_H

#include "schedule/plan.h"

struct scheduler;
struct worker;

/* The worker must outlive it. It opens no connection until this worker leads a fleet that has schedules. */
enum penstock_status scheduler_start(struct worker *worker, struct scheduler **out, struct penstock_error *error);
/* Waits for the thread, and frees. Takes NULL. */
void scheduler_stop(struct scheduler *scheduler);

/* What this worker did about one schedule while it led. */
struct schedule_counts {
    uint64_t fired, late, missed[MISSES];
    int64_t overdue_since; /* The oldest fire time that is neither fired nor missed; 0 unless this worker leads. */
};

/* Any thread may call. */
struct schedule_counts scheduler_counts(struct scheduler *scheduler, const char *name);

#endif
