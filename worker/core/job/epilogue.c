#include "core/job/epilogue.h"

#include "base/switches.h"

bool job_holds_key_back(const struct job *job, const struct type_policy *policy)
{
    return policy->order.strict && job->input.ordered && job->place != NULL &&
           record_is_entry(job->known.record.state) && !MUTANT(let_an_entry_release_a_strict_key);
}

static enum echo echo_of(const struct job *job)
{
    const struct job_knowledge *known = &job->known;
    if (!job->input.begins_run || known->decided.state == RECORD_DONE)
        return 0;
    if (known->recordless)
        return known->record.reason == REASON_CONFLICT ? ECHO_CONFLICT : 0;
    return !job->outbox.ours && !known->record.unsent ? ECHO_DUPLICATE : 0;
}

unsigned epilogue_of(const struct job *job, const struct type_policy *policy)
{
    if (policy->echoes == 0 && job->place == NULL)
        return 0;
    return ((policy->echoes & echo_of(job)) != 0 ? PUBLISH_ECHO : 0U) |
           (job_holds_key_back(job, policy) ? PUBLISH_BLOCK : 0U) | (job_is_visitor(job) ? PUBLISH_UNPARK : 0U);
}
