/* Answers each line "ZONE AFTER COUNT CRON" with a line of fire times, or "refused". Times are seconds since 1970.
 * One process serves the thousands of cases that are compared with cronsim. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "schedule/schedule.h"

int main(void)
{
    char line[CRON_TEXT_MAX];
    while (fgets(line, sizeof line, stdin) != NULL) {
        char *rest = line;
        const char *name = strsep(&rest, " ");
        if (rest == NULL)
            return 2;
        int64_t at = strtoll(rest, &rest, 10) * 1000;
        long count = strtol(rest, &rest, 10);
        struct zone *zone = NULL;
        struct schedule schedule = {0};
        if (zone_load(name, &zone, NULL) != PENSTOCK_OK || cron_parse(rest, &schedule.cron, NULL) != PENSTOCK_OK) {
            printf("refused");
            count = 0;
        }
        schedule.zone = zone;
        for (; count > 0; count--) {
            at = schedule_next(&schedule, at);
            printf("%" PRId64 " ", at / 1000);
        }
        putchar('\n');
        zone_free(zone);
    }
    return 0;
}
