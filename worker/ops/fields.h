/* fields.h: members of JSON objects, as ops.h says they are written. A member that is missing reads as absent or 0. */
#ifndef PENSTOCK_FIELDS_H
#define PENSTOCK_FIELDS_H

#include <jansson.h>

#include "base/bytes.h"

/* Absent bytes, a NULL text and a time of 0 set nothing. */
void field_set_bytes(json_t *object, const char *name, struct bytes value);
void field_set_text(json_t *object, const char *name, const char *text);
PRINTF_LIKE(3, 4) void field_printf(json_t *object, const char *name, const char *format, ...);
void field_set_int(json_t *object, const char *name, int64_t value);
void field_add_int(json_t *object, const char *name, int64_t more);
void field_set_flag(json_t *object, const char *name, bool value);
void field_set_time(json_t *object, const char *name, int64_t unix_ms);
void field_set_seconds(json_t *object, const char *name, int64_t ms);
/* Adds a sentence to the array of that name, which is made if need be. */
PRINTF_LIKE(3, 4) void field_append(json_t *object, const char *name, const char *format, ...);

/* The text as it is shown; "" if there is none. */
const char *field_text(const json_t *object, const char *name);
struct bytes field_bytes(const json_t *object, const char *name);
/* The bytes that were set, even if they were not UTF-8. The caller frees them with bytes_free(). */
struct bytes field_exact(const json_t *object, const char *name);
int64_t field_int(const json_t *object, const char *name);
bool field_flag(const json_t *object, const char *name);
bool field_is(const json_t *object, const char *name, const char *text);
int64_t field_time(const json_t *object, const char *name);
int64_t field_seconds_ms(const json_t *object, const char *name);

/* NULL unless it is an object. */
json_t *fields_parse(struct bytes text);
/* Appends one line of ASCII, without its newline. */
void fields_write(struct buf *out, const json_t *value);
/* Sorts an array of objects by a number, the largest first. */
void fields_sort(json_t *array, const char *name);

#endif
