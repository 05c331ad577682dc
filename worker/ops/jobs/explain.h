/* explain.h: one operation or run, from its record in Redis, its entries and decisions, and where it is in Kafka. */
#ifndef PENSTOCK_EXPLAIN_H
#define PENSTOCK_EXPLAIN_H

#include "ops/jobs/operation.h"

/* As ops_explain(). Unless it `searches`, it does not look for a job that has no record. */
enum penstock_status explain(struct ops *ops, const struct operation *operation, bool searches, struct explanation *out,
                             struct penstock_error *error);

#endif
