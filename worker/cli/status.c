/* penstock status: the fleet now, with what needs a person first. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/print.h"

#define LANES_SHOWN 20

static const struct column lane_columns[] = {{"JOB", "job", CELL_TEXT, 30},
                                             {"TENANT", "tenant", CELL_TEXT, 30},
                                             {"OLDEST", "age_seconds", CELL_SECONDS, 0},
                                             {"IN MEMORY", "jobs", CELL_NUMBER, 0},
                                             {"MORE IN KAFKA", "behind", CELL_TEXT, 0},
                                             {"RUNNING", "running", CELL_NUMBER, 0},
                                             {"STATE", "why", CELL_TEXT, 200},
                                             {0}};
static const struct column pause_columns[] = {{"PAUSED", "kind", CELL_TEXT, 0}, {"NAME", "name", CELL_TEXT, 0},
                                              {"FOR", "at", CELL_AGE, 0},       {"BY", "by", CELL_TEXT, 40},
                                              {"NOTE", "note", CELL_TEXT, 80},  {0}};
static const struct column entry_columns[] = {{"QUEUE", "queue", CELL_TEXT, 0},
                                              {"JOB", "job", CELL_TEXT, 30},
                                              {"OPEN", "count", CELL_NUMBER, 0},
                                              {"OLDEST", "oldest", CELL_AGE, 0},
                                              {0}};
static const struct column dependency_columns[] = {{"DEPENDENCY", "name", CELL_TEXT, 30},
                                                   {"RUNNING", "running", CELL_NUMBER, 0},
                                                   {"LIMIT", "limit", CELL_NUMBER, 0},
                                                   {"BREAKER", "breaker", CELL_TEXT, 0},
                                                   {"TOKENS LEFT", "tokens_left", CELL_NUMBER, 0},
                                                   {"COST LEFT", "cost_left", CELL_NUMBER, 0},
                                                   {0}};
static const struct column topic_columns[] = {
    {"TOPIC", "name", CELL_TEXT, 0}, {"UNCOMMITTED", "lag", CELL_NUMBER, 0}, {0}};
static const struct column worker_columns[] = {{"WORKER", "host", CELL_TEXT, 50},
                                               {"PID", "pid", CELL_NUMBER, 0},
                                               {"UP", "started", CELL_AGE, 0},
                                               {"RUNNING", "running", CELL_NUMBER, 0},
                                               {"SLOTS", "slots", CELL_NUMBER, 0},
                                               {"IN MEMORY", "buffer_jobs", CELL_NUMBER, 0},
                                               {"LEADER", "leader", CELL_TEXT, 0},
                                               {"VERSION", "version", CELL_TEXT, 20},
                                               {0}};

static void print_section(const json_t *fleet, const char *name, const struct column *columns)
{
    if (json_array_size(json_object_get(fleet, name)) > 0)
        putchar('\n');
    print_table(columns, json_object_get(fleet, name));
}

/* Each job type has a dependency of its own, most with nothing to say. */
static void drop_quiet(json_t *dependencies)
{
    for (size_t i = json_array_size(dependencies); i-- > 0;) {
        const json_t *row = json_array_get(dependencies, i);
        if (field_int(row, "running") == 0 && field_int(row, "limit") == 0 && field_is(row, "breaker", "closed") &&
            json_object_get(row, "tokens_left") == NULL && json_object_get(row, "cost_left") == NULL)
            json_array_remove(dependencies, i);
    }
}

static void print_status(json_t *fleet)
{
    size_t workers = json_array_size(json_object_get(fleet, "workers"));
    if (workers > 0)
        print_line("%s: %zu worker%s, %" PRId64 " of %" PRId64 " slots busy, %.0f retry tokens",
                   field_text(fleet, "name"), workers, workers == 1 ? "" : "s", field_int(fleet, "running"),
                   field_int(fleet, "slots"), json_number_value(json_object_get(fleet, "budget_tokens")));
    else
        print_line("%s: no worker has reported", field_text(fleet, "name"));
    const json_t *advice = json_object_get(fleet, "advice");
    for (size_t i = 0; i < json_array_size(advice); i++)
        print_line("  ! %s", json_string_value(json_array_get(advice, i)));

    json_t *lanes = json_object_get(fleet, "lanes");
    size_t lane_count = json_array_size(lanes);
    while (json_array_size(lanes) > LANES_SHOWN)
        json_array_remove(lanes, json_array_size(lanes) - 1);
    print_section(fleet, "lanes", lane_columns);
    if (lane_count > LANES_SHOWN)
        print_line("and %zu younger, which --json shows", lane_count - LANES_SHOWN);
    print_section(fleet, "pauses", pause_columns);
    print_section(fleet, "entries", entry_columns);
    drop_quiet(json_object_get(fleet, "dependencies"));
    print_section(fleet, "dependencies", dependency_columns);
    print_section(fleet, "topics", topic_columns);
    print_section(fleet, "workers", worker_columns);
}

static enum penstock_status run_status(struct cli *cli)
{
    struct ops *ops = ops_new(cli->config);
    json_t *fleet = NULL;
    enum penstock_status status = ops_status(ops, &fleet, &cli->error);
    if (status == PENSTOCK_OK) {
        if (cli_has(cli, "json"))
            print_json(fleet);
        else
            print_status(fleet);
        fflush(stdout);
        const char *missing = json_object_get(fleet, "redis_error") != NULL ? "redis_error" : "kafka_error";
        if (json_object_get(fleet, missing) != NULL)
            status = error_set(&cli->error, PENSTOCK_EFAILED, "this is incomplete: %s", field_text(fleet, missing));
    }
    json_decref(fleet);
    ops_free(ops);
    return status;
}

static const struct flag flags[] = {FLAG_JSON, {0}};

const struct command command_status = {.name = "status",
                                       .summary = "Show the fleet now: what waits, what holds it back, and what to do.",
                                       .flags = flags,
                                       .run = run_status};
