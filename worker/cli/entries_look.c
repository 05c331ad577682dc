/* summary, list and show, for `dead` and `review`. */
#include <inttypes.h>
#include <stdio.h>

#include "base/text.h"
#include "cli/entries.h"
#include "kafka/kafka.h"

#define LISTED_BY_DEFAULT 100
#define LISTED_MAX 10000 /* In a table, which is held in memory to be aligned. */
#define GROUPS_SHOWN 30
#define VALUE_SHOWN 4096

const struct flag entries_filter_flags[] = {
    {"job", "JOB", "Only this job type or workflow."},
    {"tenant", "TENANT", "Only this tenant."},
    {"id", "ID", "Only this id."},
    {"reason", "REASON", "Only this reason, such as attempts or unknown."},
    {"error", "TEXT", "Only errors that contain this, as written or as the summary shows them."},
    {"since", "TIME", "Only those that came at or after this: RFC 3339, or a time ago such as 2h."},
    {"until", "TIME", "Only those that came before this."},
    {0}};
const struct flag entries_summary_flags[] = {FLAG_JSON, {0}};
const struct flag entries_list_flags[] = {{"all", NULL, "Do not stop the table at 100 rows."},
                                          {"limit", "N", "At most this many."},
                                          {"full", NULL, "Export: JSON Lines with each key, value and headers."},
                                          {"unmasked", NULL, "With --full, also what admin.mask hides."},
                                          FLAG_JSON,
                                          {0}};
const struct flag entries_show_flags[] = {{"unmasked", NULL, "Also show what admin.mask hides."}, FLAG_JSON, {0}};

static const char *command_of(enum own_topic queue)
{
    return queue == TOPIC_DEAD ? "dead" : "review";
}

static const char *noun_of(enum own_topic queue)
{
    return queue == TOPIC_DEAD ? "dead letters" : "review items";
}

bool entries_read_filter(struct cli *cli, enum own_topic queue, struct ops_filter *filter)
{
    *filter = (struct ops_filter){
        .queue = queue,
        .entries = (const char *const *)cli->operands,
        .entry_count = cli->operand_count,
        .job = bytes_of(cli_text(cli, "job")),
        .tenant = bytes_of(cli_text(cli, "tenant")),
        .id = bytes_of(cli_text(cli, "id")),
        .reason = bytes_of(cli_text(cli, "reason")),
        .error = bytes_of(cli_text(cli, "error")),
    };
    if (!cli_past(cli, "since", &filter->since) || !cli_past(cli, "until", &filter->until))
        return false;
    /* 0 would mean no bound, which is the opposite. */
    if (cli_has(cli, "until"))
        filter->until = max64(filter->until, 1);
    return cli_integer(cli, "limit", 1, NEVER, &filter->limit);
}

static void print_none(const struct cli *cli, enum own_topic queue)
{
    bool narrowed = cli->operand_count > 0;
    for (const struct flag *flag = entries_filter_flags; flag->name != NULL; flag++)
        narrowed |= cli_has(cli, flag->name);
    print_line("No open %s%s.", noun_of(queue), narrowed ? " match" : "");

    /* With the wrong `name` or the wrong cluster, that would be false comfort. */
    const char *topic = cli->config->policy.topics[queue];
    struct kafka *kafka = kafka_new(cli->config);
    int32_t partitions = 0;
    if (kafka_partitions(kafka, topic, &partitions, NULL) == PENSTOCK_OK && partitions == 0)
        print_line("There is no topic %s. If this fleet has run before, check `name` and `kafka`.", topic);
    kafka_free(kafka);
}

static void print_summary(const struct cli *cli, enum own_topic queue, json_t *summary)
{
    static const struct column columns[] = {
        {"COUNT", "count", CELL_NUMBER, 0},      {"JOB", "job", CELL_TEXT, 30},     {"REASON", "reason", CELL_TEXT, 0},
        {"IN DOUBT", "unknown", CELL_NUMBER, 0}, {"OLDEST", "oldest", CELL_AGE, 0}, {"NEWEST", "newest", CELL_AGE, 0},
        {"EXAMPLE", "example", CELL_TEXT, 0},    {"ERROR", "error", CELL_TEXT, 0},  {0}};
    json_t *groups = json_object_get(summary, "groups");
    size_t count = json_array_size(groups);
    if (count == 0) {
        print_none(cli, queue);
        return;
    }
    while (json_array_size(groups) > GROUPS_SHOWN)
        json_array_remove(groups, json_array_size(groups) - 1);
    print_line("Open %s: %" PRId64, noun_of(queue), field_int(summary, "open"));
    putchar('\n');
    print_table(columns, groups);
    if (count > GROUPS_SHOWN)
        print_line("and %zu smaller groups, which --json shows", count - GROUPS_SHOWN);
    putchar('\n');
    const json_t *largest = json_array_get(groups, 0);
    print_line("Look at one:   penstock %s show %s", command_of(queue), field_text(largest, "example"));
    print_line("%s --all --reason %s --dry-run",
               queue == TOPIC_DEAD ? "Once fixed:    penstock dead redrive"
                                   : "Decide many:   penstock review resolve --as ANSWER",
               field_text(largest, "reason"));
}

enum penstock_status entries_summary(struct cli *cli, enum own_topic queue)
{
    struct ops_filter filter;
    if (!entries_read_filter(cli, queue, &filter))
        return PENSTOCK_ECONFIG;
    struct ops *ops = ops_new(cli->config);
    json_t *summary = NULL;
    enum penstock_status status = ops_summary(ops, &filter, &summary, &cli->error);
    const json_t *groups = json_object_get(summary, "groups");
    for (size_t i = 0; i < json_array_size(groups) && cli_has(cli, "json"); i++)
        print_json(json_array_get(groups, i));
    if (status == PENSTOCK_OK && !cli_has(cli, "json"))
        print_summary(cli, queue, summary);
    json_decref(summary);
    ops_free(ops);
    return status;
}

static bool stream_entry(json_t *entry, void *unused)
{
    (void)unused;
    print_json(entry);
    return !ferror(stdout);
}

static bool keep_entry(json_t *entry, void *rows)
{
    return json_array_append(rows, entry) == 0;
}

static void print_list(const struct cli *cli, enum own_topic queue, json_t *rows, size_t most)
{
    static const struct column columns[] = {{"ENTRY", "entry", CELL_TEXT, 0},     {"AGE", "at", CELL_AGE, 0},
                                            {"JOB", "job", CELL_TEXT, 24},        {"TENANT", "tenant", CELL_TEXT, 20},
                                            {"ID", "id", CELL_TEXT, 40},          {"REASON", "reason", CELL_TEXT, 0},
                                            {"APPLIED", "applied", CELL_TEXT, 0}, {"DECIDED", "deciding", CELL_TEXT, 0},
                                            {"ERROR", "error", CELL_TEXT, 70},    {0}};
    if (json_array_size(rows) == 0) {
        print_none(cli, queue);
        return;
    }
    bool cut = json_array_remove(rows, most) == 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        field_set_int(json_array_get(rows, i), "earliness", -field_time(json_array_get(rows, i), "at"));
    fields_sort(rows, "earliness");
    print_table(columns, rows);
    putchar('\n');
    if (cut)
        print_line("There are more than these %zu: `penstock %s summary` counts them, and --json lists them all.", most,
                   command_of(queue));
    print_line("Look at one: penstock %s show ENTRY", command_of(queue));
}

enum penstock_status entries_list(struct cli *cli, enum own_topic queue)
{
    struct ops_filter filter;
    if (!entries_read_filter(cli, queue, &filter))
        return PENSTOCK_ECONFIG;
    struct ops *ops = ops_new(cli->config);
    enum penstock_status status;
    if (cli_has(cli, "json") || cli_has(cli, "full")) {
        enum ops_detail full = cli_has(cli, "unmasked") ? OPS_UNMASKED : OPS_FULL;
        status = ops_list(ops, &filter, cli_has(cli, "full") ? full : OPS_BRIEF, stream_entry, NULL, &cli->error);
    } else {
        int64_t most = filter.limit > 0 ? filter.limit : cli_has(cli, "all") ? LISTED_MAX : LISTED_BY_DEFAULT;
        most = min64(most, LISTED_MAX);
        filter.limit = most + 1;
        json_t *rows = json_array();
        status = ops_list(ops, &filter, OPS_BRIEF, keep_entry, rows, &cli->error);
        if (status == PENSTOCK_OK)
            print_list(cli, queue, rows, (size_t)most);
        json_decref(rows);
    }
    ops_free(ops);
    if (status == PENSTOCK_OK && (fflush(stdout) != 0 || ferror(stdout)))
        return error_set(&cli->error, PENSTOCK_EFAILED, "the list is incomplete: standard output could not be written");
    return status;
}

static void print_record(const json_t *entry)
{
    struct buf text = {0};
    buf_printf(&text, "%s, partition %" PRId64 ", offset %" PRId64, field_text(entry, "topic"),
               field_int(entry, "partition"), field_int(entry, "offset"));
    if (field_bytes(entry, "topic").size > 0 && field_int(entry, "offset") >= 0)
        print_fact("Written to", buf_bytes(&text));
    print_time_fact("Written at", entry, "timestamp");
    print_fact("Key", field_bytes(entry, "key"));
    const json_t *headers = json_object_get(entry, "headers");
    for (size_t i = 0; i < json_array_size(headers); i++) {
        buf_clear(&text);
        buf_add_bytes(&text, field_bytes(json_array_get(headers, i), "name"));
        buf_add_text(&text, ": ");
        buf_add_bytes(&text, field_bytes(json_array_get(headers, i), "value"));
        print_fact(i == 0 ? "Headers" : "", buf_bytes(&text));
    }
    bool binary = json_object_get(entry, "value_hex") != NULL;
    struct bytes value = field_bytes(entry, binary ? "value_hex" : "value");
    print_fact(binary ? "Value, in hex" : "Value", value.size > 0 ? text_cut(value, VALUE_SHOWN) : bytes_of("(empty)"));
    if (value.size > VALUE_SHOWN)
        print_fact("", bytes_of("(cut short; --json has all of it)"));
    if (field_flag(entry, "masked"))
        print_fact("", bytes_of("(*** is masked; --unmasked shows it)"));
    buf_free(&text);
}

static void print_choices(const json_t *entry)
{
    static const char *const meanings[OPS_ACTIONS] = {
        [OPS_REDRIVE] = "run it again, settling any doubt first",
        [OPS_DISCARD] = "close it without running it",
        [OPS_DONE] = "it took effect",
        [OPS_RETRY] = "it had no effect: run it again",
        [OPS_REJECTED] = "it must not run",
        [OPS_RECHECK] = "ask the reconciler again",
        [OPS_APPROVED] = "let the run go on",
    };
    const char *name = field_text(entry, "entry");
    const json_t *actions = json_object_get(entry, "actions");
    bool dead = field_is(entry, "queue", "dead"), runs = false;
    if (json_array_size(actions) == 0)
        return;
    putchar('\n');
    print_line(!dead && field_is(entry, "applied", "unknown") ? "Look up the idempotency key at the provider, then:"
                                                              : "What you can do:");
    for (size_t i = 0; i < json_array_size(actions); i++) {
        enum ops_action action = ops_action_named(json_string_value(json_array_get(actions, i)));
        runs |= action == OPS_REDRIVE || action == OPS_RETRY;
        if (dead)
            print_line("  penstock dead %s %s   # %s", ops_action_name(action), name, meanings[action]);
        else
            print_line("  penstock review resolve %s --as %-8s   # %s", name, ops_action_name(action),
                       meanings[action]);
    }
    if (!runs && field_is(entry, "reason", "conflict"))
        print_line("  penstock review resolve %s --as retry --set-id NEW   # it is a job of its own", name);
    else if (!runs && dead)
        print_line("  penstock dead redrive %s --dry-run   # say what keeps it from running", name);
}

static void print_entry(const json_t *entry)
{
    bool open = field_flag(entry, "open");
    print_line("%s %s%s", field_is(entry, "queue", "dead") ? "Dead letter" : "Review item", field_text(entry, "entry"),
               open ? "" : " (closed)");
    print_line("%s", field_text(entry, "why"));
    putchar('\n');
    print_fact("Job", field_bytes(entry, "job"));
    print_fact("Workflow", field_bytes(entry, "workflow"));
    print_fact("Tenant", field_bytes(entry, "tenant"));
    print_fact("Id", field_bytes(entry, "id"));
    print_fact("Idempotency key", field_bytes(entry, "idempotency_key"));
    print_fact("Reason", field_bytes(entry, "reason"));
    print_fact("Error", field_bytes(entry, "error"));
    print_fact("Applied", bytes_of(field_is(entry, "applied", "no") ? "no" : "unknown: it may have taken effect"));
    print_count("Attempts", field_int(entry, "attempts"));
    print_count("Decided before", field_int(entry, "redrives"));
    print_time_fact("First attempt", entry, "first_attempt");
    print_time_fact("Here since", entry, "at");
    print_time_fact("Time limit", entry, "expires");
    print_decision(open ? "Being applied" : "Decision", json_object_get(entry, "decision"));
    putchar('\n');
    print_record(entry);
    print_choices(entry);
}

enum penstock_status entries_show(struct cli *cli, enum own_topic queue)
{
    struct ops *ops = ops_new(cli->config);
    json_t *entry = NULL;
    enum ops_detail detail = cli_has(cli, "unmasked") ? OPS_UNMASKED : OPS_FULL;
    enum penstock_status status = ops_show(ops, queue, cli->operands[0], detail, &entry, &cli->error);
    if (status == PENSTOCK_OK && entry == NULL)
        status = error_set(&cli->error, PENSTOCK_EFAILED, "%s is not among the %s; `penstock %s list` shows those",
                           cli->operands[0], noun_of(queue), command_of(queue));
    else if (status == PENSTOCK_OK)
        (cli_has(cli, "json") ? print_json : print_entry)(entry);
    json_decref(entry);
    ops_free(ops);
    return status;
}
