#include "core/park/parking.h"

#include "base/digest.h"
#include "core/dispatch/key_order.h"
#include "core/job/phase.h"
#include "core/read/partition.h"
#include "core/read/topic.h"

/* Of a fact, only where it is. */
struct fact_note {
    struct table_entry entry;
    struct list link;
    enum fact_kind kind;
    int64_t at, redrives;
};

struct parking *parking_new(void)
{
    struct parking *parking = xcalloc(1, sizeof *parking);
    lines_init(&parking->lines);
    list_init(&parking->all_facts);
    list_init(&parking->waiting);
    list_init(&parking->visitors);
    parking->known_mono = -NEVER;
    return parking;
}

void parking_free(struct parking *parking)
{
    LIST_EACH (link, &parking->all_facts)
        free(CONTAINER_OF(link, struct fact_note, link));
    table_free(&parking->facts);
    heap_free(&parking->timers);
    lines_free(&parking->lines);
    free(parking->fetches);
    free(parking);
}

/* ---- Lines ---- */

struct partition *parking_home_of(const struct core *core, const struct line *line)
{
    const struct table *table = &core->partitions->by_number;
    for (struct table_entry *entry = NULL; (entry = table_find(table, (uint64_t)line->partition, entry)) != NULL;) {
        struct partition *partition = CONTAINER_OF(entry, struct partition, by_number);
        if (bytes_equal(partition->topic->name, line->topic))
            return partition;
    }
    return NULL;
}

void parking_look_at(struct core *core, struct line *line)
{
    struct parking *parking = core->parking;
    if (line->visit != VISIT_NONE)
        return;
    if (line->count > 0) {
        heap_set(&parking->timers, &line->timer, core->now.mono);
        return;
    }
    heap_remove(&parking->timers, &line->timer);
    lines_drop(&parking->lines, line);
}

void parking_look_at_lines_of(struct core *core, uint64_t operation)
{
    for (struct line *line = NULL; (line = lines_next_with_first(&core->parking->lines, operation, line)) != NULL;)
        parking_look_at(core, line);
}

/* ---- What is read ---- */

static struct fact_note *find_fact(const struct parking *parking, enum fact_kind kind, uint64_t operation)
{
    for (struct table_entry *entry = NULL; (entry = table_find(&parking->facts, operation, entry)) != NULL;)
        if (CONTAINER_OF(entry, struct fact_note, entry)->kind == kind)
            return CONTAINER_OF(entry, struct fact_note, entry);
    return NULL;
}

int64_t parking_result_at(const struct parking *parking, uint64_t operation)
{
    const struct fact_note *note = find_fact(parking, FACT_RESULT, operation);
    return note != NULL ? note->at : -1;
}

static void hear_fact(struct core *core, struct fact *fact, const struct message *record)
{
    struct parking *parking = core->parking;
    uint64_t operation = operation_digest(fact->key);
    struct fact_note *note = find_fact(parking, fact->kind, operation);
    if (note != NULL) {
        table_remove(&parking->facts, &note->entry);
        list_remove(&note->link);
        free(note);
    }
    struct buf space = {0};
    if (record->value.data != NULL && fact_read_value(record->value, fact, &space)) {
        note = xmalloc(sizeof *note);
        *note = (struct fact_note){.kind = fact->kind, .at = record->offset, .redrives = fact->redrives};
        table_add(&parking->facts, &note->entry, operation);
        list_append(&parking->all_facts, &note->link);
        parking_look_at_lines_of(core, operation);
    }
    buf_free(&space);
}

void core_hear_parked(struct core *core, const struct message *record)
{
    struct fact fact;
    if (fact_read_key(record->key, &fact)) {
        hear_fact(core, &fact, record);
        return;
    }
    struct line *line = lines_apply(&core->parking->lines, record);
    if (line == NULL)
        return;
    /* A job that could not be parked waits in memory for the line to move. */
    struct partition *home = record->value.data == NULL ? parking_home_of(core, line) : NULL;
    struct job *first = home != NULL ? key_order_first(core, home, line->by_order.hash) : NULL;
    if (first != NULL && first->wait == WAIT_KEY)
        job_wake(core, first);
    if (record->value.data == NULL || line_slot(line, 0)->at == record->offset)
        parking_look_at(core, line);
}

void core_confirm_parked(struct core *core, int64_t end, int64_t known_mono)
{
    struct parking *parking = core->parking;
    parking->end = end;
    parking->known_mono = known_mono;
    /* Each has its own moment, so that they are decided in the order in which they came. */
    int64_t time_mono = core->now.mono - core->phases->counts[JOB_WAITING];
    LIST_EACH (link, &parking->waiting) {
        list_remove(link);
        job_set_timer(core, CONTAINER_OF(link, struct job, link), time_mono++);
    }
}

bool core_awaits_parked(const struct core *core)
{
    return !list_empty(&core->parking->waiting);
}

/* ---- Jobs ---- */

static struct job_place *place_new(struct job *job)
{
    const struct partition *home = job->position.partition;
    job->place = xmalloc(sizeof *job->place);
    *job->place = (struct job_place){.topic = home->topic->name, .partition = home->number, .job = job};
    return job->place;
}

void parking_give_place(struct job *job)
{
    struct job_place *place = place_new(job);
    uint64_t operation = operation_digest(job->input.key);
    place->at =
        (struct parked_place){job->input.order, job->position.offset,
                              parked_tag(operation, job->input.carried != NULL ? job->input.carried->entry : 0)};
    if (!job->input.ordered)
        place->at.order =
            digest_fast(place->topic, operation ^ (uint64_t)place->at.offset ^ (uint64_t)place->partition << 48);
}

void parking_give_visitors_place(struct core *core, struct job *job, const struct parked *parked,
                                 const struct fact *result)
{
    struct parking *parking = core->parking;
    struct job_place *place = place_new(job);
    place->at = parked->place;
    place->how = job->known.doubt.origin == DOUBT_BROUGHT ? PLACE_MARKED : PLACE_VISITING;
    job->input.ordered = (parked->traits & PARKED_ORDERED) != 0;
    if (result != NULL && memcmp(result->key, job->input.key, sizeof result->key) == 0) {
        place->result_redrives = result->redrives;
        place->result = result->outcome;
        place->output = bytes_copy(result->body);
    }
    list_append(&parking->visitors, &place->visitor);
    parking->visitors_bytes += job->input.size;
    lines_find(&parking->lines, place->at.order)->since_wall = job->input.since_wall;
}

static void end_visit(struct parking *parking, const struct job *job)
{
    parking->visits--;
    parking->visitors_bytes -= job->input.size;
}

void parking_leave(struct core *core, struct job *job)
{
    struct parking *parking = core->parking;
    struct line *line = lines_find(&parking->lines, job->place->at.order);
    if (job_is_visitor(job)) {
        list_remove(&job->place->visitor);
        line->visit = VISIT_NONE;
        if (MUTANT(give_away_the_room_of_a_visitor_that_is_leaving))
            end_visit(parking, job);
    }
    if (line != NULL && line->timer.place == 0)
        parking_look_at(core, line);
}

void parking_free_place(struct core *core, struct job *job)
{
    if (job_is_visitor(job) && !MUTANT(give_away_the_room_of_a_visitor_that_is_leaving))
        end_visit(core->parking, job);
    bytes_free(&job->place->output);
    free(job->place);
}

static enum line_standing standing_of(const struct parking *parking, const struct job *job, const struct line *line)
{
    if (!parking_is_read_for(parking, job->position.partition->handover.assigned_mono))
        return LINE_UNREAD;
    if (line == NULL || line->count == 0)
        return LINE_FREE;
    if (!job->known.touched && line_find_job(line, job->place->at) != NULL)
        return LINE_PARKED;
    return line_slot(line, 0)->offset < job->place->at.offset ? LINE_BEHIND : LINE_FREE;
}

void parking_add_to_view(const struct core *core, const struct job *job, struct view *view)
{
    const struct parking *parking = core->parking;
    const struct fact_note *result = find_fact(parking, FACT_RESULT, operation_digest(job->input.key));
    view->parked_end = parking->end;
    view->has_result = result != NULL && fact_is_about(result->redrives, &job->known.record);
    view->may_park = true;
    if (job_is_visitor(job) || job->position.partition == NULL)
        return;
    const struct line *line = lines_find(&parking->lines, job->place->at.order);
    view->line = standing_of(parking, job, line);
    view->may_park = (view->has_result && record_has_begun(&job->known.record)) ||
                     (parking->lines.slot_count < PARKED_JOBS_MAX &&
                      (line != NULL || parking->lines.by_order.count < PARKED_LINES_MAX));
}

void parking_await(struct core *core, struct job *job)
{
    list_append(&core->parking->waiting, &job->link);
}

void parking_divert_followers(struct core *core, const struct job *first)
{
    struct job *job = key_order_next(first);
    if (job == NULL || job->wait != WAIT_KEY || job->timer.place != 0 ||
        lines_find(&core->parking->lines, first->place->at.order) == NULL)
        return;
    for (; job != NULL; job = key_order_next(job))
        if (job->wait == WAIT_KEY)
            job_wake(core, job);
}
