/* offsets.h: where partitions start and end, and where a group is in them. Each call blocks, and asks for all the
 * places at once. */
#ifndef PENSTOCK_OFFSETS_H
#define PENSTOCK_OFFSETS_H

#include "kafka/kafka.h"

struct place {
    const char *topic;
    int32_t partition;
    int64_t start, end;
    int64_t offset;        /* -1 if there is none. */
    struct bytes metadata; /* Of the commit; owned. */
    bool marked;           /* The state topic says that the fleet has committed here. */
};

/* One for each of a topic's partitions. */
struct place *places_new(const char *topic, int32_t count);
void places_free(struct place *places, size_t count);

/* Fills in `start` and `end`. */
enum penstock_status offsets_bounds(struct kafka *kafka, struct place *places, size_t count,
                                    struct penstock_error *error);
/* Sets `offset` to that of the first record written at `time` or later. */
enum penstock_status offsets_at_time(struct kafka *kafka, int64_t time, struct place *places, size_t count,
                                     struct penstock_error *error);
/* Fills in `offset` and `metadata` from the group's commits. */
enum penstock_status offsets_committed(struct kafka *kafka, const char *group, struct place *places, size_t count,
                                       struct penstock_error *error);

#endif
