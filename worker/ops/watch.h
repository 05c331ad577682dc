/* watch.h: the open entries, kept up to date by reading only what is new in dead, review and audit. */
#ifndef PENSTOCK_WATCH_H
#define PENSTOCK_WATCH_H

#include "ops/handle.h"
#include "ops/keeper.h"

struct watch;

struct watch *watch_new(struct ops *ops);
/* Accepts NULL. */
void watch_free(struct watch *watch);
enum penstock_status watch_refresh(struct watch *watch, struct penstock_error *error);
/* As of the last refresh: a row for each queue and job type, valid until the next call. */
const struct open_entries *watch_rows(struct watch *watch, size_t *count);
/* Finishes abandoned decisions and applies the time limits that have passed, and counts both. */
enum penstock_status watch_act(struct watch *watch, int64_t *finished, int64_t *expired, struct penstock_error *error);

/* The rows that are not 0, as in ops_status(). */
json_t *watch_rows_json(const struct open_entries *rows, size_t count);

#endif
