/* zone_rule.h: the POSIX TZ string that ends a TZif file and gives its offsets after the last listed change,
 * such as "CET-1CEST,M3.5.0,M10.5.0/3". */
#ifndef PENSTOCK_ZONE_RULE_H
#define PENSTOCK_ZONE_RULE_H

#include "schedule/zone.h"

struct zone_change {
    char form; /* 'M': a week and weekday of a month. 'J': day 1 to 365, with no 29 February. 'D': day 0 to 365. */
    int month, week, day;
    int32_t time; /* Seconds after that day's midnight, on the clock as it is before the change. */
};

struct zone_rule {
    int32_t standard, summer; /* Seconds east of UTC. */
    bool changes;
    struct zone_change to_summer, to_standard;
};

bool zone_rule_parse(struct bytes text, struct zone_rule *out);
struct zone_span zone_rule_span(const struct zone_rule *rule, int64_t unix_s);

#endif
