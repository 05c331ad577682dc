#include "core/read/recall.h"

#include <stdlib.h>

#include "core/dispatch/dependency.h"
#include "core/dispatch/hold.h"
#include "core/job/decide.h"

#define LANES_AWAY_MAX 8192 /* The jobs of any more come back with others', or when their time is up. */
#define LOOK_MS 500
#define SETTLE_MS 1000    /* For moves that are under way to reach the wait topic. */
#define SWEEP_GAP_MS 4000 /* A sweep writes all that is in its tiers again. */
#define AWAY_MS (wait_tier_ms(EVICTION_TIER_MAX) + 10000)
#define RENEWAL_MS 60000

struct recaller {
    struct list lanes; /* Those with jobs away. */
    size_t lane_count;
    int64_t look_mono;
    int64_t ask_mono, sweep_mono; /* NEVER unless one is wanted. */
    int64_t swept_mono;           /* What was written before this is recalled; or -NEVER. */
    struct recall known, to_tell;
};

struct recaller *recaller_new(void)
{
    struct recaller *recaller = xmalloc(sizeof *recaller);
    *recaller = (struct recaller){.ask_mono = NEVER, .sweep_mono = NEVER, .swept_mono = -NEVER};
    list_init(&recaller->lanes);
    return recaller;
}

static void forget(struct core *core, struct lane *lane)
{
    list_remove(&lane->away.link);
    core->recaller->lane_count--;
    tenant_release(core->tenants, lane->tenant);
}

void recaller_free(struct core *core)
{
    LIST_EACH (link, &core->recaller->lanes)
        forget(core, CONTAINER_OF(link, struct lane, away.link));
    free(core->recaller);
}

/* ---- The worker that moves jobs ---- */

void recall_note_move(struct core *core, struct lane *lane, bool trials_kept)
{
    struct recaller *recaller = core->recaller;
    if (recaller->known.away_until_wall < core->now.wall + AWAY_MS)
        recaller->known.away_until_wall = recaller->to_tell.away_until_wall = core->now.wall + AWAY_MS + RENEWAL_MS;
    lane->away.until_mono = core->now.mono + AWAY_MS;
    lane->away.trials_kept = trials_kept;
    if (list_linked(&lane->away.link) || recaller->lane_count == LANES_AWAY_MAX)
        return;
    list_append(&recaller->lanes, &lane->away.link);
    recaller->lane_count++;
    tenant_retain(core->tenants, lane->tenant);
}

void recall_soon(struct core *core)
{
    core->recaller->ask_mono = min64(core->recaller->ask_mono, core->now.mono + SETTLE_MS);
}

/* A breaker that lets a trial through has not closed. But once the jobs that were kept for trials are used up, only
 * those that are away can close it. A lane that could keep none would ask at every trial. */
static bool wants_its_jobs(const struct core *core, const struct lane *lane)
{
    enum hold hold = hold_check(core, lane->type, lane).hold;
    if (hold == HOLD_PAUSE || hold == HOLD_BREAKER)
        return false;
    return !lane_has_open_breaker(core, lane) || (lane->away.trials_kept && list_empty(&lane->jobs));
}

static void look_at_lanes(struct core *core)
{
    LIST_EACH (link, &core->recaller->lanes) {
        struct lane *lane = CONTAINER_OF(link, struct lane, away.link);
        if (core->now.mono >= lane->away.until_mono) {
            forget(core, lane);
        } else if (wants_its_jobs(core, lane) && !MUTANT(leave_jobs_away_after_a_pause)) {
            forget(core, lane);
            recall_soon(core);
        }
    }
}

struct recall core_take_recall(struct core *core)
{
    struct recall to_tell = core->recaller->to_tell;
    core->recaller->to_tell = (struct recall){0};
    return to_tell;
}

/* ---- The worker that reads the wait topic ---- */

static bool jobs_may_be_away(const struct core *core)
{
    return core->now.wall < core->recaller->known.away_until_wall;
}

void core_hear_recall(struct core *core, struct recall heard)
{
    struct recaller *recaller = core->recaller;
    recaller->known.away_until_wall = max64(recaller->known.away_until_wall, heard.away_until_wall);
    if (heard.asked_wall != recaller->known.asked_wall && jobs_may_be_away(core))
        recaller->sweep_mono = max64(core->now.mono, recaller->swept_mono + SWEEP_GAP_MS);
    recaller->known.asked_wall = heard.asked_wall;
}

static void sweep(struct core *core)
{
    core->recaller->swept_mono = core->now.mono;
    core->recaller->sweep_mono = NEVER;
    LIST_EACH (link, &core->partitions->all)
        CONTAINER_OF(link, struct partition, link)->tier.offset = -1;
}

bool recall_applies(const struct core *core, const struct partition *partition, const struct message *message,
                    struct envelope *envelope)
{
    if (partition->number <= EVICTION_TIER_MIN || partition->number > EVICTION_TIER_MAX ||
        mono_from_wall(&core->now, message->timestamp) >= core->recaller->swept_mono)
        return false;
    struct record record;
    record_unpack(envelope->record, &record);
    /* A record's times mean nothing under another epoch. */
    if (envelope->handed_over != HANDED_NOT || (record.due_redis != 0 && record.epoch != core->redis.epoch))
        return true;
    /* With nobody to ask, it waits for its own expiry. It would come straight back, and be recalled again if its
     * writer's clock is behind ours. */
    if (record.pending && !job_type_named(core, envelope->type)->policy->reconciles &&
        !MUTANT(recall_a_job_that_only_waits_for_its_result))
        return true;
    int64_t own_wall = envelope->due_wall;
    if (record.due_redis != 0)
        own_wall = max64(own_wall, wall_from_mono(&core->now, mono_from_redis(&core->now, record.due_redis)));
    envelope->wake_wall = min64(envelope->wake_wall, own_wall);
    return true;
}

void recall_advance(struct core *core)
{
    struct recaller *recaller = core->recaller;
    if (recaller->lane_count > 0) {
        if (core->now.mono >= recaller->look_mono) {
            recaller->look_mono = core->now.mono + LOOK_MS;
            look_at_lanes(core);
        }
        core_wake_by(core, recaller->look_mono);
    }
    if (core->now.mono >= recaller->ask_mono) {
        recaller->ask_mono = NEVER;
        if (jobs_may_be_away(core))
            recaller->to_tell.asked_wall = core->now.wall;
    }
    if (core->now.mono >= recaller->sweep_mono)
        sweep(core);
    core_wake_by(core, min64(recaller->ask_mono, recaller->sweep_mono));
}
