#include "core/fleet/joining.h"

#include <stdlib.h>

#include "model/policy.h"

#define SLACK_MS 1000
#define REDIS_DOUBT_MS 20000  /* Two commits of an idle worker whose session lasts 45 s. */
#define FOREIGN_COMMITS 2     /* The first may be from just before both of us saw the epoch change. */
#define OWN_EPOCH_LAG_MS 5000 /* An idle worker asks Redis every 2 s, so busy ones hear of a new epoch first. */

struct watched {
    struct seen_commit last;
    bool moved;
    int foreign;          /* Commits in a row that heard anew from a Redis with another epoch than ours. */
    int64_t foreign_mono; /* When the first of those was seen. */
};

struct joining {
    int64_t began_mono, session_ms;
    uint64_t own_epoch;
    bool looked;
    size_t count;
    struct watched partitions[];
};

struct joining *joining_new(size_t partitions, int64_t session_ms, int64_t now_mono)
{
    struct joining *joining = xcalloc(1, sizeof *joining + partitions * sizeof *joining->partitions);
    joining->began_mono = now_mono;
    joining->session_ms = session_ms;
    joining->count = partitions;
    return joining;
}

void joining_free(struct joining *joining)
{
    free(joining);
}

static void watch(struct joining *joining, const struct group_look *look)
{
    for (size_t i = 0; i < joining->count; i++) {
        struct watched *watched = &joining->partitions[i];
        const struct seen_commit *now = &look->commits[i];
        bool steady = now->epoch == watched->last.epoch && look->own_epoch == joining->own_epoch;
        if (!steady || look->own_epoch == 0 || now->epoch == look->own_epoch)
            watched->foreign = 0;
        else if (now->since_redis > watched->last.since_redis && watched->foreign++ == 0)
            watched->foreign_mono = look->now_mono;
        watched->moved |= joining->looked && now->digest != watched->last.digest;
        watched->last = *now;
    }
    joining->own_epoch = look->own_epoch;
    joining->looked = true;
}

struct findings {
    bool any_epoch, own_epoch, other_redis;
    bool lively; /* Somebody has committed since the first look, */
    bool silent; /* and some other member that has partitions has not. */
};

static struct findings gather(const struct joining *joining, const struct group_look *look)
{
    enum life { NO_PARTITIONS, SILENT, LIVELY } *lives = xcalloc((size_t)look->members + 1, sizeof *lives);
    struct findings found = {0};
    for (const struct watched *at = joining->partitions; at < joining->partitions + joining->count; at++) {
        found.any_epoch |= at->last.epoch != 0;
        found.own_epoch |= at->last.epoch != 0 && at->last.epoch == look->own_epoch;
        found.other_redis |= at->foreign >= FOREIGN_COMMITS && look->now_mono - at->foreign_mono >= OWN_EPOCH_LAG_MS;
        found.lively |= at->moved;
        if (at->last.member != NO_MEMBER && lives[at->last.member] != LIVELY)
            lives[at->last.member] = at->moved ? LIVELY : SILENT;
    }
    for (int member = 0; member < look->members; member++)
        found.silent |= lives[member] == SILENT && member != look->predecessor;
    free(lives);
    return found;
}

enum joining_verdict joining_judge(struct joining *joining, const struct group_look *look)
{
    watch(joining, look);
    const struct findings found = gather(joining, look);
    int64_t waited_ms = look->now_mono - joining->began_mono;
    bool quiet = !found.lively && waited_ms >= joining->session_ms / COMMITS_PER_SESSION + SLACK_MS;
    int others = look->members - (look->predecessor != NO_MEMBER);

    /* The broker would hand its partitions to others at once, while it may only be frozen. */
    if (look->state == GROUP_REBALANCING && look->predecessor != NO_MEMBER && waited_ms < STATIC_SESSION_MAX_MS / 2)
        return JOIN_AFTER_THE_DEAD;
    if (look->state != GROUP_NOT_KNOWN && others == 0)
        return JOIN_NOW;
    if (found.other_redis)
        return JOIN_NEVER_OTHER_REDIS;
    bool nobody_to_ask = quiet && (look->own_epoch == 0 || look->state == GROUP_NOT_KNOWN);
    if (found.any_epoch && !found.own_epoch && !nobody_to_ask && (look->own_epoch == 0 || waited_ms < REDIS_DOUBT_MS))
        return JOIN_AFTER_REDIS;
    bool would_stop_others = look->state == GROUP_STABLE && look->rebalances && others > 1 && found.silent && !quiet;
    return would_stop_others && waited_ms < joining->session_ms + 2 * SLACK_MS ? JOIN_AFTER_THE_DEAD : JOIN_NOW;
}
