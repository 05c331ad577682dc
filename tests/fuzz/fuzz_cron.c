/* An expression that is accepted fires, later than the last time, at a reading that matches it. */
#include "schedule/cron.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes text = bytes_copy((struct bytes){size > 0 ? (const char *)data : "", size});
    struct cron cron;
    struct penstock_error error;
    if (cron_parse(text.data, &cron, &error) == PENSTOCK_OK) {
        int64_t at = cron_next(&cron, 1, INT64_C(50) * 366 * 86400);
        assert(at > 0 && at != NEVER && at % 60 == 0);
        assert((cron.minutes >> (at / 60 % 60) & 1) != 0 && (cron.hours >> (at / 3600 % 24) & 1) != 0);
    } else {
        assert(text_is_utf8(bytes_of(error.message)) && strchr(error.message, '\n') == NULL);
    }
    bytes_free(&text);
    return 0;
}
