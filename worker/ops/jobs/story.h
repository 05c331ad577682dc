/* story.h: what has been found out about an operation or run, and the sentences that tell it. */
#ifndef PENSTOCK_STORY_H
#define PENSTOCK_STORY_H

#include "ops/jobs/whereabouts.h"

struct findings {
    struct ops *ops;
    const struct operation *operation;
    struct fleet_status fleet;
    struct penstock_error redis; /* Empty while Redis answers. */
    struct store_clock clock;
    struct bytes cancelled_by; /* Absent unless a cancellation is on record. */
    bool searched;
    struct whereabouts seen;
};

/* Each sets the summary, and what else follows from it. */
void story_tell_record(struct operation_story *story, const struct findings *findings, const struct record *record);
void story_tell_entry(struct operation_story *story, const struct findings *findings, const struct entry_view *entry);
/* After either of those. */
void story_add_cancellation(struct operation_story *story, const struct findings *findings,
                            const struct record *record);
void story_add_holds(struct operation_story *story, const struct findings *findings);

#endif
