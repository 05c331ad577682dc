/* pool.h: threads for work that may block. They are made on demand and kept.
 *
 * While tasks are queued, some thread is always on its way to them, so a quick task never waits for a blocked one.
 * Quick tasks are over before that thread arrives, so a batch of them costs a few wake-ups in all. */
#ifndef PENSTOCK_POOL_H
#define PENSTOCK_POOL_H

#include "base/base.h"

struct pool;

struct task {
    struct task *next;
};

/* First in, first out. Starts as {0}. */
struct tasks {
    struct task *first, *last;
    size_t count;
};

void tasks_add(struct tasks *tasks, struct task *task);
/* NULL if there is none. */
struct task *tasks_take(struct tasks *tasks);

struct pool_hooks {
    void (*run)(struct task *task);
    /* Follows every run(), within the time that a thread takes to wake; one call may stand for many. */
    void (*announce)(void *user);
    void *user;
};

struct pool *pool_new(struct pool_hooks hooks);
/* Takes the tasks, and grows to `threads_max` at most. False, and takes none, if not one thread could be made. */
bool pool_submit(struct pool *pool, struct tasks *tasks, size_t threads_max);
/* Runs what is queued and waits for it. Accepts NULL. */
void pool_free(struct pool *pool);

#endif
