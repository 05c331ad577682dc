/* penstock explain: what happened to one operation or workflow run, and what it waits for. */
#include <stdio.h>

#include "cli/print.h"

static void print_history(const json_t *operation)
{
    const json_t *held = json_object_get(operation, "held"), *entries = json_object_get(operation, "entries");
    for (size_t i = 0; i < json_array_size(held); i++)
        print_fact(i == 0 ? "Held back" : "", bytes_of(json_string_value(json_array_get(held, i))));
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        print_line("  %-16s %s: %s went to %s at %s (%s)%s", i == 0 ? "History" : "", field_text(entry, "entry"),
                   field_text(entry, "job"), field_text(entry, "queue"), field_text(entry, "at"),
                   field_text(entry, "reason"), field_flag(entry, "open") ? ", open" : "");
        print_decision("", json_object_get(entry, "decision"));
    }
}

static void print_operation(const json_t *operation)
{
    print_fact("Idempotency key", field_bytes(operation, "idempotency_key"));
    print_count("Attempts", field_int(operation, "attempts"));
    if (field_flag(operation, "unknown"))
        print_fact("Applied", bytes_of("unknown: it may have taken effect"));
    print_fact("Last error", field_bytes(operation, "error"));
    print_time_fact("First attempt", operation, "first_attempt");
    print_time_fact(field_is(operation, "state", "running") ? "Deadline" : "Goes on at", operation, "due");
    print_history(operation);
}

static void print_steps(json_t *steps)
{
    static const struct column columns[] = {{"STEP", "job", CELL_TEXT, 0},
                                            {"COMPENSATION", "compensation", CELL_TEXT, 0},
                                            {"STATE", "state", CELL_TEXT, 0},
                                            {"REASON", "reason", CELL_TEXT, 0},
                                            {"ATTEMPTS", "attempts", CELL_NUMBER, 0},
                                            {"IDEMPOTENCY KEY", "idempotency_key", CELL_TEXT, 0},
                                            {"ERROR", "error", CELL_TEXT, 80},
                                            {0}};
    print_table(columns, steps);
    bool reached = true; /* What holds back a step that is not next is of no interest yet. */
    for (size_t i = 0; i < json_array_size(steps); i++) {
        json_t *step = json_array_get(steps, i);
        if (!reached && field_is(step, "state", "none"))
            continue;
        reached = field_is(step, "state", "done");
        if (json_array_size(json_object_get(step, "held")) + json_array_size(json_object_get(step, "entries")) > 0)
            putchar('\n');
        print_history(step);
    }
}

static void print_explanation(const char *name, const json_t *result)
{
    print_line("%s %s of tenant %s: %s", name, field_text(result, "id"), field_text(result, "tenant"),
               field_is(result, "state", "none") ? "no record" : field_text(result, "state"));
    print_line("%s", field_text(result, "summary"));
    putchar('\n');
    if (json_object_get(result, "steps") != NULL)
        print_steps(json_object_get(result, "steps"));
    else
        print_operation(result);
    if (json_object_get(result, "next") != NULL) {
        putchar('\n');
        print_line("Next: %s", field_text(result, "next"));
    }
}

static enum penstock_status run_explain(struct cli *cli)
{
    struct ops *ops = ops_new(cli->config);
    json_t *result = NULL;
    enum penstock_status status = ops_explain(ops, bytes_of(cli->operands[0]), bytes_of(cli_text(cli, "tenant")),
                                              bytes_of(cli->operands[1]), &result, &cli->error);
    if (status == PENSTOCK_OK) {
        if (cli_has(cli, "json"))
            print_json(result);
        else
            print_explanation(cli->operands[0], result);
        fflush(stdout);
        if (json_object_get(result, "redis_error") != NULL)
            status = error_set(&cli->error, PENSTOCK_EFAILED, "this is only what Kafka knows: %s",
                               field_text(result, "redis_error"));
    }
    json_decref(result);
    ops_free(ops);
    return status;
}

static const struct flag flags[] = {{"tenant", "TENANT", "Its tenant, if the job type has tenants."}, FLAG_JSON, {0}};

const struct command command_explain = {.name = "explain",
                                        .summary =
                                            "Say what happened to one job or workflow run, and what it waits for.",
                                        .operands = "JOB ID",
                                        .operands_min = 2,
                                        .operands_max = 2,
                                        .flags = flags,
                                        .run = run_explain};
