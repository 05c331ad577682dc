#include "cli/check_servers.h"

#include <unistd.h>

#include "base/text.h"
#include "cli/check_redis.h"
#include "kafka/manifest.h"
#include "kafka/newcomer.h"
#include "kafka/topics.h"
#include "ops/deploy/older_workers.h"
#include "ops/ops.h"

static enum penstock_status probe_group(struct kafka *kafka, const struct config *config, uint64_t epoch,
                                        struct buf *findings, struct penstock_error *error)
{
    struct job_topics *topics = NULL;
    enum penstock_status status = PENSTOCK_OK;
    if (config->kafka.protocol == PROTOCOL_CONSUMER) {
        int64_t session_ms = 0;
        buf_printf(findings, "group %s: `group.protocol: consumer` needs the right DescribeConfigs on it\n",
                   config->policy.name);
        status = newcomer_learn_session(kafka, &session_ms, error);
    }
    if (status == PENSTOCK_OK)
        status = job_topics_find(kafka, config, NULL, &topics, error);
    if (status != PENSTOCK_OK)
        return status;
    struct newcomer *newcomer = newcomer_new(config, topics);
    struct newcomer_verdict verdict;
    /* A Redis that has no epoch has never seen this fleet, which any other number says as well. */
    while ((status = newcomer_look(newcomer, kafka, epoch != 0 ? epoch : 1, &verdict, error)) == PENSTOCK_OK &&
           verdict.joining == JOIN_AFTER_REDIS)
        usleep(NEWCOMER_LOOK_MS * 1000);
    newcomer_free(newcomer);
    free(topics);
    return status;
}

static enum penstock_status probe_fleet(const struct config *config, json_t *report, struct penstock_error *error)
{
    struct ops *ops = ops_new(config);
    struct deploy_report deploy;
    enum penstock_status status = ops_check_deploy(ops, false, &deploy, error);
    json_t *changes = json_array(), *stranded = json_array();
    for (size_t i = 0; i < deploy.changes.count; i++)
        json_array_append_new(changes, json_string(deploy.changes.items[i]));
    for (const struct stranded *row = deploy.stranded; row != NULL && row < deploy.stranded + deploy.stranded_count;
         row++)
        json_array_append_new(stranded,
                              json_pack("{ss sI sI sI}", "job", row->type, "waiting", (json_int_t)row->waiting,
                                        "review", (json_int_t)row->review, "dead", (json_int_t)row->dead));
    json_object_set_new(report, "changes", changes);
    json_object_set_new(report, "stranded", stranded);
    if (status == PENSTOCK_OK && deploy.complaint != NULL)
        status = error_set(error, PENSTOCK_EFAILED, "%s", deploy.complaint);
    ops_free(ops);
    return status;
}

static enum penstock_status probe_features(const struct config *config, struct buf *findings,
                                           struct penstock_error *error)
{
    if (older_workers_lack(config) != NULL)
        buf_printf(findings, "`%s` needs every worker to be on this release or a later one\n",
                   older_workers_lack(config));
    enum penstock_status status = older_workers_check(config, error);
    if (status == PENSTOCK_OK && config->policy.decodes)
        status = registry_check(&config->registry, error);
    if (status == PENSTOCK_OK && config->policy.decodes)
        buf_add_text(findings, "the schema registry answers\n");
    return status;
}

static void move_lines(struct buf *text, json_t *lines)
{
    struct buf line = {0};
    for (struct bytes rest = buf_bytes(text); rest.size > 0;) {
        buf_clear(&line);
        text_add_printable(&line, bytes_take_until(&rest, '\n'));
        json_array_append_new(lines, json_string(buf_bytes(&line).data));
    }
    buf_free(&line);
    buf_free(text);
}

/* Tries both servers, so that one run shows every fault. */
enum penstock_status check_servers(struct cli *cli, json_t *report)
{
    struct buf findings = {0}, warnings = {0};
    struct penstock_error kafka_error = {0}, redis_error = {0};
    struct kafka *kafka = kafka_new(cli->config);
    enum penstock_status kafka_status = topics_check(kafka, cli->config, &findings, &warnings, &kafka_error);
    if (kafka_status == PENSTOCK_OK)
        kafka_status = manifest_check(kafka, cli->config, &kafka_error);
    uint64_t epoch = 0;
    enum penstock_status redis_status = check_redis(cli->config, &epoch, &findings, &warnings, &redis_error);
    if (kafka_status == PENSTOCK_OK && redis_status == PENSTOCK_OK)
        kafka_status = probe_group(kafka, cli->config, epoch, &findings, &kafka_error);
    kafka_free(kafka);
    if (redis_status == PENSTOCK_OK)
        redis_status = probe_features(cli->config, &findings, &redis_error);
    if (kafka_status == PENSTOCK_OK)
        kafka_status = probe_fleet(cli->config, report, &kafka_error);
    move_lines(&findings, json_object_get(report, "servers"));
    move_lines(&warnings, json_object_get(report, "warnings"));
    return error_set(&cli->error, kafka_status > redis_status ? kafka_status : redis_status, "%s%s%s",
                     kafka_status != PENSTOCK_OK ? kafka_error.message : "",
                     kafka_status != PENSTOCK_OK && redis_status != PENSTOCK_OK ? "\n" : "",
                     redis_status != PENSTOCK_OK ? redis_error.message : "");
}
