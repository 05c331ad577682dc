/* client.h: a plain librdkafka client for BENCH_KAFKA. */
#ifndef BENCH_CLIENT_H
#define BENCH_CLIENT_H

#include <librdkafka/rdkafka.h>

#include "tally.h"

/* `properties` is names and values in turn, ended by NULL. */
static inline rd_kafka_t *client_new(rd_kafka_type_t type, rd_kafka_conf_t *conf, const char *const *properties)
{
    char why[256] = "";
    rd_kafka_conf_set(conf, "bootstrap.servers", setting("BENCH_KAFKA"), why, sizeof why);
    for (; *properties != NULL; properties += 2)
        require(rd_kafka_conf_set(conf, properties[0], properties[1], why, sizeof why) == RD_KAFKA_CONF_OK, why);
    rd_kafka_t *client = rd_kafka_new(type, conf, why, sizeof why);
    require(client != NULL, why);
    return client;
}

#endif
