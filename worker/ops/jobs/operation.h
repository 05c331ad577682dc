/* operation.h: one operation or run as a person names it, and what Redis and the facts have of it. */
#ifndef PENSTOCK_OPERATION_H
#define PENSTOCK_OPERATION_H

#include "model/fact.h"
#include "ops/handle.h"

struct operation {
    const struct type_policy *type; /* A run's first step. */
    bool is_run;
    struct bytes tenant, id; /* As a worker would spell them. */
};

/* Checks the tenant and the id that a person gave, and spells them as a worker would. They may then borrow from the
 * two spaces. */
enum penstock_status operation_spell(struct operation *operation, struct buf *tenant_space, struct buf *id_space,
                                     struct penstock_error *error);
/* `name` is a job type's or a workflow's, and an absent tenant is "default". *out is a result. */
enum penstock_status operation_find(struct ops *ops, struct bytes name, struct bytes tenant, struct bytes id,
                                    struct operation *out, struct penstock_error *error);

/* What it was named by: its workflow's title for a run, and otherwise its type's. */
const char *operation_title(const struct operation *operation);
/* Refuses a tenant that no such job can have, or the lack of one. `given` is absent if none was named. */
enum penstock_status operation_check_tenant(const struct operation *operation, struct bytes given,
                                            struct penstock_error *error);

/* Each step of a run, without its compensations. An operation that is not a run has its type as its one step. */
#define EACH_STEP(step, operation)                                                                                     \
    for (const struct type_policy *(step) = (operation)->type; (step) != NULL;                                         \
         (step) = (operation)->is_run ? (step)->next : NULL)

/* *out borrows from *stored, which lasts until the next question to Redis. A damaged record is a failure. */
enum penstock_status operation_read(struct ops *ops, const struct operation *operation, const struct type_policy *step,
                                    struct store_record *stored, struct record *out, struct penstock_error *error);

/* Whether Redis would have a record of any attempt at this type within its `keep`. The state must have been read. */
bool operation_is_remembered(const struct ops *ops, const struct type_policy *step, const struct store_clock *clock);

/* A fact about it, with its kind, key and names. */
struct fact operation_fact(const struct ops *ops, const struct operation *operation, enum fact_kind kind);

/* Writes it, and waits for Kafka. */
enum penstock_status fact_publish(struct ops *ops, const struct fact *fact, struct penstock_error *error);
/* Does not wait: the caller flushes. */
enum penstock_status fact_send_deletion(struct ops *ops, const struct fact *fact, struct penstock_error *error);
/* Fails if the parked topic has as many facts as it may. */
enum penstock_status facts_check_room(struct ops *ops, struct penstock_error *error);

#endif
