/* endings.c: the judge of lost jobs. It speaks when a commit passes a record, and once more when the run is over. */
#include "tests/sim/judges/judges.h"

/* Either twin's ending will do, but a person's decision must be carried out on the one that it was about. */
static bool has_ended(const struct op *op, const struct op *twin)
{
    return op->ended >= op->redrives || (op->redrives == 0 && twin != NULL && twin->ended >= twin->redrives);
}

void judge_passed(struct sim *sim, const struct copy *copy)
{
    struct op *op = copy->op;
    TRACE(sim, copy->log->owner, op, "commits past copy %u", copy->number);
    if (--op->live_copies > 0 || op->deleted || (op->twin != NULL && op->twin->live_copies > 0))
        return;
    /* During a deploy each of two payloads can meet the other's record, under the two job types. */
    if (op->twin != NULL && op->type->skip_conflicts && has_two_payloads(op->written_as))
        return;
    if (!has_ended(op, op->twin) || (op->twin != NULL && !has_ended(op->twin, op)))
        sim_fail(sim, op, "lost: its last copy is committed, and it has no durable ending");
}

static void judge_operation(struct sim *sim, struct op *op)
{
    bool skipped = op->twin != NULL && op->twin->type->kind == TYPE_SKIP && op->twin->ended >= 0;
    if (op->superseded)
        judge_survivor(sim, op);
    bool replaced = op->type->supersede.kind != SELECT_DEFAULT && op->bodies_seen != 0;
    if ((op->bodies_written & ~op->bodies_seen) != 0 && !op->type->skip_conflicts && !skipped && !replaced)
        sim_fail(sim, op, "lost: one of its payloads was neither run nor filed");
    if (op->state < RECORD_DONE && !(op->state == RECORD_NONE && op->unrecorded) && !was_lost(sim, op) &&
        !op->stranded && op->twin == NULL)
        sim_fail(sim, op, "its record is left unfinished");
    if (op->closer.process != NULL && op->closer.process->core != NULL && op->done && !was_lost(sim, op))
        sim_fail(sim, op, "its entry stays open, although its late result came");
    if (op->fire_time != 0 && op->run == NULL && !op->marked)
        sim_fail(sim, op, "the schedule was never told that it ended");
    int effects = 0;
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        effects += attempt->lands;
    if (effects > 1 && op->type->on_unknown != UNKNOWN_RETRY && !op->second_copy)
        sim_fail(sim, op, "it took effect %d times", effects);
}

void judge_endings(struct sim *sim)
{
    for (struct op *op = sim->ops; op != NULL; op = op->previous) {
        if (op->copies == 0 || op->deleted || op->type == NULL)
            continue;
        judge_sequel(sim, op);
        judge_operation(sim, op);
    }
}
