/* schedules.h: what an operator can see of schedules, and do to them. As in ops.h, calls block and need no worker. */
#ifndef PENSTOCK_SCHEDULES_H
#define PENSTOCK_SCHEDULES_H

#include <jansson.h>

#include "config/config.h"
#include "ops/ops.h"

/* An array that the caller owns, with RFC 3339 times and without the fields that do not apply:
 * [{id, cron, zone, job or workflow, tenant, catch_up, overlap, paused, running: the last run is unfinished, last_fire,
 *   overdue_since: the oldest fire time that has come and was neither fired nor missed, next: [up to 5 fire times],
 *   calendar, calendar_days_left}] */
enum penstock_status schedules_list(const struct config *config, json_t **out, struct penstock_error *error);

#define BACKFILL_MAX 10000

struct backfill {
    size_t index;        /* Into config->schedules. */
    int64_t from, until; /* Both included. */
    bool dry_run;
    struct ops_actor actor;
};

/* Publishes a run for each fire time in the range. The caller owns *out, an array of those times. */
enum penstock_status schedules_backfill(const struct config *config, struct backfill request, json_t **out,
                                        struct penstock_error *error);

/* Stops waiting for the last run of config->schedules[index], as when retention deleted it before it could end.
 * The run itself is left alone. {schedule, changed, fire_time: of that run, if it changed} */
enum penstock_status schedules_release(const struct config *config, size_t index, struct ops_actor actor, json_t **out,
                                       struct penstock_error *error);

#endif
