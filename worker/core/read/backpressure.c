#include "core/read/backpressure.h"

#include "core/dispatch/hold.h"
#include "core/dispatch/key_order.h"
#include "core/job/apply.h"
#include "core/job/lifetime.h"
#include "core/job/phase.h"
#include "core/log_event.h"
#include "core/read/buffer.h"
#include "core/read/crowd.h"
#include "core/read/recall.h"
#include "core/read/stuck_keys.h"
#include "core/read/topic.h"
#include "core/read/turns.h"

#define FLOOD_SHARE 32 /* A lane with more than 1/32 of the allowance is a flood; it may always keep half of that. */
#define RELIEF_INTERVAL_MS 50
#define BUDGET_WORD_MS 250 /* Every retry is starved until Redis has said what is left of the budget. */

/* What each of so many lanes may keep, so that together they hold half of the allowance at most. */
static int64_t floor_among(const struct core *core, int64_t allowance, int64_t lanes)
{
    return max64(core->buffer->unit, allowance / 2 / max64(FLOOD_SHARE, lanes));
}

/* Lanes that are behind share half of the allowance, but only while nobody else needs it. */
static int64_t lane_allowance(const struct core *core, const struct lane *lane)
{
    int64_t allowance = buffer_allowance(core, lane->type);
    if (lane->type->share.held >= allowance / 4 * 3 || lane->type->lanes_behind >= FLOOD_SHARE)
        return floor_among(core, allowance, lane->type->lanes_behind);
    return max64(core->buffer->unit, allowance / 2 / max64(1, lane->type->lanes_behind));
}

bool cursor_is_owed(const struct core *core, const struct partition *partition, const struct cursor *cursor)
{
    return turns_owe(core, partition, 0) && cursor->jam.order == 0 && buffer_has_room(core, cursor->type, 0);
}

bool cursor_has_room(const struct core *core, const struct cursor *cursor)
{
    return cursor->jam.order == 0 &&
           (cursor->lane == NULL || cursor->lane->share.held < lane_allowance(core, cursor->lane));
}

bool cursor_is_hungry(const struct core *core, const struct cursor *cursor)
{
    const struct lane *lane = cursor->lane;
    if (cursor->type == NULL)
        return true;
    if (cursor->jam.order != 0)
        return false;
    if (lane != NULL)
        return lane->share.held <= lane_allowance(core, lane) / 2 && buffer_has_room(core, cursor->type, 0);
    return cursor->type->share.held <= buffer_allowance(core, cursor->type) / 4 * 3;
}

/* ---- Falling behind ---- */

bool lane_must_keep_up(const struct partition *partition, const struct lane *lane)
{
    return lane->type->policy->order.group != NULL && partition->topic->kind == KIND_USER &&
           !MUTANT(let_one_type_of_a_group_fall_behind);
}

bool job_may_return_to_log(const struct core *core, const struct job *job)
{
    const struct partition *partition = job->position.partition;
    return job_is_idle(job) && !job->known.touched && partition != NULL && !turns_owe(core, partition, 1) &&
           !job_is_visitor(job) && key_order_next(job) == NULL && !lane_must_keep_up(partition, job->position.lane);
}

void job_return_to_log(struct core *core, struct job *job, struct cursor *cursor)
{
    const struct job_position *position = &job->position;
    /* If no later job of the lane was taken, all of its later records are unfinished too, and one range says so. */
    if (position->serial > position->lane->taken) {
        ranges_add(&cursor->todo, position->offset, position->range_end);
    } else if (!MUTANT(forget_a_job_that_goes_back_to_the_log)) {
        ranges_add(&cursor->todo, position->offset, position->offset + 1);
        position->partition->holes_redis =
            min64(position->partition->holes_redis, earliest_redis_from_mono(&core->now, job->input.admitted_mono));
    }
    doubt_leave_with(&cursor->doubt, job);
    cursor->head_since_wall = job->input.since_wall;
    job_free(core, job);
}

/* The cursor that the job can go back to, or NULL. */
static struct cursor *way_back(struct core *core, const struct job *job, bool crowded)
{
    struct partition *partition = job->position.partition;
    struct lane *lane = job->position.lane;
    struct bookmark *bookmark;
    struct cursor *cursor = cursor_reading(partition, lane, &bookmark);
    if (bookmark == NULL && (!crowded || cursor->scope.kind == SCOPE_LANE))
        return cursor_split(core, partition, lane, SCOPE_LANE);
    if (bookmark != NULL || crowd_may_form(partition))
        bookmark = bookmark_for(core, partition, lane, job->position.offset);
    return bookmark != NULL ? &bookmark->cursor : NULL;
}

/* Gives up the newest first, so that no job stays behind while an earlier one of its key goes. */
static void fall_behind(struct core *core, struct lane *lane, int64_t keep, bool crowded)
{
    bool was_behind = lane->cursors > 0;
    int64_t held = lane->share.held;
    for (struct list *link = lane->jobs.prev, *earlier; link != &lane->jobs && lane->share.held > keep;
         link = earlier) {
        earlier = link->prev;
        struct job *job = CONTAINER_OF(link, struct job, position.in_lane);
        if (!job_may_return_to_log(core, job))
            continue;
        struct cursor *cursor = way_back(core, job, crowded);
        if (cursor != NULL)
            job_return_to_log(core, job, cursor);
    }
    if (lane->share.held == held)
        return;
    struct bookmark *bookmark;
    LIST_EACH (link, &core->partitions->steered)
        ranges_sort(&cursor_reading(CONTAINER_OF(link, struct partition, steered), lane, &bookmark)->todo);
    if (!was_behind)
        log_event_add(core, (struct log_event){PENSTOCK_DEBUG, "lane falls behind; its backlog stays in Kafka",
                                               .type = lane->type->name, .tenant = lane->tenant->limit.name});
}

/* Among many equal tenants, taking turns lets the slightly busier ones pile up. They hide nobody, as they run freely
 * and are a small part of what is read, and to put them behind would only have the log read twice. */
static bool lane_floods(const struct core *core, struct lane *lane, int64_t keep)
{
    struct share *share = &lane->share;
    int64_t span = lane->type->share.arrived - lane->arrived_from, recent = core->policy->buffer_jobs;
    bool dense = share->arrived * (FLOOD_SHARE * 3 / 2) >= span;
    if (span > 2 * recent) {
        share->arrived = share->arrived * recent / span;
        lane->arrived_from = lane->type->share.arrived - recent;
    }
    bool runs_freely = !lane->parked && !list_empty(&lane->fresh) && share->resting < share->held / 2;
    return share->held > 2 * keep && (dense || !runs_freely || share->held > FLOOD_SHARE / 2 * keep);
}

static int64_t count_lanes(const struct job_type *type)
{
    int64_t count = 0;
    LIST_EACH (link, &type->lanes)
        count++;
    return max64(count, type->lanes_behind);
}

/* A lane that is shut may stay so for days, which is too long for a bookmark. It has the wait topic, if it can move. */
static void put_crowd_behind(struct core *core, struct job_type *type)
{
    int64_t keep = floor_among(core, buffer_allowance(core, type), count_lanes(type));
    LIST_EACH (link, &type->lanes) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        if (lane->share.held > keep && (type->policy->ordered || !lane_is_shut(core, lane)))
            fall_behind(core, lane, keep, true);
    }
}

/* ---- Moving to the wait topic ---- */

bool lane_is_shut(const struct core *core, const struct lane *lane)
{
    if (!lane->parked)
        return false;
    enum hold hold = hold_check(core, lane->type, lane).hold;
    return (hold == HOLD_PAUSE || hold == HOLD_BREAKER) && hold_check(core, lane->type, NULL).hold != hold;
}

/* The lane keeps as much as `spared` of the jobs that no recall would bring back: only a call can close its own
 * breaker, and only a retry in memory has a turn at the budget. */
static void evict_from(struct core *core, struct lane *lane, int64_t spared)
{
    enum hold hold = hold_check(core, lane->type, lane).hold;
    bool shut = lane_is_shut(core, lane), trials_kept = false;
    LIST_EACH (link, &lane->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, position.in_lane);
        const struct record *record = &job->known.record;
        bool stuck = job_is_resting(job) || (shut && job->phase == JOB_QUEUED);
        if (!stuck || job->input.ordered || job->outbox.filled || record->state == RECORD_RUNNING ||
            record_ended(record))
            continue;
        if (!shut && job->phase == JOB_STARVED && core->now.mono < job->input.admitted_mono + BUDGET_WORD_MS)
            continue;
        bool needed_here = shut ? hold == HOLD_BREAKER : job->phase == JOB_STARVED;
        if (needed_here && (spared -= max64(core->buffer->unit, job->input.size)) >= 0) {
            trials_kept = shut;
            continue;
        }
        bool recalled_later = hold == HOLD_PAUSE || hold == HOLD_BREAKER;
        if (recalled_later)
            recall_note_move(core, lane, trials_kept);
        job->position.eviction = recalled_later || job->phase == JOB_STARVED ? EVICTION_HELD : EVICTION_BRIEF;
        job_proceed(core, job);
    }
}

static int64_t spared_share(const struct core *core, const struct job_type *type)
{
    return buffer_allowance(core, type) / 4 / max64(FLOOD_SHARE / 4, count_lanes(type));
}

static bool mostly_rests(const struct share *share)
{
    return share->resting > 0 && share->resting >= share->held / 2;
}

bool type_make_room(struct core *core, struct job_type *type, int64_t size)
{
    if (job_type_is_other(type) || core->redis.epoch == 0 || core->now.mono < type->share.relieve_mono)
        return false;
    if (type->policy->ordered)
        stuck_keys_make_room(core, type, NULL);

    int64_t keep = floor_among(core, buffer_allowance(core, type), FLOOD_SHARE), stuck = type->share.resting;
    LIST_EACH (link, &type->lanes) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        bool floods = type->policy->tenanted && lane_floods(core, lane, keep) && !MUTANT(let_a_flood_fill_the_buffer);
        if (floods && type->policy->order.group != NULL)
            stuck_keys_park_excess(core, lane, keep);
        if (floods)
            fall_behind(core, lane, keep, false);
        if (lane_is_shut(core, lane))
            stuck += lane->share.held;
    }
    if (buffer_has_room(core, type, size))
        return true;
    bool mostly_stuck = stuck >= type->share.held / 2;
    if (mostly_stuck) {
        int64_t spared = spared_share(core, type);
        LIST_EACH (link, &type->lanes)
            evict_from(core, CONTAINER_OF(link, struct lane, link), spared);
    }
    if (type->policy->tenanted && (!mostly_stuck || type->policy->ordered) && crowd_is_in_the_way(core, type) &&
        !MUTANT(let_a_crowd_fill_the_buffer)) {
        put_crowd_behind(core, type);
        if (buffer_has_room(core, type, size))
            return true;
    }
    /* This walks the lanes, so under plain backpressure it must not run for each job. */
    type->share.relieve_mono = core->now.mono + RELIEF_INTERVAL_MS;
    return false;
}

/* No record is offered for such a cursor, so nothing else would move the jobs that cannot run out of its way. */
int64_t cursor_make_room(struct core *core, const struct partition *partition, const struct cursor *cursor)
{
    struct lane *lane = cursor->lane;
    struct job_type *type = cursor->type;
    bool can_move = !type->policy->ordered;
    if (cursor->jam.order != 0)
        return NEVER;
    if (!can_move) {
        int64_t again_mono = stuck_keys_make_room(core, type, buffer_has_room(core, type, 0) ? lane : NULL);
        if (lane != NULL || !type->policy->tenanted)
            return again_mono;
    }
    if (lane == NULL || !buffer_has_room(core, type, 0)) {
        bool may_be_flooded = lane == NULL && type->policy->tenanted;
        if (!may_be_flooded && !(can_move && mostly_rests(&type->share)))
            return NEVER;
        type_make_room(core, type, buffer_allowance(core, type) / 4);
        return max64(type->share.relieve_mono, core->now.mono + 1);
    }
    /* A lane that is shut is best left in the log, unless the main reader has to wait for its bookmark. */
    bool in_the_way = lane_is_shut(core, lane) ? partition->bookmarks.overdue && cursor != cursor_of(partition, lane)
                                               : mostly_rests(&lane->share) && list_empty(&lane->fresh);
    if (!can_move || !in_the_way)
        return NEVER;
    if (core->now.mono >= lane->share.relieve_mono && !MUTANT(let_failing_jobs_fill_a_lane_that_is_behind)) {
        lane->share.relieve_mono = core->now.mono + RELIEF_INTERVAL_MS;
        evict_from(core, lane, 0);
    }
    return max64(lane->share.relieve_mono, core->now.mono + 1);
}
