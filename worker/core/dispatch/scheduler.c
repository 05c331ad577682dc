#include "core/dispatch/scheduler.h"

#include <stdlib.h>

#include "base/switches.h"
#include "core/dispatch/budget.h"
#include "core/dispatch/dependency.h"
#include "core/dispatch/gather.h"
#include "core/dispatch/hold.h"
#include "core/dispatch/reservation.h"
#include "core/job/apply.h"
#include "core/job/bundle.h"
#include "core/job/deadlines.h"
#include "core/job/phase.h"
#include "core/job/ready.h"
#include "core/read/commit.h"

#define TRIAL_SEARCH 64
#define ROUTE_RECHECK_MS 50
#define ASK_AGAIN_MS 500

struct scheduler {
    struct list gated;
    /* Pending jobs, queued for their reconcilers. No cap holds them, so they are in no lane's queue. */
    struct list asking;
    struct job *alone; /* It may have crashed a worker, so nothing runs beside it. */
};

struct scheduler *scheduler_new(void)
{
    struct scheduler *scheduler = xcalloc(1, sizeof *scheduler);
    list_init(&scheduler->gated);
    list_init(&scheduler->asking);
    return scheduler;
}

void scheduler_free(struct scheduler *scheduler)
{
    free(scheduler);
}

/* ---- Joining a queue ---- */

static bool has_history(const struct job *job)
{
    return job->known.record.attempt > job->known.record.attempt_base || job->known.record.unknown;
}

static void enqueue(struct core *core, struct job *job, int64_t expiry_mono, bool front)
{
    struct lane *lane = job->position.lane;
    bool starved = job_next_call(job, job_policy(job)) == CALL_RETRY && !job->position.has_turn;
    job_set_phase(core, job, starved ? JOB_STARVED : JOB_QUEUED);
    bool goes_first = has_history(job) || job_is_visitor(job) || job->attempt.bundle_most != 0;
    struct list *queue = starved ? &lane->starved : goes_first ? &lane->again : &lane->fresh;
    if (job_asks_while_pending(job, job_policy(job)) && !MUTANT(ask_about_a_pending_job_under_the_cap))
        queue = &core->scheduler->asking;
    list_insert_after(front ? queue : queue->prev, &job->link);
    if (lane->node.place == 0 && !front)
        lane->pass = max64(lane->pass, lane->type->pass); /* Time spent empty earns no extra turns. */
    lane_refresh(core, lane);
    if (type_bundles(job_policy(job)) && !starved)
        gather_note(core, job);
    if (expiry_mono < NEVER)
        job_set_timer(core, job, max64(expiry_mono, core->now.mono + 1));
}

void scheduler_enqueue(struct core *core, struct job *job, int64_t expiry_mono)
{
    enqueue(core, job, expiry_mono, false);
}

static void enqueue_again(struct core *core, struct job *job, bool front)
{
    const struct view view = job_view(core, job);
    enqueue(core, job, deadlines_expiry_mono(job, &view), front);
}

static struct job *first_of(const struct list *queue)
{
    return CONTAINER_OF(queue->next, struct job, link);
}

/* Tenants take turns at the tokens that Redis last said there were. The claim takes the real one. */
static void share_budget(struct core *core)
{
    for (; core->budget->credit > 0 && !list_empty(&core->lanes->starved); core->budget->credit--) {
        struct lane *lane = CONTAINER_OF(core->lanes->starved.next, struct lane, turn);
        struct job *job = first_of(&lane->starved);
        list_remove(&lane->turn);
        job->position.has_turn = true;
        enqueue_again(core, job, false);
    }
}

/* ---- Who is next ---- */

static struct job *head_of(const struct lane *lane)
{
    return first_of(list_empty(&lane->again) ? &lane->fresh : &lane->again);
}

static struct lane *lane_at(const struct job_type *type, size_t place)
{
    return CONTAINER_OF(type->queued.slots[place].node, struct lane, node);
}

static enum priority priority_of(const struct core *core, const struct job_type *type)
{
    const struct type_policy *policy = type->policy;
    if (policy->promote_ms > 0 && core->now.wall - head_of(lane_at(type, 1))->input.since_wall >= policy->promote_ms)
        return PRIORITY_HIGH;
    return policy->priority;
}

static struct job_type *next_type(struct core *core)
{
    struct job_type *best = NULL;
    enum priority best_priority = PRIORITY_LOW;
    LIST_EACH (link, &core->lanes->queued_types) {
        struct job_type *type = CONTAINER_OF(link, struct job_type, turn);
        enum priority priority = priority_of(core, type);
        if (best != NULL && priority <= best_priority)
            continue;
        struct clearance clearance = hold_check(core, type, NULL);
        core_wake_by(core, clearance.until_mono);
        if (clearance.hold == HOLD_NONE) {
            best = type;
            best_priority = priority;
        }
    }
    return best;
}

/* A trial should say something about the dependency, so it goes to a tenant and a job that have not failed yet. */
static struct job *choose_trial(const struct core *core, const struct lane *first, uint8_t target, bool shared)
{
    const struct job_type *type = first->type;
    struct job *best = list_empty(&first->fresh) ? head_of(first) : first_of(&first->fresh);
    int best_faults = 2 * has_history(best) + first->failing;
    for (size_t place = 2; shared && place <= type->queued.count && place <= TRIAL_SEARCH; place++) {
        const struct lane *lane = lane_at(type, place);
        int faults = 2 * list_empty(&lane->fresh) + lane->failing;
        struct clearance clearance = hold_check(core, type, lane);
        if (faults < best_faults && clearance.hold == HOLD_NONE && clearance.target == target) {
            best = list_empty(&lane->fresh) ? head_of(lane) : first_of(&lane->fresh);
            best_faults = faults;
        }
    }
    return best;
}

/* The job that is next in line, still in its queue, with its target set. */
static struct job *peek(struct core *core)
{
    while (!list_empty(&core->scheduler->asking)) {
        struct job *job = first_of(&core->scheduler->asking);
        if (hold_check_some(core, job_type_of(job), job->position.lane, ALL_BUT_PERMITS).hold == HOLD_NONE)
            return job;
        job_wait(core, job, WAIT_PENDING, core->now.mono + ASK_AGAIN_MS);
    }
    for (struct job_type *type; (type = next_type(core)) != NULL;) {
        struct lane *lane = lane_at(type, 1);
        struct clearance clearance = hold_check(core, type, lane);
        if (clearance.hold != HOLD_NONE) {
            /* With a route, what frees the lane may be another tenant's doing, which wakes nobody. */
            int64_t recheck_mono = type->policy->target_count > 1 ? core->now.mono + ROUTE_RECHECK_MS : NEVER;
            lane_park(core, lane, min64(clearance.until_mono, recheck_mono));
            continue;
        }
        struct dependency *dependency = &core->dependencies[type->policy->targets[clearance.target].dependency];
        const struct breaker *breaker = dependency_breaker(dependency, lane);
        if (type_bundles(type->policy) && !breaker->open && gather_is_filling(core, lane)) {
            gather_wait(core, lane);
            continue;
        }
        struct job *job =
            breaker->open ? choose_trial(core, lane, clearance.target, breaker == &dependency->breaker) : head_of(lane);
        job->attempt.target = clearance.target;
        return job;
    }
    return NULL;
}

/* ---- The pick ---- */

/* Gives the job a slot. Returns whether it may be claimed now, or must wait at the gate. */
static bool take(struct core *core, struct job *job, bool others_covered)
{
    struct lane *lane = job->position.lane;
    struct job_type *type = lane->type;
    bool covered = commit_take(core, job) && others_covered;
    if (type->queued.count > 0)
        type->pass = max64(type->pass, heap_first_key(&type->queued));
    list_remove(&type->turn); /* lane_refresh() puts it back, last. */
    job_set_phase(core, job, covered ? JOB_CLAIMING : JOB_GATED);
    lane_charge(lane, 1);
    job_prefetch(lane->fresh.next);
    if (!covered)
        list_append(&core->scheduler->gated, &job->link);
    return covered;
}

/* While it stood in the queue, Redis may have lost data, or enough time passed for a record to expire. */
static bool has_come_into_doubt(const struct core *core, const struct job *job)
{
    const struct view view = job_view(core, job);
    return doubt_distrusts_redis(job, &view) || doubt_distrusts_record(job, &view);
}

/* Returns the stand-in, or NULL if `first` waits at the gate for a commit that covers them all.
 * A breaker's trial risks only one job. */
static struct job *take_bundle(struct core *core, struct job *first)
{
    struct job *jobs[BUNDLE_JOBS_MAX];
    struct lane *lane = first->position.lane;
    jobs[0] = first;
    size_t gathered = job_breaker(core, first)->open ? 1 : gather_jobs(core, first, jobs), count = 1;
    bool covered = true;
    for (size_t i = 1; i < gathered; i++) {
        if (has_come_into_doubt(core, jobs[i]))
            continue;
        covered &= commit_take(core, jobs[i]) || MUTANT(bundle_jobs_above_the_committed_horizon);
        jobs[count++] = jobs[i];
    }
    if (!take(core, first, covered)) {
        gather_wait(core, lane);
        return NULL;
    }
    struct job *stand_in = bundle_form(core, jobs, count);
    gather_anew(core, lane);
    return stand_in;
}

struct job *scheduler_next(struct core *core)
{
    struct scheduler *scheduler = core->scheduler;
    share_budget(core);
    uint32_t slots = core->policy->slots, most = ready_claims_most(core);
    for (struct job *job; scheduler->alone == NULL && phases_slots_used(core->phases) < most && (job = peek(core));) {
        bool bundled = type_bundles(job_policy(job)) && gather_wants(job);
        if (phases_slots_used(core->phases) >= slots && (bundled || !reservation_is_returnable(core, job)))
            return NULL;
        if (has_come_into_doubt(core, job)) {
            job_proceed(core, job);
            continue;
        }
        bool alone = job->known.record.crashes >= CRASHES_ALONE;
        if (alone && phases_slots_used(core->phases) > core->phases->counts[JOB_OVERRUN])
            return NULL;
        if (bundled ? (job = take_bundle(core, job)) == NULL : !take(core, job, true))
            continue;
        struct breaker *breaker = job_breaker(core, job);
        job->attempt.trial = breaker->open ? breaker : NULL;
        if (breaker->open)
            breaker->trying = true;
        scheduler->alone = alone ? job : NULL;
        return job;
    }
    return NULL;
}

void scheduler_end_privileges(struct core *core, struct job *job)
{
    struct breaker *breaker = job->attempt.trial != NULL && MUTANT(end_the_trial_of_todays_breaker)
                                  ? job_breaker(core, job)
                                  : job->attempt.trial;
    if (breaker != NULL) {
        breaker->trying = false;
        lanes_wake(core, job->position.lane->tenant);
    }
    job->attempt.trial = NULL;
    if (core->scheduler->alone == job)
        core->scheduler->alone = NULL;
}

void scheduler_undo(struct core *core, struct job *job)
{
    lane_charge(job->position.lane, -1);
    scheduler_put_back(core, job);
}

void scheduler_put_back(struct core *core, struct job *job)
{
    if (job->position.partition == NULL || job->known.unsaved != UNSAVED_NOTHING || job->known.record.cancelled ||
        (job->latest != NULL && job->latest->standing >= LATEST_BEATEN))
        job_proceed(core, job);
    else
        enqueue_again(core, job, true);
}

void scheduler_open_gate(struct core *core)
{
    while (!list_empty(&core->scheduler->gated)) {
        struct job *job = CONTAINER_OF(core->scheduler->gated.prev, struct job, link);
        gather_wake(core, job->position.lane); /* The rest of its bundle has waited for the same commit. */
        scheduler_undo(core, job);
    }
}
