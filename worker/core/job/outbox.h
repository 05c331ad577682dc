/* outbox.h: what jobs still have to publish. Each sends one record at a time, and waits for Kafka's answer. */
#ifndef PENSTOCK_OUTBOX_H
#define PENSTOCK_OUTBOX_H

#include "core/job/job.h"
#include "core/parts.h"

struct outboxes *outboxes_new(void);
void outboxes_free(struct outboxes *outboxes);

/* With what the ending in the job's record calls for. */
void outbox_fill(struct core *core, struct job *job);
/* For STEP_END_UNRECORDED. */
void outbox_fill_unrecorded(struct job *job);
void outbox_fill_with_move(struct core *core, struct job *job, int64_t wake_wall);
void outbox_publish(struct core *core, struct job *job);
bool outboxes_next_effect(struct core *core, struct effect *out);

/* For STEP_PARK, or with `only_marks` for STEP_MARK. */
void outbox_fill_with_parking(struct core *core, struct job *job, bool only_marks, int64_t wake_wall);

#endif
