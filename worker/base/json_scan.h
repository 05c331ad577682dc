/* json_scan.h: checks a JSON text and finds one value in it, in one pass and without building a tree. */
#ifndef PENSTOCK_JSON_SCAN_H
#define PENSTOCK_JSON_SCAN_H

#include "base/bytes.h"

#define JSON_SCAN_DEPTH_MAX 512

bool json_scan_valid(struct bytes json);
/* Appends the value at an RFC 6901 pointer: a string decoded; a number, true or false as written. A Schema Registry
 * prefix or a byte order mark is passed over. Returns NULL, or the cause, such as "the value is not JSON". */
const char *json_scan_field(struct bytes json, const char *pointer, struct buf *out);

#endif
