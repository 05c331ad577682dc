/* The scanner agrees with jansson, wherever jansson's own limits let it answer. */
#include <jansson.h>

#include "base/json_scan.h"

static void compare_field(struct bytes json, const json_t *tree)
{
    const json_t *want = json_object_get(json_array_get(json_object_get(tree, "a"), 1), "b/");
    struct buf got = {0};
    bool found = json_scan_field(json, "/a/1/b~1", &got) == NULL;
    if (json_is_string(want) && json_string_length(want) > 0)
        assert(found &&
               bytes_equal(buf_bytes(&got), (struct bytes){json_string_value(want), json_string_length(want)}));
    else if (tree != NULL && !json_is_object(json_object_get(tree, "a")))
        assert(found == (json_is_number(want) || json_is_boolean(want)));
    buf_free(&got);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes json = {(const char *)data, size};
    bool valid = json_scan_valid(json);
    if (memchr(data, '\0', size) != NULL) { /* jansson passes over some of these. */
        assert(!valid);
        compare_field(json, NULL);
        return 0;
    }
    json_error_t error;
    json_t *tree = json_loadb(json.data, size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, &error);
    if (tree == NULL && valid)
        assert(json_error_code(&error) == json_error_numeric_overflow ||
               json_error_code(&error) == json_error_null_byte_in_key || strstr(error.text, "invalid Unicode") != NULL);
    if (tree != NULL && !valid)
        assert(size > (size_t)2 * JSON_SCAN_DEPTH_MAX);
    compare_field(json, valid ? tree : NULL);
    json_decref(tree);
    return 0;
}
