/* workflows.c: the judge of workflows and results: steps in order, by one course, and nothing left unpublished. */
#include "tests/sim/judges/judges.h"

static struct op *step_of(const struct sim *sim, const struct op *op, const struct type_policy *type)
{
    return type != NULL ? op->run[type_in(&sim->setup, type) - sim->setup.types] : NULL;
}

static struct op *first_step(const struct sim *sim, const struct op *op)
{
    return step_of(sim, op, sim->setup.workflow.first);
}

static const struct setup *course_of(const struct sim *sim, const struct op *op)
{
    const struct setup *course = first_step(sim, op)->course;
    return course != NULL ? course : &sim->setup;
}

/* Whether a second copy of some step may have sent the run down two ways. */
static bool run_forked(struct sim *sim, const struct op *op)
{
    for (size_t i = 0; i < SIM_TYPES_MAX; i++)
        if (op->run[i] != NULL && op->run[i]->copies > 0 && was_lost(sim, op->run[i]))
            return true;
    return false;
}

/* After a loss, or if a late result meets a person's word, each configuration may have begun the run by its own steps.
 */
static bool has_two_courses(struct sim *sim, const struct op *op)
{
    return sim->change == CHANGE_STEPS && (was_lost(sim, first_step(sim, op)) || first_step(sim, op)->vouched);
}

void judge_course(struct sim *sim, const struct op *op, const struct envelope *envelope)
{
    struct op *first = first_step(sim, op);
    if (op == first || sim->change != CHANGE_STEPS)
        return;
    bool pays = strstr(sim_keep(sim, envelope->steps).data, ",pay") != NULL;
    const struct setup *course = sim->editions[!pays].setup;
    if (first->course != NULL && first->course != course && !has_two_courses(sim, op))
        sim_fail(sim, op, "its run goes on by the steps of both configurations");
    first->course = course;
}

/* A late `done` can overturn a person's `rejected`, and a step that is safe to repeat is never settled. */
static void judge_compensation(struct sim *sim, const struct op *op, const struct op *step)
{
    if (step->done || step->rejected || step->redrives > 0 || run_forked(sim, op))
        return;
    for (const struct attempt *attempt = step->attempts; attempt != NULL; attempt = attempt->earlier)
        if (attempt->open)
            sim_fail(sim, op, "it compensates while the step %s is unknown", step->type->name);
}

void judge_step(struct sim *sim, const struct op *op)
{
    const struct setup *course = course_of(sim, op);
    const struct type_policy *own = type_in(course, op->type);
    if (has_two_courses(sim, op))
        return;
    if (own == NULL) {
        sim_fail(sim, op, "it is not among the steps that its run began with");
        return;
    }
    if (course != &sim->setup)
        tally(sim, TALLY_OLD_STEPS);
    if (own->compensates)
        tally(sim, TALLY_COMPENSATIONS);
    for (const struct type_policy *type = course->workflow.first; type != NULL; type = type->next) {
        const struct op *step = step_of(sim, op, type);
        bool undone = type->next != NULL && type->next->undo == own && type->undo != own;
        if ((type->next == own || undone) && !step->done)
            sim_fail(sim, op, "it runs although the step %s is not done", type->name);
        if (type->next == own && step->rejected && !run_forked(sim, op))
            sim_fail(sim, op, "its run goes on although the step %s was rejected", type->name);
        if (own->compensates)
            judge_compensation(sim, op, step);
    }
}

static bool went_on_as_done(struct sim *sim, struct op *op, const struct type_policy *type)
{
    if (type->next != NULL)
        return step_of(sim, op, type->next)->copies > 0;
    return was_lost(sim, op) && (op->reported || type->workflow->results == NULL);
}

/* What must have been published before the last copy of a finished operation is let go. */
void judge_sequel(struct sim *sim, struct op *op)
{
    /* If the ending came late, or Redis forgot it before it was published, the job may be with a person instead. */
    if (!(op->done || op->rejected || (op->dropped && op->run != NULL && !op->superseded)) || op->undecided)
        return;
    if (op->run == NULL) {
        /* Without a record, another configuration cannot know that it was done. */
        if (op->type->results != NULL && !op->reported && !(op->twin != NULL && (op->lost >= 0 || op->unrecorded)))
            sim_fail(sim, op, "lost: its result was never published");
        return;
    }
    const struct type_policy *type = type_in(course_of(sim, op), op->type);
    if (has_two_courses(sim, op) || (type->compensates && !op->done))
        return;
    const struct op *sequel = step_of(sim, op, op->done && !op->rejected ? type->next : type->undo);
    if (op->done && op->rejected && went_on_as_done(sim, op, type))
        return; /* Redis forgot the one before the other was written. */
    if (sequel != NULL && sequel->copies == 0)
        sim_fail(sim, op, "lost: the run never went on to %s", sequel->type->name);
    if (sequel == NULL && type->workflow->results != NULL && !op->reported)
        sim_fail(sim, op, "lost: the run's result was never published");
}
