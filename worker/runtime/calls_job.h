/* calls_job.h: what stands behind a handler's penstock_job. For the calls*.c files only. */
#ifndef PENSTOCK_CALLS_JOB_H
#define PENSTOCK_CALLS_JOB_H

#include <stdatomic.h>

#include "base/list.h"
#include "core/core.h"
#include "runtime/pool.h"

enum call_progress { CALL_BEGUN = 1, CALL_CANCELLED = 2 };

struct penstock_job {
    struct task task; /* In the pool's queue, then among the finished, then among the spare. */
    struct list link; /* Among the open; the loop's thread only. */
    struct calls *calls;
    struct bindings *bindings;
    const struct penstock_handler *handler;
    struct call call;
    struct span *span; /* NULL unless there is a tracer. Those of a batch's jobs belong to the batch's. */
    char key[2 * OPERATION_KEY_SIZE + 1];
    struct batch_jobs *inside; /* NULL unless it is a batch. */
    const penstock_job *batch; /* The one that it is inside, or NULL. */

    atomic_uint progress;
    bool returned, finished; /* Under the lock of `calls`. The result is delivered once both hold. */
    struct result result;    /* Owns its error and output. */
};

#endif
