/* json_part.h: one value of a JSON text, as it was written. Parsing and printing it again would change its numbers. */
#ifndef PENSTOCK_JSON_PART_H
#define PENSTOCK_JSON_PART_H

#include <jansson.h>

#include "handlers/common/str.h"

/* Any JSON value, with every number as a double so that none is too large. NULL if it is not JSON. */
json_t *json_part_parse(struct penstock_bytes json);
/* Adds the value at an RFC 6901 pointer: a string decoded, anything else as written. So it adds no more bytes than
 * `json` has. False if the text is not JSON or has no such value. */
bool json_part_add(struct str *out, struct penstock_bytes json, struct penstock_bytes pointer);

#endif
