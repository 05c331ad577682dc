/* models.h: what stands in for all that is around a core: its process, Kafka, Redis and the receiver. */
#ifndef PENSTOCK_SIM_MODELS_H
#define PENSTOCK_SIM_MODELS_H

#include "tests/sim/sim.h"

/* ---- process.c ---- */

void process_start(struct sim *sim, struct host *host);
/* It takes a turn by then. */
void process_wake(struct sim *sim, struct process *process, int64_t time);
void process_set_time(struct sim *sim, struct process *process);
event_fn process_stop;
void process_crash(struct sim *sim, struct process *process);
/* Frees the core. The host starts another process after a while. */
void process_exit(struct sim *sim, struct process *process);

/* ---- kafka.c, publish.c and readers.c ---- */

void kafka_start(struct sim *sim);
/* Or NULL. */
struct log *kafka_log(struct sim *sim, const char *topic, int32_t partition);
/* A partition of the last of the users' topics. */
struct log *kafka_draw_users_log(struct sim *sim);
/* A lasting copy of the record, which is in no log yet. */
struct copy *kafka_copy(struct sim *sim, const struct message *message);
void log_add(struct log *log, struct copy *copy);
/* A partition of -1 is chosen by the key. */
void kafka_append(struct sim *sim, const char *topic, int32_t partition, struct copy *copy);
/* Retention deletes some of a user's topic, finished or not. */
void kafka_truncate(struct sim *sim);
/* It borrows from its arguments. */
struct message kafka_as_read(const struct copy *copy, const struct reading *reading,
                             struct header headers[HEADERS_MAX]);
struct reading reading_of(const struct message *message);

void publish_send(struct sim *sim, struct process *process, const struct effect *effect);

void readers_seek(struct sim *sim, struct process *process, struct holding *holding, enum reader reader,
                  int64_t offset);
/* Offers what the readers have. True if the core learnt anything. */
bool readers_read(struct sim *sim, struct process *process);

/* ---- group.c and commits.c ---- */

void group_join(struct sim *sim, struct process *process);
void group_rebalance(struct sim *sim);
/* One partition goes to another member, and the rest stay where they are. */
void group_move(struct sim *sim);
/* Gives up the partitions, then joins again or, if the process is stopping, exits. */
void group_revoke(struct sim *sim, struct process *process);
/* Call it when the process stops sending heartbeats. */
void group_silence(struct sim *sim, struct process *process);

void commits_send(struct sim *sim, struct process *process, struct commits *commits);
/* For a partition that is given up. It gets no answer. */
void commits_send_last(struct sim *sim, struct process *process, struct commit commit);
/* Tells the judges of the records that the log's commit has passed. */
void commits_pass(struct sim *sim, struct log *log);

/* ---- log_loss.c ---- */

void log_loss_strike(struct sim *sim);
/* Gives the core a partition at this commit, after a look at its log. */
void log_loss_assign(struct sim *sim, struct process *process, struct holding *holding, int64_t offset,
                     struct bytes metadata);
/* Looks at the logs that a process holds, from now on. */
event_fn log_loss_survey;

/* ---- parked.c ---- */

/* Returns its offset. */
int64_t parked_append(struct sim *sim, struct copy *copy);
/* Reads the topic for a process, from now on. */
event_fn parked_follow;
/* Reads on at once, if the core waits for that. */
void parked_hurry(struct sim *sim, struct process *process);
void parked_fetch(struct sim *sim, struct process *process, struct fetch fetch);
/* NULL if no job is parked. */
const struct copy *parked_first_job(const struct sim *sim);

/* ---- recall.c ---- */

void recall_tell(struct sim *sim, struct process *process);
event_fn recall_hear;

/* ---- redis.c ---- */

void redis_send(struct sim *sim, struct process *process, struct batch *batch);
int64_t redis_clock(const struct sim *sim, uint32_t shard);

/* ---- gateway.c and receiver.c ---- */

void gateway_call(struct sim *sim, struct process *process, const struct call *call);
void gateway_cancel(struct sim *sim, struct process *process, struct handling *handling);

/* Settles what becomes of each attempt. Returns when the handler does, or NEVER. */
int64_t receiver_serve(struct sim *sim, struct handling *handling);
/* PENSTOCK_DONE, PENSTOCK_REJECTED, PENSTOCK_PENDING for a request that is still to land, or PENSTOCK_ABSENT. */
enum penstock_outcome receiver_ledger(const struct sim *sim, const struct op *op);

#endif
