/* run_story.h: how a workflow's run stands, from the stories of its steps. */
#ifndef PENSTOCK_RUN_STORY_H
#define PENSTOCK_RUN_STORY_H

#include "ops/jobs/story.h"

/* `out->run` has its steps. Sets the rest of it, and `out->cancel`. */
void run_story_tell(struct explanation *out, const struct findings *findings);

#endif
