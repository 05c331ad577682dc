/* The least that a consumer can do: no record, no fence and no thread. */
#include "client.h"

int main(void)
{
    struct tally *tally = tally_open();
    const char *const properties[] = {
        "group.id", setting("BENCH_GROUP"), "auto.offset.reset", "earliest", "socket.nagle.disable", "true", NULL};
    rd_kafka_t *client = client_new(RD_KAFKA_CONSUMER, rd_kafka_conf_new(), properties);
    rd_kafka_poll_set_consumer(client);
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, setting("BENCH_TOPIC"), RD_KAFKA_PARTITION_UA);
    rd_kafka_subscribe(client, topics);
    for (;;) {
        rd_kafka_message_t *record = rd_kafka_consumer_poll(client, 1000);
        if (record == NULL)
            continue;
        rd_kafka_headers_t *headers = NULL;
        const void *id = NULL;
        size_t size = 0;
        if (record->err == RD_KAFKA_RESP_ERR_NO_ERROR &&
            rd_kafka_message_headers(record, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR &&
            rd_kafka_header_get_last(headers, "id", &id, &size) == RD_KAFKA_RESP_ERR_NO_ERROR)
            tally_add(tally, id);
        rd_kafka_message_destroy(record);
    }
}
