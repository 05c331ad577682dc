#include "ops/index/history.h"

#include "base/digest.h"
#include "ops/index/chunks.h"

#define FAN_IN 8
#define RUN_CHUNKS 256
#define CHUNK_NOTES_LEAST 1024
#define CHUNKS_AT_ONCE 16 /* Or the client would fetch megabytes ahead. */
#define NOTE_BYTES 24
#define FILTER_WORDS_MAX ((size_t)1 << 19) /* 4 MB, which is wrong once in 200 at a million entries. */
#define BY_OPERATION UINT64_MAX

/* A closed entry has two: {name, winner, place}, and {digests of tenant and id, name, BY_OPERATION}. */
struct note {
    uint64_t key, value, place;
};

struct history_run {
    struct numbers offsets, first_keys; /* Of its chunks. */
    uint64_t notes;
};

static uint64_t operation_of(uint32_t tenant, uint32_t id)
{
    return (uint64_t)tenant << 32 | id;
}

static uint64_t place_word(const struct row *row)
{
    return (uint64_t)(row->offset + 1) << 17 | (uint64_t)row->partition << 1 | row->in_review;
}

static struct note note_take(struct bytes *words)
{
    struct note note = {.key = words_take(words)};
    note.value = words_take(words);
    note.place = words_take(words);
    return note;
}

static void run_free(struct history_run *run)
{
    numbers_free(&run->offsets);
    numbers_free(&run->first_keys);
}

static void add_run(struct history *history, struct history_run run)
{
    history->runs = xgrow(history->runs, history->run_count, &history->run_capacity, sizeof *history->runs);
    history->runs[history->run_count++] = run;
}

void history_clear(struct history *history)
{
    while (history->run_count > 0)
        run_free(&history->runs[--history->run_count]);
}

void history_free(struct history *history)
{
    history_clear(history);
    free(history->runs);
    free(history->filter);
    numbers_free(&history->filtered);
    *history = (struct history){0};
}

int64_t history_size(const struct history *history)
{
    uint64_t notes = 0;
    for (size_t i = 0; i < history->run_count; i++)
        notes += history->runs[i].notes;
    return (int64_t)(notes / 2);
}

int64_t history_oldest(const struct history *history)
{
    return history->run_count > 0 ? history->runs[0].offsets.items[0] : NEVER;
}

static enum penstock_status read_all(struct ops *ops, const int64_t *offsets, size_t count,
                                     void (*visit)(struct bytes words, void *user), void *user,
                                     struct penstock_error *error)
{
    size_t found = 0;
    enum penstock_status status = PENSTOCK_OK;
    for (size_t at = 0; at < count && status == PENSTOCK_OK; at += CHUNKS_AT_ONCE)
        status = chunks_read(ops, offsets + at, count - at < CHUNKS_AT_ONCE ? count - at : CHUNKS_AT_ONCE, visit, user,
                             &found, error);
    if (status == PENSTOCK_OK && found < count)
        return error_set(error, PENSTOCK_EFAILED, "the start of topic %s was deleted while it was read; try again",
                         ops_topic(ops, TOPIC_AUDIT));
    return status;
}

/* ---- The filter. A key sets four bits of one word. ---- */

void history_use_filter(struct history *history)
{
    history->filter_words = 1;
    history->filter = xcalloc(1, sizeof *history->filter);
}

/* Keys are scattered, so in a filter that had its full size from the start each would make another page resident. */
static void grow_filter(struct history *history)
{
    size_t words = history->filter_words;
    while (words < FILTER_WORDS_MAX && (int64_t)words < 2 * history_size(history))
        words *= 2;
    if (words == history->filter_words)
        return;
    free(history->filter);
    history->filter = xcalloc(words, sizeof *history->filter);
    history->filter_words = words;
    history->filtered.count = 0;
}

static uint64_t *filter_word(const struct history *history, uint64_t key, uint64_t *bits)
{
    uint64_t hash = random_next(&key);
    *bits = 0;
    for (int i = 0; i < 4; i++, hash >>= 6)
        *bits |= UINT64_C(1) << hash % 64;
    return &history->filter[hash & (history->filter_words - 1)];
}

static void filter_chunk(struct bytes words, void *history)
{
    for (uint64_t bits = 0; words.size >= NOTE_BYTES;) {
        uint64_t *word = filter_word(history, note_take(&words).key, &bits);
        *word |= bits;
    }
}

static bool is_filtered(const struct history *history, const struct history_run *run)
{
    for (size_t i = 0; i < history->filtered.count; i++)
        if (history->filtered.items[i] == run->offsets.items[0])
            return true;
    return false;
}

static enum penstock_status sift(struct history *history, struct ops *ops, struct numbers *keys,
                                 struct penstock_error *error)
{
    grow_filter(history);
    for (const struct history_run *run = history->runs; run < history->runs + history->run_count; run++)
        if (!is_filtered(history, run) &&
            read_all(ops, run->offsets.items, run->offsets.count, filter_chunk, history, error) != PENSTOCK_OK)
            return PENSTOCK_EFAILED;
    history->filtered.count = 0;
    for (size_t i = 0; i < history->run_count; i++)
        numbers_add(&history->filtered, history->runs[i].offsets.items[0]);
    size_t kept = 0;
    for (size_t i = 0; i < keys->count; i++) {
        uint64_t bits = 0, word = *filter_word(history, (uint64_t)keys->items[i], &bits);
        if ((word & bits) == bits)
            keys->items[kept++] = keys->items[i];
    }
    keys->count = kept;
    return PENSTOCK_OK;
}

/* ---- Finding ---- */

struct finding {
    const struct numbers *keys;
    void (*visit)(struct note note, void *user);
    void *user;
};

static void find_in_chunk(struct bytes words, void *user)
{
    const struct finding *finding = user;
    const struct numbers *keys = finding->keys;
    struct bytes first = words;
    size_t at = numbers_rank(keys, (int64_t)words_take(&first));
    while (words.size >= NOTE_BYTES && at < keys->count) {
        struct note note = note_take(&words);
        while (at < keys->count && keys->items[at] < (int64_t)note.key)
            at++;
        if (at < keys->count && keys->items[at] == (int64_t)note.key)
            finding->visit(note, finding->user);
    }
}

static enum penstock_status find_notes(struct history *history, struct ops *ops, struct numbers *keys,
                                       struct finding finding, struct penstock_error *error)
{
    if (history->run_count == 0 || keys->count == 0)
        return PENSTOCK_OK;
    if (history->filter != NULL && sift(history, ops, keys, error) != PENSTOCK_OK)
        return PENSTOCK_EFAILED;
    numbers_sort(keys);
    struct numbers offsets = {0};
    for (const struct history_run *run = history->runs; run < history->runs + history->run_count; run++) {
        for (size_t i = 0; i < run->offsets.count; i++) {
            size_t at = numbers_rank(keys, run->first_keys.items[i]);
            if (at < keys->count && (i + 1 == run->offsets.count || keys->items[at] <= run->first_keys.items[i + 1]))
                numbers_add(&offsets, run->offsets.items[i]);
        }
    }
    finding.keys = keys;
    enum penstock_status status = read_all(ops, offsets.items, offsets.count, find_in_chunk, &finding, error);
    numbers_free(&offsets);
    return status;
}

struct row_visitor {
    void (*visit)(const struct row *closed, void *user);
    void *user;
};

static void visit_as_row(struct note note, void *user)
{
    const struct row_visitor *visitor = user;
    const struct row row = {.name = note.key,
                            .winner = (int64_t)note.value,
                            .offset = (int64_t)(note.place >> 17) - 1,
                            .partition = (uint16_t)(note.place >> 1),
                            .in_review = note.place & 1,
                            .stage = STAGE_CLOSED};
    if (note.place != BY_OPERATION)
        visitor->visit(&row, visitor->user);
}

enum penstock_status history_find(struct history *history, struct ops *ops, struct numbers *names,
                                  void (*visit)(const struct row *closed, void *user), void *user,
                                  struct penstock_error *error)
{
    struct row_visitor visitor = {visit, user};
    return find_notes(history, ops, names, (struct finding){.visit = visit_as_row, .user = &visitor}, error);
}

static void add_name(struct note note, void *names)
{
    if (note.place == BY_OPERATION)
        numbers_add(names, (int64_t)note.value);
}

enum penstock_status history_names(struct history *history, struct ops *ops, struct bytes tenant, struct bytes id,
                                   struct numbers *names, struct penstock_error *error)
{
    int64_t key = (int64_t)operation_of(row_digest(tenant), row_digest(id));
    struct numbers keys = {.items = &key, .count = 1};
    return find_notes(history, ops, &keys, (struct finding){.visit = add_name, .user = names}, error);
}

/* ---- Writing ---- */

struct writing {
    struct ops *ops;
    struct history_run run; /* It has its `notes` from the start. */
    uint64_t written;
    struct buf chunk;
};

static enum penstock_status write_note(struct writing *writing, struct note note, struct penstock_error *error)
{
    if (writing->chunk.size == 0)
        numbers_add(&writing->run.first_keys, (int64_t)note.key);
    words_add(&writing->chunk, note.key);
    words_add(&writing->chunk, note.value);
    words_add(&writing->chunk, note.place);
    int64_t most = clamp64((int64_t)writing->run.notes / RUN_CHUNKS, CHUNK_NOTES_LEAST, CHUNK_BYTES_MAX / NOTE_BYTES);
    if (++writing->written < writing->run.notes && (int64_t)writing->chunk.size < most * NOTE_BYTES)
        return PENSTOCK_OK;
    int64_t offset = 0;
    enum penstock_status status = chunk_write(writing->ops, buf_bytes(&writing->chunk), &offset, error);
    numbers_add(&writing->run.offsets, offset);
    buf_clear(&writing->chunk);
    return status;
}

/* If all went well, the new run takes the place of the last `replaced`. */
static enum penstock_status finish_run(struct history *history, struct writing *writing, size_t replaced,
                                       enum penstock_status status)
{
    buf_free(&writing->chunk);
    if (status != PENSTOCK_OK) {
        run_free(&writing->run);
        return status;
    }
    while (replaced-- > 0)
        run_free(&history->runs[--history->run_count]);
    add_run(history, writing->run);
    return status;
}

struct source {
    const struct history_run *run;
    size_t next_chunk;
    struct buf chunk;
    struct bytes rest;
};

static void keep_chunk(struct bytes words, void *user)
{
    struct source *source = user;
    buf_clear(&source->chunk);
    buf_add_bytes(&source->chunk, words);
    source->rest = buf_bytes(&source->chunk);
}

/* *least is the source whose next note comes first, or NULL at the end. */
static enum penstock_status next_source(struct ops *ops, struct source *sources, struct source **least,
                                        struct penstock_error *error)
{
    int64_t least_key = 0;
    *least = NULL;
    for (struct source *source = sources; source < sources + FAN_IN; source++) {
        const struct numbers *offsets = &source->run->offsets;
        if (source->rest.size == 0 && source->next_chunk < offsets->count &&
            read_all(ops, &offsets->items[source->next_chunk++], 1, keep_chunk, source, error) != PENSTOCK_OK)
            return PENSTOCK_EFAILED;
        struct bytes ahead = source->rest;
        int64_t key = (int64_t)words_take(&ahead);
        if (source->rest.size >= NOTE_BYTES && (*least == NULL || key < least_key)) {
            *least = source;
            least_key = key;
        }
    }
    return PENSTOCK_OK;
}

static enum penstock_status merge_newest(struct history *history, struct ops *ops, struct penstock_error *error)
{
    struct writing writing = {.ops = ops};
    struct source sources[FAN_IN] = {0}, *least = NULL;
    for (size_t i = 0; i < FAN_IN; i++) {
        sources[i].run = &history->runs[history->run_count - FAN_IN + i];
        writing.run.notes += sources[i].run->notes;
    }
    enum penstock_status status = PENSTOCK_OK;
    while (status == PENSTOCK_OK && (status = next_source(ops, sources, &least, error)) == PENSTOCK_OK && least != NULL)
        status = write_note(&writing, note_take(&least->rest), error);
    if (status == PENSTOCK_OK && writing.written != writing.run.notes)
        status = error_set(error, PENSTOCK_EFAILED, "the index in topic %s is damaged", ops_topic(ops, TOPIC_AUDIT));
    for (size_t i = 0; i < FAN_IN; i++)
        buf_free(&sources[i].chunk);
    return finish_run(history, &writing, FAN_IN, status);
}

static int level_of(const struct history_run *run)
{
    int level = 0;
    for (uint64_t notes = run->notes / CHUNK_NOTES_LEAST; notes >= FAN_IN; notes /= FAN_IN)
        level++;
    return level;
}

static bool wants_merge(const struct history *history)
{
    for (size_t back = 2; back <= FAN_IN; back++)
        if (back > history->run_count ||
            level_of(&history->runs[history->run_count - back]) > level_of(&history->runs[history->run_count - 1]))
            return false;
    return true;
}

static int by_key(const void *left, const void *right)
{
    int64_t a = (int64_t)((const struct note *)left)->key, b = (int64_t)((const struct note *)right)->key;
    return (a > b) - (a < b);
}

static enum penstock_status write_closed(struct history *history, struct ops *ops, const struct rows *rows,
                                         struct penstock_error *error)
{
    struct note *notes = NULL;
    size_t count = 0, capacity = 0;
    const uint32_t no_id = row_digest(bytes_of(""));
    for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
        if (row->stage != STAGE_CLOSED)
            continue;
        notes = xgrow(notes, count + 1, &capacity, sizeof *notes);
        notes[count++] = (struct note){row->name, (uint64_t)row->winner, place_word(row)};
        if (row->id != no_id)
            notes[count++] = (struct note){operation_of(row->tenant, row->id), row->name, BY_OPERATION};
    }
    if (count == 0)
        return PENSTOCK_OK;
    qsort(notes, count, sizeof *notes, by_key);
    struct writing writing = {.ops = ops, .run.notes = count};
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < count && status == PENSTOCK_OK; i++)
        status = write_note(&writing, notes[i], error);
    free(notes);
    return finish_run(history, &writing, 0, status);
}

enum penstock_status history_add(struct history *history, struct ops *ops, struct rows *rows,
                                 struct penstock_error *error)
{
    enum penstock_status status = write_closed(history, ops, rows, error);
    if (status != PENSTOCK_OK)
        return status;
    for (struct row *row = rows->items; row < rows->items + rows->count; row++)
        if (row->stage == STAGE_CLOSED)
            row->stage = STAGE_NONE;
    rows_sweep(rows);
    while (status == PENSTOCK_OK && wants_merge(history))
        status = merge_newest(history, ops, error);
    return status;
}

/* ---- Where it is ---- */

void history_pack(const struct history *history, struct buf *out)
{
    words_add(out, history->run_count);
    for (const struct history_run *run = history->runs; run < history->runs + history->run_count; run++) {
        words_add(out, run->notes);
        words_add(out, run->offsets.count);
        for (size_t i = 0; i < run->offsets.count; i++) {
            words_add(out, (uint64_t)run->offsets.items[i]);
            words_add(out, (uint64_t)run->first_keys.items[i]);
        }
    }
}

void history_unpack(struct history *history, struct bytes *words)
{
    for (uint64_t runs = words_take(words); runs > 0 && words->size >= sizeof runs; runs--) {
        struct history_run run = {.notes = words_take(words)};
        for (uint64_t chunks = words_take(words); chunks > 0 && words->size >= sizeof chunks; chunks--) {
            numbers_add(&run.offsets, (int64_t)words_take(words));
            numbers_add(&run.first_keys, (int64_t)words_take(words));
        }
        if (run.offsets.count > 0)
            add_run(history, run);
    }
}
