/* clock.h: the system's clocks and randomness, for everything but the core, which is handed them. */
#ifndef PENSTOCK_CLOCK_H
#define PENSTOCK_CLOCK_H

#include <pthread.h>

#include "base/base.h"

/* Milliseconds that never go back and that count suspend: the core's `now`. */
int64_t clock_now_ms(void);
/* Milliseconds since 1970. */
int64_t clock_wall_ms(void);
/* Waits for a signal, or until `deadline` on clock_now_ms(). False if that has passed. */
bool clock_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, int64_t deadline);
/* From the kernel. Never 0. */
uint64_t clock_seed(void);

#endif
