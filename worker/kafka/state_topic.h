/* state_topic.h: the state topic as a key-value log, of which the last value for each key counts. Calls that take a
 * client block. One thread at a time.
 *
 * docs/formats.md lists the keys. Live limits can be so many that a state does not keep them, but passes them on to a
 * table that threads share (limit_table.h). */
#ifndef PENSTOCK_STATE_TOPIC_H
#define PENSTOCK_STATE_TOPIC_H

#include "kafka/kafka.h"

struct limit_table;
struct state;

struct state_entry {
    struct bytes key, value; /* Each has a NUL after it. */
    int64_t offset, written_wall;
};

/* Empty until it is refreshed. The topic's name must outlive it. */
struct state *state_new(const char *topic);
/* It will not keep the keys that begin so. */
void state_leave_out(struct state *state, const char *prefix);
/* It will give the live limits that it reads to this table, which must outlive it. Call it before the first refresh. */
void state_feed_limits(struct state *state, struct limit_table *limits);

/* The next refresh reads the topic from its start. */
void state_forget(struct state *state);
/* Takes on the entries of another state, and goes on from where that has read to. */
void state_copy(struct state *state, const struct state *original);
void state_free(struct state *state);
/* Reads what was written since the last time, or all of a log that has replaced the last. Entries are valid until the
 * next refresh or state_apply(). */
enum penstock_status state_refresh(struct state *state, struct kafka *kafka, struct penstock_error *error);
/* The same, but each record goes to `visit`, which applies those that the state is to keep. */
enum penstock_status state_refresh_through(struct state *state, struct kafka *kafka, kafka_visit_fn *visit, void *user,
                                           struct penstock_error *error);
/* Takes in one record that the caller read itself. */
void state_apply(struct state *state, const struct message *message);

/* The value is absent if the key has none. */
struct bytes state_get(const struct state *state, struct bytes key);
/* The next entry whose key begins with `prefix`, oldest first. Start with a NULL `previous`; NULL is the end. */
const struct state_entry *state_next(const struct state *state, const char *prefix, const struct state_entry *previous);
/* Whether so many keys begin with `prefix`. It counts them only if the state has that many keys in all. */
bool state_has_at_least(const struct state *state, const char *prefix, size_t least);
/* Writes, and waits for Kafka. An absent value deletes the key. It shows after the next refresh. */
enum penstock_status state_put(const struct state *state, struct kafka *kafka, struct bytes key, struct bytes value,
                               struct penstock_error *error);

/* ---- The parked topic. Once any worker has used it, all follow it, so that removing a key strands no job. ---- */

bool state_has_parked_topic(const struct state *state);
enum penstock_status state_put_parked_topic(const struct state *state, struct kafka *kafka,
                                            struct penstock_error *error);

/* ---- Pauses ---- */

enum state_pause_kind {
    STATE_PAUSE_ALL,
    STATE_PAUSE_TENANT,
    STATE_PAUSE_JOB,
    STATE_PAUSE_DEPENDENCY,
    STATE_PAUSE_SCHEDULE,
    STATE_PAUSE_KINDS
};

struct state_pause {
    enum state_pause_kind kind;
    struct bytes name;   /* Empty for STATE_PAUSE_ALL. */
    struct bytes detail; /* The writer's own, such as JSON that says who and why. */
    int64_t since_wall;
};

const char *state_pause_kind_name(enum state_pause_kind kind); /* all, tenant, job, dependency, schedule. */
/* Oldest first. The caller frees the array, which borrows from the entries. */
struct state_pause *state_pauses(const struct state *state, size_t *count);
/* Of their kinds and names. Never 0. */
uint64_t state_pauses_digest(const struct state *state);
bool state_is_paused(const struct state *state, enum state_pause_kind kind, struct bytes name);
/* An absent `detail` resumes. */
enum penstock_status state_put_pause(const struct state *state, struct kafka *kafka, enum state_pause_kind kind,
                                     struct bytes name, struct bytes detail, struct penstock_error *error);

/* ---- The Redis epoch whose count of spending is believed ---- */

/* The fleet's first, or 0. Under it Redis has lost nothing. */
uint64_t state_first_epoch(const struct state *state);
/* The last that a person vouched for, else the fleet's first, else 0. */
uint64_t state_trusted_epoch(const struct state *state);
enum penstock_status state_put_trusted_epoch(const struct state *state, struct kafka *kafka, uint64_t epoch,
                                             struct penstock_error *error);
/* Of rival writers, the first wins. */
enum penstock_status state_put_first_epoch(const struct state *state, struct kafka *kafka, uint64_t writer,
                                           uint64_t epoch, struct penstock_error *error);

#endif
