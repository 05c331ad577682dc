/* calendar.h: the dates on which a business works. Dates are days since 1970-01-01, in the schedule's zone. */
#ifndef PENSTOCK_CALENDAR_H
#define PENSTOCK_CALENDAR_H

#include "base/bytes.h"

#define DAY_S 86400
#define CALENDAR_WARNING_DAYS 30

struct calendar {
    const char *name;
    uint8_t weekdays;          /* Bit 0 is Sunday. */
    const int64_t *off, *work; /* In any order. `work` wins over `off` and the weekday. */
    size_t off_count, work_count;
    int64_t last_day; /* No later date is a working day. NEVER if it does not run out. */
};

bool calendar_works(const struct calendar *calendar, int64_t day);
/* "2027-02-06". False unless there is such a date. */
bool calendar_parse_date(struct bytes text, int64_t *day);
/* "sun" or "Sunday" gives 0, in any case; -1 if it names no day. */
int calendar_parse_weekday(struct bytes text);
/* Likewise, "jan" or "January" gives 1. */
int calendar_parse_month(struct bytes text);

/* Rounds down, also before 1970. */
static inline int64_t calendar_day(int64_t seconds)
{
    return seconds / DAY_S - (seconds % DAY_S < 0);
}

static inline int calendar_weekday(int64_t day)
{
    return (int)((day % 7 + 11) % 7);
}

#endif
