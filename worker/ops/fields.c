#include "ops/fields.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

#define NAME_SIZE 64
#define SENTENCE_SIZE 4096

static json_t *string_of(struct bytes value)
{
    json_t *string = json_stringn(value.data, value.size);
    if (string != NULL)
        return string;
    struct buf shown = {0};
    text_add_printable(&shown, value);
    string = json_stringn(shown.data, shown.size);
    buf_free(&shown);
    return string;
}

void field_set_bytes(json_t *object, const char *name, struct bytes value)
{
    if (value.data == NULL)
        return;
    json_object_set_new(object, name, string_of(value));
    if (text_is_utf8(value))
        return;
    char hex_name[NAME_SIZE];
    snprintf(hex_name, sizeof hex_name, "%s_hex", name);
    struct buf hex = {0};
    buf_add_hex(&hex, value);
    json_object_set_new(object, hex_name, json_string(hex.data));
    buf_free(&hex);
}

void field_set_text(json_t *object, const char *name, const char *text)
{
    field_set_bytes(object, name, bytes_of(text));
}

PRINTF_LIKE(1, 0) static json_t *sentence(const char *format, va_list args)
{
    char text[SENTENCE_SIZE];
    vsnprintf(text, sizeof text, format, args);
    return string_of(bytes_of(text));
}

void field_printf(json_t *object, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    json_object_set_new(object, name, sentence(format, args));
    va_end(args);
}

void field_append(json_t *object, const char *name, const char *format, ...)
{
    if (json_object_get(object, name) == NULL)
        json_object_set_new(object, name, json_array());
    va_list args;
    va_start(args, format);
    json_array_append_new(json_object_get(object, name), sentence(format, args));
    va_end(args);
}

void field_set_int(json_t *object, const char *name, int64_t value)
{
    json_object_set_new(object, name, json_integer(value));
}

void field_add_int(json_t *object, const char *name, int64_t more)
{
    field_set_int(object, name, field_int(object, name) + more);
}

void field_set_flag(json_t *object, const char *name, bool value)
{
    json_object_set_new(object, name, json_boolean(value));
}

void field_set_time(json_t *object, const char *name, int64_t unix_ms)
{
    if (unix_ms <= 0)
        return;
    struct buf text = {0};
    text_add_time(&text, unix_ms);
    field_set_text(object, name, text.data);
    buf_free(&text);
}

void field_set_seconds(json_t *object, const char *name, int64_t ms)
{
    json_object_set_new(object, name, json_real((double)max64(ms, 0) / 1000));
}

struct bytes field_bytes(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    return (struct bytes){json_string_value(value), json_string_length(value)};
}

const char *field_text(const json_t *object, const char *name)
{
    const char *text = field_bytes(object, name).data;
    return text != NULL ? text : "";
}

struct bytes field_exact(const json_t *object, const char *name)
{
    char hex_name[NAME_SIZE];
    snprintf(hex_name, sizeof hex_name, "%s_hex", name);
    struct buf exact = {0};
    if (buf_add_unhex(&exact, field_bytes(object, hex_name)) && exact.size > 0)
        return buf_bytes(&exact);
    buf_free(&exact);
    return bytes_copy(field_bytes(object, name));
}

int64_t field_int(const json_t *object, const char *name)
{
    return clamp64(json_integer_value(json_object_get(object, name)), -NEVER, NEVER);
}

bool field_flag(const json_t *object, const char *name)
{
    return json_is_true(json_object_get(object, name));
}

bool field_is(const json_t *object, const char *name, const char *text)
{
    return bytes_is(field_bytes(object, name), text);
}

int64_t field_time(const json_t *object, const char *name)
{
    int64_t unix_ms = 0;
    return text_to_time(bytes_of(field_text(object, name)), &unix_ms) ? unix_ms : 0;
}

int64_t field_seconds_ms(const json_t *object, const char *name)
{
    return (int64_t)(json_number_value(json_object_get(object, name)) * 1000);
}

json_t *fields_parse(struct bytes text)
{
    json_t *value = json_loadb(text.data, text.size, JSON_ALLOW_NUL, NULL);
    if (json_is_object(value))
        return value;
    json_decref(value);
    return NULL;
}

static int add_piece(const char *piece, size_t size, void *out)
{
    buf_add(out, piece, size);
    return 0;
}

void fields_write(struct buf *out, const json_t *value)
{
    json_dump_callback(value, add_piece, out, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
}

struct ranked {
    double rank;
    size_t index;
    json_t *value;
};

static int by_rank(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank > b->rank ? -1 : 1;
    return a->index < b->index ? -1 : 1;
}

void fields_sort(json_t *array, const char *name)
{
    size_t count = json_array_size(array);
    struct ranked *all = xcalloc(count, sizeof *all);
    for (size_t i = 0; i < count; i++) {
        json_t *value = json_incref(json_array_get(array, i));
        all[i] = (struct ranked){json_number_value(json_object_get(value, name)), i, value};
    }
    qsort(all, count, sizeof *all, by_rank);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(array, i, all[i].value);
    free(all);
}
