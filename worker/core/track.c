/* track.c: cursors, and the two readers that serve them.
 *
 * A track is in step with a reader if the reader has not passed anything that the track still needs. Every track that
 * is in step moves on with the reader, so one pass feeds them all. A track whose record is passed over for lack of room
 * drops out of step, and the catch-up reader comes back for it when it is hungry. */
#include <stdlib.h>

#include "core/state.h"

#define VISIT_MS 250 /* How long the catch-up reader stays with some tracks while others are hungry. */

static struct track *find(const struct partition *partition, enum scope_kind kind, uint64_t digest)
{
    for (size_t i = 1; i < partition->track_count; i++)
        if (partition->tracks[i]->scope.kind == kind && partition->tracks[i]->scope.digest == digest)
            return partition->tracks[i];
    return NULL;
}

struct track *track_of(const struct partition *partition, const struct lane *lane)
{
    if (partition->track_count == 1)
        return partition->tracks[0];
    struct track *track = find(partition, SCOPE_LANE, lane->digest);
    if (track == NULL)
        track = find(partition, SCOPE_TYPE, lane->type->digest);
    return track != NULL ? track : partition->tracks[0];
}

/* An earlier owner's finished jobs count too, since merging ranges can make them look unfinished again. */
int64_t track_lost(const struct core *core, const struct partition *partition, const struct track *track)
{
    return max64(max64(track->lost, track->doubt), partition->epoch != core->epoch ? track->inherited : 0);
}

struct track *track_add(struct core *core, struct partition *partition, struct scope scope)
{
    struct track *track = xmalloc(sizeof *track);
    *track = (struct track){.scope = scope, .paced_at = core->now};
    partition->tracks[partition->track_count++] = track;
    core->track_count++;
    tracks_steer_soon(core);
    if (partition->track_count == 2)
        list_append(&core->steered, &partition->steered);
    return track;
}

void track_bind(struct core *core, struct track *track, struct lane *lane)
{
    if (track->scope.kind == SCOPE_MAIN || track->type != NULL)
        return;
    track->type = lane->type;
    if (track->scope.kind == SCOPE_TYPE)
        return;
    track->lane = lane;
    lane_retain(core, lane);
    if (lane->tracks++ == 0)
        lane->type->lanes_behind++;
}

struct track *track_split(struct core *core, struct partition *partition, struct lane *lane, enum scope_kind kind)
{
    struct track *parent = track_of(partition, lane);
    if (parent->scope.kind >= kind)
        return parent;
    if (partition->track_count == TRACKS_MAX)
        return NULL;
    struct scope scope = {kind, kind == SCOPE_LANE ? lane->digest : lane->type->digest};
    struct track *track = track_add(core, partition, scope);
    /* Until the next commit, the stored checkpoint judges its records by the parent's entry. */
    *track = *parent;
    track->scope = scope;
    track->type = NULL;
    track->todo = (struct ranges){0};
    ranges_add_all(&track->todo, &parent->todo, NEVER);
    track_bind(core, track, lane);
    commit_soon(core, partition);
    return track;
}

void track_remove(struct core *core, struct partition *partition, size_t index)
{
    struct track *track = partition->tracks[index];
    partition->tracks[index] = partition->tracks[--partition->track_count];
    core->track_count--;
    if (partition->track_count == 1)
        list_remove(&partition->steered);
    if (track->lane != NULL) {
        if (--track->lane->tracks == 0)
            track->type->lanes_behind--;
        lane_release(core, track->lane);
    }
    ranges_free(&track->todo);
    free(track);
}

void tracks_advance(struct core *core, struct partition *partition, enum reader reader, int64_t offset,
                    const struct track *except)
{
    int64_t position = partition->readers[reader].position;
    for (size_t i = reader == READER_MAIN ? 0 : 1; i < partition->track_count; i++) {
        struct track *track = partition->tracks[i];
        if (track != except && track_next(track) >= position)
            ranges_remove_below(&track->todo, offset);
    }
    partition->readers[reader].position = offset;
    if (reader == READER_CATCH_UP && partition->visit_end == NEVER)
        partition->visit_end = core->now + VISIT_MS;
    tracks_steer_soon(core);
    commit_soon(core, partition);
}

bool track_is_behind(const struct partition *partition, const struct track *track)
{
    return track_next(track) < partition->readers[READER_MAIN].position;
}

bool tracks_want_more(const struct core *core, const struct partition *partition, const struct track *except)
{
    for (size_t i = 1; i < partition->track_count; i++) {
        const struct track *track = partition->tracks[i];
        if (track != except && track_next(track) >= partition->readers[READER_CATCH_UP].position &&
            track_is_behind(partition, track) && track_is_hungry(core, track))
            return true;
    }
    return false;
}

void reader_set_holding(struct core *core, struct partition *partition, enum reader reader, bool holding)
{
    core->readers_holding += (size_t)holding - (size_t)partition->readers[reader].holding;
    partition->readers[reader].holding = holding;
    if (!holding)
        partition->readers[reader].full = NULL;
}

void reader_seek(struct core *core, struct partition *partition, enum reader reader, int64_t offset)
{
    partition->readers[reader].position = offset;
    partition->readers[reader].seek = true;
    reader_set_holding(core, partition, reader, false);
    if (reader == READER_CATCH_UP)
        partition->visit_end = NEVER; /* The visit begins with its first record. */
    if (!list_linked(&partition->seeking))
        list_append(&core->seeking, &partition->seeking);
}

static bool can_rejoin(const struct core *core, const struct partition *partition, const struct track *track)
{
    const struct track *main = partition->tracks[0];
    if (core->epoch == 0)
        return false; /* Until Redis has answered, there is no telling what doubt it would bring along. */
    if (ranges_count(&track->todo) > 1 || ranges_count(&main->todo) > 1 || track_next(track) != track_next(main))
        return false;
    /* Its doubt, and what it may have started ahead of the main reader, must not spread to others' jobs. */
    if (max64(max64(track->inherited, track->reach), track->doubt) > track_next(main) || !track_is_hungry(core, track))
        return false;
    for (size_t i = 1; track->scope.kind == SCOPE_LANE && i < partition->track_count; i++) {
        const struct track *other = partition->tracks[i];
        if (other->scope.kind == SCOPE_TYPE && (track->type == NULL || other->type == track->type))
            return false; /* It would go by that one, not by the main one. */
    }
    return true;
}

static void rejoin(struct core *core, struct partition *partition, size_t index)
{
    struct track *main = partition->tracks[0];
    const struct track *track = partition->tracks[index];
    main->horizon = max64(main->horizon, track->horizon);
    main->reach = max64(main->reach, max64(track->reach, track->inherited));
    main->lost = max64(main->lost, track_lost(core, partition, track));
    /* The stored checkpoint still has both entries, so only what both cover may start. */
    main->sending = min64(main->sending, track->sending);
    main->granted = min64(main->granted, track->granted);
    track_remove(core, partition, index);
    commit_soon(core, partition);
}

/* Like a lift: on to the next hungry track ahead, and from the last back to the first. */
static void steer(struct core *core, struct partition *partition)
{
    for (size_t i = partition->track_count; i-- > 1;)
        if (can_rejoin(core, partition, partition->tracks[i]))
            rejoin(core, partition, i);

    int64_t position = partition->readers[READER_CATCH_UP].position, ahead = NEVER, passed = NEVER;
    bool any_behind = false, feeding = false;
    for (size_t i = 1; i < partition->track_count; i++) {
        const struct track *track = partition->tracks[i];
        int64_t next = track_next(track);
        if (!track_is_behind(partition, track))
            continue;
        any_behind = true;
        if (!track_is_hungry(core, track)) {
            int64_t again_at = track_make_room(core, track);
            core->steer_at = min64(core->steer_at, again_at);
            continue;
        }
        if (position < 0 || next < position)
            passed = min64(passed, next);
        else if (next > position + SEEK_DISTANCE)
            ahead = min64(ahead, next);
        else
            feeding = true;
    }
    int64_t wanted = ahead < NEVER ? ahead : passed;
    if (!any_behind && position >= 0)
        reader_seek(core, partition, READER_CATCH_UP, -1);
    else if (wanted < NEVER && (!feeding || core->now >= partition->visit_end))
        reader_seek(core, partition, READER_CATCH_UP, wanted);
    else if (wanted < NEVER)
        core->steer_at = min64(core->steer_at, partition->visit_end);
}

void tracks_steer(struct core *core)
{
    if (core->now >= core->steer_at) {
        core->steered_at = core->now;
        core->steer_at = NEVER;
        LIST_EACH (link, &core->steered)
            steer(core, CONTAINER_OF(link, struct partition, steered));
    }
    if (!list_empty(&core->steered))
        core_wake_by(core, core->steer_at);
}

void core_reached(struct core *core, struct partition *partition, enum reader reader, int64_t offset)
{
    int64_t position = partition->readers[reader].position;
    if (!partition->readers[reader].seek && position >= 0 && offset > position)
        tracks_advance(core, partition, reader, offset, NULL);
}

void core_truncated(struct core *core, struct partition *partition, int64_t log_start)
{
    int64_t lost = 0;
    for (size_t i = 0; i < partition->track_count; i++)
        lost = max64(lost, ranges_remove_below(&partition->tracks[i]->todo, log_start));
    for (enum reader reader = 0; reader < READERS; reader++)
        if (partition->readers[reader].position >= 0)
            reader_seek(core, partition, reader, max64(log_start, partition->readers[reader].position));
    tracks_steer_soon(core);
    if (lost == 0)
        return;
    partition->topic->lost += (uint64_t)lost;
    commit_soon(core, partition);
    buf_clear(&core->scratch);
    buf_printf(&core->scratch, "up to %lld records of %.*s partition %d, below offset %lld", (long long)lost,
               BYTES_ARG(partition->topic->name), partition->number, (long long)log_start);
    note_add(core, (struct note){PENSTOCK_ERROR, "jobs were deleted before they ran; raise the topic's retention",
                                 .detail = buf_bytes(&core->scratch)});
}
