#include "core/park/visits.h"

#include "core/dispatch/key_order.h"
#include "core/job/cancellations.h"
#include "core/job/phase.h"
#include "core/read/admit.h"
#include "core/read/bookmark.h"
#include "core/read/buffer.h"

#define BUFFER_SHARE 8 /* Visitors may hold an eighth of what the buffer does. */
#define AGAIN_MS 200
#define STAY_MS 2000 /* A visitor that has not started by then gives way, if others are due. */

static void look_again(struct core *core, struct line *line, int64_t time_mono)
{
    heap_set(&core->parking->timers, &line->timer, max64(time_mono, core->now.mono + 1));
}

static bool holds_too_many_bytes(const struct core *core)
{
    return core->parking->visitors_bytes > core->buffer->capacity / BUFFER_SHARE;
}

static bool is_full(const struct core *core)
{
    const struct parking *parking = core->parking;
    return parking->visits > core->policy->buffer_jobs / BUFFER_SHARE || holds_too_many_bytes(core);
}

/* ---- Which is due ---- */

static int64_t result_for(const struct parking *parking, const struct slot *slot)
{
    return slot->traits & PARKED_BEGUN ? parking_result_at(parking, slot->name) : -1;
}

/* A result is brought only once, since it may be about another redrive. */
static bool has_news(const struct core *core, const struct line *line, const struct slot *slot)
{
    return (result_for(core->parking, slot) >= 0 && result_for(core->parking, slot) != line->result_brought) ||
           (!(slot->traits & PARKED_CANCELLED) && cancellations_may_have(core->cancellations, slot->name));
}

/* Jobs are parked side by side, so an earlier one of the key may still be in memory, or after a crash in its home.
 * Not so before a pending job, whose permits a copy of an earlier one might be waiting for. */
static bool has_earlier_job(struct core *core, struct partition *home, const struct line *line, const struct slot *slot)
{
    if ((slot->traits & (PARKED_ORDERED | PARKED_PENDING)) != PARKED_ORDERED || MUTANT(visit_ahead_of_an_unparked_job))
        return false;
    const struct job *first = key_order_first(core, home, line->by_order.hash);
    if (first != NULL && first->position.offset <= slot->offset)
        return true;
    struct job_type *type = job_type_named(core, line->type);
    struct bookmark *bookmark;
    const struct cursor *cursor = cursor_reading(home, lane_get(core, type, line->tenant), &bookmark);
    bool log_is_shorter = home->log_end >= 0 && home->log_end <= slot->offset && cursor_next(cursor) >= home->log_end;
    return cursor_next(cursor) <= slot->offset && !log_is_shorter;
}

/* Returns false if it is due, and there is no room for it. */
static bool look(struct core *core, struct line *line)
{
    struct parking *parking = core->parking;
    const struct slot *slot = line_slot(line, 0);
    struct partition *home = slot->traits & PARKED_BLOCK ? NULL : parking_home_of(core, line);
    int64_t wake_mono = has_news(core, line, slot) ? 0 : mono_from_wall(&core->now, slot_wake_wall(slot));
    if (home == NULL || core->stopping) {
        heap_remove(&parking->timers, &line->timer);
    } else if (slot->wake_s != 0 && wake_mono > core->now.mono) {
        look_again(core, line, wake_mono);
    } else if (!parking_is_read_for(parking, home->handover.assigned_mono) ||
               partition_tenure(home, core->now.mono) != TENURE_HELD || has_earlier_job(core, home, line, slot)) {
        look_again(core, line, core->now.mono + AGAIN_MS);
    } else if (is_full(core)) {
        return false;
    } else {
        heap_remove(&parking->timers, &line->timer);
        line->visit = VISIT_FETCHING;
        parking->visits++;
        parking->fetches =
            xgrow(parking->fetches, parking->fetch_count, &parking->fetch_capacity, sizeof(struct fetch));
        parking->fetches[parking->fetch_count++] =
            (struct fetch){line->by_order.hash, slot->at, result_for(parking, slot)};
    }
    return true;
}

static void make_room(struct core *core)
{
    struct parking *parking = core->parking;
    if (core->now.mono < parking->evict_mono)
        return;
    parking->evict_mono = core->now.mono + AGAIN_MS;
    LIST_EACH (link, &parking->visitors) {
        struct job *job = CONTAINER_OF(link, struct job_place, visitor)->job;
        if (job_is_idle(job) && !job->outbox.filled && core->now.mono >= job->input.admitted_mono + STAY_MS) {
            job->position.eviction = EVICTION_BRIEF;
            job_wake(core, job);
        }
    }
}

void visits_advance(struct core *core)
{
    struct parking *parking = core->parking;
    if (parking->assigned) {
        parking->assigned = false;
        LIST_EACH (link, &parking->lines.all) {
            CONTAINER_OF(link, struct line, link)->result_brought = -1;
            parking_look_at(core, CONTAINER_OF(link, struct line, link));
        }
    }
    while (heap_first_key(&parking->timers) <= core->now.mono) {
        if (!look(core, CONTAINER_OF(heap_first(&parking->timers), struct line, timer))) {
            make_room(core);
            core_wake_by(core, core->now.mono + AGAIN_MS);
            return;
        }
    }
    core_wake_by(core, heap_first_key(&parking->timers));
}

bool visits_next_effect(struct parking *parking, struct effect *out)
{
    if (parking->fetch_count == 0)
        return false;
    *out = (struct effect){EFFECT_FETCH, .fetch = parking->fetches[--parking->fetch_count]};
    return true;
}

/* ---- Its arrival ---- */

static bool admit_first(struct core *core, struct line *line, struct fetch fetch, const struct parked *parked,
                        const struct message *job, const struct message *result)
{
    struct partition *home = parking_home_of(core, line);
    if (job == NULL || (fetch.result_at >= 0 && result == NULL) || home == NULL || core->stopping || line->count == 0 ||
        line_slot(line, 0)->at != fetch.job_at || !parking_is_read_for(core->parking, home->handover.assigned_mono) ||
        holds_too_many_bytes(core))
        return false;
    struct arrival arrival;
    arrival_read(core, topic_get(core->topics, core->types, bytes_of(core->policy->topics[TOPIC_READY])), job,
                 &arrival);
    if (arrival.fate == ARRIVAL_UNDECIDED)
        return false;
    arrival_find_id(core, home, &arrival);

    struct fact fact;
    struct buf space = {0};
    bool has_result =
        result != NULL && fact_read_key(result->key, &fact) && fact_read_value(result->value, &fact, &space);
    line->visit = VISIT_ADMITTED;
    line->result_brought = fetch.result_at;
    admit_visitor(core, home, parked, &arrival, has_result ? &fact : NULL);
    buf_free(&space);
    return true;
}

void core_fetched(struct core *core, struct fetch fetch, const struct parked *parked, const struct message *job,
                  const struct message *result)
{
    struct line *line = lines_find(&core->parking->lines, fetch.order);
    assert(line != NULL && line->visit == VISIT_FETCHING);
    if (admit_first(core, line, fetch, parked, job, result))
        return;
    core->parking->visits--;
    line->visit = VISIT_NONE;
    if (line->count > 0)
        look_again(core, line, core->now.mono + AGAIN_MS);
    else
        parking_look_at(core, line);
}
