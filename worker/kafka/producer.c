#include "kafka/producer.h"

#include <stdlib.h>

#include "kafka/client.h"

struct producer {
    struct client client;
    struct client_options options;
    const struct config *config;
    struct producer_events events;
    size_t in_flight;
};

static const struct config_property fixed[] = {
    {"queue.buffering.max.messages", "10000000"}, {"queue.buffering.max.kbytes", "2147483647"}, {0}};

static void answer(struct producer *producer, const char *topic, rd_kafka_resp_err_t code, void *token)
{
    struct penstock_error why;
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
        error_set(&why, PENSTOCK_EFAILED, "cannot write to topic %s: %s", topic, rd_kafka_err2str(code));
    producer->events.delivered(producer->events.user, token, code != RD_KAFKA_RESP_ERR_NO_ERROR ? why.message : NULL);
}

static void on_delivery(rd_kafka_t *handle, const rd_kafka_message_t *record, void *opaque)
{
    (void)handle;
    struct producer *producer = CONTAINER_OF(opaque, struct producer, client);
    producer->in_flight--;
    answer(producer, rd_kafka_topic_name(record->rkt), record->err, record->_private);
}

static void prepare(rd_kafka_conf_t *conf)
{
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
}

enum penstock_status producer_new(struct producer **out, const struct config *config, struct producer_events events,
                                  struct waker waker, struct log *log, struct penstock_error *error)
{
    struct producer *producer = xcalloc(1, sizeof *producer);
    producer->config = config;
    producer->events = events;
    producer->options = (struct client_options){
        .type = RD_KAFKA_PRODUCER, .fixed = fixed, .prepare = prepare, .log = log, .waker = waker};
    *out = producer;
    return client_open(&producer->client, config, &producer->options, error);
}

void producer_send(struct producer *producer, const char *topic, int32_t partition, const struct message *message,
                   void *token)
{
    struct client *client = &producer->client;
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR__FATAL;
    if (client->handle != NULL || client_open(client, producer->config, &producer->options, NULL) == PENSTOCK_OK)
        code = client_produce(client, topic, partition, message, token);
    if (code == RD_KAFKA_RESP_ERR_NO_ERROR) {
        producer->in_flight++;
        return;
    }
    /* An idempotent producer that has lost count is of no more use. The next record gets a new one. */
    if (code == RD_KAFKA_RESP_ERR__FATAL && producer->in_flight == 0)
        client_close(client);
    answer(producer, topic, code, token);
}

void producer_poll(struct producer *producer)
{
    if (producer->client.handle != NULL && atomic_exchange(&producer->client.stirred, false))
        client_poll(&producer->client, 0);
}

void producer_flush(struct producer *producer, int most_ms)
{
    if (producer->in_flight > 0)
        rd_kafka_flush(producer->client.handle, most_ms);
}

void producer_free(struct producer *producer)
{
    if (producer == NULL)
        return;
    client_close(&producer->client);
    free(producer);
}
