/* Escaped text is safe, JSON strings and instants come back as they went in. */
#include "base/json_scan.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes text = {(const char *)data, size};
    struct buf out = {0};
    text_add_printable(&out, text);
    assert(text_is_utf8(buf_bytes(&out)));
    for (size_t i = 0; i < out.size; i++)
        assert((unsigned char)out.data[i] >= ' ');

    struct buf back = {0};
    buf_clear(&out);
    text_add_json(&out, text);
    assert((json_scan_field(buf_bytes(&out), "", &back) == NULL) == (size > 0));
    assert(bytes_equal(buf_bytes(&back), text) == text_is_utf8(text));
    assert(!text_is_utf8(text) || text_is_utf8(text_cut(text, size / 2)));

    int64_t ms = 0;
    int64_t again = 0;
    if (text_to_time(text, &ms) && ms > -62167219200000 && ms < 253402300800000) {
        buf_clear(&out);
        text_add_time(&out, ms);
        assert(text_to_time(buf_bytes(&out), &again) && again == ms);
    }
    buf_free(&out);
    buf_free(&back);
    return 0;
}
