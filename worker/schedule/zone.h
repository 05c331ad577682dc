/* zone.h: an IANA time zone, read from a TZif file (RFC 9636). It never changes, so any thread may use it. */
#ifndef PENSTOCK_ZONE_H
#define PENSTOCK_ZONE_H

#include "base/bytes.h"

#define ZONE_FILE_MAX 65536

struct zone;

/* Reads it from $TZDIR or the system's tzdata. Fails with PENSTOCK_ECONFIG and a sentence that names the cause. */
enum penstock_status zone_load(const char *name, struct zone **out, struct penstock_error *error);
/* Returns NULL, or what is wrong with the file. */
const char *zone_parse(struct bytes tzif, struct zone **out);
void zone_free(struct zone *zone);

/* A stretch of time with one offset, in seconds since 1970. Its neighbours may have the same offset. */
struct zone_span {
    int64_t start, end; /* The end is not in it. -NEVER and NEVER stand for no bound. */
    int32_t offset;     /* Seconds east of UTC. */
};

struct zone_span zone_span(const struct zone *zone, int64_t unix_s);

#endif
