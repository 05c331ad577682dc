/* board.h: what the loop and other threads leave for each other. worker.h is the other threads' side of it. */
#ifndef PENSTOCK_BOARD_H
#define PENSTOCK_BOARD_H

#include <pthread.h>
#include <stdatomic.h>
#include <uv.h>

#include "base/list.h"
#include "runtime/worker.h"

struct worker {
    struct log *log;
    const struct config *first_config;
    uint64_t id;
    bool accept_changes, owns_process;
    struct core *core; /* These two are the loop's. They outlive it for the sake of calls that are stuck. */
    struct calls *calls;

    int uv_error; /* If this is not 0, the next two are not open. */
    uv_loop_t uv;
    uv_async_t alarm;
    atomic_bool stop_asked, reload_asked, report_asked;
    atomic_bool started, leads;
    int64_t *retentions_ms;    /* Set before `started`. */
    _Atomic int64_t turned_at; /* 0 unless the loop is running. */

    pthread_mutex_t lock; /* For the rest. */
    pthread_cond_t reported;
    struct list configs, reports; /* The last of each is current; the others are still borrowed. */
    uint64_t report_count;
    struct penstock_error unready; /* Empty when ready. */
};

/* From any thread. */
void board_wake(void *worker);
/* Each of these takes what it is given. */
void board_post_config(struct worker *worker, struct config *config);
void board_post_report(struct worker *worker, struct report *report);
/* NULL means ready. */
void board_post_unready(struct worker *worker, const char *why);

#endif
