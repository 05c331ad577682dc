#include "handlers/common/json_part.h"

#define PARSE_FLAGS (JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL)

json_t *json_part_parse(struct penstock_bytes json)
{
    /* jansson overlooks a NUL byte after a number or a word. */
    if (json.size == 0 || memchr(json.data, '\0', json.size) != NULL)
        return NULL;
    return json_loadb(json.data, json.size, PARSE_FLAGS, NULL);
}

static struct penstock_bytes after(struct penstock_bytes text, size_t count)
{
    return view_trim((struct penstock_bytes){text.data + count, text.size - count});
}

/* `rest` starts with one of { [ , : in a valid text. Takes that and the value after it; NULL at the list's end. */
static json_t *take_value(struct penstock_bytes *rest, struct penstock_bytes *written)
{
    if (rest->data[0] == '}' || rest->data[0] == ']')
        return NULL;
    *rest = after(*rest, 1);
    json_error_t end;
    json_t *value = json_loadb(rest->data, rest->size, PARSE_FLAGS | JSON_DISABLE_EOF_CHECK, &end);
    if (value != NULL) {
        *written = (struct penstock_bytes){rest->data, (size_t)end.position};
        *rest = after(*rest, written->size);
    }
    return value;
}

/* The member or element of that name; the last, if a name repeats. Absent if there is none. */
static struct penstock_bytes find_child(struct penstock_bytes parent, const struct str *wanted)
{
    struct penstock_bytes found = {0}, written = {0};
    bool object = parent.data[0] == '{';
    if (!object && parent.data[0] != '[')
        return found;
    struct str name = {0};
    json_t *value;
    for (int64_t index = 0; (value = take_value(&parent, &written)) != NULL; index++) {
        name.size = 0;
        if (object) {
            str_add(&name, json_string_value(value), json_string_length(value));
            json_decref(take_value(&parent, &written));
        } else {
            str_add_number(&name, index);
        }
        json_decref(value);
        if (name.size == wanted->size && memcmp(name.data, wanted->data, name.size) == 0)
            found = written;
    }
    str_free(&name);
    return found;
}

/* Takes "/name" from the front of a pointer. */
static void take_name(struct penstock_bytes *pointer, struct str *name)
{
    name->size = 0;
    str_add(name, "", 0);
    size_t at = 1;
    for (; at < pointer->size && pointer->data[at] != '/'; at++) {
        if (pointer->data[at] == '~' && at + 1 < pointer->size)
            str_add_text(name, pointer->data[++at] == '1' ? "/" : "~");
        else
            str_add(name, pointer->data + at, 1);
    }
    *pointer = (struct penstock_bytes){pointer->data + at, pointer->size - at};
}

bool json_part_add(struct str *out, struct penstock_bytes json, struct penstock_bytes pointer)
{
    json_t *whole = json_part_parse(json);
    if (whole == NULL)
        return false;
    json_decref(whole);

    struct penstock_bytes part = view_trim(json);
    struct str name = {0};
    while (pointer.size > 0 && part.data != NULL) {
        take_name(&pointer, &name);
        part = find_child(part, &name);
    }
    str_free(&name);
    if (part.data == NULL)
        return false;

    json_t *string = part.data[0] == '"' ? must(json_part_parse(part)) : NULL;
    if (string != NULL)
        part = (struct penstock_bytes){json_string_value(string), json_string_length(string)};
    str_add(out, part.data, part.size);
    json_decref(string);
    return true;
}
