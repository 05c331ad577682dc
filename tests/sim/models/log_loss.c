/* log_loss.c: a user's partition is made anew, cut short or restored from a mirror, and the workers look for that. */
#include "core/fleet/log_fate.h"
#include "tests/sim/models/models.h"

#define SURVEY_MS (4 * SECOND)

/* ---- Looking ---- */

static struct anchor record_from(void *user, int64_t offset)
{
    const struct log *log = user;
    for (size_t i = 0; i < log->count; i++)
        if (log->copies[i]->message.offset >= offset)
            return anchor_of(&log->copies[i]->message);
    return (struct anchor){.offset = NO_OFFSET};
}

static int64_t first_after(void *user, int64_t wall)
{
    const struct log *log = user;
    for (size_t i = 0; i < log->count; i++)
        if (log->copies[i]->message.timestamp > wall)
            return log->copies[i]->message.offset;
    return log->end;
}

static struct log_finding look(struct sim *sim, const struct process *process, struct holding *holding,
                               int64_t position)
{
    struct log *log = holding->log;
    struct log_memory *memory = &holding->memory;
    const struct log_view view = {log->start, log->end, record_from, first_after, log};
    const struct log_finding finding = log_fate_judge(&memory->anchors, position, &view);
    if (finding.fate == LOG_SAME) {
        anchors_confirm(&memory->anchors, &memory->anchors.items[ANCHOR_LAST]);
        /* It says that nothing which was read has changed, and is held to that. */
        if (log->owner == process && holding->tenure == log->tenure && memory->life < log->same_since) {
            log->same_since = memory->life;
            commits_pass(sim, log);
        }
    } else {
        tally(sim, finding.fate == LOG_NEW   ? TALLY_NEW_LOGS
                   : finding.fate == LOG_CUT ? TALLY_CUT_LOGS
                                             : TALLY_UNCLEAR_LOGS);
        TRACE(sim, process, NULL, "finds that %s/%d is another log from %lld, and new from %lld", log->topic,
              log->partition, (long long)finding.from, (long long)finding.fresh);
        if (memory->life == log->life)
            sim_fail(sim, NULL, "%s takes %s/%d for another log, and it is not", process->name, log->topic,
                     log->partition);
    }
    memory->life = log->life;
    return finding;
}

/* A person reads the refusal, and lets old records run again. */
static void accept_changes(struct sim *sim, const struct log *log)
{
    TRACE(sim, NULL, NULL, "a person accepts the changes to %s/%d", log->topic, log->partition);
    for (size_t i = 0; i < log->count; i++) {
        struct op *op = log->copies[i]->op;
        op->second_copy = op->repeated = true;
        for (struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
            attempt->open = false;
    }
}

static void assign(struct sim *sim, struct process *process, struct holding *holding, struct assignment assignment)
{
    const struct log *log = holding->log;
    assignment.topic = log->topic;
    assignment.partition = log->partition;
    assignment.log_start = log->start;
    assignment.log_end = log->end;
    assignment.user = holding;
    holding->cursors[READER_MAIN] = holding->cursors[READER_CATCH_UP] = (struct cursor){.offset = -1};
    if (log->count > 0)
        TRACE(sim, process, NULL, "is given %s/%d@%lld of %lld, %.*s", log->topic, log->partition,
              (long long)assignment.offset, (long long)log->end, BYTES_ARG(assignment.metadata));
    struct penstock_error error;
    enum penstock_status status = core_assign(process->core, &assignment, &holding->partition, &error);
    if (status != PENSTOCK_OK && assignment.log.fate == LOG_UNCLEAR) {
        accept_changes(sim, log);
        assignment.accept_changes = true;
        status = core_assign(process->core, &assignment, &holding->partition, &error);
    }
    if (status != PENSTOCK_OK)
        sim_fail(sim, NULL, "an assignment was refused: %s", error.message);
}

void log_loss_assign(struct sim *sim, struct process *process, struct holding *holding, int64_t offset,
                     struct bytes metadata)
{
    struct assignment assignment = {.offset = offset, .metadata = metadata};
    if (sim->loses_logs)
        assignment.log = look(sim, process, holding, offset);
    assign(sim, process, holding, assignment);
}

static void survey(struct sim *sim, struct process *process, struct holding *holding)
{
    const struct log_memory before = holding->memory;
    const struct log_finding finding = look(sim, process, holding, holding->cursors[READER_MAIN].offset);
    process_wake(sim, process, sim->now);
    if (finding.fate == LOG_SAME)
        return;
    const struct commit *own = core_revoke(process->core, holding->partition);
    const struct log *log = holding->log;
    if (own != NULL) {
        assign(sim, process, holding,
               (struct assignment){.offset = own->offset, .metadata = sim_keep(sim, own->metadata), .log = finding});
    } else {
        holding->memory = before;
        log_loss_assign(sim, process, holding, log->committed, buf_bytes(&log->metadata));
    }
}

void log_loss_survey(struct sim *sim, struct process *process, void *data)
{
    for (size_t i = 0; i < sim->log_count && !is_cut_off(sim, process); i++)
        if (process->holdings[i].partition != NULL)
            survey(sim, process, &process->holdings[i]);
    sim_at(sim, sim->now + draw(sim, 0, SURVEY_MS), log_loss_survey, process, data);
}

/* ---- Losing ---- */

static void cut(struct log *log, size_t kept)
{
    log->end = log->copies[kept]->message.offset;
    for (size_t i = kept; i < log->count; i++)
        log->copies[i]->op->deleted = true;
    log->count = kept;
    log->passed = (size_t)min64((int64_t)log->passed, (int64_t)kept);
}

/* A mirror has the same records and timestamps, at offsets of its own. Only clocks that agree can place them. */
static void renumber(struct log *log, int64_t first)
{
    log->start = 0;
    log->end = first;
    for (size_t i = 0; i < log->count; i++)
        log->copies[i]->message.offset = log->end++;
}

/* Where a mirror could begin so that the workers can tell, or -1. */
static int64_t mirrors_first(const struct log *log)
{
    int64_t first = log->copies[0]->message.offset;
    bool gapless = log->copies[log->count - 1]->message.offset - first == (int64_t)log->count - 1;
    return first > 0 ? 0 : gapless && log->memory.anchors.items[ANCHOR_LAST].offset > 2 ? 2 : -1;
}

/* A job without an `id` is known by its offset. */
static bool has_ids(const struct sim *sim, const struct log *log)
{
    for (const struct type_policy *type = sim->setup.types; type < types_end(sim); type++)
        if (type_reads(type, bytes_of(log->topic)) && type->id.kind == SELECT_DEFAULT)
            return false;
    return true;
}

void log_loss_strike(struct sim *sim)
{
    struct log *log = kafka_draw_users_log(sim);
    if (log->count == 0 || log->life > 0 || !anchors_exist(&log->memory.anchors))
        return;
    log->new_leader = true;
    if (chance(sim, 70) && mirrors_first(log) >= 0 && has_ids(sim, log) && !allowed(sim, FAULT_CLOCK)) {
        renumber(log, mirrors_first(log));
    } else if (chance(sim, 35)) {
        cut(log, 0);
        log->start = log->end = 0;
        log->new_leader = false;
    } else {
        size_t kept = draw_index(sim, log->count);
        /* A real reader has that record in its hand, while this model fetches it again. */
        if (log->owner != NULL &&
            log->owner->holdings[log->index].cursors[READER_MAIN].offset == log->copies[kept]->message.offset)
            return;
        cut(log, kept);
    }
    log->same_since = ++log->life;
    TRACE(sim, NULL, NULL, "%s/%d is replaced by a log of %zu records that ends at %lld", log->topic, log->partition,
          log->count, (long long)log->end);
}
