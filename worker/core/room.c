/* room.c: who may hold how much of the buffer, and what gives way when a job type's part is full.
 * First, a lane that holds too much falls behind: its excess goes back to the log, where it already is.
 * Second, jobs that cannot run move to the wait topic. Failing both, the caller stops reading for that job type. */
#include "core/state.h"

#define FLOOD_SHARE 32 /* A lane with more than 1/32 of the allowance is a flood; it may always keep half of that. */
#define RELIEF_INTERVAL_MS 50

int64_t type_allowance(const struct core *core, const struct type *type)
{
    if (type == core->other)
        return core->capacity / 8;
    int64_t pool = core->capacity - core->guarantee * (int64_t)core->policy->type_count;
    int64_t others = core->pooled - max64(0, type->held - core->guarantee);
    return core->guarantee + max64(0, pool - others);
}

bool type_has_room(const struct core *core, const struct type *type, int64_t size)
{
    int64_t share = max64(size, core->unit);
    if (core->job_count >= core->policy->buffer_jobs)
        return false;
    /* A record that is larger than the allowance still runs, by itself. */
    if (type->held == 0)
        return true;
    return type->held + share <= type_allowance(core, type) && core->held + share <= core->capacity;
}

static int64_t flood_floor(const struct core *core, int64_t allowance)
{
    return max64(core->unit, allowance / FLOOD_SHARE / 2);
}

/* Lanes that are behind share half of the allowance, but only while nobody else needs it. */
static int64_t lane_allowance(const struct core *core, const struct lane *lane)
{
    int64_t allowance = type_allowance(core, lane->type), floor = flood_floor(core, allowance);
    if (lane->type->held >= allowance / 4 * 3)
        return floor;
    return max64(floor, allowance / 2 / max64(1, lane->type->lanes_behind));
}

bool track_has_room(const struct core *core, const struct track *track)
{
    return track->lane == NULL || track->lane->held < lane_allowance(core, track->lane);
}

bool track_is_hungry(const struct core *core, const struct track *track)
{
    if (track->type == NULL)
        return true;
    if (track->lane != NULL)
        return track->lane->held <= lane_allowance(core, track->lane) / 2 && type_has_room(core, track->type, 0);
    return track->type->held <= type_allowance(core, track->type) / 4 * 3;
}

static void give_up(struct core *core, struct job *job, struct track *track)
{
    /* If no later job of the lane was taken, all of its later records are unfinished too, and one range says so. */
    bool tail = job->serial > job->lane->taken;
    ranges_add(&track->todo, job->offset, tail ? job->range_end : job->offset + 1);
    if (!tail)
        job->partition->holes_since = min64(job->partition->holes_since, job->admitted_at + core->skew_low);
    if (job->inherited)
        track->inherited = max64(track->inherited, job->offset + 1);
    if (job->doubted)
        track->doubt = max64(track->doubt, job->offset + 1);
    track->head_since = job->since;
    job_free(core, job);
}

/* Gives up the newest first, so that no job stays behind while an earlier one of its key goes. */
static void fall_behind(struct core *core, struct lane *lane, int64_t keep)
{
    bool was_behind = lane->tracks > 0;
    for (struct list *link = lane->jobs.prev, *earlier; link != &lane->jobs && lane->held > keep; link = earlier) {
        earlier = link->prev;
        struct job *job = CONTAINER_OF(link, struct job, in_lane);
        if (!job_idle(job) || job->touched || job->partition == NULL)
            continue;
        struct track *track = track_split(core, job->partition, lane, SCOPE_LANE);
        if (track != NULL)
            give_up(core, job, track);
    }
    LIST_EACH (link, &core->steered)
        ranges_sort(&track_of(CONTAINER_OF(link, struct partition, steered), lane)->todo);
    if (!was_behind && lane->tracks > 0)
        note_add(core, (struct note){PENSTOCK_DEBUG, "lane falls behind; its backlog stays in Kafka",
                                     .type = lane->type->name, .tenant = lane->tenant->limit.name});
}

/* Whether its own pause or breaker holds the lane. What holds the whole job type is met by not reading. */
static bool lane_is_shut(const struct core *core, const struct lane *lane)
{
    int64_t until = NEVER;
    size_t target;
    if (!lane->parked)
        return false;
    enum hold hold = scheduler_hold(core, lane->type, lane, &until, &target);
    return (hold == HOLD_PAUSE || hold == HOLD_BREAKER) &&
           scheduler_hold(core, lane->type, NULL, &until, &target) != hold;
}

static void evict_from(struct core *core, struct lane *lane)
{
    bool shut = lane_is_shut(core, lane);
    LIST_EACH (link, &lane->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, in_lane);
        bool stuck = job->phase == JOB_SLEEPING || job->phase == JOB_STARVED || (shut && job->phase == JOB_QUEUED);
        if (!stuck || job->ordered || job->publications != 0 || job->record.state == RECORD_RUNNING ||
            record_ended(&job->record))
            continue;
        job->evicted = true;
        job_proceed(core, job);
    }
}

/* Among many equal tenants, taking turns lets the slightly busier ones pile up. They hide nobody, as they run freely
 * and are a small part of what is read, and to put them behind would only have the log read twice. */
static bool lane_floods(const struct core *core, struct lane *lane, int64_t keep)
{
    int64_t span = lane->type->arrived - lane->arrived_from, recent = core->policy->buffer_jobs;
    bool dense = lane->arrived * (FLOOD_SHARE * 3 / 2) >= span;
    if (span > 2 * recent) {
        lane->arrived = lane->arrived * recent / span;
        lane->arrived_from = lane->type->arrived - recent;
    }
    bool runs_freely = !lane->parked && !list_empty(&lane->fresh) && lane->resting < lane->held / 2;
    return lane->held > 2 * keep && (dense || !runs_freely || lane->held > FLOOD_SHARE / 2 * keep);
}

bool type_make_room(struct core *core, struct type *type, int64_t size)
{
    if (type == core->other || core->epoch == 0 || core->now < type->relieve_at)
        return false;
    int64_t keep = flood_floor(core, type_allowance(core, type)), stuck = type->resting;
    LIST_EACH (link, &type->lanes) {
        struct lane *lane = CONTAINER_OF(link, struct lane, link);
        if (type->policy->tenanted && lane_floods(core, lane, keep))
            fall_behind(core, lane, keep);
        if (lane_is_shut(core, lane))
            stuck += lane->held;
    }
    if (type_has_room(core, type, size))
        return true;
    if (stuck >= type->held / 2)
        LIST_EACH (link, &type->lanes)
            evict_from(core, CONTAINER_OF(link, struct lane, link));
    /* This walks the lanes, so under plain backpressure it must not run for each job. */
    type->relieve_at = core->now + RELIEF_INTERVAL_MS;
    return false;
}

/* No record is offered for such a track, so nothing else would move the jobs that cannot run out of its way. */
int64_t track_make_room(struct core *core, const struct track *track)
{
    struct lane *lane = track->lane;
    struct type *type = track->type;
    if (type->policy->ordered)
        return NEVER;
    if (lane == NULL || !type_has_room(core, type, 0)) {
        if (type->resting == 0 || type->resting < type->held / 2)
            return NEVER;
        type_make_room(core, type, type_allowance(core, type) / 4);
        return max64(type->relieve_at, core->now + 1);
    }
    if (lane->resting == 0 || lane->resting < lane->held / 2 || !list_empty(&lane->fresh) || lane_is_shut(core, lane))
        return NEVER;
    if (core->now >= lane->relieve_at) {
        lane->relieve_at = core->now + RELIEF_INTERVAL_MS;
        evict_from(core, lane);
    }
    return lane->relieve_at;
}
