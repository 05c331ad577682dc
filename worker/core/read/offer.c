/* offer.c: a reader offers a record. Is it still to be done, is it time, and is there room for it? */
#include "core/deploy/reroute.h"
#include "core/job/cancellations.h"
#include "core/read/admit.h"
#include "core/read/backpressure.h"
#include "core/read/buffer.h"
#include "core/read/catch_up.h"
#include "core/read/crowd.h"
#include "core/read/read_position.h"
#include "core/read/recall.h"
#include "core/read/turns.h"

/* A tier is first in, first out, so its first record holds all the others. */
static bool tier_holds(struct core *core, struct partition *partition, const struct message *message,
                       const struct envelope *envelope)
{
    if (partition->topic->kind != KIND_WAIT || envelope == NULL)
        return false;
    if (cancellations_recall(core, envelope)) {
        core->arriving->envelope.wake_wall = 0;
        return false;
    }
    if (recall_applies(core, partition, message, &core->arriving->envelope))
        return false;
    if (partition->tier.offset != message->offset) {
        int64_t over_wall = min64(message->timestamp, core->now.wall) + wait_tier_ms(partition->number);
        partition->tier.offset = message->offset;
        partition->tier.handed_over = envelope->handed_over != HANDED_NOT;
        partition->tier.until_mono = mono_from_wall(&core->now, min64(over_wall, envelope->wake_wall));
        partition->head_type = job_type_named(core, envelope->type);
        partition->cursors[0]->head_since_wall = envelope->due_wall;
    }
    return core->now.mono < partition->tier.until_mono;
}

static bool wants(const struct partition *partition, const struct cursor *cursor, enum reader reader, int64_t offset)
{
    return cursor_next(cursor) == offset && (reader == READER_MAIN || cursor != partition->cursors[0]);
}

static void note_left(const struct core *core, struct cursor *cursor, const struct arrival *arrival)
{
    const struct envelope *envelope = arrival->source.carried;
    int64_t written_wall =
        envelope != NULL && envelope->due_wall != 0 ? envelope->due_wall : arrival->message.timestamp;
    cursor->head_since_wall = written_wall > 0 ? min64(written_wall, core->now.wall) : core->now.wall;
}

/* There is no room for it. Returns whether the reader can go on all the same, leaving the record's cursor behind. */
static bool pass_over(struct core *core, struct partition *partition, enum reader reader, const struct arrival *arrival,
                      int64_t offset)
{
    struct lane *lane = arrival->source.lane;
    struct bookmark *bookmark;
    struct cursor *cursor = cursor_reading(partition, lane, &bookmark);
    bool shared =
        partition->topic->type_count > 1 && !job_type_is_other(lane->type) && !lane_must_keep_up(partition, lane);
    if (shared && cursor == partition->cursors[0] && cursor_split(core, partition, lane, SCOPE_TYPE) != NULL)
        cursor = cursor_of(partition, lane);
    note_left(core, cursor, arrival);
    if (cursor == partition->cursors[0]) {
        partition->head_type = partition->readers[reader].full = lane->type;
        return false;
    }
    if (reader == READER_CATCH_UP && !catch_up_wants_more(core, partition, cursor))
        return false;
    if (bookmark != NULL)
        bookmark_pass(bookmark, reader, offset, false);
    reader_advance(core, partition, reader, offset + 1, cursor);
    return true;
}

/* Whether the record must wait where it is, though there may be room for it. */
static bool must_wait(struct core *core, struct partition *partition, enum reader reader, const struct arrival *arrival,
                      int64_t offset)
{
    if (reader != READER_MAIN || !(crowd_stops_reader(partition, offset) || turns_give_way(core, partition)))
        return false;
    partition->head_type = arrival->source.lane->type;
    note_left(core, partition->cursors[0], arrival);
    return true;
}

/* What repeats.h knows a record by. */
struct names {
    uint64_t move, contents;
};

static struct names names_of(struct core *core, const struct partition *partition, const struct arrival *arrival)
{
    const struct envelope *envelope = arrival->source.carried;
    struct names names = {envelope != NULL ? envelope->move : 0, 0};
    if (envelope != NULL && partition->topic->kind == KIND_WAIT)
        names.contents = repeats_name_of_contents(envelope, &arrival->message, &core->arriving->contents);
    return names;
}

static bool is_repeat(const struct partition *partition, struct names names, int64_t offset)
{
    return repeats_has(&partition->same_moves, names.move, offset) ||
           repeats_has(&partition->same_contents, names.contents, offset);
}

static void note_names(struct partition *partition, struct names names, int64_t offset)
{
    int64_t written_end = MUTANT(take_a_job_for_its_own_copy) ? NEVER : partition->log_end;
    repeats_note(&partition->same_moves, (struct admitted){names.move, offset, NEVER});
    repeats_note(&partition->same_contents, (struct admitted){names.contents, offset, written_end});
}

/* Some cursor or bookmark may want this offset, though it may not be the record's own. */
static bool consider(struct core *core, struct partition *partition, enum reader reader, const struct message *message)
{
    int64_t offset = message->offset;
    if (partition->cursor_count > 1)
        reroute_drop_old_lane(core, partition, message);
    struct arrival arrival;
    arrival_read(core, partition->topic, message, &arrival);
    struct lane *lane = arrival.source.lane;
    struct bookmark *bookmark;
    struct cursor *cursor = cursor_reading(partition, lane, &bookmark);
    cursor_bind(core, cursor, lane);
    bool wanted = wants(partition, cursor, reader, offset);
    const struct names names = wanted ? names_of(core, partition, &arrival) : (struct names){0};
    if (wanted && !is_repeat(partition, names, offset)) {
        if (arrival.fate == ARRIVAL_UNDECIDED) {
            partition->head_type = lane->type;
            cursor->head_since_wall = clamp64(message->timestamp, 1, core->now.wall);
            return false;
        }
        if (tier_holds(core, partition, message, arrival.source.carried) ||
            must_wait(core, partition, reader, &arrival, offset))
            return false;
        if (!cursor_has_room(core, cursor) && !turns_owe(core, partition, 0))
            return pass_over(core, partition, reader, &arrival, offset);
        arrival_find_id(core, partition, &arrival);
        int64_t size = job_size(&arrival.source) + turns_reserve(core, partition, lane->type);
        bool room = buffer_has_room(core, lane->type, size);
        if (!room) {
            room = type_make_room(core, lane->type, size);
            cursor = cursor_reading(partition, lane, &bookmark); /* That may have put this very lane behind. */
            wanted = wants(partition, cursor, reader, offset);
        }
        if (wanted) {
            if (!room)
                return pass_over(core, partition, reader, &arrival, offset);
            note_names(partition, names, offset);
            admit(core, partition, cursor, &arrival);
        }
    }
    if (bookmark != NULL)
        bookmark_pass(bookmark, reader, offset, wanted);
    reader_advance(core, partition, reader, offset + 1, NULL);
    return true;
}

bool core_is_full_for(struct core *core, const struct partition *partition, enum reader reader)
{
    const struct job_type *full = partition->readers[reader].full;
    return full != NULL && core->now.mono < full->share.relieve_mono &&
           !buffer_has_room(core, full, core->buffer->unit + turns_reserve(core, partition, full));
}

static bool offer(struct core *core, struct partition *partition, enum reader reader, const struct message *message)
{
    int64_t offset = message->offset;
    if (core_is_full_for(core, partition, reader))
        return false;
    if (offset == partition->tier.offset && core->now.mono < partition->tier.until_mono)
        return false;
    if (offset > partition->readers[reader].position)
        reader_advance(core, partition, reader, offset, NULL);
    if (reader == READER_CATCH_UP && offset >= partition->readers[READER_MAIN].position)
        return false;

    for (size_t i = 0; i < partition->cursor_count; i++)
        if (wants(partition, partition->cursors[i], reader, offset))
            return consider(core, partition, reader, message);
    /* A bookmark must hear of each record of its lane that goes by. */
    if (partition->bookmarks.count == 0)
        reader_advance(core, partition, reader, offset + 1, NULL);
    else if (!consider(core, partition, reader, message))
        return false;
    if (reader == READER_MAIN && cursor_next(partition->cursors[0]) > offset + SEEK_DISTANCE)
        reader_seek(core, partition, reader, cursor_next(partition->cursors[0]));
    return true;
}

bool core_offer(struct core *core, struct partition *partition, enum reader reader, const struct message *message)
{
    int64_t position = partition->readers[reader].position;
    if (core->stopping || partition->readers[reader].seek || position < 0)
        return false;
    partition->heard = true;
    bool taken = message->offset < position || offer(core, partition, reader, message);
    reader_set_holding(core, partition, reader, !taken);
    partition->topic->read += taken;
    return taken;
}
