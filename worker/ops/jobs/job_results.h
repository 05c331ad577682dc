/* job_results.h: what the calls that control one job give back. */
#ifndef PENSTOCK_JOB_RESULTS_H
#define PENSTOCK_JOB_RESULTS_H

#include "model/cancellation.h"

struct cancel_result {
    enum cancel_answer answer;
    const char *summary;
    bool changed; /* It had not been asked for before. */
};

const char *cancel_answer_name(enum cancel_answer answer);

struct post_result {
    enum { POST_KEPT, POST_KNOWN, POST_CONTRADICTS, POST_NO_SUCH_JOB } code;
    const char *job, *summary;
    enum record_state state;
};

#endif
