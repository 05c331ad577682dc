#include "ops/jobs/fact_duties.h"

#include "base/clock.h"
#include "model/parked.h"
#include "ops/entries/search.h"
#include "ops/index/open_set.h"
#include "ops/jobs/cancel.h"
#include "ops/jobs/fact_sweeper.h"

#define APPLIED_MAX 200     /* Facts that are applied in one round. */
#define SWEPT_MAX 2000      /* Facts of each topic whose jobs are looked up in Redis in one round. */
#define NO_ENTRY_MS 3600000 /* A block whose entry cannot be found for so long has nobody to lift it. */

struct fact_duties {
    struct state *parked; /* Without jobs and bodies. NULL until the fleet has that topic. */
    struct kafka_cursor cursor;
    int64_t swept[2]; /* In the state and the parked topic: the offset that the sweep has come to. */
    struct fact_sweeper sweeper;
};

struct planned {
    struct fact fact; /* Without its body. */
    int64_t offset;
};

struct facts {
    struct planned *items;
    size_t count;
};

/* What one round is to do. The facts are results. */
struct round {
    struct ops *ops;
    struct marks open; /* The wish() of each fact that an open entry could take. */
    struct facts to_apply, to_sweep, to_delete;
};

struct fact_duties *fact_duties_new(void)
{
    return xcalloc(1, sizeof(struct fact_duties));
}

void fact_duties_free(struct fact_duties *duties)
{
    state_free(duties->parked);
    kafka_cursor_free(&duties->cursor);
    fact_sweeper_clear(&duties->sweeper);
    free(duties);
}

/* ---- Planning, while the open set is held ---- */

/* A digest of a kind of fact and the operation that it is about. Two may be equal by chance, which costs a search. */
static uint64_t wish(enum fact_kind kind, uint32_t type, uint32_t tenant, uint32_t id)
{
    return (((uint64_t)tenant << 32 | id) ^ type * UINT64_C(0x9e3779b97f4a7c15)) * FACT_KINDS + kind + 1;
}

static bool is_wished_for(const struct round *round, const struct fact *fact)
{
    uint32_t tenant = row_digest(fact->tenant), id = row_digest(fact->id);
    const struct workflow_policy *workflow =
        fact->kind == FACT_CANCEL ? policy_workflow(&round->ops->config->policy, fact->job) : NULL;
    for (const struct type_policy *step = workflow != NULL ? workflow->first : NULL; step != NULL; step = step->next)
        if (marks_get(&round->open, wish(fact->kind, row_digest(bytes_of(step->name)), tenant, id)) != 0)
            return true;
    return marks_get(&round->open, wish(fact->kind, row_digest(fact->job), tenant, id)) != 0;
}

static void note_open_entries(struct round *round)
{
    const struct rows *rows = open_set_rows(round->ops);
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        if (row->stage != STAGE_OPEN || row->reason == REASON_CONFLICT || row->reason == REASON_INVALID)
            continue;
        enum fact_kind kind = row->reason == REASON_EVENT ? FACT_EVENT : FACT_RESULT;
        marks_set(&round->open, wish(kind, row->type, row->tenant, row->id), 1);
        if (!row->unknown)
            marks_set(&round->open, wish(FACT_CANCEL, row->type, row->tenant, row->id), 1);
    }
}

static void keep(struct round *round, struct facts *list, struct fact fact, int64_t offset)
{
    struct arena *arena = round->ops->results;
    struct bytes *texts[] = {&fact.job, &fact.tenant, &fact.id, &fact.by};
    fact.body = (struct bytes){0};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = results_copy(arena, *texts[i]);
    *RESULTS_APPEND(arena, list->items, list->count) = (struct planned){fact, offset};
}

static void plan(struct round *round, const struct state *state, int64_t *swept)
{
    struct buf space = {0};
    struct fact fact;
    size_t sweeps = 0;
    int64_t now_wall = clock_wall_ms();
    bool noted = false;
    for (const struct state_entry *entry = NULL; (entry = state_next(state, "", entry)) != NULL;) {
        if (!fact_read_key(entry->key, &fact) || !fact_read_value(entry->value, &fact, &space))
            continue;
        if (!noted)
            note_open_entries(round);
        noted = true;
        if (is_wished_for(round, &fact)) {
            if (round->to_apply.count < APPLIED_MAX)
                keep(round, &round->to_apply, fact, entry->offset);
        } else if (now_wall >= fact.until_wall) {
            keep(round, &round->to_delete, fact, entry->offset);
        } else if (fact.kind != FACT_EVENT && entry->offset >= *swept && sweeps < SWEPT_MAX) {
            keep(round, &round->to_sweep, fact, entry->offset);
            *swept = entry->offset + 1;
            sweeps++;
        }
    }
    *swept = sweeps < SWEPT_MAX ? 0 : *swept;
    buf_free(&space);
}

/* ---- Applying ---- */

struct first_entry {
    struct entry_name name;
    int64_t at_wall, redrives;
    bool found;
};

static bool note_entry(const struct entry *entry, void *user)
{
    struct record record;
    if (entry_is_stray(entry) || !record_unpack(entry->envelope.record, &record))
        return true;
    *(struct first_entry *)user =
        (struct first_entry){entry_name(entry->envelope.entry), entry->at_wall, record.redrives, true};
    return false;
}

/* Gives a result or an event to the job's review item. *found is also set if the job is dead, since the fact is then
 * of no more use either. */
static enum penstock_status apply_to_review(struct ops *ops, const struct fact *fact, struct ops_actor actor,
                                            bool *found, struct penstock_error *error)
{
    struct ops_request request = {.filter = {TOPIC_REVIEW, .job = fact->job, .tenant = fact->tenant, .id = fact->id},
                                  .action = fact->outcome == PENSTOCK_DONE ? OPS_DONE : OPS_REJECTED,
                                  .actor = actor};
    struct first_entry entry = {0};
    enum penstock_status status =
        search_run(ops, (struct search){&request.filter, false, note_entry, &entry, 0}, error);
    bool in_review = entry.found;
    request.filter.queue = TOPIC_DEAD;
    if (status == PENSTOCK_OK && !in_review)
        status = search_run(ops, (struct search){&request.filter, false, note_entry, &entry, 0}, error);
    *found = entry.found;
    if (status != PENSTOCK_OK || !in_review)
        return status;
    if (fact->kind == FACT_EVENT)
        return entry.at_wall > fact->until_wall ? PENSTOCK_OK
                                                : ops_event(ops, fact->job, fact->job, fact->tenant, fact->id,
                                                            fact->body, actor, &(struct event_result){0}, error);
    if (fact->redrives != ANY_REDRIVES && fact->redrives != entry.redrives)
        return PENSTOCK_OK;
    request.filter = (struct ops_filter){TOPIC_REVIEW, .entries = &(const char *){entry.name.text}, .entry_count = 1};
    request.output = request.action == OPS_DONE && fact->body.size > 0 ? fact->body : (struct bytes){0};
    return ops_decide(ops, &request, &(struct decide_result){0}, error);
}

struct fetch {
    struct arena *arena;
    struct bytes body;
    bool found;
};

static bool take_body(void *user, int32_t partition, const struct message *record)
{
    (void)partition;
    struct fetch *fetch = user;
    struct bytes body = record->value;
    fact_take_head(&body);
    fetch->body = results_copy(fetch->arena, body.size > 0 ? body : bytes_of(""));
    fetch->found = true;
    return false;
}

/* A record that is gone was replaced by a later one, which the next round will see. */
static enum penstock_status apply_with_body(struct ops *ops, struct planned planned, struct ops_actor actor, bool *used,
                                            struct penstock_error *error)
{
    struct fetch fetch = {.arena = ops->results};
    enum penstock_status status = kafka_read(ops->kafka, ops_topic(ops, TOPIC_PARKED), 0, planned.offset,
                                             planned.offset + 1, take_body, &fetch, error);
    planned.fact.body = fetch.body;
    return status != PENSTOCK_OK || !fetch.found ? status : apply_to_review(ops, &planned.fact, actor, used, error);
}

static enum penstock_status apply(struct round *round, const struct planned *planned, struct penstock_error *error)
{
    const struct fact *fact = &planned->fact;
    static const char *const notes[FACT_KINDS] = {"cancelled earlier", "the result that was posted", "it came early"};
    const struct ops_actor actor = {fact->by.data, notes[fact->kind], AUTHORITY_KAFKA};
    bool used = false;
    enum penstock_status status = fact->kind == FACT_CANCEL
                                      ? cancel_entries(round->ops, fact, actor, error)
                                      : apply_with_body(round->ops, *planned, actor, &used, error);
    bool too_old = status != PENSTOCK_EFAILED && clock_wall_ms() >= fact->until_wall;
    if (too_old || (status == PENSTOCK_OK && used))
        keep(round, &round->to_delete, *fact, 0);
    return status == PENSTOCK_ECONFIG ? PENSTOCK_OK : status; /* Its step is another configuration's. */
}

static void sweep(struct fact_duties *duties, struct round *round)
{
    for (size_t i = 0; i < round->to_sweep.count; i++) {
        const struct fact *fact = &round->to_sweep.items[i].fact;
        enum fact_use use = fact_sweep(&duties->sweeper, round->ops, fact);
        if (use == FACT_USE_NOT_KNOWN)
            return; /* The worker says so when Redis is away. */
        if (use == FACT_SPENT)
            keep(round, &round->to_delete, *fact, 0);
    }
}

/* ---- Blocks ---- */

static enum penstock_status lift_blocks(struct ops *ops, const struct state *parked, struct penstock_error *error)
{
    struct numbers names = {0};
    struct parked block;
    for (const struct state_entry *entry = NULL; (entry = state_next(parked, PARKED_BLOCK_PREFIX, entry)) != NULL;)
        numbers_add(&names, parked_read_key(entry->key, &block) ? (int64_t)block.place.tag : 0);
    struct row *rows = xcalloc(names.count + 1, sizeof *rows), *row = rows;
    enum penstock_status status =
        names.count > 0 ? open_set_find(ops, AS_LAST_READ, names.items, names.count, rows, error) : PENSTOCK_OK;
    for (const struct state_entry *entry = NULL;
         status == PENSTOCK_OK && (entry = state_next(parked, PARKED_BLOCK_PREFIX, entry)) != NULL; row++)
        if (row->stage == STAGE_CLOSED ||
            (row->stage == STAGE_NONE && clock_wall_ms() - entry->written_wall > NO_ENTRY_MS))
            status = kafka_send(ops->kafka, ops_topic(ops, TOPIC_PARKED), 0, &(struct message){.key = entry->key}, NULL,
                                error);
    free(rows);
    numbers_free(&names);
    return status;
}

/* ---- A round ---- */

/* The bodies could come to gigabytes, so each is fetched when it is used. */
static bool take_head(void *user, int32_t partition, const struct message *record)
{
    (void)partition;
    struct message head = *record;
    struct bytes value = record->value;
    if (value.size > 0)
        head.value.size = fact_take_head(&value).size;
    state_apply(user, &head);
    return true;
}

static enum penstock_status plan_round(struct fact_duties *duties, struct round *round, struct penstock_error *error)
{
    struct ops *ops = round->ops;
    enum penstock_status status = duties->parked != NULL ? kafka_scan(ops->kafka, ops_topic(ops, TOPIC_PARKED),
                                                                      &duties->cursor, take_head, duties->parked, error)
                                                         : PENSTOCK_OK;
    if (status == PENSTOCK_OK)
        status = open_set_hold(ops, AS_LAST_READ, error);
    if (status != PENSTOCK_OK)
        return status;
    if (duties->parked == NULL && state_has_parked_topic(open_set_state(ops))) {
        duties->parked = state_new(ops_topic(ops, TOPIC_PARKED));
        state_leave_out(duties->parked, PARKED_JOB_PREFIX);
    }
    plan(round, open_set_state(ops), &duties->swept[0]);
    if (duties->parked != NULL)
        plan(round, duties->parked, &duties->swept[1]);
    open_set_release(ops);
    marks_free(&round->open);
    return PENSTOCK_OK;
}

enum penstock_status fact_duties_do(struct fact_duties *duties, struct ops *ops, struct penstock_error *error)
{
    struct round round = {.ops = ops};
    enum penstock_status status = plan_round(duties, &round, error);
    if (status == PENSTOCK_OK && duties->parked != NULL)
        status = lift_blocks(ops, duties->parked, error);
    for (size_t i = 0; i < round.to_apply.count && status == PENSTOCK_OK; i++)
        status = apply(&round, &round.to_apply.items[i], error);
    sweep(duties, &round);
    for (size_t i = 0; i < round.to_delete.count && status == PENSTOCK_OK; i++)
        status = fact_send_deletion(ops, &round.to_delete.items[i].fact, error);
    return ops_flush(ops, status, error);
}
