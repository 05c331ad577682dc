#include "handlers/common/answer.h"

#include "handlers/common/json_part.h"

static enum penstock_outcome find_word(struct bytes word)
{
    static const char *const words[PENSTOCK_LATER] = {
        [PENSTOCK_UNKNOWN] = "unknown", [PENSTOCK_DONE] = "done",     [PENSTOCK_REJECTED] = "rejected",
        [PENSTOCK_RETRY] = "retry",     [PENSTOCK_FAILED] = "failed", [PENSTOCK_DENIED] = "denied",
        [PENSTOCK_REVIEW] = "review",   [PENSTOCK_ABSENT] = "absent", [PENSTOCK_PENDING] = "pending",
    };
    enum penstock_outcome outcome = PENSTOCK_UNKNOWN;
    while (outcome < PENSTOCK_LATER && !bytes_is_any_case(bytes_trim(word), words[outcome]))
        outcome++;
    return outcome;
}

enum penstock_outcome answer_of_attempt(struct bytes word)
{
    enum penstock_outcome outcome = find_word(word);
    return outcome != PENSTOCK_ABSENT ? outcome : PENSTOCK_LATER;
}

enum penstock_outcome answer_of_reconciler(struct bytes word)
{
    enum penstock_outcome outcome = find_word(word);
    bool valid = outcome == PENSTOCK_DONE || outcome == PENSTOCK_REJECTED || outcome == PENSTOCK_ABSENT ||
                 outcome == PENSTOCK_PENDING;
    return valid ? outcome : PENSTOCK_UNKNOWN;
}

enum penstock_outcome answer_read(penstock_job *job, struct bytes json)
{
    struct buf part = {0};
    json_part_add(&part, json, "/outcome");
    enum penstock_outcome outcome = answer_of_reconciler(buf_bytes(&part));
    buf_clear(&part);
    if (outcome == PENSTOCK_UNKNOWN)
        penstock_job_set_error(job, "the reconciler's reply is not JSON with an \"outcome\" of done, rejected, "
                                    "absent or pending");
    else if (json_part_add(&part, json, "/output"))
        penstock_job_set_output(job, part.data, part.size);
    buf_free(&part);
    return outcome;
}
