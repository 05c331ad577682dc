/* leader.c: a schedule that fires every minute, planned by whichever worker believes that it is the leader. */
#include "base/json_scan.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

static const struct zone *utc(struct sim *sim)
{
    static struct zone *zone;
    struct penstock_error error;
    if (zone == NULL && zone_load("UTC", &zone, &error) != PENSTOCK_OK)
        sim_fail(sim, NULL, "%s", error.message);
    return zone;
}

void leader_mark(struct sim *sim, const struct message *message)
{
    struct buf text = {0};
    int64_t fire_time = 0;
    if (!bytes_is(message->key, "ended/minutely") || json_scan_field(message->value, "/fire_time", &text) != NULL ||
        !bytes_to_int(buf_bytes(&text), &fire_time))
        sim_fail(sim, NULL, "the state topic got a record that is no mark");
    buf_free(&text);
    TRACE(sim, NULL, NULL, "the run of %.3f is marked as ended", in_seconds(fire_time - sim->origin));
    sim->progress.ended = max64(sim->progress.ended, fire_time);
    for (struct op *op = sim->ops; op != NULL; op = op->previous)
        op->marked = op->marked || op->fire_time == fire_time;
}

static void fire(struct sim *sim, const struct process *process, int64_t fire_time)
{
    struct fire_space space = {0};
    struct message message =
        plan_record(&sim->schedule, sim->policy, fire_time, false, wall_clock(sim, process), &space);
    struct copy *copy = kafka_copy(sim, &message);
    fire_space_free(&space);
    struct envelope envelope;
    const char *problem = envelope_read(&copy->message, &envelope, &message, &sim->space);
    assert(problem == NULL);
    copy->op = op_named(sim, &envelope);
    if (copy->op == NULL) {
        for (const struct op *op = sim->ops; op != NULL; op = op->previous)
            if (op->fire_time == fire_time)
                sim_fail(sim, op, "one fire time became two operations");
        copy->op = op_new(sim, sim->schedule.type, UNNAMED_TENANT, sim_keep(sim, envelope.id).data);
        copy->op->fire_time = fire_time;
        copy->op->not_before = fire_time - sim->origin;
        tally(sim, TALLY_FIRES);
        bool keeps_all = sim->schedule.catch_up == CATCH_UP_EACH && sim->schedule.overlap != OVERLAP_SKIP &&
                         sim->schedule.deadline_ms == 0;
        if (keeps_all && sim->last_fire != 0 && fire_time > sim->last_fire + MINUTE)
            sim_fail(sim, copy->op, "the fire time before it was skipped");
        sim->last_fire = max64(sim->last_fire, fire_time);
    }
    kafka_append(sim, sim->policy->topics[TOPIC_READY], -1, copy);
}

static void lead(struct sim *sim, struct process *process)
{
    process->progress.ended = sim->progress.ended;
    struct plan plan = plan_make(&sim->schedule, process->progress, false, wall_clock(sim, process));
    if (plan.fire != 0) {
        bool fails = mishap(sim, FAULT_PUBLISH);
        if (!fails || chance(sim, 50))
            fire(sim, process, plan.fire);
        if (fails)
            return;
        if (mishap(sim, FAULT_CRASH)) {
            process_crash(sim, process);
            return;
        }
    }
    if (!mishap(sim, FAULT_PUBLISH))
        sim->progress = process->progress = plan.progress;
}

static void tick(struct sim *sim, struct process *unused, void *data)
{
    for (size_t i = 0; i < sim->host_count; i++) {
        /* The first partition stands in for the state topic's. */
        struct process *process = sim->hosts[i].process;
        if (is_heard(sim, process) && process->holdings[0].partition != NULL)
            lead(sim, process);
    }
    if (sim->now + 2 * SECOND < sim->heals_at)
        sim_at(sim, sim->now + draw(sim, 100, 2 * SECOND), tick, unused, data);
}

void leader_start(struct sim *sim)
{
    if (sim->flood || sim->heals_at < 90 * SECOND)
        return;
    struct schedule *schedule = &sim->schedule;
    *schedule = (struct schedule){.name = "minutely", .zone = utc(sim), .catch_up_limit = CATCH_UP_LIMIT_DEFAULT};
    enum penstock_status status = cron_parse("* * * * *", &schedule->cron, NULL);
    assert(status == PENSTOCK_OK);
    schedule->catch_up = (enum catch_up)draw(sim, CATCH_UP_COALESCE, CATCH_UP_SKIP);
    schedule->overlap = (enum overlap)draw(sim, OVERLAP_SKIP, OVERLAP_SERIAL);
    schedule->deadline_ms = chance(sim, 25) ? draw(sim, 10 * SECOND, 2 * MINUTE) : 0;
    schedule->type = sim->setup.workflow.first != NULL ? sim->setup.workflow.first : sim->setup.types;
    sim_at(sim, 0, tick, NULL, NULL);
}
