/* limit_records.h: writing live limits to the state topic, and deleting the temporary values that have lapsed. */
#ifndef PENSTOCK_LIMIT_RECORDS_H
#define PENSTOCK_LIMIT_RECORDS_H

#include "ops/handle.h"

/* Does not wait for Kafka: call ops_flush(). */
enum penstock_status limit_records_send(struct ops *ops, const struct live_record *record,
                                        struct penstock_error *error);
/* Deletes lapsed values if they are many, or if the table needs their room for `wanted` more limits. The handle's state
 * must have been read, and is up to date afterwards. */
enum penstock_status limit_records_sweep(struct ops *ops, size_t wanted, struct penstock_error *error);

#endif
