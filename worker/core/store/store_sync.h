/* store_sync.h: when Redis is spoken to, and what its answers say of Redis itself.
 * A batch goes as soon as there is anything to send and few enough are in flight, so batches grow with the load. */
#ifndef PENSTOCK_STORE_SYNC_H
#define PENSTOCK_STORE_SYNC_H

#include "core/job/job.h"
#include "core/parts.h"

struct store_sync *store_sync_new(const struct policy *policy, const struct clocks *now);
void store_sync_free(struct store_sync *store);

void store_save(struct core *core, struct job *job, const struct view *view, enum save_kind kind,
                struct ending_plan ending);
/* See late_claims.h. */
void store_claim_late(struct core *core, struct job *job);
/* Decides anew about the saves that have not been sent, since what they rest on may no longer hold. */
void store_reconsider_saves(struct core *core);
/* Gathers saves, claims and what the limits have to report into batches. */
void store_advance(struct core *core);
bool store_takes_claims(const struct store_sync *store);
bool store_next_effect(struct store_sync *store, struct effect *out);
/* Whether Redis is there, and has yet to hear or answer something. */
bool store_is_busy(const struct core *core);

#endif
