/* parking.h: where jobs wait that must not hold memory or the commit, and cannot use the wait topic: the jobs of a
 * stuck key, which must keep their order, and pending jobs, which a result must reach at once.
 *
 * Every worker reads the whole parked topic, and believes only what it has read there. A job is parked by writing it to
 * its line, after which its offset can be committed. visits.h tells how it comes back. */
#ifndef PENSTOCK_PARKING_H
#define PENSTOCK_PARKING_H

#include "base/switches.h"
#include "core/job/job.h"
#include "core/parts.h"
#include "model/fact.h"
#include "model/lines.h"

#define PARKED_JOBS_MAX BOUND(4000000U, 12U)
#define PARKED_LINES_MAX BOUND(250000U, 6U)

struct parking {
    struct lines lines;
    struct table facts;
    struct list all_facts;
    int64_t end, known_mono; /* It has been read up to here, which was its end then. */
    struct list waiting;     /* Jobs, for WAIT_PARKED. */
    bool assigned;           /* A partition has come whose lines have not been looked at. */

    /* visits.c's. */
    struct heap timers; /* Lines whose first jobs are this worker's to visit. */
    struct list visitors;
    size_t visits;
    int64_t visitors_bytes, evict_mono;
    struct fetch *fetches;
    size_t fetch_count, fetch_capacity;
};

struct parking *parking_new(void);
void parking_free(struct parking *parking);

/* For a job that was just read from its home, or fetched from its line. */
void parking_give_place(struct job *job);
void parking_give_visitors_place(struct core *core, struct job *job, const struct parked *parked,
                                 const struct fact *result);
/* It is leaving its partition. */
void parking_leave(struct core *core, struct job *job);
/* Only now does a visitor give up its room: while Redis is away, it can outlast its partition for long. */
void parking_free_place(struct core *core, struct job *job);

void parking_add_to_view(const struct core *core, const struct job *job, struct view *view);
void parking_await(struct core *core, struct job *job);
/* The first job of a key is about to finish. If the key has a line, all the others join it together. */
void parking_divert_followers(struct core *core, const struct job *first);

/* The offset of the result that was posted for the operation, or -1. */
int64_t parking_result_at(const struct parking *parking, uint64_t operation);

/* NULL unless this worker has it. */
struct partition *parking_home_of(const struct core *core, const struct line *line);
/* Has the next core_advance() see whether a visit is due. */
void parking_look_at(struct core *core, struct line *line);
void parking_look_at_lines_of(struct core *core, uint64_t operation);

static inline bool parking_is_read_for(const struct parking *parking, int64_t assigned_mono)
{
    return parking->known_mono >= assigned_mono || MUTANT(start_before_the_lines_are_read);
}

#endif
