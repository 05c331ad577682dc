/* penstock cancel: drops one operation, or compensates one run, wherever it is. */
#include "cli/print.h"
#include "json/status_json.h"

static enum penstock_status run_cancel(struct cli *cli)
{
    struct buf who = {0};
    struct ops *ops = ops_new(cli->config);
    struct cancel_result result;
    enum penstock_status status = ops_cancel(ops, bytes_of(cli->operands[0]), bytes_of(cli_text(cli, "tenant")),
                                             bytes_of(cli->operands[1]), cli_actor(cli, &who), &result, &cli->error);
    if (status == PENSTOCK_OK && cli_has(cli, "json")) {
        print_json(cancel_result_json(&result));
    } else if (status == PENSTOCK_OK) {
        print_line("%s %s: %s", cli->operands[0], cli->operands[1], cancel_answer_name(result.answer));
        print_line("%s", result.summary);
        if (result.answer == CANCEL_NOT_YET_KNOWN)
            print_line("The cancellation stands. Run this again, or `penstock explain`, to learn how it ends.");
    }
    if (status == PENSTOCK_OK && result.answer == CANCEL_TOO_LATE)
        status = error_set(&cli->error, PENSTOCK_EFAILED, "%s", "");
    ops_free(ops);
    buf_free(&who);
    return status;
}

static const struct flag flags[] = {
    {"tenant", "TENANT", "Its tenant, if the job type has tenants."}, FLAG_NOTE, FLAG_JSON, {0}};

const struct command command_cancel = {
    .name = "cancel",
    .summary = "Drop one job, or undo one workflow run, even if it is not yet written.",
    .details = "The answer is `cancelled`, `too late` or `not yet known`, and only `too late` exits with 1.\n"
               "A call that is running is not interrupted.",
    .operands = "JOB ID",
    .operands_min = 2,
    .operands_max = 2,
    .flags = flags,
    .run = run_cancel};
