#include <stdio.h>

#include "base/clock.h"
#include "cli/print.h"
#include "config/nearest.h"
#include "ops/schedules.h"
#include "schedule/schedule.h"

/* The one that the operand names. Sets cli->error when it returns NULL. */
static const struct schedule *find_schedule(struct cli *cli)
{
    struct nearest nearest = {.typed = cli->operands[0]};
    for (size_t i = 0; i < cli->config->schedule_count; i++) {
        if (strcmp(cli->config->schedules[i].name, nearest.typed) == 0)
            return &cli->config->schedules[i];
        nearest_offer(&nearest, cli->config->schedules[i].name);
    }
    error_set(&cli->error, PENSTOCK_ECONFIG, "there is no schedule '%s'%s", nearest.typed, nearest_hint(&nearest));
    return NULL;
}

static void print_fire(const struct cli *cli, const struct schedule *schedule, const char *time)
{
    if (cli_has(cli, "json"))
        printf("{\"schedule\":\"%s\",\"fire_time\":\"%s\"}\n", schedule->name, time); /* A name needs no escapes. */
    else
        puts(time);
}

static enum penstock_status run_next(struct cli *cli)
{
    const struct schedule *schedule = find_schedule(cli);
    int64_t at = clock_wall_ms();
    int64_t count = 5;
    if (schedule == NULL || !cli_time(cli, "from", &at) || !cli_integer(cli, "count", 1, 1000000, &count))
        return PENSTOCK_ECONFIG;
    struct buf time = {0};
    for (; count > 0; count--) {
        at = schedule_next(schedule, at);
        if (at == NEVER)
            break;
        buf_clear(&time);
        text_add_time(&time, at);
        print_fire(cli, schedule, time.data);
    }
    buf_free(&time);
    if (count > 0 && schedule_days_left(schedule, 0) != NEVER)
        (void)fprintf(stderr, "No more fire times before calendar %s runs out.\n", schedule->calendar->name);
    else if (count > 0)
        (void)fputs("No more fire times in the 50 years that follow.\n", stderr);
    return PENSTOCK_OK;
}

static const char *text_or_dash(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "-";
}

static void print_row(const json_t *row, int width)
{
    const char *state = json_is_true(json_object_get(row, "running")) ? "running" : "idle";
    if (json_is_true(json_object_get(row, "paused")))
        state = "paused";
    printf("%-*s  %-7s  %-20s  %-20s  %s, %s", width, text_or_dash(json_object_get(row, "id")), state,
           text_or_dash(json_object_get(row, "last_fire")),
           text_or_dash(json_array_get(json_object_get(row, "next"), 0)), text_or_dash(json_object_get(row, "cron")),
           text_or_dash(json_object_get(row, "zone")));
    const json_t *overdue = json_object_get(row, "overdue_since");
    if (overdue != NULL)
        printf("; due since %s", json_string_value(overdue));
    const json_t *days = json_object_get(row, "calendar_days_left");
    if (json_integer_value(days) < 0)
        printf("; its calendar has run out");
    else if (days != NULL && json_integer_value(days) <= CALENDAR_WARNING_DAYS)
        printf("; its calendar runs out in %d days", (int)json_integer_value(days));
    putchar('\n');
}

static enum penstock_status run_list(struct cli *cli)
{
    json_t *rows = NULL;
    enum penstock_status status = schedules_list(cli->config, &rows, &cli->error);
    if (status != PENSTOCK_OK)
        return status;
    int width = (int)strlen("SCHEDULE");
    for (size_t i = 0; i < cli->config->schedule_count; i++)
        width = (int)max64(width, (int64_t)strlen(cli->config->schedules[i].name));
    bool json = cli_has(cli, "json");
    if (!json && json_array_size(rows) == 0)
        puts("The configuration has no schedules.");
    else if (!json)
        printf("%-*s  %-7s  %-20s  %-20s  %s\n", width, "SCHEDULE", "STATE", "LAST", "NEXT", "WHEN");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        if (json) {
            print_json(json_array_get(rows, i));
        } else {
            print_row(json_array_get(rows, i), width);
        }
    }
    json_decref(rows);
    return PENSTOCK_OK;
}

static enum penstock_status run_backfill(struct cli *cli)
{
    const struct schedule *schedule = find_schedule(cli);
    struct backfill request = {.until = clock_wall_ms(), .dry_run = cli_has(cli, "dry-run")};
    if (schedule == NULL || !cli_past(cli, "from", &request.from) || !cli_past(cli, "until", &request.until))
        return PENSTOCK_ECONFIG;
    if (!cli_has(cli, "from"))
        return error_set(&cli->error, PENSTOCK_ECONFIG, "give --from, the start of the range to run");
    request.index = (size_t)(schedule - cli->config->schedules);
    struct buf who = {0};
    request.actor = cli_actor(cli, &who);
    json_t *times = NULL;
    enum penstock_status status = schedules_backfill(cli->config, request, &times, &cli->error);
    buf_free(&who);
    if (status != PENSTOCK_OK)
        return status;
    size_t count = json_array_size(times);
    for (size_t i = 0; i < count; i++)
        print_fire(cli, schedule, json_string_value(json_array_get(times, i)));
    (void)fflush(stdout);
    (void)fprintf(stderr, "%s %zu run%s.\n", request.dry_run ? "Would enqueue" : "Enqueued", count,
                  count == 1 ? "" : "s");
    json_decref(times);
    return PENSTOCK_OK;
}

static enum penstock_status run_release(struct cli *cli)
{
    const struct schedule *schedule = find_schedule(cli);
    if (schedule == NULL)
        return PENSTOCK_ECONFIG;
    struct buf who = {0};
    json_t *result = NULL;
    enum penstock_status status = schedules_release(cli->config, (size_t)(schedule - cli->config->schedules),
                                                    cli_actor(cli, &who), &result, &cli->error);
    buf_free(&who);
    if (status != PENSTOCK_OK)
        return status;
    if (cli_has(cli, "json"))
        print_json(result);
    else if (field_flag(result, "changed"))
        print_line("Schedule %s no longer waits for its run of %s.", schedule->name, field_text(result, "fire_time"));
    else
        print_line("Nothing changed: schedule %s has no unfinished run.", schedule->name);
    json_decref(result);
    return PENSTOCK_OK;
}

static const struct flag next_flags[] = {
    {"from", "TIME", "Fire times later than this, in RFC 3339. The default is now."},
    {"count", "N", "How many. The default is 5."},
    FLAG_JSON,
    {0},
};

static const struct command next = {
    .name = "next",
    .summary = "Print the next fire times, in UTC. Needs no server.",
    .operands = "ID",
    .operands_min = 1,
    .operands_max = 1,
    .flags = next_flags,
    .run = run_next,
};

static const struct flag list_flags[] = {FLAG_JSON, {0}};

static const struct command list = {
    .name = "list",
    .summary = "Show each schedule's state, and its last and next fire times.",
    .flags = list_flags,
    .run = run_list,
};

static const struct flag backfill_flags[] = {
    {"from", "TIME", "The start of the range, itself included: RFC 3339, or a duration ago such as 3d."},
    {"until", "TIME", "Its end, itself included. The default is now."},
    {"dry-run", NULL, "Only print the fire times."},
    FLAG_NOTE,
    FLAG_JSON,
    {0},
};

static const struct command backfill = {
    .name = "backfill",
    .summary = "Run fire times that are past.",
    .details = "A fire time that has run already is a duplicate for as long as its job type's `keep`.\n"
               "After that it runs again, with the same idempotency key.",
    .operands = "ID",
    .operands_min = 1,
    .operands_max = 1,
    .flags = backfill_flags,
    .run = run_backfill,
};

static const struct flag release_flags[] = {FLAG_NOTE, FLAG_JSON, {0}};

static const struct command release = {
    .name = "release",
    .summary = "Stop waiting for a last run that will never end.",
    .details = "For a run that was lost, as to a topic's retention. It cancels nothing: if the run does still exist,\n"
               "the next one may overlap it.",
    .operands = "ID",
    .operands_min = 1,
    .operands_max = 1,
    .flags = release_flags,
    .run = run_release,
};

static const struct command *const subcommands[] = {&next, &list, &backfill, &release, NULL};

const struct command command_schedule = {
    .name = "schedule",
    .summary = "See when schedules fire, and run past fire times.",
    .subcommands = subcommands,
};
