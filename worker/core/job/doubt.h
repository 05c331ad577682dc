/* doubt.h: a missing record usually means "never started". This file knows when it proves nothing.
 *
 * A job is in doubt if an earlier owner of its partition may have started it, and Redis may have lost or expired the
 * record since. It is then treated as if an attempt had begun as late as one could have, and had given no result. */
#ifndef PENSTOCK_DOUBT_H
#define PENSTOCK_DOUBT_H

#include "core/job/view.h"
#include "model/record.h"

struct job;

enum doubt_origin {
    DOUBT_NONE,
    DOUBT_BROUGHT,   /* It was handed over, and its envelope says that a worker may have started it. */
    DOUBT_INHERITED, /* An earlier owner may have started it. */
    DOUBT_LOST       /* And that owner said that Redis may have lost the record. */
};

/* A job's. It ends when Redis takes a write of the job's record. */
struct doubt {
    enum doubt_origin origin;
    int64_t until_mono; /* Not 0: an attempt that the record does not show may run until then. */
};

/* A cursor's. Each is an offset, and speaks of the jobs below it. */
struct doubt_marks {
    int64_t inherited; /* DOUBT_INHERITED */
    int64_t lost;      /* DOUBT_LOST */
    int64_t lost_here; /* This worker took them, and then Redis lost data. Only the next owner need doubt them. */
};

static inline enum doubt_origin doubt_at(const struct doubt_marks *marks, int64_t offset)
{
    return offset >= marks->inherited ? DOUBT_NONE : offset < marks->lost ? DOUBT_LOST : DOUBT_INHERITED;
}

/* The job goes back to the log, and must be doubted as much when it is read again. */
void doubt_leave_with(struct doubt_marks *marks, const struct job *job);
/* What to tell the next owner: below this, Redis may have lost records, whoever wrote them. */
int64_t doubt_lost_below(const struct doubt_marks *marks, const struct handover *handover, uint64_t epoch);
bool doubt_record_may_be_lost(const struct doubt *doubt, const struct handover *handover, uint64_t epoch);

/* An attempt that may have taken effect was stamped under another epoch, and so perhaps by another machine's clock. */
static inline bool doubt_has_foreign_deadline(const struct record *record, uint64_t epoch)
{
    return record->epoch != epoch && (record->state == RECORD_RUNNING || (record->unknown && record->epoch != 0));
}

/* Once an assumed attempt is saved, it lives on as the record's due time. */
static inline bool doubt_is_in_record(const struct record *record)
{
    return record->unknown && record->due_redis != 0 && record->due_redis == record->deadline_redis;
}

/* Whether an earlier owner's record of the job may be gone by now. */
bool doubt_distrusts_redis(const struct job *job, const struct view *view);
/* Whether its record is from before Redis lost data, and for that reason may hide an attempt. */
bool doubt_distrusts_record(const struct job *job, const struct view *view);
/* Whether there is any cause to assume an attempt. */
bool doubt_arises(const struct job *job, const struct view *view);
/* Writes the assumed attempt into the job's record. Doing it twice changes nothing. */
void doubt_assume_attempt(struct job *job, const struct view *view);
/* It may have taken effect as another job type, whose key no reconciler of this one knows. `type` may be absent. */
void doubt_ask_a_person(struct job *job, struct bytes type);
/* Two histories of the job disagree, so an attempt may have begun just now. */
void doubt_from_now(struct job *job, const struct view *view);
/* Until when an assumed attempt may be running, or 0. */
int64_t doubt_end_mono(const struct job *job, const struct view *view);
/* If a write rests on the record's being missing: from when that would prove nothing. Otherwise 0. */
int64_t doubt_void_redis(const struct job *job, const struct view *view);

#endif
