/* judges.h: the checks of the promises in docs/guarantees.md. They see what leaves the cores, and fail the run with
 * sim_fail(). Wherever one excuses something, the docs must state that edge. */
#ifndef PENSTOCK_SIM_JUDGES_H
#define PENSTOCK_SIM_JUDGES_H

#include "tests/sim/sim.h"

/* ---- What the models tell them ---- */

/* A call begins. The attempt is not yet in any list. */
void judge_call(struct sim *sim, struct attempt *attempt, const struct call *call);
void judge_concurrency(struct sim *sim, const struct attempt *attempt);
/* The attempt is to join those that the bundle has so far. */
void judge_company(struct sim *sim, const struct handling *bundle, const struct attempt *attempt);
/* The core is about to hear its outcome. */
void judge_result(struct sim *sim, const struct attempt *attempt);

/* Redis has carried out one of these. */
void watch_take(struct sim *sim, const struct process *process, const struct batch_op *granted);
void watch_write(struct sim *sim, struct process *process, const struct batch_op *write);
void judge_raise(struct sim *sim, const struct batch_op *raise);
/* The shard has forgotten all that was written from `since` on. */
void watch_loss(struct sim *sim, uint32_t shard, int64_t since);

/* A step's record is being published. */
void judge_course(struct sim *sim, const struct op *op, const struct envelope *envelope);
/* A dead letter or review item is being published, */
void judge_entry(struct sim *sim, const struct process *process, const struct copy *entry,
                 const struct envelope *envelope, const struct message *job);
/* and now Kafka has it. */
void judge_filed(struct sim *sim, const struct copy *entry, const struct envelope *envelope);
/* A commit has passed the record. */
void judge_passed(struct sim *sim, const struct copy *copy);

/* Now and then. True if the worker holds nothing. */
bool judge_gauges(struct sim *sim, struct process *process);
/* When the run is over. */
void judge_endings(struct sim *sim);
void judge_rates(struct sim *sim);

/* ---- What they know ---- */

/* What lets the process call for the operation now, which is then used up. */
struct grant watch_use_grant(struct process *process, struct op *op, int64_t deadline);
/* What lets a bundle's call begin, or NULL. */
const struct grant *watch_bundles_grant(const struct sim *sim, const struct call *call);
/* Whether Redis has lost the operation's record, or it has expired, since then. An expiry dates from when it is first
 * asked about. */
bool was_lost_since(struct sim *sim, struct op *op, int64_t since);

static inline bool was_lost(struct sim *sim, struct op *op)
{
    return was_lost_since(sim, op, 0);
}

/* The fleet stops counting a call a minute after Redis last heard from its worker. */
static inline bool is_running(const struct sim *sim, const struct attempt *attempt)
{
    return attempt->over > sim->now && attempt->process->heard + MINUTE > sim->now;
}

/* How many parked jobs a worker may have in memory. */
static inline uint32_t visitors_max(const struct sim *sim)
{
    return sim->policy->buffer_jobs / 8 + 1;
}

/* ---- What they ask of each other ---- */

/* repeats.c */
void judge_repeat(struct sim *sim, struct attempt *attempt);
/* Fails unless the earlier attempt is known to have had no effect, or the later one is excused. */
void judge_against(struct sim *sim, const struct attempt *attempt, struct attempt *earlier, const char *harm);
/* These three fail if the claim that it had no effect may be false. */
void judge_untouched(struct sim *sim, struct op *op, const char *claim);
void judge_dropped_untouched(struct sim *sim, struct op *op, const char *claim);
void judge_not_applied(struct sim *sim, const struct copy *entry);

/* order.c */
void judge_order(struct sim *sim, const struct attempt *attempt);

/* records.c */
void judge_write(struct sim *sim, struct op *op, struct bytes before, const struct record *record);

/* workflows.c */
void judge_step(struct sim *sim, const struct op *op);
void judge_sequel(struct sim *sim, struct op *op);

/* deploys.c */
void judge_twin(struct sim *sim, const struct attempt *attempt);
void judge_drop(struct sim *sim, const struct op *op);
void judge_unmatched(struct sim *sim, const struct process *process, const struct copy *entry);

/* latest.c */
void judge_overtaken(struct sim *sim, const struct attempt *attempt);
void judge_superseded(struct sim *sim, struct op *op);
/* At the end, for one that is superseded. */
void judge_survivor(struct sim *sim, const struct op *op);

#endif
