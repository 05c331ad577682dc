/* line_report.h: the report's part about parked jobs, and about keys that are stuck in a line or in memory. */
#ifndef PENSTOCK_LINE_REPORT_H
#define PENSTOCK_LINE_REPORT_H

#include "core/parts.h"

/* `unread` has a row for each job type, which gets the ages of its lines. */
void line_report_add(struct core *core, struct report *report, struct lane_report *unread);

#endif
