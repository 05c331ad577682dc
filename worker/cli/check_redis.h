/* check_redis.h: the part of `check --connect` that tries Redis. */
#ifndef PENSTOCK_CHECK_REDIS_H
#define PENSTOCK_CHECK_REDIS_H

#include "config/config.h"

/* Appends lines. *epoch is the fleet's, or 0 if Redis has none. */
enum penstock_status check_redis(const struct config *config, uint64_t *epoch, struct buf *findings,
                                 struct buf *warnings, struct penstock_error *error);

#endif
