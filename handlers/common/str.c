#include "handlers/common/str.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

bool view_is(struct penstock_bytes view, const char *word)
{
    size_t same = 0;
    while (same < view.size && word[same] != '\0' && lower(view.data[same]) == lower(word[same]))
        same++;
    return same == view.size && word[same] == '\0';
}

struct penstock_bytes view_trim(struct penstock_bytes view)
{
    for (; view.size > 0 && is_space(view.data[0]); view.size--)
        view.data++;
    while (view.size > 0 && is_space(view.data[view.size - 1]))
        view.size--;
    return view;
}

struct penstock_bytes view_take_until(struct penstock_bytes *rest, char separator)
{
    const char *end = rest->size > 0 ? memchr(rest->data, separator, rest->size) : NULL;
    struct penstock_bytes part = {rest->data, end != NULL ? (size_t)(end - rest->data) : rest->size};
    *rest = end != NULL ? (struct penstock_bytes){end + 1, rest->size - part.size - 1} : (struct penstock_bytes){0};
    return view_trim(part);
}

bool view_take_number(struct penstock_bytes *view, double *out)
{
    size_t at = 0;
    double whole = 0, fraction = 0, scale = 1;
    for (; at < view->size && is_digit(view->data[at]); at++)
        whole = whole < 1e15 ? whole * 10 + (view->data[at] - '0') : whole;
    if (at == 0)
        return false;
    if (at + 1 < view->size && view->data[at] == '.' && is_digit(view->data[at + 1])) {
        for (at++; at < view->size && is_digit(view->data[at]); at++) {
            if (scale < 1e15) {
                fraction = fraction * 10 + (view->data[at] - '0');
                scale *= 10;
            }
        }
    }
    *out = whole < 1e15 ? whole + fraction / scale : 1e15;
    *view = (struct penstock_bytes){view->data + at, view->size - at};
    return true;
}

/* Returns where `more` bytes and a NUL can be written. */
static char *make_room(struct str *str, size_t more)
{
    if (str->data == NULL || str->capacity - str->size <= more) {
        str->capacity = 2 * str->size + more + 256;
        str->data = must(realloc(str->data, str->capacity));
    }
    return str->data + str->size;
}

void str_add(struct str *str, const void *data, size_t size)
{
    char *end = make_room(str, size);
    if (size > 0)
        memcpy(end, data, size);
    end[size] = '\0';
    str->size += size;
}

void str_add_text(struct str *str, const char *text)
{
    str_add(str, text, strlen(text));
}

void str_add_number(struct str *str, int64_t number)
{
    char digits[20], *first = digits + sizeof digits;
    uint64_t left = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do
        *--first = (char)('0' + left % 10);
    while ((left /= 10) > 0);
    if (number < 0)
        *--first = '-';
    str_add(str, first, (size_t)(digits + sizeof digits - first));
}

bool str_add_upto(struct str *str, struct penstock_bytes bytes, size_t most)
{
    size_t room = most > str->size ? most - str->size : 0;
    str_add(str, bytes.data, bytes.size < room ? bytes.size : room);
    return bytes.size <= room;
}

void str_add_escaped(struct str *str, struct penstock_bytes bytes, const char *kept)
{
    char *end = make_room(str, 3 * bytes.size);
    for (size_t i = 0; i < bytes.size; i++) {
        char c = bytes.data[i];
        if (is_digit(c) || (lower(c) >= 'a' && lower(c) <= 'z') || (c != '\0' && strchr(kept, c) != NULL)) {
            *end++ = c;
        } else {
            *end++ = '%';
            *end++ = "0123456789ABCDEF"[(unsigned char)c / 16];
            *end++ = "0123456789ABCDEF"[(unsigned char)c % 16];
        }
    }
    *end = '\0';
    str->size = (size_t)(end - str->data);
}

void str_free(struct str *str)
{
    free(str->data);
    *str = (struct str){0};
}

void *must(void *allocated)
{
    if (allocated == NULL)
        abort();
    return allocated;
}

char *copy_of(const char *text)
{
    return text != NULL ? must(strdup(text)) : NULL;
}

bool refuse(struct penstock_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (error != NULL)
        vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return false;
}

int64_t wall_clock_ms(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
