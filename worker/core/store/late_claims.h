/* late_claims.h: with `keep: off`, only the checkpoint knows of a first attempt, and it cannot tell the next owner
 * which jobs are running. So before a partition moves, each such call gets the record that a claim would have left. */
#ifndef PENSTOCK_LATE_CLAIMS_H
#define PENSTOCK_LATE_CLAIMS_H

#include "core/store/exchange.h"

/* Starts as {0}. A job may be gone before its late claim is answered, so these are copies. */
struct late_claims {
    struct late_claim {
        unsigned char key[OPERATION_KEY_SIZE];
        struct bytes record;
    } * items;
    size_t count, capacity, sent, answered;
    bool failed;
};

void late_claims_free(struct late_claims *claims);
/* For a job in JOB_CALLING that has no record. */
void late_claims_add(struct late_claims *claims, struct job *job);
/* They come first in a batch. Returns whether none is left to send. */
bool late_claims_ask(struct late_claims *claims, struct exchange *exchange, size_t most);
/* Once all are answered, it tells their jobs. */
void late_claims_hear(struct late_claims *claims, const struct core *core, const struct exchange *exchange);

#endif
