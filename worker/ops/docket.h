/* docket.h: carrying out decisions, a batch at a time. Write them to the audit topic; read up to them; for those that
 * won, publish what follows from them; then mark them applied. A crash anywhere leaves either no decision or one that
 * docket_finish() completes, and what is published twice is the same job, which a worker runs once. */
#ifndef PENSTOCK_DOCKET_H
#define PENSTOCK_DOCKET_H

#include "ops/audit.h"

/* A decision that has been unapplied for this long has probably lost its command. */
#define DOCKET_ABANDONED_MS 5000

struct docket {
    struct ops *ops;
    struct ledger *ledger;
    /* Optional. Told of each decision, once it is applied or has lost. */
    void (*settled)(const struct entry *entry, bool won, void *user);
    void *user;

    struct docket_item *items;
    size_t count, capacity, bytes;
};

/* Takes the decision, which audit_new() began, and copies the entry. A `payload` or `output` that is not absent is
 * staged. A decision with "applied" has nothing to publish. One with "to" makes a new operation. */
void docket_add(struct docket *docket, const struct entry *entry, json_t *decision, struct bytes payload,
                struct bytes output);
bool docket_is_full(const struct docket *docket);
/* Leaves the docket empty, whether or not it fails. It may be called from a visitor. */
enum penstock_status docket_flush(struct docket *docket, struct penstock_error *error);
void docket_free(struct docket *docket);

/* Applies the decisions that won no later than `before` and are not marked, and adds their number to *finished. */
enum penstock_status docket_finish(struct ops *ops, struct ledger *ledger, int64_t before, int64_t *finished,
                                   struct penstock_error *error);

#endif
