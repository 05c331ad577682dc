#include "core/job/supersede.h"

#include "base/switches.h"
#include "core/dispatch/lane.h"
#include "core/job/phase.h"
#include "model/latest.h"

#define SWEEP_GAP_MS 1000

void supersede_begin(const struct core *core, struct job *job, struct bytes value)
{
    const struct job_input *input = &job->input;
    job->latest = xmalloc(sizeof *job->latest);
    *job->latest = (struct job_latest){.own = latest_of(&input->message, input->first_partition, input->key)};
    latest_key(core->policy->name, job_type_of(job)->name, job_tenant(job), value, job->latest->key);
}

void supersede_ask(const struct core *core, const struct job *job, struct batch_op *op)
{
    memcpy(op->key, job->latest->key, sizeof op->key);
    op->keep_ms = job_policy(job)->keep_ms;
    if (!MUTANT(forget_the_latest_before_it_is_due))
        op->keep_ms += max64(job->input.wake_wall - core->now.wall, 0);
}

/* Each that a claim finds superseded has used a token of each rate. So the others in the queue ask first. */
static void sweep(struct core *core, struct lane *lane)
{
    if (core->now.mono < lane->sweep_mono)
        return;
    lane->sweep_mono = core->now.mono + SWEEP_GAP_MS;
    LIST_EACH (link, &lane->fresh) {
        struct job *job = CONTAINER_OF(link, struct job, link);
        if (job->latest != NULL) {
            job->latest->standing = LATEST_UNASKED;
            job_set_timer(core, job, core->now.mono);
        }
    }
}

void supersede_hear(struct core *core, struct job *job, const struct batch_op *op)
{
    struct job_latest *latest = job->latest;
    struct latest found = {0};
    latest->standing = LATEST_STANDS;
    if (op->result != OP_DIFFERS || op->found.size < sizeof found)
        return;
    memcpy(&found, op->found.data, sizeof found);
    bool by_copy = found.words[LATEST_OPERATION] == latest->own.words[LATEST_OPERATION];
    if (by_copy && found.words[LATEST_TIMESTAMP] == latest->own.words[LATEST_TIMESTAMP])
        return; /* It may be this very record, in a log that was numbered otherwise. */
    /* Once it has a record, the later copy is a duplicate or a conflict, and will not run in its place. */
    if (by_copy && (job->phase == JOB_CLAIMING || job->known.record.state != RECORD_NONE) &&
        !MUTANT(yield_to_a_conflict))
        return;
    latest->standing = by_copy ? LATEST_BEATEN_BY_COPY : LATEST_BEATEN;
    if (job->phase == JOB_CLAIMING)
        sweep(core, job->position.lane);
}
