/* entries_json.h: dead letters, review items and decisions, as --json and the API show them.
 *
 * Throughout this folder the caller owns what is returned, times are RFC 3339, a field that does not apply is left out,
 * and where a text NAME is not UTF-8, NAME is escaped and NAME_hex is exact. */
#ifndef PENSTOCK_ENTRIES_JSON_H
#define PENSTOCK_ENTRIES_JSON_H

#include "ops/ops.h"
#include "ops/stored/fields.h"

/* For a list, in which all are open. */
json_t *entry_json(const struct entry_view *entry);
/* The same, with whether it is open and the decision that won. */
json_t *entry_history_json(const struct entry_view *entry);
json_t *entry_group_json(const struct entry_group *group);
json_t *entry_summary_json(const struct entry_summary *summary);
json_t *decide_result_json(const struct decide_result *result);
json_t *event_result_json(const struct event_result *result);
json_t *trim_result_json(const struct trim_result *result);
json_t *erase_result_json(const struct erase_result *result);
json_t *task_json(const struct task *task);
/* Of one that was read: all that is stored, even what a later release added. */
json_t *audit_record_json(const struct audit_record *record);
json_t *audit_line_json(const struct audit_line *line);

/* Sets `history` and `trace_id`. */
void attempts_json_set(json_t *object, const struct attempt_log *log, struct bytes trace);

#endif
