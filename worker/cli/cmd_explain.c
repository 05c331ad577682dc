/* penstock explain: what happened to one operation or workflow run, and what it waits for. */
#include <stdio.h>

#include "cli/print.h"
#include "json/status_json.h"

static void print_history(const struct operation_story *story)
{
    for (size_t i = 0; i < story->held.count; i++)
        print_fact(i == 0 ? "Held back" : "", bytes_of(story->held.items[i]));
    for (size_t i = 0; i < story->entry_count; i++) {
        const struct entry_view *entry = &story->entries[i];
        print_line("  %-16s %s: %s went to %s at %s (%s)%s", i == 0 ? "History" : "", entry_name(entry->name).text,
                   story->type->title, entry_queue_name(entry->queue), time_text(entry->at_wall).text,
                   reason_name(entry->reason), entry->open ? ", open" : "");
        print_decision("", entry->decision);
    }
}

static void print_operation(const struct operation_story *story)
{
    print_fact("Idempotency key", bytes_of(story->idempotency_key.text));
    print_count("Attempts", story->attempts);
    if (story->unknown)
        print_fact("Applied", bytes_of("unknown: it may have taken effect"));
    print_fact("Last error", story->error);
    print_time_fact("First attempt", story->first_attempt_redis);
    print_time_fact(story->state == RECORD_RUNNING ? "Deadline" : "Goes on at", story->due_redis);
    print_history(story);
    print_attempts(&story->history, story->trace);
}

static void print_steps(const struct explanation *explanation)
{
    static const struct column columns[] = {{"STEP", "job", CELL_TEXT, 0},
                                            {"COMPENSATION", "compensation", CELL_TEXT, 0},
                                            {"STATE", "state", CELL_TEXT, 0},
                                            {"REASON", "reason", CELL_TEXT, 0},
                                            {"ATTEMPTS", "attempts", CELL_NUMBER, 0},
                                            {"IDEMPOTENCY KEY", "idempotency_key", CELL_TEXT, 0},
                                            {"ERROR", "error", CELL_TEXT, 80},
                                            {0}};
    json_t *run = explanation_json(explanation);
    print_table(columns, json_object_get(run, "steps"));
    json_decref(run);
    bool reached = true; /* What holds back a step that is not next is of no interest yet. */
    for (size_t i = 0; i < explanation->run.step_count; i++) {
        const struct operation_story *step = &explanation->run.steps[i];
        if (!reached && step->state == RECORD_NONE)
            continue;
        reached = step->state == RECORD_DONE;
        if (step->held.count + step->entry_count > 0)
            putchar('\n');
        print_history(step);
        print_attempts(&step->history, step->trace);
    }
}

static void print_heading(const char *name, const struct explanation *explanation, const char *state,
                          const char *summary)
{
    print_line("%s %.*s of tenant %.*s: %s", name, BYTES_ARG(explanation->id), BYTES_ARG(explanation->tenant), state);
    print_line("%s", summary);
    putchar('\n');
}

static void print_explanation(const char *name, const struct explanation *explanation)
{
    const struct run_story *run = &explanation->run;
    const struct operation_story *story = &explanation->operation;
    const char *none = explanation->redis_error != NULL ? "not known" : "no record";
    if (explanation->is_run) {
        print_heading(name, explanation, run->state == RUN_NONE ? none : run_state_name(run->state), run->summary);
        print_steps(explanation);
    } else {
        print_heading(name, explanation,
                      story->where > WHERE_NOT_FOUND && (story->state == RECORD_NONE || story->where == WHERE_PENDING)
                          ? where_name(story->where)
                      : story->state == RECORD_NONE ? none
                                                    : record_state_name(story->state),
                      story->summary);
        print_operation(story);
    }
    const char *next = explanation->is_run ? run->next : story->next;
    if (next != NULL) {
        putchar('\n');
        print_line("Next: %s", next);
    }
}

static enum penstock_status run_explain(struct cli *cli)
{
    struct ops *ops = ops_new(cli->config);
    struct explanation result;
    enum penstock_status status = ops_explain(ops, bytes_of(cli->operands[0]), bytes_of(cli_text(cli, "tenant")),
                                              bytes_of(cli->operands[1]), &result, &cli->error);
    if (status == PENSTOCK_OK) {
        if (cli_has(cli, "json"))
            print_json(explanation_json(&result));
        else
            print_explanation(cli->operands[0], &result);
        fflush(stdout);
        if (result.redis_error != NULL)
            status = error_set(&cli->error, PENSTOCK_EFAILED, "this is only what Kafka knows: %s", result.redis_error);
    }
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
