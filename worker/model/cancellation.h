/* cancellation.h: a cancellation is a request, never an ending: one written over a record could hide a charge.
 *
 * It is a fact, which every worker hears within a second and again after any loss of Redis. It is also a mark on the
 * operation's record. Every claim is a compare-and-set, so from then on none is granted without the mark being seen. */
#ifndef PENSTOCK_CANCELLATION_H
#define PENSTOCK_CANCELLATION_H

#include "model/envelope.h"

#define CANCELLATION_KEPT_MS (INT64_C(30) * 86400000)

enum cancel_answer { CANCEL_NOT_YET_KNOWN, CANCEL_CANCELLED, CANCEL_TOO_LATE };

/* The record to put in place of this one, which may be RECORD_NONE. False if it needs no mark, or can have none. */
bool cancellation_mark(const struct record *record, struct buf *out);
/* The same for the record in an envelope that has been reopened, with the `space` that that was given. */
void cancellation_mark_envelope(struct envelope *envelope, struct buf *space);

/* It stands where there was no record, and says nothing but that. */
static inline bool record_is_only_a_mark(const struct record *record)
{
    return record->cancelled && record->epoch == 0 && record->fingerprint == 0 && !record_has_begun(record);
}

/* For a record that is marked or has ended. `remembers` says that Redis would have a record of any attempt. */
enum cancel_answer cancellation_judge(const struct record *record, uint64_t epoch, bool remembers);

#endif
