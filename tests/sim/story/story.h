/* story.h: what a seed draws: the configuration, the jobs, the faults, and what people do. */
#ifndef PENSTOCK_SIM_STORY_H
#define PENSTOCK_SIM_STORY_H

#include "tests/sim/sim.h"

/* ---- Traits that go by the seed's number. Adding one takes no draw, so the other seeds keep their stories ---- */

static inline bool has_bundles(const struct sim *sim)
{
    return sim->seed > LIVE_CAP_SEEDS ? sim->seed % 3 == 0 : sim->seed > BUNDLE_SEEDS;
}

static inline bool may_have_controls(const struct sim *sim)
{
    return sim->seed % (has_bundles(sim) ? 2 : 5) == 0;
}

/* So little commit metadata that a checkpoint with lanes must give them up. */
static inline bool broker_takes_little(const struct sim *sim)
{
    return sim->seed % 16 == 5;
}

/* It refuses what comes straight from a user's topic. Those jobs keep their room in the buffer, so there is no flood.
 */
static inline bool wait_topic_takes_little(const struct sim *sim)
{
    return sim->seed % 16 == 9 && !sim->flood;
}

/* Jobs that kill their worker drown out all else, so they are rare in the other seeds. */
static inline bool poison_is_common(const struct sim *sim)
{
    return sim->seed % 8 == 7;
}

static inline bool parked_readers_lag(const struct sim *sim)
{
    return sim->seed % 2 == 1;
}

/* ---- setup.c, features.c and plots.c: the configuration ---- */

void setup_draw(struct sim *sim);
/* A copy at another address. `without` has a bit for each job type to leave out. */
struct setup *setup_copy(struct sim *sim, const struct setup *from, uint32_t without);
void controls_draw(struct sim *sim);
void bundles_draw(struct sim *sim);
/* Sometimes changes the configuration and the faults that were drawn. */
void plot_draw(struct sim *sim);
/* The call has just begun, and its outcome is known. */
void plot_ambush(struct sim *sim, const struct attempt *attempt);

static inline bool flood_fails(const struct sim *sim)
{
    return sim->flood == FLOOD_FAILING || sim->flood == FLOOD_BROKEN;
}

/* ---- producer.c and leader.c: the jobs ---- */

void producer_start(struct sim *sim);
void leader_start(struct sim *sim);
/* A worker has published that a run of the schedule ended. */
void leader_mark(struct sim *sim, const struct message *message);

/* ---- faults.c ---- */

void faults_start(struct sim *sim);
/* The length of a rollback is the age of its snapshot; with 0 it uses the last one. */
void faults_plan(struct sim *sim, int64_t time, enum fault fault, struct host *host, int64_t length);
/* The process has just called or published, which is when a fault hurts most. */
void faults_tempt(struct sim *sim, struct process *process);

/* ---- deploy.c ---- */

void deploy_start(struct sim *sim);
/* The worker reads the state topic to its end. */
void deploy_tell(struct sim *sim, struct process *process);
/* Tells the others of a new process's configuration. Returns when it may begin. */
int64_t deploy_announce(struct sim *sim, struct process *process);
/* Gives some hosts the configuration that this one lacks, one after the other. */
void deploy_roll(struct sim *sim, const struct host *host);
/* The job type that the second configuration gives this one's records to, if that is another; or NULL. */
const struct type_policy *deploy_twin_type(const struct sim *sim, const struct type_policy *type);
/* Whether every worker has known, from then until now, that the first configuration is live. */
bool deploy_was_live(const struct sim *sim, int64_t since);

/* ---- operator.c, cancels.c and live_cap.c: people ---- */

/* Kafka has this entry, which a person may decide after a while. */
void operator_notice(struct sim *sim, struct copy *entry, const struct envelope *envelope);
bool operator_has_closed(const struct sim *sim, uint64_t entry);
void operator_pause(struct sim *sim, bool paused);
/* `generous` lifts the limits on cost. */
void operator_reload(struct sim *sim, bool generous);
/* Tells a process what the state topic says. */
event_fn operator_brief;

/* The job is new, and a person may cancel it after a while. */
void cancels_consider(struct sim *sim, struct op *op);
/* Tells a process of the cancellations, from now on. */
event_fn cancels_follow;

void live_cap_start(struct sim *sim);
event_fn live_cap_hear;

#endif
