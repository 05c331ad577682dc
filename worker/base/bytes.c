#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

struct bytes bytes_copy(struct bytes from)
{
    if (from.data == NULL)
        return from;
    char *data = xmalloc(from.size + 1);
    memcpy(data, from.data, from.size);
    data[from.size] = '\0';
    return (struct bytes){data, from.size};
}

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

bool bytes_equal_any_case(struct bytes a, struct bytes b)
{
    size_t same = 0;
    while (a.size == b.size && same < a.size && lower(a.data[same]) == lower(b.data[same]))
        same++;
    return same == a.size && same == b.size;
}

bool bytes_is_any_case(struct bytes text, const char *word)
{
    return bytes_equal_any_case(text, bytes_of(word));
}

struct bytes bytes_trim(struct bytes text)
{
    for (; text.size > 0 && is_space(text.data[0]); text.size--)
        text.data++;
    while (text.size > 0 && is_space(text.data[text.size - 1]))
        text.size--;
    return text;
}

struct bytes bytes_take_until(struct bytes *rest, char separator)
{
    const char *end = rest->size > 0 ? memchr(rest->data, separator, rest->size) : NULL;
    struct bytes part = {rest->data, end != NULL ? (size_t)(end - rest->data) : rest->size};
    *rest = end != NULL ? (struct bytes){end + 1, rest->size - part.size - 1} : (struct bytes){0};
    return bytes_trim(part);
}

bool bytes_take_number(struct bytes *text, double *out)
{
    size_t at = 0;
    double whole = 0, fraction = 0, scale = 1;
    for (; at < text->size && is_digit(text->data[at]); at++)
        whole = whole < 1e15 ? whole * 10 + (text->data[at] - '0') : whole;
    if (at == 0)
        return false;
    if (at + 1 < text->size && text->data[at] == '.' && is_digit(text->data[at + 1])) {
        for (at++; at < text->size && is_digit(text->data[at]); at++) {
            if (scale < 1e15) {
                fraction = fraction * 10 + (text->data[at] - '0');
                scale *= 10;
            }
        }
    }
    *out = whole < 1e15 ? whole + fraction / scale : 1e15;
    *text = (struct bytes){text->data + at, text->size - at};
    return true;
}

bool bytes_to_hex64(struct bytes text, uint64_t *out)
{
    char digits[17] = {0};
    if (text.size != 16)
        return false;
    memcpy(digits, text.data, 16);
    *out = strtoull(digits, NULL, 16);
    return strspn(digits, "0123456789abcdef") == 16;
}

bool bytes_to_int(struct bytes text, int64_t *out)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    size_t first = negative ? 1 : 0;
    int64_t value = 0;
    for (size_t i = first; i < text.size; i++) {
        int digit = text.data[i] - '0';
        if (digit < 0 || digit > 9 || value > (NEVER - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    if (text.size == first)
        return false;
    *out = negative ? -value : value;
    return true;
}

void buf_add_text(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

bool buf_add_upto(struct buf *buf, struct bytes bytes, size_t most)
{
    size_t room = most > buf->size ? most - buf->size : 0;
    buf_add(buf, bytes.data, bytes.size < room ? bytes.size : room);
    return bytes.size <= room;
}

void buf_add_int(struct buf *buf, int64_t value)
{
    char digits[20];
    size_t at = sizeof digits;
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        digits[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest > 0);
    if (value < 0)
        digits[--at] = '-';
    buf_add(buf, digits + at, sizeof digits - at);
}

void buf_add_hex(struct buf *buf, struct bytes bytes)
{
    put_hex(buf_extend(buf, bytes.size * 2), bytes.data, bytes.size);
}

static int hex_digit(char c)
{
    if (is_digit(c))
        return c - '0';
    return lower(c) >= 'a' && lower(c) <= 'f' ? lower(c) - 'a' + 10 : -1;
}

bool buf_add_unhex(struct buf *buf, struct bytes hex)
{
    for (size_t i = 0; i + 1 < hex.size; i += 2) {
        int high = hex_digit(hex.data[i]), low = hex_digit(hex.data[i + 1]);
        if (high < 0 || low < 0)
            return false;
        buf_add_char(buf, (char)(high << 4 | low));
    }
    return hex.size % 2 == 0;
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    assert(size >= 0);
    va_start(args, format);
    vsnprintf(buf_extend(buf, (size_t)size), (size_t)size + 1, format, args);
    va_end(args);
}

void buf_cut(struct buf *buf, size_t size)
{
    buf->size = size;
    buf_add(buf, "", 0);
}

void buf_clear(struct buf *buf)
{
    buf->size = 0;
    if (buf->data != NULL)
        buf->data[0] = '\0';
}

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = (struct buf){0};
}
