/* cmd_run.c: `penstock run`: one worker, and the signals that steer it. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/embedded.h"
#include "library/library.h"

/* `timeout` and some shells deliver one interruption twice, in quick succession. */
#define SECOND_INTERRUPT_MS 500

static const int signals[] = {SIGTERM, SIGINT, SIGHUP};
static penstock *_Atomic running;
static _Atomic int64_t interrupted_mono;
static atomic_int in_handler;

static void on_signal(int number)
{
    int saved = errno;
    if (number == SIGINT) {
        int64_t first_mono = 0, now_mono = clock_now_ms();
        if (!atomic_compare_exchange_strong(&interrupted_mono, &first_mono, now_mono) &&
            now_mono - first_mono > SECOND_INTERRUPT_MS)
            _exit(PENSTOCK_EFAILED); /* Like any crash, this loses no job. */
    }
    in_handler++;
    penstock *instance = running;
    if (instance != NULL && number == SIGHUP)
        library_reload(instance);
    else if (instance != NULL)
        penstock_stop(instance);
    in_handler--;
    errno = saved;
}

static enum penstock_status run_worker(struct cli *cli, struct config *config)
{
    const struct penstock_options options =
        PENSTOCK_OPTIONS(.flags = cli_has(cli, "accept-changes") ? PENSTOCK_ACCEPT_CHANGES : 0);
    penstock *instance = library_new(config, &options, true);
    running = instance;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);

    enum penstock_status status = penstock_run(instance, &cli->error);

    running = NULL;
    while (in_handler > 0) /* Another thread may be in on_signal() with the instance in hand. */
        usleep(100);
    if (!library_drained(instance)) {
        /* A handler is stuck. Returning would run the program's exit handlers under it. */
        if (status != PENSTOCK_OK)
            fprintf(stderr, "%s: %s\n", cli->program, cli->error.message);
        fflush(stdout);
        _exit((int)status);
    }
    penstock_free(instance);
    return status;
}

/* Left to itself, malloc raises these bounds with each large block that is freed, and every arena then keeps more. */
static void hold_malloc_steady(void)
{
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_TRIM_THRESHOLD, 128 << 10);
    mallopt(M_MMAP_THRESHOLD, 4 << 20);
}

static enum penstock_status run_run(struct cli *cli)
{
    struct embedded_servers servers;
    bool embedded = cli_has(cli, "embedded");
    bool supervised = embedded && embedded_inherit(&cli->source, &servers);
    cli->source.bind = true;
    if (cli->source.handler_count == 0) /* Linked handlers have needs of their own. */
        hold_malloc_steady();

    struct config *config = NULL;
    enum penstock_status status = config_load(&config, &cli->source, CONFIG_DEFAULT_PORT, &cli->error);
    if (status != PENSTOCK_OK)
        return status;
    if (!embedded || supervised)
        return run_worker(cli, config);
    status = embedded_supervise(config, &cli->error);
    config_free(config);
    return status;
}

static const struct flag flags[] = {
    {"embedded", NULL, "Bring a throw-away broker and Redis, which the other commands then find by themselves."},
    {"accept-changes", NULL, "Go on after a change that could run jobs again or strand them."},
    {0},
};

const struct command command_run = {
    .name = "run",
    .summary = "Run a worker.",
    .details =
        "SIGTERM or Ctrl-C stops it cleanly, and a second Ctrl-C at once. SIGHUP reloads limits and retry policies.",
    .flags = flags,
    .no_config = true,
    .run = run_run,
};
