/* audit.h: the audit topic, and the ledger that is read from it: which decision won for each entry, and whether it
 * has been applied. The topic has one partition, so every reader agrees on which came first. */
#ifndef PENSTOCK_AUDIT_H
#define PENSTOCK_AUDIT_H

#include "base/list.h"
#include "base/table.h"
#include "ops/entry.h"
#include "ops/marks.h"

#define AUDIT_FORMAT 1

/* A record with who, when, what and why. `entry` is NULL unless it is about one. */
json_t *audit_new(const char *action, const struct entry *entry, struct ops_actor actor, int64_t now);
enum penstock_status audit_check_actor(struct ops_actor actor, struct penstock_error *error);
/* As kafka_send(). */
enum penstock_status audit_send(struct ops *ops, const json_t *record, int64_t *offset, struct penstock_error *error);
/* Sends and waits, and frees the record. */
enum penstock_status audit_publish(struct ops *ops, json_t *record, struct penstock_error *error);
/* Sends the mark that closes an entry. `trouble` is NULL unless there was nothing left to apply it to. */
enum penstock_status audit_send_applied(struct ops *ops, uint64_t entry, const char *trouble,
                                        struct penstock_error *error);

/* The low bits of an entry's word. Above them is the winning decision's offset; until there is one, they are free. */
enum { MARK_DECIDED = 1, MARK_CLOSED = 2, MARK_SEEN = 4, MARK_BITS = 3 };

/* A decision that has won and is not known to be applied. */
struct unapplied {
    struct table_entry by_name; /* Its hash is the entry's name. */
    struct list link;
    int64_t time;
    struct bytes record;
    enum { UNAPPLIED_NEW, UNAPPLIED_FAILED, UNAPPLIED_WRITTEN } stage; /* Of what follows from it, in this process. */
};

struct ledger {
    struct marks marks;
    struct table unapplied_by_name;
    struct list unapplied;
    struct kafka_cursor cursor;
    struct buf scratch;
    uint64_t changes;
};

void ledger_init(struct ledger *ledger);
void ledger_free(struct ledger *ledger);
/* Reads what was written since the last time, with one of the handle's clients. */
enum penstock_status ledger_refresh(struct ledger *ledger, struct ops *ops, struct kafka *kafka,
                                    struct penstock_error *error);
void ledger_take(struct ledger *ledger, const struct message *message);
/* The offset of the decision that won, or -1. */
int64_t ledger_winner(const struct ledger *ledger, uint64_t entry);
/* Sets `object`'s "decision" to that record, if there is one. Not during a scan. */
enum penstock_status ledger_add_decision(const struct ledger *ledger, struct ops *ops, uint64_t entry, json_t *object,
                                         struct penstock_error *error);
struct unapplied *ledger_unapplied(const struct ledger *ledger, uint64_t entry);
/* For a mark that was just written, without waiting to read it. */
void ledger_close(struct ledger *ledger, uint64_t entry);

#endif
