/* Records of live limits. Each line is a key, a tab and a value. */
#include "kafka/limit_table.h"

static void check_row(const struct limit_row *row, void *unused)
{
    (void)unused;
    assert(!live_limit_is_empty(&row->limit) && row->name.size > 0 && row->name.data[row->name.size] == '\0');
    for (enum live_field field = 0; field < LIVE_FIELDS; field++) {
        const struct live_value *value = &row->limit.of[field];
        assert(value->lasting >= 0 && value->lasting <= live_field_max(field));
        assert(value->temporary >= 0 && value->temporary <= live_field_max(field));
        assert((value->temporary != 0) == (value->until_wall > 0));
    }
}

static void try_round_trip(const struct message *message)
{
    struct live_record record, again;
    struct buf key = {0}, value = {0};
    if (!live_record_read(message->key, message->value, &record))
        return;
    live_record_write(&record, &key, &value);
    assert(live_record_read(buf_bytes(&key), buf_bytes(&value), &again));
    assert(again.kind == record.kind && again.field == record.field && again.temporary == record.temporary);
    assert(again.value == record.value && again.until_wall == record.until_wall);
    assert(bytes_equal(again.name, record.name) && bytes_equal(again.by, record.by));
    buf_free(&key);
    buf_free(&value);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct limit_table *table = limit_table_new();
    struct bytes text = {(const char *)data, size};
    for (int64_t offset = 0; text.size > 0; offset++) {
        struct bytes rest = bytes_take_until(&text, '\n'), key = bytes_take_until(&rest, '\t');
        const struct message message = {.key = key, .value = rest, .offset = offset};
        try_round_trip(&message);
        limit_table_apply(table, 0, &message);
    }
    limit_table_each(table, check_row, NULL);
    limit_table_free(table);
    return 0;
}
