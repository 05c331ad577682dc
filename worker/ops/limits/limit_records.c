/* Kafka has no compare-and-set, so the deletion of a lapsed value can land just after someone has set a new one.
 * So each such deletion names the value that it is for, and readers pass over one that came too late. Compaction would
 * still obey it, so the new value is then written again. */
#include "ops/limits/limit_records.h"

#include <inttypes.h>

#include "base/clock.h"
#include "kafka/limit_table.h"

#define SWEEP_LEAST 1000
#define SWEEP_MOST ((size_t)LIMIT_CHANGES_MAX * LIVE_FIELDS) /* Enough to make room for the largest change. */
#define SWEEP_AFTER_MS 3600000                               /* By then it has lapsed by every worker's clock. */

static enum penstock_status send_with(struct ops *ops, const struct live_record *record, const struct header *header,
                                      struct penstock_error *error)
{
    struct buf key = {0}, value = {0};
    live_record_write(record, &key, &value);
    const struct message message = {
        .key = buf_bytes(&key), .value = {value.data, value.size}, .headers = header, .header_count = header != NULL};
    enum penstock_status status = kafka_send(ops->kafka, ops_topic(ops, TOPIC_STATE), 0, &message, NULL, error);
    buf_free(&key);
    buf_free(&value);
    return status;
}

enum penstock_status limit_records_send(struct ops *ops, const struct live_record *record, struct penstock_error *error)
{
    return send_with(ops, record, NULL, error);
}

/* ---- Sweeping ---- */

struct records {
    struct live_record *items;
    size_t count;
};

/* The temporary values that need a record. */
struct survey {
    struct arena *arena;
    int64_t lapsed_by_wall;
    struct records lapsed, unstored;
};

static void note_value(struct arena *arena, struct records *list, const struct limit_row *row, enum live_field field)
{
    if (list->count == SWEEP_MOST)
        return;
    *RESULTS_APPEND(arena, list->items, list->count) =
        (struct live_record){.kind = row->kind,
                             .field = field,
                             .temporary = true,
                             .name = results_copy(arena, row->name),
                             .value = row->limit.of[field].temporary,
                             .until_wall = row->limit.of[field].until_wall,
                             .by = results_copy(arena, row->by)};
}

static void survey_row(const struct limit_row *row, void *user)
{
    struct survey *survey = user;
    for (enum live_field field = 0; field < LIVE_FIELDS; field++) {
        const struct live_value *value = &row->limit.of[field];
        if (value->temporary != 0 && value->until_wall <= survey->lapsed_by_wall)
            note_value(survey->arena, &survey->lapsed, row, field);
        else if ((row->unstored >> field & 1) != 0)
            note_value(survey->arena, &survey->unstored, row, field);
    }
}

static struct survey survey_table(struct ops *ops)
{
    struct survey survey = {.arena = ops->results, .lapsed_by_wall = clock_wall_ms() - SWEEP_AFTER_MS};
    limit_table_each(ops->limits, survey_row, &survey);
    return survey;
}

static enum penstock_status send_deletion(struct ops *ops, const struct live_record *lapsed,
                                          struct penstock_error *error)
{
    struct live_record deletion = *lapsed;
    deletion.value = 0;
    const char *until = arena_printf(ops->results, "%" PRId64, lapsed->until_wall);
    return send_with(ops, &deletion, &(struct header){bytes_of(LIVE_LAPSED_HEADER), bytes_of(until)}, error);
}

typedef enum penstock_status send_fn(struct ops *ops, const struct live_record *record, struct penstock_error *error);

static enum penstock_status write_all(struct ops *ops, struct records records, send_fn *send,
                                      struct penstock_error *error)
{
    enum penstock_status status = PENSTOCK_OK;
    for (size_t i = 0; i < records.count && status == PENSTOCK_OK; i++)
        status = send(ops, &records.items[i], error);
    status = ops_flush(ops, status, error);
    return status != PENSTOCK_OK ? status : ops_read_state(ops, error);
}

enum penstock_status limit_records_sweep(struct ops *ops, size_t wanted, struct penstock_error *error)
{
    struct survey survey = survey_table(ops);
    bool needs_room = limit_table_count(ops->limits) + wanted > LIVE_LIMITS_MAX;
    if (survey.lapsed.count >= (needs_room ? 1 : SWEEP_LEAST)) {
        enum penstock_status status = write_all(ops, survey.lapsed, send_deletion, error);
        if (status != PENSTOCK_OK)
            return status;
        survey = survey_table(ops);
    }
    /* These may also be from an earlier sweep that was cut off. */
    return survey.unstored.count > 0 ? write_all(ops, survey.unstored, limit_records_send, error) : PENSTOCK_OK;
}
