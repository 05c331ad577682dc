/* recall_record.h: a recall in the state topic. Each of its times has its own key, so that a worker which renews one
 * cannot undo another's word on the other. */
#ifndef PENSTOCK_RECALL_RECORD_H
#define PENSTOCK_RECALL_RECORD_H

#include "kafka/state_topic.h"
#include "runtime/kafka_io.h"

/* A time that is missing or damaged is 0. */
struct recall recall_record_read(const struct state *state);
/* Sends those that are not 0. */
void recall_record_write(struct kafka_io *kafka_io, struct recall recall);

#endif
