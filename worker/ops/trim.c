/* Kafka can delete only the start of a partition, so one open entry keeps all that follows it. */
#include "base/clock.h"
#include "ops/search.h"

struct trimming {
    const struct ledger *ledger;
    enum own_topic queue;
    struct envelope_space space;
    int64_t closed, end; /* Of the run of closed entries at the start. */
};

static bool pass_closed(void *user, int32_t partition, const struct message *message)
{
    struct trimming *trimming = user;
    struct entry entry;
    entry_read(&entry, (struct position){trimming->queue, partition, message->offset}, message, &trimming->space);
    if (!(marks_get(&trimming->ledger->marks, entry.envelope.entry) & MARK_CLOSED))
        return false;
    trimming->closed += !entry_is_staged(&entry);
    trimming->end = message->offset + 1;
    return true;
}

static enum penstock_status trim_queue(struct ops *ops, const struct ledger *ledger, enum own_topic queue,
                                       json_t *result, struct penstock_error *error)
{
    const char *topic = ops->config->policy.topics[queue];
    int32_t partitions = 0;
    enum penstock_status status = kafka_partitions(ops->kafka, topic, &partitions, error);
    for (int32_t partition = 0; partition < partitions && status == PENSTOCK_OK; partition++) {
        struct trimming trimming = {.ledger = ledger, .queue = queue};
        status = kafka_read(ops->kafka, topic, partition, 0, NEVER, pass_closed, &trimming, error);
        envelope_space_free(&trimming.space);
        if (status == PENSTOCK_OK && trimming.end > 0 && !field_flag(result, "dry_run"))
            status = kafka_delete_records(ops->kafka, topic, partition, trimming.end, error);
        field_add_int(result, ops_queue_name(queue), trimming.closed);
    }
    return status;
}

enum penstock_status ops_trim(struct ops *ops, struct ops_actor actor, bool dry_run, json_t **out,
                              struct penstock_error *error)
{
    if (audit_check_actor(actor, error) != PENSTOCK_OK)
        return PENSTOCK_ECONFIG;
    json_t *result = json_pack("{sbsisi}", "dry_run", dry_run, "dead", 0, "review", 0);
    struct ledger ledger;
    ledger_init(&ledger);
    enum penstock_status status = ledger_refresh(&ledger, ops, ops->kafka, error);
    if (status == PENSTOCK_OK && !dry_run)
        status = audit_publish(ops, audit_new("trim", NULL, actor, clock_wall_ms()), error);
    if (status == PENSTOCK_OK)
        status = trim_queue(ops, &ledger, TOPIC_DEAD, result, error);
    if (status == PENSTOCK_OK)
        status = trim_queue(ops, &ledger, TOPIC_REVIEW, result, error);
    ledger_free(&ledger);
    return ops_return(status, result, out);
}
