/* epilogue.h: the kinds of publication, and those that a job owes once it has ended, whoever gave the ending. Pure. */
#ifndef PENSTOCK_EPILOGUE_H
#define PENSTOCK_EPILOGUE_H

#include "core/job/job.h"

/* They go out in this order. */
enum publication_kind {
    PUBLISH_MOVE = 1,        /* The job itself, to the wait or ready topic. */
    PUBLISH_ENTRY = 2,       /* The job itself, to the dead or review topic. */
    PUBLISH_LATE_RESULT = 4, /* To the audit topic: the entry's job took effect after all. */
    PUBLISH_NEXT_STEP = 8,
    PUBLISH_RESULT = 16,
    PUBLISH_RUN_RESULT = 32,
    PUBLISH_RUN_ENDED = 64, /* To the state topic, for a schedule. */
    PUBLISH_ECHO = 128,     /* To `results`: it is a duplicate or a conflict. */
    /* To the parked topic. */
    PUBLISH_PARK = 256,
    PUBLISH_MARK = 512,
    PUBLISH_BLOCK = 1024,
    PUBLISH_UNPARK = 2048
};

/* A bit for each. */
unsigned epilogue_of(const struct job *job, const struct type_policy *policy);

/* Whether it has ended in an entry that must be closed before the later jobs of its key run. */
bool job_holds_key_back(const struct job *job, const struct type_policy *policy);

#endif
