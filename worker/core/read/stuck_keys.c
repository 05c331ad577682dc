#include "core/read/stuck_keys.h"

#include "core/dispatch/hold.h"
#include "core/dispatch/key_order.h"
#include "core/job/phase.h"
#include "core/read/backpressure.h"
#include "core/read/bookmark.h"
#include "core/read/buffer.h"

#define SLOW_CALL_MS 2000
#define LOOK_GAP_MS 200 /* A look walks the jobs. */

bool key_is_stuck(const struct core *core, const struct job *first)
{
    const struct record *record = &first->known.record;
    bool being_tried = first->phase >= JOB_CALLING;
    if (record->unknown || record->attempt > record->attempt_base + being_tried || first->wait == WAIT_KEY ||
        first->wait == WAIT_COPY || first->wait == WAIT_TOPIC)
        return true;
    if (first->phase == JOB_CALLING)
        return core->now.mono - first->attempt.started_mono >= SLOW_CALL_MS;
    enum hold hold = first->phase == JOB_QUEUED && job_policy(first)->order.group != NULL
                         ? hold_check(core, job_type_of(first), first->position.lane).hold
                         : HOLD_NONE;
    return hold == HOLD_PAUSE || hold == HOLD_BREAKER;
}

/* Whether room could be made of it: it is idle, and behind a stuck job, or it is that job and can be parked. */
static bool is_in_the_way(const struct core *core, const struct job *job)
{
    const struct job_position *position = &job->position;
    return position->key_place >= (job->place != NULL ? KEY_FIRST : KEY_BEHIND) && job_is_idle(job) &&
           !job->outbox.filled && key_is_stuck(core, key_order_first(core, position->partition, job->input.order));
}

static void park(struct core *core, struct job *job)
{
    job->position.eviction = EVICTION_BRIEF;
    job_wake(core, job);
}

void stuck_keys_park_excess(struct core *core, struct lane *lane, int64_t keep)
{
    LIST_EACH (link, &lane->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, position.in_lane);
        keep -= max64(core->buffer->unit, job->input.size);
        if (keep < 0 && job->place != NULL && job->input.ordered && job_is_idle(job) && !job->outbox.filled)
            park(core, job);
    }
}

static void jam(struct core *core, const struct job *job)
{
    struct partition *partition = job->position.partition;
    struct lane *lane = job->position.lane;
    struct bookmark *bookmark;
    cursor_reading(partition, lane, &bookmark);
    if (bookmark != NULL || job->input.carried != NULL)
        return;
    struct cursor *cursor = cursor_split(core, partition, lane, lane->type->policy->tenanted ? SCOPE_LANE : SCOPE_TYPE);
    if (cursor == NULL || cursor->jam.order != 0)
        return;
    cursor->jam.order = job->input.order;
    cursor->jam.offset = job->position.offset;
}

static void empty_jams(struct core *core, struct lane *lane)
{
    struct list *oldest = &lane->jobs;
    for (struct list *link = oldest->prev, *earlier; link != oldest; link = earlier) {
        earlier = link->prev;
        struct job *job = CONTAINER_OF(link, struct job, position.in_lane);
        struct cursor *cursor = job_may_return_to_log(core, job) ? cursor_of(job->position.partition, lane) : NULL;
        if (cursor != NULL && cursor->jam.order != 0 && job->position.offset >= cursor->jam.offset)
            job_return_to_log(core, job, cursor);
    }
    LIST_EACH (link, &core->partitions->steered)
        ranges_sort(&cursor_of(CONTAINER_OF(link, struct partition, steered), lane)->todo);
}

/* Returns how much of the lane is in the way. */
static int64_t walk(struct core *core, struct lane *lane, bool acts)
{
    int64_t found = 0;
    LIST_EACH (link, &lane->jobs) {
        struct job *job = CONTAINER_OF(link, struct job, position.in_lane);
        if (!is_in_the_way(core, job))
            continue;
        found += max64(core->buffer->unit, job->input.size);
        if (acts && job->place != NULL)
            park(core, job);
        else if (acts)
            jam(core, job);
    }
    if (acts && found > 0 && !lane->type->policy->order.parks)
        empty_jams(core, lane);
    return found;
}

static int64_t walk_lanes(struct core *core, struct job_type *type, struct lane *only, bool acts)
{
    if (only != NULL)
        return walk(core, only, acts);
    int64_t found = 0;
    LIST_EACH (link, &type->lanes)
        found += walk(core, CONTAINER_OF(link, struct lane, link), acts);
    return found;
}

int64_t stuck_keys_make_room(struct core *core, struct job_type *type, struct lane *only)
{
    struct share *share = only != NULL ? &only->share : &type->share;
    if (core->now.mono < share->unstick_mono || MUTANT(let_stuck_keys_fill_the_buffer))
        return max64(share->unstick_mono, core->now.mono + LOOK_GAP_MS);
    share->unstick_mono = core->now.mono + LOOK_GAP_MS;

    int64_t found = walk_lanes(core, type, only, false);
    if (found > 0 && found >= share->held / 4)
        walk_lanes(core, type, only, true);
    return share->unstick_mono;
}
