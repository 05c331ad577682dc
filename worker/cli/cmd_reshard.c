/* penstock reshard. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "cli/print.h"
#include "ops/deploy/reshard.h"

#define PROGRESS_MS 1000

static void show_progress(const struct move_progress *progress, void *user)
{
    int64_t *next_mono = user;
    if (clock_now_ms() < *next_mono)
        return;
    *next_mono = clock_now_ms() + PROGRESS_MS;
    fprintf(stderr, "At server %zu of %zu: %" PRId64 " records moved so far.\n", progress->servers_done + 1,
            progress->servers, progress->moved);
}

static void print_outcome(const struct reshard_result *result)
{
    if (result->from == 0) {
        print_line("Nothing changed: the fleet has never run, so its first worker will set `redis.shards`.");
    } else if (result->from == result->to) {
        print_line("Nothing changed: the fleet's `redis.shards` is %u already.", result->to);
    } else {
        print_line("Moved %" PRId64
                   " records. The fleet's `redis.shards` was %u and is now %u; start its workers with this file.",
                   result->progress.moved, result->from, result->to);
    }
    if (result->progress.lost)
        print_line("Redis may have lost data since the workers stopped. They will settle the jobs that are in doubt, "
                   "as after a failover.");
}

static enum penstock_status run(struct cli *cli)
{
    struct ops *ops = ops_new(cli->config);
    struct reshard_result result;
    int64_t next_mono = 0;
    enum penstock_status status = reshard_fleet(ops, show_progress, &next_mono, &result, &cli->error);
    ops_free(ops);
    if (status == PENSTOCK_OK && cli_has(cli, "json"))
        print_json(json_pack("{so si sI sb}", "from", result.from != 0 ? json_integer(result.from) : json_null(), "to",
                             (int)result.to, "moved", (json_int_t)result.progress.moved, "may_have_lost_data",
                             result.progress.lost));
    else if (status == PENSTOCK_OK)
        print_outcome(&result);
    return status;
}

static const struct flag flags[] = {FLAG_JSON, {0}};

const struct command command_reshard = {
    .name = "reshard",
    .summary = "Move the fleet's records to as many shards as `redis.shards` says.",
    .details = "Stop every worker first. If it is cut off, run it again; no worker starts until it has finished.",
    .flags = flags,
    .run = run};
