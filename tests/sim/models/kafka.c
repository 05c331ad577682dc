/* kafka.c: the partitions' logs, and the records in them. */
#include "tests/sim/models/models.h"

#define READING_HEADER "reading"
#define HOPS_MAX 100 /* Of one copy from topic to topic, and one more each second. */
#define FORKS_MAX 20 /* A publish that is repeated forks a job, and both go on until one has ended. */

static void add_logs(struct sim *sim, const char *topic, int32_t count)
{
    for (int32_t i = 0; i < count; i++, sim->log_count++) {
        int64_t start = chance(sim, 50) ? 0 : draw(sim, 0, 1000000);
        sim->logs[sim->log_count] = (struct log){
            .topic = topic, .partition = i, .index = sim->log_count, .start = start, .end = start, .committed = start};
        if (chance(sim, 5))
            buf_add_text(&sim->logs[sim->log_count].metadata, "left by another framework");
        anchors_reset(&sim->logs[sim->log_count].memory.anchors, NULL);
    }
}

void kafka_start(struct sim *sim)
{
    add_logs(sim, sim->policy->topics[TOPIC_READY], (int32_t)draw(sim, 1, 2));
    add_logs(sim, sim->policy->topics[TOPIC_WAIT], WAIT_TIERS);
    for (size_t i = 0; i < sim->policy->type_count; i++) {
        const struct topic_choice *topics = &sim->policy->types[i].topics;
        for (size_t j = 0; j < topics->name_count; j++)
            if (kafka_log(sim, topics->names[j], 0) == NULL)
                add_logs(sim, topics->names[j], sim->partitions);
    }
    kafka_copy(sim, &(struct message){0}); /* Number 0, which stands for none. */
}

struct log *kafka_log(struct sim *sim, const char *topic, int32_t partition)
{
    for (size_t i = 0; i < sim->log_count; i++)
        if (sim->logs[i].partition == partition && strcmp(sim->logs[i].topic, topic) == 0)
            return &sim->logs[i];
    return NULL;
}

struct log *kafka_draw_users_log(struct sim *sim)
{
    return &sim->logs[sim->log_count - 1 - draw_index(sim, (size_t)sim->partitions)];
}

struct reading reading_of(const struct message *message)
{
    struct reading reading = {0};
    struct bytes value = message_header(message, READING_HEADER);
    if (value.size == sizeof reading)
        memcpy(&reading, value.data, sizeof reading);
    return reading;
}

struct copy *kafka_copy(struct sim *sim, const struct message *message)
{
    struct copy *copy = sim_alloc(sim, sizeof *copy);
    *copy = (struct copy){.number = (uint32_t)sim->copy_count, .parent = reading_of(message), .made = sim->now};
    sim->copies = xgrow(sim->copies, sim->copy_count, &sim->copy_capacity, sizeof(struct copy *));
    sim->copies[sim->copy_count++] = copy;

    struct header *headers = sim_alloc(sim, (message->header_count + 1) * sizeof *headers);
    struct reading reading = {.copy = copy->number};
    headers[0] =
        (struct header){bytes_of(READING_HEADER), sim_keep(sim, (struct bytes){(char *)&reading, sizeof reading})};
    size_t count = 1;
    for (size_t i = 0; i < message->header_count; i++) {
        const struct header *header = &message->headers[i];
        if (!bytes_is(header->name, READING_HEADER))
            headers[count++] = (struct header){sim_keep(sim, header->name), sim_keep(sim, header->value)};
    }
    if (count > HEADERS_MAX)
        sim_fail(sim, NULL, "headers pile up");
    copy->message = (struct message){
        sim_keep(sim, message->key), sim_keep(sim, message->value), headers, count, 0, sim->origin + sim->now, NULL};
    return copy;
}

void log_add(struct log *log, struct copy *copy)
{
    log->copies = xgrow(log->copies, log->count, &log->capacity, sizeof(struct copy *));
    log->copies[log->count++] = copy;
}

void kafka_append(struct sim *sim, const char *topic, int32_t partition, struct copy *copy)
{
    if (partition < 0)
        partition = kafka_log(sim, topic, 1) != NULL ? (int32_t)(digest_fast(copy->message.key, 0) % 2) : 0;
    struct log *log = kafka_log(sim, topic, partition);
    assert(log != NULL);
    copy->log = log;
    copy->message.offset = log->end++;
    if (chance(sim, 10)) /* Transaction markers, or compaction. */
        log->end += draw(sim, 1, chance(sim, 10) ? 500 : 2);
    log_add(log, copy);
    op_add_copy(copy);

    const struct op *op = copy->op;
    copy->hops = copy->parent.copy != 0 ? parent_of(sim, copy)->hops + 1 : 0;
    uint32_t hops_max = HOPS_MAX + (uint32_t)(sim->now / SECOND);
    if (copy->hops > hops_max || op->copies > FORKS_MAX * hops_max)
        sim_fail(sim, op, "it goes round and round through our topics");
    TRACE(sim, NULL, op, "copy %u (from %u) is at %s/%d@%lld", copy->number, copy->parent.copy, topic, partition,
          (long long)copy->message.offset);
    if (log->owner != NULL)
        process_wake(sim, log->owner, sim->now + sim_latency(sim));
}

struct message kafka_as_read(const struct copy *copy, const struct reading *reading, struct header headers[HEADERS_MAX])
{
    struct message message = copy->message;
    message.headers = memcpy(headers, message.headers, message.header_count * sizeof *headers);
    headers[0].value = (struct bytes){(const char *)reading, sizeof *reading};
    return message;
}

void kafka_truncate(struct sim *sim)
{
    struct log *log = kafka_draw_users_log(sim);
    if (log->count == 0)
        return;
    log->start = max64(log->start, log->copies[draw_index(sim, log->count)]->message.offset);
    for (size_t i = log->passed; i < log->count && log->copies[i]->message.offset < log->start; i++)
        log->copies[i]->op->deleted = true;
    tally(sim, TALLY_TRUNCATIONS);
    TRACE(sim, NULL, NULL, "retention deletes %s/%d below %lld", log->topic, log->partition, (long long)log->start);
}
