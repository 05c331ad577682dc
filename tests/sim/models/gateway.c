/* gateway.c: the handlers, between a core's calls and the receiver. A call is for one job or for a bundle of them, and
 * each job in it is an attempt of its own. */
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

/* ---- The end of a call ---- */

static void call_returns(struct sim *sim, struct process *process, void *data)
{
    struct handling *handling = data;
    struct job *job = handling->job;
    if (job == NULL)
        return;
    struct result each[SIM_BUNDLE_MAX], whole = handling->attempts[0]->result;
    int64_t spent = 0;
    for (size_t i = 0; i < handling->count; i++) {
        struct attempt *attempt = handling->attempts[i];
        TRACE(sim, process, attempt->op, "hears %s", outcome_name(attempt->result.outcome));
        judge_result(sim, attempt);
        attempt->job = NULL;
        each[i] = attempt->result;
        spent += attempt->spent;
    }
    if (handling->bundled) {
        whole.each = handling->answers_each ? each : NULL;
        whole.has_cost = true;
        whole.cost = spent;
    }
    process->calls--;
    handling->job = NULL;
    core_called(process->core, job, &whole);
}

void gateway_cancel(struct sim *sim, struct process *process, struct handling *handling)
{
    const struct attempt *first = handling->attempts[0];
    bool stops = !first->stubborn && first->over > sim->now;
    tally(sim, TALLY_CANCELS);
    if (handling->job == NULL)
        sim_fail(sim, first->op, "a call was cancelled after it had returned");
    for (size_t i = 0; i < handling->count; i++) {
        struct attempt *attempt = handling->attempts[i];
        TRACE(sim, process, attempt->op, "cancels the call");
        process->overruns++;
        attempt->over = min64(attempt->over, sim->now);
        if (stops)
            attempt->result = (struct result){.outcome = PENSTOCK_UNKNOWN, .error = bytes_of("cancelled")};
    }
    if (!stops)
        return;
    handling->answers_each = false;
    sim_at(sim, sim->now + draw(sim, 0, 20), call_returns, process, handling);
}

/* ---- Its beginning ---- */

/* Judges one job's part in a call, and returns NULL if the run has failed. `needs` is NULL unless it is a bundle's. */
static struct attempt *admit(struct sim *sim, struct process *process, const struct call *call,
                             const struct grant *needs, bool rides)
{
    struct op *op = op_find(sim, call->key);
    if (op == NULL) {
        sim_fail(sim, NULL, "%s calls for %.*s, which nobody asked for", process->name, BYTES_ARG(call->id));
        return NULL;
    }
    const struct target *target = &op->type->targets[call->target];
    struct attempt *attempt = sim_alloc(sim, sizeof *attempt);
    *attempt = (struct attempt){.op = op,
                                .process = process,
                                .job = call->job,
                                .reading = reading_of(call->message),
                                .reconcile = call->reconcile,
                                .numbered = !call->reconcile && call->attempt > 1,
                                .open = !call->reconcile,
                                .dependency = target->dependency,
                                .grant = watch_use_grant(process, op, call->deadline_mono - process->clock),
                                .rides = rides,
                                .began = sim->now,
                                .deadline = call->deadline_mono - process->clock,
                                .spent = call->reconcile ? 0 : target->reserve.cost};
    TRACE(sim, process, op, "%s %u, from copy %u, until %.3f", call->reconcile ? "asks about attempt" : "ATTEMPT",
          call->attempt, attempt->reading.copy, in_seconds(attempt->deadline));
    attempt->needs = needs != NULL ? *needs : attempt->grant;
    judge_call(sim, attempt, call);
    if (!rides) {
        process->calls++;
        judge_concurrency(sim, attempt);
    }
    return sim->finished ? NULL : attempt;
}

static bool admit_alone(struct sim *sim, struct process *process, const struct call *call, struct handling *handling)
{
    struct attempt *attempt = admit(sim, process, call, NULL, false);
    if (attempt == NULL)
        return false;
    if (!call->reconcile && type_bundles(type_in(process->edition->setup, attempt->op->type)))
        sim_fail(sim, attempt->op, "its handler takes batches, and is given one job");
    handling->attempts[handling->count++] = attempt;
    return true;
}

static bool admit_bundle(struct sim *sim, struct process *process, const struct call *call, struct handling *handling)
{
    const struct grant *needs = watch_bundles_grant(sim, call);
    uint32_t size = process->edition->setup->types[call->type].bundle.size;
    if (needs == NULL || call->member_count == 0 || call->member_count > size) {
        sim_fail(sim, op_find(sim, call->members->key),
                 "its batch is empty or too large, or began without its permits");
        return false;
    }
    for (size_t i = 0; i < call->member_count; i++) {
        struct attempt *attempt = admit(sim, process, &call->members[i], needs, i > 0);
        if (attempt == NULL)
            return false;
        judge_company(sim, handling, attempt);
        handling->attempts[handling->count++] = attempt;
    }
    if (handling->count > 1)
        tally(sim, TALLY_BUNDLES);
    if (handling->count > 1 && handling->count == size)
        tally(sim, TALLY_FULL_BUNDLES);
    return true;
}

static void book(struct sim *sim, struct attempt *attempt, int64_t returns)
{
    struct op *op = attempt->op;
    if (attempt->lands)
        TRACE(sim, NULL, op, "it will take effect at %.3f", in_seconds(attempt->lands_at));
    if (attempt->result.outcome == PENSTOCK_DONE)
        attempt->result.output = bytes_of("{\"receipt\":7}");
    else
        attempt->result.error = bytes_of("the gateway said so");

    attempt->over = min64(returns, attempt->deadline);
    attempt->earlier = op->attempts;
    attempt->previous = sim->attempts;
    op->attempts = sim->attempts = attempt;
    plot_ambush(sim, attempt);
}

void gateway_call(struct sim *sim, struct process *process, const struct call *call)
{
    struct handling *handling = sim_alloc(sim, sizeof *handling);
    *handling = (struct handling){.job = call->job, .bundled = call->members != NULL};
    if (!(handling->bundled ? admit_bundle : admit_alone)(sim, process, call, handling))
        return;
    int64_t returns = receiver_serve(sim, handling);
    for (size_t i = 0; i < handling->count; i++)
        book(sim, handling->attempts[i], returns);
    core_set_call_user(call->job, handling);
    if (returns != NEVER)
        sim_at(sim, returns, call_returns, process, handling);
}
