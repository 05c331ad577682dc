/* The text is "penstock:1:" and then numbers, each in base 32 with the lowest digit first. A number's last digit comes
 * from the first half of the alphabet, and the others from the second. */
#include "core/checkpoint.h"

#define MARK "penstock:"
#define PREFIX MARK "1:"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

static void put(struct buf *out, uint64_t value)
{
    char digits[13];
    size_t count = 0;
    for (; value >= 32; value >>= 5)
        digits[count++] = alphabet[32 + (value & 31)];
    digits[count++] = alphabet[value];
    buf_add(out, digits, count);
}

/* Offsets are written as distances, which are short. One that lies before `from` means the same as `from`. */
static void put_distance(struct buf *out, int64_t from, int64_t to)
{
    put(out, (uint64_t)max64(to - from, 0));
}

static bool write_if_it_fits(const struct checkpoint *checkpoint, struct buf *out)
{
    buf_clear(out);
    buf_add_text(out, PREFIX);
    put_distance(out, 0, checkpoint->offset);
    put(out, checkpoint->routing);
    put(out, checkpoint->epoch);
    put_distance(out, 0, checkpoint->oldest);
    put_distance(out, max64(checkpoint->oldest, 0), checkpoint->since);
    put(out, checkpoint->count);
    for (size_t i = 0; i < checkpoint->count; i++) {
        const struct checkpoint_entry *entry = &checkpoint->entries[i];
        size_t count = ranges_count(&entry->unfinished);
        if (out->size + 2 * count > CHECKPOINT_SIZE_MAX)
            return false;
        put(out, entry->scope.kind);
        put(out, entry->scope.digest);
        put_distance(out, checkpoint->offset, entry->horizon);
        put_distance(out, checkpoint->offset, entry->doubt);
        put(out, count);
        int64_t at = checkpoint->offset;
        for (size_t j = 0; j < count; j++) {
            struct range range = ranges_at(&entry->unfinished, j);
            put_distance(out, at, range.start);
            put_distance(out, range.start, range.end);
            at = range.end;
        }
    }
    return out->size <= CHECKPOINT_SIZE_MAX;
}

void checkpoint_write(struct checkpoint *checkpoint, struct buf *out)
{
    for (int64_t gap = 1; !write_if_it_fits(checkpoint, out); gap += gap / 2 + 1) {
        /* Finished jobs now pass for unfinished, so only their records keep them from running again. */
        checkpoint->since = checkpoint->oldest;
        for (size_t i = 0; i < checkpoint->count; i++)
            ranges_merge(&checkpoint->entries[i].unfinished, gap);
    }
}

struct cursor {
    const char *at, *end;
    bool bad;
};

static uint64_t take(struct cursor *cursor)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && cursor->at < cursor->end; shift += 5) {
        const char *found = strchr(alphabet, *cursor->at++);
        if (found == NULL || *found == '\0')
            break;
        uint64_t digit = (uint64_t)(found - alphabet);
        value |= (digit & 31) << shift;
        if (digit < 32)
            return value;
    }
    cursor->bad = true;
    return 0;
}

static int64_t take_distance(struct cursor *cursor, int64_t from)
{
    uint64_t distance = take(cursor);
    cursor->bad |= distance >= (uint64_t)(NEVER - from);
    return cursor->bad ? from : from + (int64_t)distance;
}

static void take_entry(struct cursor *cursor, int64_t offset, bool first, struct checkpoint_entry *entry)
{
    uint64_t kind = take(cursor);
    cursor->bad |= kind > SCOPE_LANE || (kind == SCOPE_MAIN) != first;
    entry->scope = (struct scope){cursor->bad ? SCOPE_MAIN : (enum scope_kind)kind, take(cursor)};
    entry->horizon = take_distance(cursor, offset);
    entry->doubt = take_distance(cursor, offset);
    ranges_clear(&entry->unfinished);
    int64_t at = offset;
    for (uint64_t count = take(cursor); count > 0 && !cursor->bad; count--) {
        int64_t start = take_distance(cursor, at);
        at = take_distance(cursor, start);
        ranges_add(&entry->unfinished, start, at);
    }
    cursor->bad |= at > entry->horizon;
}

static bool starts_with(struct bytes text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

enum checkpoint_status checkpoint_read(struct bytes text, int64_t offset, struct checkpoint *out)
{
    out->count = 0;
    if (!starts_with(text, MARK))
        return CHECKPOINT_FOREIGN;
    if (!starts_with(text, PREFIX))
        return CHECKPOINT_NEWER;
    struct cursor cursor = {text.data + strlen(PREFIX), text.data + text.size, false};
    out->offset = take_distance(&cursor, 0);
    out->routing = take(&cursor);
    out->epoch = take(&cursor);
    out->oldest = take_distance(&cursor, 0);
    out->since = take_distance(&cursor, out->oldest);
    uint64_t count = take(&cursor);
    if (count == 0 || count > TRACKS_MAX)
        return CHECKPOINT_DAMAGED;
    for (size_t i = 0; i < count; i++)
        take_entry(&cursor, out->offset, i == 0, &out->entries[i]);
    if (cursor.bad || cursor.at != cursor.end)
        return CHECKPOINT_DAMAGED;
    /* Somebody moved the offset and kept the metadata. The offset is what they meant. */
    if (out->offset != offset)
        return CHECKPOINT_FOREIGN;
    out->count = count;
    return CHECKPOINT_OK;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    for (size_t i = 0; i < TRACKS_MAX; i++)
        ranges_free(&checkpoint->entries[i].unfinished);
}
