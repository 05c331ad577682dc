/* cancellations.h: the operations and runs that have been cancelled, as the state topic has them. */
#ifndef PENSTOCK_CANCELLATIONS_H
#define PENSTOCK_CANCELLATIONS_H

#include "core/job/job.h"
#include "core/parts.h"

struct cancellations {
    unsigned char (*keys)[OPERATION_KEY_SIZE]; /* Sorted. */
    size_t count;
};

struct cancellations *cancellations_new(void);
void cancellations_free(struct cancellations *cancellations);

/* If the job is one of them, writes that into what it knows. It must have its key. */
void cancellations_tell(const struct core *core, struct job *job);
/* For a job in the wait topic: whether it is one, and can be dropped as soon as it is back. */
bool cancellations_recall(const struct core *core, const struct envelope *envelope);
bool cancellations_may_have(const struct cancellations *cancellations, uint64_t operation);

/* Redis may have lost the mark of one that this worker has not heard of. Until that is ruled out, nothing starts. */
bool cancellations_are_known(const struct core *core);

#endif
