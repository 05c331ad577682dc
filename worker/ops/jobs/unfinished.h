/* unfinished.h: the records of a topic from the group's commits on, and the lines of the parked topic. */
#ifndef PENSTOCK_UNFINISHED_H
#define PENSTOCK_UNFINISHED_H

#include "model/checkpoint.h"
#include "model/lines.h"
#include "ops/handle.h"

struct unfinished {
    /* `checkpoint` is the partition's, and says if the record has finished all the same. Return false to stop. */
    bool (*visit)(void *user, int32_t partition, const struct checkpoint *checkpoint, const struct message *record);
    void *user;
    int64_t until_mono; /* It gives up then, having shared the time among the partitions. */

    int64_t read; /* These two are added to. */
    bool gave_up;
};

enum penstock_status unfinished_scan(struct ops *ops, const char *topic, struct unfinished *scan,
                                     struct penstock_error *error);

/* Reads all the lines, or with an `order` that one. `visit` is optional, and sees each record after the lines have. */
enum penstock_status parked_scan(struct ops *ops, uint64_t order, struct lines *lines, kafka_visit_fn *visit,
                                 void *user, struct penstock_error *error);

/* How many jobs are parked in the line; -1 if it cannot be read. */
int64_t parked_count(struct ops *ops, uint64_t order);

#endif
