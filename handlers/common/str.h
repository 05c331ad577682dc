/* str.h: text that grows, for the built-in handlers, which see nothing of the worker but penstock.h.
 * Like the library, they abort when memory runs out. */
#ifndef PENSTOCK_STR_H
#define PENSTOCK_STR_H

#include <string.h>

#include "penstock.h"

/* The bound of penstock_job_set_output(). One byte more tells the worker that an output was too long. */
#define STR_OUTPUT_MAX ((size_t)64 * 1024)

/* Starts as {0}. Once anything was added, even nothing, a NUL follows the last byte. */
struct str {
    char *data;
    size_t size, capacity;
};

static inline struct penstock_bytes str_view(const struct str *str)
{
    return (struct penstock_bytes){str->size > 0 ? str->data : "", str->size};
}

static inline struct penstock_bytes view_of(const char *text)
{
    return (struct penstock_bytes){text, text != NULL ? strlen(text) : 0};
}

/* In any case of ASCII letters. */
bool view_is(struct penstock_bytes view, const char *word);
/* Without white space at either end. */
struct penstock_bytes view_trim(struct penstock_bytes view);
/* Takes all up to the separator from the front, and that too. Returns it trimmed. */
struct penstock_bytes view_take_until(struct penstock_bytes *rest, char separator);
/* Takes digits with an optional fraction from the front, whatever the locale. False if there are none. */
bool view_take_number(struct penstock_bytes *view, double *out);

void str_add(struct str *str, const void *data, size_t size);
void str_add_text(struct str *str, const char *text);
void str_add_number(struct str *str, int64_t number);
/* Adds what fits within `most` bytes in all, and says whether everything did. */
bool str_add_upto(struct str *str, struct penstock_bytes bytes, size_t most);
/* Letters, digits and the characters of `kept` stay as they are; every other byte becomes %XX. */
void str_add_escaped(struct str *str, struct penstock_bytes bytes, const char *kept);
#define STR_URL_SAFE "-._~"
void str_free(struct str *str);

/* Aborts if an allocation gave NULL. */
__attribute__((returns_nonnull)) void *must(void *allocated);
/* NULL stays NULL. */
char *copy_of(const char *text);
/* Writes the sentence and returns false. `error` may be NULL. */
__attribute__((format(printf, 2, 3))) bool refuse(struct penstock_error *error, const char *format, ...);
/* Milliseconds since 1970. */
int64_t wall_clock_ms(void);

#endif
