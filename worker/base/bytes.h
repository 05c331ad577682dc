/* bytes.h: a borrowed run of bytes, and a buffer that grows. Users' ids and keys may hold any byte. */
#ifndef PENSTOCK_BYTES_H
#define PENSTOCK_BYTES_H

#include <stdlib.h>
#include <string.h>

#include "base/base.h"

/* `data` is NULL for "absent", which differs from empty. */
struct bytes {
    const char *data;
    size_t size;
};

/* For printf's "%.*s". */
#define BYTES_ARG(bytes) (int)(bytes).size, (bytes).data != NULL ? (bytes).data : ""

static inline struct bytes bytes_of(const char *text)
{
    return (struct bytes){text, text != NULL ? strlen(text) : 0};
}

static inline struct bytes bytes_from(struct penstock_bytes given)
{
    return (struct bytes){given.data, given.size};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool bytes_is(struct bytes a, const char *text)
{
    return bytes_equal(a, bytes_of(text));
}

/* Takes it from the front, if it is there. */
static inline bool bytes_take_prefix(struct bytes *text, const char *prefix)
{
    size_t size = strlen(prefix);
    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    *text = (struct bytes){text->data + size, text->size - size};
    return true;
}

/* Copies to *at, with a NUL after it, and moves *at past that. Absent stays absent. */
static inline struct bytes bytes_place(char **at, struct bytes from)
{
    if (from.data == NULL)
        return from;
    struct bytes placed = {memcpy(*at, from.data, from.size), from.size};
    (*at)[from.size] = '\0';
    *at += from.size + 1;
    return placed;
}

/* Writes two lower-case digits for each byte, and no NUL. With no branch and no table, many are written at once. */
static inline void put_hex(char *restrict out, const void *restrict bytes, size_t size)
{
    const unsigned char *from = bytes;
    for (size_t i = 0; i < size; i++) {
        unsigned char high = from[i] >> 4, low = from[i] & 15;
        out[2 * i] = (char)(high + (high > 9 ? 'a' - 10 : '0'));
        out[2 * i + 1] = (char)(low + (low > 9 ? 'a' - 10 : '0'));
    }
}

/* A copy with a NUL after it, which the caller frees with bytes_free(). Absent stays absent. */
struct bytes bytes_copy(struct bytes from);

static inline void bytes_free(struct bytes *bytes)
{
    if (bytes->data != NULL) /* Most are absent, and this spares the call. */
        free((void *)bytes->data);
    *bytes = (struct bytes){0};
}

/* None of these depends on the locale. */
bool bytes_equal_any_case(struct bytes a, struct bytes b);
bool bytes_is_any_case(struct bytes text, const char *word);
/* Without white space at either end. */
struct bytes bytes_trim(struct bytes text);
/* Takes all up to the separator from the front, and that too. Returns it trimmed. */
struct bytes bytes_take_until(struct bytes *rest, char separator);
/* Takes digits with an optional fraction from the front. False if there are none. */
bool bytes_take_number(struct bytes *text, double *out);
/* The whole of `text` as a decimal number from -NEVER to NEVER. */
bool bytes_to_int(struct bytes text, int64_t *out);
/* The same for exactly 16 hex digits, in lower case. */
bool bytes_to_hex64(struct bytes text, uint64_t *out);

/* Starts as {0}. Once anything was added, even nothing, a NUL follows the last byte. */
struct buf {
    char *data;
    size_t size, capacity;
};

static inline struct bytes buf_bytes(const struct buf *buf)
{
    return (struct bytes){buf->data != NULL ? buf->data : "", buf->size};
}

/* Adds `size` bytes for the caller to fill in. */
static inline char *buf_extend(struct buf *buf, size_t size)
{
    if (buf->size + size >= buf->capacity)
        buf->data = xgrow(buf->data, buf->size + size, &buf->capacity, 1);
    char *end = buf->data + buf->size;
    buf->size += size;
    end[size] = '\0';
    return end;
}

static inline void buf_add(struct buf *buf, const void *data, size_t size)
{
    char *end = buf_extend(buf, size);
    if (size > 0)
        memcpy(end, data, size);
}

static inline void buf_add_bytes(struct buf *buf, struct bytes bytes)
{
    buf_add(buf, bytes.data, bytes.size);
}

static inline void buf_add_char(struct buf *buf, char c)
{
    *buf_extend(buf, 1) = c;
}

void buf_add_text(struct buf *buf, const char *text);
/* Adds what fits within `most` bytes in all, and says whether everything did. */
bool buf_add_upto(struct buf *buf, struct bytes bytes, size_t most);
void buf_add_int(struct buf *buf, int64_t value);
void buf_add_hex(struct buf *buf, struct bytes bytes);
PRINTF_LIKE(2, 3) void buf_printf(struct buf *buf, const char *format, ...);
/* Keeps the first `size` bytes. */
void buf_cut(struct buf *buf, size_t size);
void buf_clear(struct buf *buf);
void buf_free(struct buf *buf);

/* Appends the bytes that `hex` spells. False if it is not an even number of hex digits. */
bool buf_add_unhex(struct buf *buf, struct bytes hex);

#endif
