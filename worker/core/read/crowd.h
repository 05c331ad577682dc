/* crowd.h: a crowd is more lanes that flood than a checkpoint has entries for. Bookmarks let the main reader pass one,
 * at a price: the log is read twice, and the next owner must ask Redis about all that was passed. So that is done only
 * for a crowd that would hold the reader up for long, and only as far as Redis will remember. */
#ifndef PENSTOCK_CROWD_H
#define PENSTOCK_CROWD_H

#include "core/read/bookmark.h"

/* The job type's part of the buffer is full. Whether its lanes should fall behind with bookmarks. */
bool crowd_is_in_the_way(struct core *core, struct job_type *type);
/* Whether records in this partition are remembered for long enough. */
bool crowd_may_form(const struct partition *partition);
/* Ends the bookmarks that have caught up, and gives others entries of their own. */
void crowd_thin_out(struct core *core, struct partition *partition);
/* A checkpoint is being made. Adds the bookmarks, and returns a time before which none of the jobs ended that they make
 * pass for unfinished, or NEVER. */
int64_t crowd_add_to_checkpoint(struct core *core, struct partition *partition, struct checkpoint *checkpoint,
                                int64_t inherited[CURSORS_MAX]);

/* Whether the main reader must wait here for the crowd. What is in doubt already cannot get worse. */
static inline bool crowd_stops_reader(const struct partition *partition, int64_t offset)
{
    return partition->bookmarks.overdue && offset >= partition->cursors[0]->doubt.inherited;
}

#endif
