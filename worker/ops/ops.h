/* ops.h: what an operator can see and do. The commands, the JSON API and the console all go through here.
 *
 * Every call blocks on Kafka or Redis, some for seconds, so never call from the thread that runs jobs. A handle is for
 * one thread at a time and connects when first needed; any number may be in use at once, in any number of processes.
 * None of this needs a running worker.
 *
 * On success the caller owns *out. PENSTOCK_ECONFIG means that the request was wrong (HTTP's 400), and PENSTOCK_EFAILED
 * that a server failed (503). In results, times are RFC 3339, and a field that does not apply is left out. Users' text
 * is not escaped: whoever shows it must. Where a text NAME is not UTF-8, NAME is lossy and NAME_hex is exact. */
#ifndef PENSTOCK_OPS_H
#define PENSTOCK_OPS_H

#include <jansson.h>

#include "core/policy.h"

struct config;
struct ops;

/* The configuration must outlive the handle. */
struct ops *ops_new(const struct config *config);
void ops_free(struct ops *ops);
/* Later calls go by this reloaded configuration, which need only outlive them. */
void ops_use_config(struct ops *ops, const struct config *config);
/* From any thread: the call in progress fails soon, and so does every later one that needs Kafka. */
void ops_interrupt(struct ops *ops);

/* Who acts, and why; both go to the audit topic. `note` may be NULL. */
struct ops_actor {
    const char *name, *note;
};
#define OPS_NOTE_MAX 1024

/* ---- Dead letters and review items: "entries" ---- */

/* All that is given must hold. Starts as {0} but for the queue. */
struct ops_filter {
    enum own_topic queue;       /* TOPIC_DEAD or TOPIC_REVIEW. */
    const char *const *entries; /* Their names, of 16 hex digits. None means any. */
    size_t entry_count;
    struct bytes job, tenant, id, reason; /* `job` may name a workflow. */
    struct bytes error;                   /* A part of the error, as it is or as the summary folds it. */
    int64_t since, until;                 /* When it came to the queue: since <= time < until. 0 is no bound. */
    int64_t limit;                        /* At most this many; 0 is all. The summary ignores it. */
};

/* {queue, open, groups: [{job, reason, error, count, unknown, oldest, newest, example}]}, the largest group first.
 * Numbers and ids in `error` are folded to "#"; `unknown` counts those that may have taken effect; `example` names an
 * entry. Past OPS_GROUPS_MAX groups, further errors are counted under "(other errors)". */
#define OPS_GROUPS_MAX 1000
enum penstock_status ops_summary(struct ops *ops, const struct ops_filter *filter, json_t **out,
                                 struct penstock_error *error);

enum ops_detail {
    /* {entry, queue, job, workflow, tenant, id, reason, applied: "no" or "unknown", error, attempts, at, expires,
     * idempotency_key, topic, partition, offset, timestamp, deciding: true once a decision has won but is unapplied} */
    OPS_BRIEF,
    /* Also {key, value, headers: [{name, value}], masked: true if anything was, redrives, first_attempt,
     * why: a sentence, actions: [the names of those that ops_decide() would take as the entry stands]} */
    OPS_FULL,
    OPS_UNMASKED /* The same with nothing masked. Only for those who could read the topic anyway. */
};

/* Calls `each` for every open entry, once, in log order within each partition, until it returns false. It borrows. */
enum penstock_status ops_list(struct ops *ops, const struct ops_filter *filter, enum ops_detail detail,
                              bool (*each)(json_t *entry, void *user), void *user, struct penstock_error *error);
/* One entry, open or closed, with {open, decision: the audit record that won}. *out is NULL if there is none. */
enum penstock_status ops_show(struct ops *ops, enum own_topic queue, const char *entry, enum ops_detail detail,
                              json_t **out, struct penstock_error *error);

enum ops_action {
    OPS_REDRIVE, /* These two are for dead letters, */
    OPS_DISCARD,
    OPS_DONE, /* and these for review. */
    OPS_RETRY,
    OPS_REJECTED,
    OPS_RECHECK,
    OPS_APPROVED,
    OPS_ACTIONS
};
/* "redrive", "discard", "done", "retry", "rejected", "recheck", "approved". */
const char *ops_action_name(enum ops_action action);
/* OPS_ACTIONS if there is none. */
enum ops_action ops_action_named(const char *name);

struct ops_request {
    struct ops_filter filter;
    enum ops_action action;
    struct ops_actor actor;
    struct bytes payload, id, tenant; /* Corrections, for redrive and retry. A payload or id needs one named entry. */
    struct bytes output;              /* For done, with one named entry: what later steps and `results` get. */
    bool dry_run;
    double rate; /* Entries a second; 0 is no limit. */
    /* Both are optional. `confirm` is shown the dry run's result before anything changes, if anything would; entries
     * that arrive after that are left alone. False from either stops cleanly, and the request can be made again. */
    bool (*confirm)(json_t *plan, void *user);
    bool (*progress)(int64_t done, int64_t total, void *user);
    void *user;
};

/* Of two decisions about one entry, the first in the audit topic wins. Also finishes any that were interrupted.
 * {action, dry_run, decided: how many were (or would be), unknown: those of them that may have taken effect,
 *  stopped_runs: workflow runs that a discard leaves stopped, finished: earlier decisions now applied,
 *  unfinished: why some could not be, cancelled, refused: a count,
 *  refusals: [{entry, code, message, decision}] for the first OPS_REFUSALS_MAX}
 * `code` is "decided" (someone was first; see `decision`), "missing", "late" (past its time limit) or "unsuitable". */
#define OPS_REFUSALS_MAX 20
enum penstock_status ops_decide(struct ops *ops, const struct ops_request *request, json_t **out,
                                struct penstock_error *error);

/* Deletes the closed entries at the start of each partition of dead and review: {dry_run, dead: N, review: N}. */
enum penstock_status ops_trim(struct ops *ops, struct ops_actor actor, bool dry_run, json_t **out,
                              struct penstock_error *error);
/* An array of the latest `count` audit records (at most 1000), newest first, without the "applied" marks. */
enum penstock_status ops_audit(struct ops *ops, size_t count, json_t **out, struct penstock_error *error);

/* ---- Operations and workflow runs. An absent tenant is "default". ---- */

/* Gives an outside event to the step at which a run waits; `step` may be absent. The body becomes the step's output.
 * {accepted: true, entry, step}, or {accepted: false, code: "not-waiting" or "late", message}. */
enum penstock_status ops_event(struct ops *ops, struct bytes workflow, struct bytes step, struct bytes tenant,
                               struct bytes id, struct bytes body, struct ops_actor actor, json_t **out,
                               struct penstock_error *error);

/* For a job type: {job, tenant, id, idempotency_key, state, summary: a sentence, next: advice, reason, unknown,
 *   attempts, redrives, error, first_attempt, due, held: [sentences], entries: [brief entries, each with `open`],
 *   decisions: [audit records]}. `state` is none, running, waiting, done, rejected, dropped, dead or review.
 * For a workflow: {workflow, tenant, id, state, summary, next, steps: [the above, with `compensation` if it is one]}.
 *   Its `state` is none, running, waiting, stopped, compensating, done or rejected.
 * Either has `redis_error` if Redis could not be asked, and then says what Kafka knows. */
enum penstock_status ops_explain(struct ops *ops, struct bytes name, struct bytes tenant, struct bytes id, json_t **out,
                                 struct penstock_error *error);

/* ---- The fleet ---- */

/* Summed over the workers that reported in the last few seconds. Counters start again when a worker does.
 * It fails only if neither server answers; otherwise `redis_error` or `kafka_error` says which part is missing.
 * {name, time, spend_unknown, budget_tokens, slots, running, buffer_jobs, buffer_bytes,
 *  workers: [{id, host, pid, version, started, leader, slots, running, buffer_jobs, buffer_bytes, report_age_seconds}],
 *  lanes: [{job, tenant, jobs, running, behind, age_seconds, held: what holds the oldest held job, why: in words}],
 *    the oldest first; jobs not yet read have no tenant,
 *  types: [{job, endings: {done: N, ...}, attempts: {done: N, ...}, good, bad, queue_wait: [N, ...]}],
 *    where queue_wait has a count for each of histogram_bounds_ms and one for the rest,
 *  dependencies: [{name, running, limit, breaker: closed, half-open or open (the worst), tenants_open, tokens_left,
 *    cost_left}],
 *  topics: [{name, lag, lost}], pauses: [{kind, name, by, at, note}],
 *  entries: [{queue, job, count, oldest}], advice: [sentences, the most urgent first]} */
enum penstock_status ops_status(struct ops *ops, json_t **out, struct penstock_error *error);

/* For producers that shed load; it asks only Redis. Jobs that wait out a backoff do not count.
 * {workers, unread_age_seconds: of jobs whose tenant is not known yet, tenants: [{tenant, age_seconds, jobs}]} */
enum penstock_status ops_ages(struct ops *ops, json_t **out, struct penstock_error *error);
/* How long the oldest job ahead of a new one has waited, for a job type or workflow and a tenant (absent: any).
 * With no worker running, it is the age of the oldest uncommitted record in the type's topic. */
enum penstock_status ops_age(struct ops *ops, struct bytes name, struct bytes tenant, int64_t *age_ms,
                             struct penstock_error *error);

/* `kind` is "all" (no name), "tenant", "job" (or a workflow), "dependency" or "schedule". Each pause is lifted on its
 * own: resuming "all" leaves a tenant's in place. {changed, pauses: [{kind, name}] as they now stand}. */
enum penstock_status ops_pause(struct ops *ops, bool paused, const char *kind, struct bytes name,
                               struct ops_actor actor, json_t **out, struct penstock_error *error);
/* Takes what Redis now says was spent as true, so that work with a `cost` limit goes on after Redis lost data. */
enum penstock_status ops_trust_spend(struct ops *ops, struct ops_actor actor, struct penstock_error *error);

#endif
