/* deploys.c: the judge of deploys: no job is dropped or dead while a live configuration would run it, and none runs as
 * two job types. */
#include "tests/sim/judges/judges.h"
#include "tests/sim/story/story.h"

static uint32_t payload_of(const struct sim *sim, const struct attempt *attempt)
{
    return body_bit(source_of(sim, attempt)->message.value);
}

/* With `keep: off`, a producer's second copy ran as the other type. The job still goes on as what it was begun as. */
static bool came_second_unrecorded(const struct op *op, const struct attempt *twins)
{
    return op->second_copy && op->written_as->repeated && twins->grant.unrecorded;
}

static uint32_t origin_of(const struct sim *sim, const struct attempt *attempt)
{
    uint32_t copy = attempt->reading.copy;
    while (sim->copies[copy]->parent.copy != 0)
        copy = sim->copies[copy]->parent.copy;
    return copy;
}

/* The same edge of promise 2: the job was begun, Redis lost its record, and then a producer's second copy came. */
static bool came_second_after_a_loss(const struct sim *sim, const struct attempt *attempt, const struct attempt *twins)
{
    const struct op *op = attempt->op;
    uint32_t origin = origin_of(sim, attempt);
    if (!op->written_as->repeated || origin == origin_of(sim, twins) || op->lost > twins->began)
        return false;
    for (const struct attempt *first = op->attempts; first != NULL; first = first->earlier)
        if (first->grant.time <= op->lost && origin_of(sim, first) == origin)
            return true;
    return false;
}

void judge_twin(struct sim *sim, const struct attempt *attempt)
{
    const struct op *op = attempt->op;
    if (op != op->written_as && attempt->process->edition == sim->editions)
        tally(sim, TALLY_AS_OLD_TYPE);
    if (op->redrives > 0 || op->twin->redrives > 0)
        return; /* That is a person's word. */
    /* Two job types may well use one id for two jobs, so another payload is another job. */
    for (struct attempt *earlier = op->twin->attempts; earlier != NULL; earlier = earlier->earlier)
        if (payload_of(sim, earlier) == payload_of(sim, attempt) && !came_second_unrecorded(op, earlier) &&
            !came_second_after_a_loss(sim, attempt, earlier))
            judge_against(sim, attempt, earlier, "it runs as a second job type");
}

/* A deploy that removes a job type means its records to be skipped. One that is rolled back does not. */
void judge_drop(struct sim *sim, const struct op *op)
{
    bool was_added = sim->editions[0].first > sim->editions[1].first;
    if (op->wanted && (was_added || deploy_was_live(sim, op->written)))
        sim_fail(sim, op, "lost: it was skipped, although it was written for a live configuration");
}

void judge_unmatched(struct sim *sim, const struct process *process, const struct copy *entry)
{
    struct op *op = entry->op;
    tally(sim, TALLY_STRANDED);
    op->stranded = true;
    if (type_in(process->edition->setup, op->type) != NULL || deploy_was_live(sim, parent_of(sim, entry)->made))
        sim_fail(sim, op, "it is dead as unmatched, although a live configuration would run it");
}
