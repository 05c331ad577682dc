#include "ops/jobs/run_story.h"

#include "base/clock.h"
#include "base/text.h"

const char *run_state_name(enum run_state state)
{
    static const char *const names[] = {
        [RUN_NONE] = "none",        [RUN_RUNNING] = "running",           [RUN_WAITING] = "waiting",
        [RUN_STOPPED] = "stopped",  [RUN_COMPENSATING] = "compensating", [RUN_DONE] = "done",
        [RUN_REJECTED] = "rejected"};
    return names[state];
}

/* Whether this compensation, or one that follows it, has a step to undo. A run from before a deploy may lack that. */
static bool is_owed(const struct run_story *run, const struct type_policy *undo)
{
    for (; undo != NULL; undo = undo->next)
        for (const struct operation_story *step = run->steps; step < run->steps + run->step_count; step++)
            if (!step->compensation && step->state == RECORD_DONE && step->type->undo != undo &&
                step->type->next != NULL && step->type->next->undo == undo)
                return true;
    return false;
}

static bool ends_the_steps(const struct operation_story *step)
{
    return step->state == RECORD_REJECTED || step->state == RECORD_DROPPED;
}

/* From the furthest step that it has reached. */
static enum run_state run_state_at(const struct run_story *run, const struct operation_story *step)
{
    const struct type_policy *type = step->type;
    bool done = step->state == RECORD_DONE, rejected = ends_the_steps(step);
    if (step->state == RECORD_NONE && step == run->steps)
        return RUN_NONE;
    if (step->state == RECORD_REVIEW && (type->kind == TYPE_APPROVAL || type->kind == TYPE_EVENT))
        return RUN_WAITING;
    if (step->state == RECORD_DEAD || step->state == RECORD_REVIEW)
        return RUN_STOPPED;
    if (type->compensates)
        return (done || rejected) && !is_owed(run, type->next) ? RUN_REJECTED : RUN_COMPENSATING;
    if (rejected)
        return is_owed(run, type->undo) ? RUN_COMPENSATING : RUN_REJECTED;
    return done && type->next == NULL ? RUN_DONE : RUN_RUNNING;
}

static bool remembers_every_step(const struct run_story *run)
{
    for (size_t i = 0; i < run->step_count; i++)
        if (run->steps[i].state != RECORD_DONE)
            return false;
    return true;
}

/* A rejection ends the steps, whatever an earlier run with the same id has left of later ones. */
static struct operation_story *furthest_step(const struct run_story *run)
{
    struct operation_story *furthest = run->steps;
    for (struct operation_story *step = run->steps; step < run->steps + run->step_count; step++)
        if ((step->state != RECORD_NONE || step->where > WHERE_NOT_FOUND) &&
            (step->compensation || !ends_the_steps(furthest)))
            furthest = step;
    return furthest;
}

/* A step with no record is not missing if the run has not come to it. */
static void tell_unreached(const struct run_story *run, struct operation_story *furthest)
{
    bool over = run->state == RUN_REJECTED || run->state == RUN_COMPENSATING, past = false;
    for (struct operation_story *step = run->steps; step < run->steps + run->step_count; step++) {
        bool is_next = past && step == furthest + 1 && furthest->state == RECORD_DONE;
        if (past && step->state == RECORD_NONE && step->entry_count == 0 && !is_next) {
            step->summary = over ? "The run was rejected before this step." : "The run has not reached this step.";
            step->next = NULL;
            step->held = (struct sentences){0};
        }
        past |=
            ends_the_steps(step) || (step == furthest && (step->state != RECORD_NONE || step->where > WHERE_NOT_FOUND));
    }
}

static const char *tell_run(struct arena *arena, const struct run_story *run, const struct operation_story *step)
{
    switch (run->state) {
    case RUN_NONE:
        return step->summary;
    case RUN_DONE:
        return remembers_every_step(run)
                   ? "Every step took effect."
                   : "The last step took effect. Not every earlier one is known to have: see each.";
    case RUN_REJECTED:
        return "The run was rejected, and nothing is left to compensate.";
    case RUN_WAITING:
        return arena_printf(arena, "It waits at step %s for %s.%s", step->type->title,
                            step->type->kind == TYPE_APPROVAL ? "an approval" : "an outside event",
                            step->entry_count > 0
                                ? ""
                                : " It has no entry, so unless that is on its way, it was erased and "
                                  "nobody can answer; `penstock audit --action erase` would show that.");
    default:
        if (step->state == RECORD_DONE)
            return arena_printf(arena, "Step %s took effect, and no attempt at the next is on record.",
                                step->type->title);
        return arena_printf(arena, "The run is at step %s. %s", step->type->title, step->summary);
    }
}

/* It is cancelled once its last step can no longer start, and no call is in doubt. */
static enum cancel_answer judge_cancellation(const struct run_story *run)
{
    enum cancel_answer answer = CANCEL_NOT_YET_KNOWN;
    for (const struct operation_story *step = run->steps; step < run->steps + run->step_count && !step->compensation;
         step++) {
        answer = step->cancel;
        if (step->state != RECORD_DONE && step->state != RECORD_NONE &&
            (answer != CANCEL_CANCELLED || ends_the_steps(step)))
            break;
    }
    return answer;
}

static void add_early_events(struct run_story *run, const struct findings *findings)
{
    for (size_t i = 0; findings->searched && i < run->step_count && !run->steps[i].compensation; i++)
        if (findings->seen.early_until_wall[i] > clock_wall_ms())
            run->summary = arena_printf(findings->ops->results,
                                        "%s The event for step %s came early, and is kept until %s.", run->summary,
                                        run->steps[i].type->title, time_text(findings->seen.early_until_wall[i]).text);
}

void run_story_tell(struct explanation *out, const struct findings *findings)
{
    struct arena *arena = findings->ops->results;
    struct run_story *run = &out->run;
    struct operation_story *furthest = furthest_step(run);
    run->state = run_state_at(run, furthest);
    run->summary = tell_run(arena, run, furthest);
    run->next = furthest->next;
    if (findings->redis.message[0] == '\0')
        tell_unreached(run, furthest);
    add_early_events(run, findings);

    out->cancel = judge_cancellation(run);
    if (out->cancel == CANCEL_CANCELLED && run->state == RUN_REJECTED)
        run->summary = "The run was cancelled, and nothing is left to compensate.";
    else if (out->cancel != CANCEL_TOO_LATE && findings->cancelled_by.data != NULL)
        run->summary =
            arena_printf(arena, "%s %.*s has cancelled the run. %s", run->summary, BYTES_ARG(findings->cancelled_by),
                         out->cancel == CANCEL_CANCELLED
                             ? "No further step will start, and those that took effect are compensated."
                             : "It is compensated once its current step is settled, unless that step finishes it.");
}
