/* entry_results.h: what the calls about dead letters and review items give back. */
#ifndef PENSTOCK_ENTRY_RESULTS_H
#define PENSTOCK_ENTRY_RESULTS_H

#include "model/attempt_log.h"
#include "model/message.h"
#include "model/record.h"
#include "ops/results.h"
#include "ops/stored/audit_record.h"

/* Which decisions about entries are someone's to make. */
enum authority {
    AUTHORITY_KAFKA,    /* Any: a command is run by someone who could write the decision without it. */
    AUTHORITY_OPERATOR, /* Any, within an approval's `by` and `not_by`. */
    AUTHORITY_APPROVER, /* Only approvals, within the same. */
    AUTHORITY_NONE
};

struct key_text {
    char text[2 * OPERATION_KEY_SIZE + 1];
};

struct entry_detail {
    struct message job;             /* Its key, value and headers. */
    struct decoded decoded;         /* Of the value. */
    struct bytes outputs, cause;    /* Of a run: what its earlier steps gave, and why it is being compensated. */
    struct bytes corrected, output; /* What the decision that won put in place of the value, or gave as the output. */
    struct attempt_log history;
    struct bytes trace;
    bool masked;     /* Some of that was. */
    bool has_record; /* Otherwise the next two are not known. */
    int64_t redrives, first_attempt_redis;
    const char *why;           /* A sentence. */
    bool actions[OPS_ACTIONS]; /* Those that ops_decide() would take as the entry stands. */
    const char *barred;        /* Why an approval is not this actor's to give, or NULL. */
};

struct entry_view {
    uint64_t name;
    enum own_topic queue;
    struct entry_order order;
    struct operation_name operation;
    const char *workflow;
    struct key_text idempotency_key; /* Empty unless the whole operation is known. */
    enum reason reason;
    bool unknown; /* It may have taken effect. */
    struct bytes error;
    int64_t attempts;
    int64_t at_wall, expires_wall; /* When it came to the queue, and the end of its time there. */
    struct bytes topic;            /* With the next three: where and when it was first written. */
    int64_t partition, offset, written_wall;
    uint64_t line;  /* Not 0: while it is open it holds its key back, */
    int64_t behind; /* and so many jobs. Only ops_show() counts them, and -1 is not known. */
    bool open;
    bool deciding;                       /* A decision has won but is unapplied. */
    int64_t winner;                      /* The offset of the decision that won, or -1. */
    const struct audit_record *decision; /* That one. A list does not look for it. */
    const struct entry_detail *detail;   /* NULL for OPS_BRIEF. */
};

struct entry_group {
    struct bytes job;
    enum reason reason;
    struct bytes error;     /* With numbers and ids folded to "#". */
    int64_t count, unknown; /* The second counts those that may have taken effect. */
    int64_t oldest_wall, newest_wall;
    uint64_t example;
    uint64_t cause; /* 0 for the other errors. */
};

/* The causes that are smaller than this many others are counted under "(other errors)". */
#define OPS_GROUPS_MAX 1000

struct entry_summary {
    enum own_topic queue;
    int64_t open;
    const char *seen;
    struct entry_group *groups; /* The largest first. */
    size_t group_count;
};

enum refusal_code {
    REFUSED_DECIDED, /* Someone was first. */
    REFUSED_MISSING,
    REFUSED_LATE, /* It is past its time limit. */
    REFUSED_UNSUITABLE,
    REFUSED_FORBIDDEN,  /* To this actor. */
    REFUSED_NOT_WAITING /* Only for an event. */
};

struct refusal {
    uint64_t entry;
    enum refusal_code code;
    const char *message;
    const struct audit_record *decision; /* The one that won, if any has. */
};

#define OPS_REFUSALS_MAX 20

struct decide_result {
    enum ops_action action;
    bool dry_run, cancelled;
    const char *seen, *through; /* As in a filter, these choose again just what was planned. The second may be NULL. */
    int64_t decided;            /* Or would be. */
    int64_t unknown;            /* Those of them that may have taken effect. */
    int64_t stopped_runs;       /* Workflow runs that a discard leaves stopped. */
    int64_t unapplied;          /* Entries that match, and whose earlier decision is not applied yet. */
    int64_t finished;           /* Earlier decisions that are now applied. */
    const char *unfinished;     /* Why some of those could not be. */
    int64_t refused;
    struct refusal refusals[OPS_REFUSALS_MAX]; /* The first few. */
    size_t refusal_count;
};

struct event_result {
    bool accepted;
    int64_t kept_until_wall; /* Not 0: it came early, and has no entry yet. */
    uint64_t entry;          /* These two if it was accepted, */
    struct bytes step;
    struct refusal refusal; /* and this if not. */
};

struct trim_result {
    bool dry_run;
    int64_t dead, review;
};

struct erase_result {
    bool dry_run, cancelled;
    int64_t open, closed;       /* Those that were chosen. */
    int64_t unknown;            /* The open ones that may have taken effect. */
    int64_t stopped_runs;       /* Workflow runs that closing them leaves stopped. */
    int64_t others_closed;      /* Closed entries that go with them: those of the same jobs, and all earlier ones. */
    int64_t rewritten;          /* Earlier open entries, which are written again. */
    int64_t overtaken;          /* Open ones that someone else decided meanwhile, so that they may run. */
    struct sentences absent;    /* The names that were given, and that no record has. */
    struct sentences unreached; /* The copies that stay. */
};

struct audit_line {
    struct audit_record record;
    int64_t offset;
    bool lost; /* Another decision about its entry came first, so this one changed nothing. */
};

struct audit_page {
    struct audit_line *items;
    size_t count;
};

#endif
