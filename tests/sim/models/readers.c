/* readers.c: each worker's two readers of each partition that it holds. */
#include "tests/sim/models/models.h"

#define RECORDS_IN_A_ROW 3

/* Finds the next record again. */
static void locate(const struct log *log, struct cursor *cursor)
{
    cursor->reached = -1;
    for (cursor->next = 0; cursor->next < log->count && log->copies[cursor->next]->message.offset < cursor->offset;)
        cursor->next++;
}

void readers_seek(struct sim *sim, struct process *process, struct holding *holding, enum reader reader, int64_t offset)
{
    const struct log *log = holding->log;
    struct cursor *cursor = &holding->cursors[reader];
    *cursor = (struct cursor){.offset = offset, .reached = -1, .ready = sim->now + sim_latency(sim)};
    if (log->count > 0)
        DETAIL(sim, process, NULL, "reader %d seeks %s/%d@%lld", reader, log->topic, log->partition, (long long)offset);
    if (offset < 0)
        return;
    if (offset > log->end && holding->memory.life == log->life)
        sim_fail(sim, NULL, "%s seeks past the end of %s/%d", process->name, log->topic, log->partition);
    if (reader == READER_CATCH_UP)
        tally(sim, TALLY_CATCH_UPS);
    locate(log, cursor);
    process_wake(sim, process, cursor->ready);
}

static bool offer(struct process *process, struct holding *holding, enum reader reader, const struct copy *copy)
{
    struct header headers[HEADERS_MAX];
    const struct reading reading = {copy->number, holding->tenure};
    const struct message message = kafka_as_read(copy, &reading, headers);
    bool taken = core_offer(process->core, holding->partition, reader, &message);
    if (taken)
        anchors_note(&holding->memory.anchors, &copy->message);
    return taken;
}

static bool read_some(struct sim *sim, struct process *process, struct holding *holding, enum reader reader)
{
    const struct log *log = holding->log;
    struct cursor *cursor = &holding->cursors[reader];
    if (holding->partition == NULL || cursor->offset < 0 || cursor->reached == log->end || cursor->offset > log->end)
        return false;
    core_set_log_end(holding->partition, log->end);
    if (holding->memory.life != log->life && log->new_leader)
        return false; /* The client sees by the leader's epoch that the log has changed, and a survey follows. */
    if (holding->memory.life != log->life)
        locate(log, cursor);
    if (cursor->ready > sim->now) {
        process_wake(sim, process, cursor->ready);
        return false;
    }
    if (cursor->offset < log->start) {
        cursor->offset = -1;
        core_truncated(process->core, holding->partition, log->start);
        return true;
    }
    for (int taken = 0; cursor->next < log->count; taken++) {
        const struct copy *copy = log->copies[cursor->next];
        if (taken == RECORDS_IN_A_ROW || !offer(process, holding, reader, copy))
            return taken > 0;
        TRACE(sim, process, copy->op, "reader %d gives copy %u", reader, copy->number);
        cursor->offset = copy->message.offset + 1;
        cursor->next++;
    }
    cursor->offset = cursor->reached = log->end;
    core_reached(process->core, holding->partition, reader, log->end);
    return true;
}

bool readers_read(struct sim *sim, struct process *process)
{
    if (is_cut_off(sim, process)) {
        process_wake(sim, process, process->host->kafka_cut_until);
        return false;
    }
    bool any = false;
    size_t count = sim->log_count, first = process->rotation++ % count;
    for (int reader = READER_CATCH_UP; reader >= READER_MAIN; reader--) {
        for (size_t i = first; i < first + count; i++)
            any = read_some(sim, process, &process->holdings[i < count ? i : i - count], (enum reader)reader) || any;
    }
    return any;
}
