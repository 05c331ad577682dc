/* receiver.c: the system in which jobs have their effect. It applies every request that reaches it, even a repeated
 * one, and its ledger is the truth that a reconciler reports. */
#include "model/fact.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

#define FLOOD_CALL_MS 400
#define BAD_ONE_IN 13 /* So many jobs fail any bundle that they are in. */

enum penstock_outcome receiver_ledger(const struct sim *sim, const struct op *op)
{
    enum penstock_outcome answer = PENSTOCK_ABSENT;
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier) {
        if (attempt->lands && attempt->lands_at <= sim->now)
            return PENSTOCK_DONE;
        if (attempt->lands || (attempt->accepted && attempt->lands_at > sim->now))
            answer = PENSTOCK_PENDING;
        else if (!attempt->reconcile && attempt->result.outcome == PENSTOCK_REJECTED && answer == PENSTOCK_ABSENT)
            answer = PENSTOCK_REJECTED;
    }
    return answer;
}

static bool is_accepted(const struct sim *sim, const struct op *op)
{
    for (const struct attempt *attempt = op->attempts; attempt != NULL; attempt = attempt->earlier)
        if (attempt->accepted && attempt->lands_at > sim->now)
            return true;
    return false;
}

/* ---- Each of these settles what becomes of a request, and returns when its handler does ---- */

static int64_t promptly(struct sim *sim, const struct attempt *attempt)
{
    int64_t most = chance(sim, 15) ? 3 * SECOND : 60;
    if (chance(sim, sim->dawdle_percent))
        most = NEVER;
    return draw(sim, sim->now, min64(sim->now + most, attempt->deadline));
}

static int64_t reconcile(struct sim *sim, struct attempt *attempt, bool sick)
{
    enum penstock_outcome answer = receiver_ledger(sim, attempt->op);
    /* A request that is still on its way leaves no trace. */
    if (answer == PENSTOCK_PENDING && !is_accepted(sim, attempt->op) && chance(sim, 80))
        answer = PENSTOCK_ABSENT;
    if (sick)
        answer = chance(sim, 50) ? PENSTOCK_PENDING : PENSTOCK_UNKNOWN;
    attempt->result.outcome = answer;
    return answer == PENSTOCK_UNKNOWN && chance(sim, 30) ? attempt->deadline : promptly(sim, attempt);
}

static int64_t succeed(struct sim *sim, struct attempt *attempt)
{
    int64_t returns = promptly(sim, attempt);
    if (sim->flood)
        returns = sim->now + (attempt->op->floods && !flood_fails(sim) ? FLOOD_CALL_MS : 5);
    attempt->result.outcome = PENSTOCK_DONE;
    attempt->lands = true;
    attempt->lands_at = draw(sim, sim->now, returns);
    if (chance(sim, 50)) {
        attempt->result.has_cost = true;
        attempt->result.cost = attempt->spent = draw(sim, 0, attempt->spent);
    }
    return returns;
}

static void post_result(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct attempt *attempt = data;
    struct fact fact = {FACT_RESULT, .until_wall = NEVER / 2, .job = bytes_of(attempt->op->type->name),
                        .outcome = attempt->lands ? PENSTOCK_DONE : PENSTOCK_FAILED,
                        .redrives = attempt->grant.redrives};
    struct buf key = {0}, value = {0};
    sim->awaited--;
    for (const struct attempt *other = attempt->op->attempts; !attempt->lands && other != NULL; other = other->earlier)
        if (other != attempt && !other->reconcile && other->open)
            return; /* The receiver speaks of the operation, and not of one request. */
    tally(sim, TALLY_POSTED);
    TRACE(sim, NULL, attempt->op, "the receiver posts %s", outcome_name(fact.outcome));
    attempt->open &= attempt->lands;
    memcpy(fact.key, attempt->op->key, sizeof fact.key);
    fact_write_key(&fact, &key);
    fact_write_value(&fact, &value);
    (void)parked_append(sim, kafka_copy(sim, &(struct message){.key = buf_bytes(&key), .value = buf_bytes(&value)}));
    buf_free(&key);
    buf_free(&value);
}

static int64_t accept_for_later(struct sim *sim, struct attempt *attempt)
{
    const struct type_policy *type = attempt->op->type;
    tally(sim, TALLY_ACCEPTED);
    attempt->result.outcome = PENSTOCK_PENDING;
    attempt->accepted = true;
    attempt->lands = type->on_unknown != UNKNOWN_REVIEW || type->reconciles || chance(sim, 60);
    /* It stands by a failure that it has posted, until a person redrives the job. */
    for (const struct attempt *other = attempt->op->attempts; other != NULL; other = other->earlier)
        if (other->accepted && !other->lands && other->grant.redrives == attempt->grant.redrives)
            attempt->lands = attempt->open = false;
    attempt->lands_at = sim->now + draw(sim, 0, chance(sim, 20) ? 50 : 20 * SECOND);
    if (chance(sim, type->reconciles ? 40 : 90)) {
        sim->awaited++;
        sim_at(sim, attempt->lands_at, post_result, NULL, attempt);
    }
    return promptly(sim, attempt);
}

static int64_t leave_unknown(struct sim *sim, struct attempt *attempt)
{
    const struct type_policy *type = attempt->op->type;
    int64_t latest = attempt->deadline + type->settle_ms - 1;
    attempt->result.outcome = PENSTOCK_UNKNOWN;
    attempt->lands = chance(sim, 55);
    attempt->lands_at = chance(sim, 25) ? latest : draw(sim, sim->now, chance(sim, 50) ? latest : sim->now);
    if (attempt->lands && attempt->lands_at > attempt->deadline)
        tally(sim, TALLY_LATE_LANDINGS);
    if (type->kind != TYPE_LINKED || !chance(sim, 40))
        return chance(sim, 50) ? attempt->deadline : promptly(sim, attempt);

    /* A linked handler can run on, and bring its result when all have given up on it. */
    tally(sim, TALLY_OVERRUNS);
    attempt->stubborn = true;
    if (chance(sim, 70))
        attempt->result.outcome = attempt->lands ? PENSTOCK_DONE : PENSTOCK_RETRY;
    return max64(attempt->lands_at, attempt->deadline) + draw(sim, 1, 20 * SECOND);
}

static int64_t refuse(struct sim *sim, struct attempt *attempt)
{
    static const enum penstock_outcome final[] = {PENSTOCK_REJECTED, PENSTOCK_REJECTED, PENSTOCK_FAILED,
                                                  PENSTOCK_DENIED, PENSTOCK_REVIEW};
    attempt->result.outcome = chance(sim, 70) ? PENSTOCK_RETRY : final[draw_index(sim, COUNT_OF(final))];
    if (attempt->result.outcome == PENSTOCK_RETRY && chance(sim, 20))
        attempt->result.retry_after_ms = draw(sim, 1, 20 * SECOND);
    if (attempt->result.outcome == PENSTOCK_RETRY && chance(sim, 3))
        attempt->result.throttle_ms = draw(sim, 1, 3 * SECOND);
    return promptly(sim, attempt);
}

static int64_t throttle(const struct sim *sim, struct attempt *attempt)
{
    attempt->result.outcome = PENSTOCK_RETRY;
    return sim->now + 5;
}

static void poison_acts(struct sim *sim, struct process *process, void *data)
{
    (void)data;
    /* Its partitions have no owner until its session ends, even once the other faults are over. */
    sim->struck_until = max64(sim->struck_until, sim->now + sim->policy->session_ms);
    process_crash(sim, process);
}

static bool is_sick(struct sim *sim, size_t dependency)
{
    return sim->outage_until[dependency] > sim->now || chance(sim, sim->sick_percent);
}

static int64_t serve_one(struct sim *sim, struct attempt *attempt, bool sick)
{
    const struct op *op = attempt->op;
    if (attempt->reconcile)
        return reconcile(sim, attempt, sick);
    if (op->poison) {
        sim_at(sim, sim->now + draw(sim, 0, 5), poison_acts, attempt->process, NULL);
        return NEVER;
    }
    if (op->floods && flood_fails(sim) && sim->now < sim->heals_at)
        return throttle(sim, attempt);
    if (!sick)
        return op->type->pending && chance(sim, 60) ? accept_for_later(sim, attempt) : succeed(sim, attempt);
    return chance(sim, 40) ? leave_unknown(sim, attempt) : refuse(sim, attempt);
}

static bool is_bad(const struct sim *sim, const struct op *op)
{
    return !sim->flood && op->number % BAD_ONE_IN == 0 && op->redrives == 0;
}

static int64_t fail_as_a_whole(struct sim *sim, struct handling *bundle)
{
    for (size_t i = 0; i < bundle->count; i++) {
        bundle->attempts[i]->result.outcome = PENSTOCK_FAILED;
        bundle->attempts[i]->split = bundle->count > 1;
    }
    if (bundle->count > 1)
        tally(sim, TALLY_SPLITS);
    return min64(sim->now + draw(sim, 0, 60), bundle->attempts[0]->deadline);
}

/* One outcome for all is sometimes said once, unless that would split the batch. */
static int64_t serve_bundle(struct sim *sim, struct handling *bundle)
{
    const struct attempt *first = bundle->attempts[0];
    for (size_t i = 0; i < bundle->count; i++)
        if (is_bad(sim, bundle->attempts[i]->op))
            return fail_as_a_whole(sim, bundle);
    int64_t returns = 0;
    bool sick = is_sick(sim, first->dependency), same = true, stubborn = false;
    for (size_t i = 0; i < bundle->count; i++) {
        struct attempt *attempt = bundle->attempts[i];
        returns = max64(returns, serve_one(sim, attempt, sick && (i == 0 || chance(sim, 70))));
        stubborn |= attempt->stubborn;
        same &= attempt->result.outcome == first->result.outcome && attempt->result.retry_after_ms == 0;
    }
    for (size_t i = 0; i < bundle->count; i++)
        bundle->attempts[i]->stubborn = stubborn;
    bundle->answers_each = !same || first->result.outcome == PENSTOCK_FAILED || chance(sim, 30);
    return returns;
}

int64_t receiver_serve(struct sim *sim, struct handling *handling)
{
    struct attempt *first = handling->attempts[0];
    return handling->bundled ? serve_bundle(sim, handling) : serve_one(sim, first, is_sick(sim, first->dependency));
}
