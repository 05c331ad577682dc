/* bulletin.h: what each worker posts in Redis about itself, and the sum of all that for the fleet. */
#ifndef PENSTOCK_BULLETIN_H
#define PENSTOCK_BULLETIN_H

#include "core/report.h"
#include "ops/handle.h"

/* The oldest lanes are posted; any that is left out is younger than all of them. */
#define BULLETIN_LANES_MAX 1000

/* The caller adds who the worker is: id, host, pid, version, started, leader, and the leader's entries. */
json_t *bulletin_new(const struct report *report);

/* Adds to `fleet` the members of ops_status() that come from workers, which are empty if Redis cannot be asked.
 * Each lane also has `ready_age_seconds`, which leaves out jobs that wait out a backoff. */
enum penstock_status bulletins_sum(struct ops *ops, json_t *fleet, struct penstock_error *error);
/* The row of `rows` whose member `key` is `name`, which is added if there is none. */
json_t *bulletin_row(json_t *rows, const char *key, const char *name);

#endif
