/* ending.h: the record that an ending leaves in Redis, and the job's departure. */
#ifndef PENSTOCK_ENDING_H
#define PENSTOCK_ENDING_H

#include "core/job/job.h"
#include "core/parts.h"

/* The job's record as it is to be saved with this ending. It borrows from the job. */
struct record ending_record(const struct job *job, struct ending_plan ending, uint64_t epoch);
/* The record to leave once an ending has been published. */
struct record ending_trimmed(const struct record *record);
/* Whether this ending leaves something beside the record, and that value. See model/kept_output.h. */
bool ending_keeps_output(const struct job *job, enum record_state state);
void ending_pack_output(const struct job *job, struct buf *out);
/* How long Redis is to keep a record, or 0 for ever. */
int64_t ending_keep_ms(const struct record *record, const struct type_policy *policy);
/* Its ending or its move is durable: the job leaves the buffer, and its offset may be committed. But one that has only
 * sent an earlier copy's ending goes on. */
void ending_finish(struct core *core, struct job *job);

#endif
