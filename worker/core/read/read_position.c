#include "core/read/read_position.h"

#include "core/log_event.h"
#include "core/read/bookmark.h"
#include "core/read/commit.h"
#include "core/read/topic.h"

#define VISIT_MS 250 /* How long the catch-up reader stays with some cursors while others are hungry. */

void reader_advance(struct core *core, struct partition *partition, enum reader reader, int64_t offset,
                    const struct cursor *except)
{
    int64_t position = partition->readers[reader].position;
    for (size_t i = reader == READER_MAIN ? 0 : 1; i < partition->cursor_count; i++) {
        struct cursor *cursor = partition->cursors[i];
        if (cursor != except && cursor_next(cursor) >= position)
            ranges_remove_below(&cursor->todo, offset);
    }
    partition->readers[reader].position = offset;
    if (reader == READER_CATCH_UP && partition->visit_end_mono == NEVER)
        partition->visit_end_mono = core->now.mono + VISIT_MS;
    partitions_steer_soon(core->partitions);
    commit_soon(core, partition);
}

void reader_seek(struct core *core, struct partition *partition, enum reader reader, int64_t offset)
{
    bookmarks_seek(partition, reader, offset);
    partition->readers[reader].position = offset;
    partition->readers[reader].seek = true;
    reader_set_holding(core, partition, reader, false);
    if (reader == READER_CATCH_UP)
        partition->visit_end_mono = NEVER; /* The visit begins with its first record. */
    if (!list_linked(&partition->seeking))
        list_append(&core->partitions->seeking, &partition->seeking);
}

bool readers_next_effect(struct partitions *partitions, struct effect *out)
{
    if (list_empty(&partitions->seeking))
        return false;
    struct partition *partition = CONTAINER_OF(partitions->seeking.next, struct partition, seeking);
    enum reader reader = partition->readers[READER_MAIN].seek ? READER_MAIN : READER_CATCH_UP;
    partition->readers[reader].seek = false;
    if (!partition->readers[READER_CATCH_UP].seek)
        list_remove(&partition->seeking);
    *out = (struct effect){EFFECT_SEEK, .seek = {partition->user, reader, partition->readers[reader].position}};
    return true;
}

void core_reached(struct core *core, struct partition *partition, enum reader reader, int64_t offset)
{
    int64_t position = partition->readers[reader].position;
    partition->heard = true;
    if (partition->readers[reader].seek || position < 0 || offset < position)
        return;
    reader_set_holding(core, partition, reader, false); /* A log that was cut short can lose the record it held. */
    if (offset > position)
        reader_advance(core, partition, reader, offset, NULL);
}

void core_truncated(struct core *core, struct partition *partition, int64_t log_start)
{
    int64_t lost = 0;
    struct cursor *cursor;
    for (size_t i = 0; (cursor = cursor_or_bookmark(partition, i)) != NULL; i++)
        lost = max64(lost, ranges_remove_below(&cursor->todo, log_start));
    for (enum reader reader = 0; reader < READERS; reader++)
        if (partition->readers[reader].position >= 0)
            reader_seek(core, partition, reader, max64(log_start, partition->readers[reader].position));
    partitions_steer_soon(core->partitions);
    if (lost == 0)
        return;
    partition->topic->lost += (uint64_t)lost;
    commit_soon(core, partition);
    struct buf detail = {0};
    buf_printf(&detail, "up to %lld records of %.*s partition %d, below offset %lld", (long long)lost,
               BYTES_ARG(partition->topic->name), partition->number, (long long)log_start);
    log_event_add(core,
                  (struct log_event){PENSTOCK_ERROR, "jobs were deleted before they ran; raise the topic's retention",
                                     .detail = buf_bytes(&detail)});
    buf_free(&detail);
}
