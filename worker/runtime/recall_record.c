#include "runtime/recall_record.h"

#define AWAY_KEY "recall/away-until"
#define ASKED_KEY "recall/asked"

static int64_t read_time(const struct state *state, const char *key)
{
    int64_t time_wall = 0;
    return bytes_to_int(state_get(state, bytes_of(key)), &time_wall) ? time_wall : 0;
}

struct recall recall_record_read(const struct state *state)
{
    return (struct recall){read_time(state, AWAY_KEY), read_time(state, ASKED_KEY)};
}

static void write_time(struct kafka_io *kafka_io, const char *key, int64_t time_wall)
{
    if (time_wall == 0)
        return;
    struct buf value = {0};
    buf_add_int(&value, time_wall);
    kafka_io_put_state(kafka_io, &(struct message){.key = bytes_of(key), .value = buf_bytes(&value)});
    buf_free(&value);
}

void recall_record_write(struct kafka_io *kafka_io, struct recall recall)
{
    write_time(kafka_io, AWAY_KEY, recall.away_until_wall);
    write_time(kafka_io, ASKED_KEY, recall.asked_wall);
}
