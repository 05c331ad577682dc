/* parked.c: the parked topic, each worker's reader of it, and the leader's lifting of blocks. */
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

struct parcel {
    struct fetch fetch;
    bool fails;
};

static struct copy *latest_with_key(const struct sim *sim, struct bytes key)
{
    for (size_t i = sim->parked.count; i-- > 0;)
        if (bytes_equal(sim->parked.copies[i]->message.key, key))
            return sim->parked.copies[i];
    return NULL;
}

static bool is_live(const struct sim *sim, const struct copy *copy)
{
    return copy->message.value.data != NULL && latest_with_key(sim, copy->message.key) == copy;
}

static void hear(struct sim *sim, struct process *process, void *data)
{
    (void)data;
    process->awaits_parked = false;
    if (is_cut_off(sim, process))
        return;
    bool compacted = process->parked_next == 0 && chance(sim, 50);
    while (process->parked_next < sim->parked.count) {
        const struct copy *copy = sim->parked.copies[process->parked_next++];
        if (!compacted || is_live(sim, copy))
            core_hear_parked(process->core, &copy->message);
    }
    core_confirm_parked(process->core, (int64_t)sim->parked.count, sim->now + process->clock);
}

void parked_follow(struct sim *sim, struct process *process, void *data)
{
    hear(sim, process, data);
    sim_at(sim, sim->now + draw(sim, 100, mishap(sim, FAULT_SLOW) ? 5 * SECOND : SECOND), parked_follow, process, data);
}

void parked_hurry(struct sim *sim, struct process *process)
{
    if (process->awaits_parked || !core_awaits_parked(process->core) || is_cut_off(sim, process))
        return;
    process->awaits_parked = true;
    sim_at(sim, sim->now + 1 + sim_latency(sim), hear, process, NULL);
}

static struct log *home_of(struct sim *sim, const struct parked *parked)
{
    return kafka_log(sim, sim_keep(sim, parked->topic).data, parked->partition);
}

static void lift(struct sim *sim, struct process *unused, void *data)
{
    const struct copy *block = data;
    struct parked parked;
    (void)parked_read_key(block->message.key, &parked);
    if (!operator_has_closed(sim, parked.place.tag) && sim->now < block->made + 10 * MINUTE) {
        sim_at(sim, sim->now + draw(sim, 1, 2 * SECOND), lift, unused, data);
        return;
    }
    TRACE(sim, NULL, NULL, "the leader lifts %.*s", BYTES_ARG(block->message.key));
    (void)parked_append(sim, kafka_copy(sim, &(struct message){.key = block->message.key}));
    sim->awaited--;
}

int64_t parked_append(struct sim *sim, struct copy *copy)
{
    struct parked parked;
    struct copy *replaced = latest_with_key(sim, copy->message.key);
    bool in_line = parked_read_key(copy->message.key, &parked) && parked_read_headers(&copy->message, &parked);
    copy->message.offset = (int64_t)sim->parked.count;
    log_add(&sim->parked, copy);

    if (in_line && (parked.traits & PARKED_BLOCK)) {
        tally(sim, TALLY_BLOCKS);
        TRACE(sim, NULL, copy->op, "its key is blocked: %.*s", BYTES_ARG(copy->message.key));
        copy->op = NULL;
        sim->awaited++;
        sim_at(sim, sim->now + draw(sim, 0, SECOND), lift, NULL, copy);
    } else if (in_line) {
        tally(sim, TALLY_PARKED);
        TRACE(sim, NULL, copy->op, "copy %u (from %u) is parked as %.*s, traits %u", copy->number, copy->parent.copy,
              BYTES_ARG(copy->message.key), parked.traits);
        copy->parked = true;
        copy->log = home_of(sim, &parked);
        op_add_copy(copy);
        sim->awaited++;
        /* One that takes the place of its own source speaks for whatever was done from that. */
        if (replaced != NULL && replaced->op != NULL)
            copy->made = NEVER;
    }
    if (replaced != NULL && replaced->op != NULL) {
        sim->awaited--;
        judge_passed(sim, replaced);
    }
    for (size_t i = 0; i < sim->host_count; i++)
        if (!parked_readers_lag(sim) && chance(sim, 80))
            sim_at(sim, sim->now + sim_latency(sim), hear, sim->hosts[i].process, NULL);
    return copy->message.offset;
}

static void fetched(struct sim *sim, struct process *process, void *data)
{
    const struct parcel *parcel = data;
    const struct copy *copy = sim->parked.copies[parcel->fetch.job_at];
    if (parcel->fails) {
        core_fetched(process->core, parcel->fetch, NULL, NULL, NULL);
        return;
    }
    struct parked parked;
    struct header headers[HEADERS_MAX];
    const struct reading reading = {copy->number, process->holdings[copy->log->index].tenure};
    const struct message record = kafka_as_read(copy, &reading, headers);
    bool readable = parked_read_key(record.key, &parked) && parked_read_headers(&record, &parked);
    assert(readable);
    const struct message job = parked_unwrap(&record, &parked);
    tally(sim, TALLY_VISITS);
    TRACE(sim, process, copy->op, "fetches copy %u", copy->number);
    core_fetched(process->core, parcel->fetch, &parked, &job,
                 parcel->fetch.result_at >= 0 ? &sim->parked.copies[parcel->fetch.result_at]->message : NULL);
}

void parked_fetch(struct sim *sim, struct process *process, struct fetch fetch)
{
    struct parcel *parcel = sim_alloc(sim, sizeof *parcel);
    *parcel = (struct parcel){fetch, is_cut_off(sim, process) || mishap(sim, FAULT_PUBLISH)};
    sim_at(sim, sim->now + sim_latency(sim), fetched, process, parcel);
}

const struct copy *parked_first_job(const struct sim *sim)
{
    for (size_t i = 0; i < sim->parked.count; i++)
        if (sim->parked.copies[i]->op != NULL && is_live(sim, sim->parked.copies[i]))
            return sim->parked.copies[i];
    return NULL;
}
