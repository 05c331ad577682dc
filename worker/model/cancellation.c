#include "model/cancellation.h"

#include "base/switches.h"

bool cancellation_mark(const struct record *record, struct buf *out)
{
    if (record_ended(record) || record->cancelled)
        return false;
    struct record marked = *record;
    marked.cancelled = true;
    if (marked.state == RECORD_NONE)
        marked.state = RECORD_WAITING;
    record_pack(&marked, out);
    return true;
}

void cancellation_mark_envelope(struct envelope *envelope, struct buf *space)
{
    struct record record;
    struct buf marked = {0};
    if (!record_unpack(envelope->record, &record) || !cancellation_mark(&record, &marked))
        return;
    buf_free(space);
    *space = marked;
    envelope->record = buf_bytes(space);
}

enum cancel_answer cancellation_judge(const struct record *record, uint64_t epoch, bool remembers)
{
    if (record_is_entry(record->state))
        return CANCEL_NOT_YET_KNOWN;
    if (record_ended(record))
        return record->reason == REASON_CANCELLED ? CANCEL_CANCELLED : CANCEL_TOO_LATE;
    if (!record->cancelled || record->unknown ||
        (record->state == RECORD_RUNNING && !MUTANT(call_a_running_job_cancelled)))
        return CANCEL_NOT_YET_KNOWN;
    /* A record of another epoch may have come back from a snapshot. */
    bool is_all = record_is_only_a_mark(record) ? remembers : record->epoch == epoch;
    return is_all || MUTANT(call_a_forgotten_job_cancelled) ? CANCEL_CANCELLED : CANCEL_NOT_YET_KNOWN;
}
