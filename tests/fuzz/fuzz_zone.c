/* Whatever a zone's file says, spans cover their instant and fire times move forwards. */
#include "schedule/schedule.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct zone *zone = NULL;
    if (zone_parse((struct bytes){(const char *)data, size}, &zone) != NULL)
        return 0;
    struct schedule schedule = {
        .zone = zone, .dst_gap = (enum dst_gap)(size % 2), .dst_repeat = (enum dst_repeat)(size % 3)};
    assert(cron_parse("30 0-3 * * *", &schedule.cron, NULL) == PENSTOCK_OK);
    int64_t at = 0;
    for (int i = 0; i < 20 && at < INT32_MAX; i++) {
        struct zone_span span = zone_span(zone, at);
        assert(span.start <= at && at < span.end);
        assert(schedule_next(&schedule, at * 1000 - 1) >= at * 1000);
        at = span.end;
    }
    zone_free(zone);
    return 0;
}
