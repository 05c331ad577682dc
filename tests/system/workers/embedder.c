/* A service with a worker inside it. Its argument is the configuration, as text, with one linked job type, `charge`.
 * It enqueues from several threads, prints what it saw, and exits with 0 only if every call did what it should. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "penstock.h"

enum { SENDERS = 6, JOBS_EACH = 10, JOBS = SENDERS * JOBS_EACH + 1 };

static penstock *worker;
static atomic_int finished, senders_begun;

static void expect(bool holds, const char *what)
{
    if (holds)
        return;
    printf("failed: %s\n", what);
    (void)fflush(stdout);
    abort();
}

static void on_log(enum penstock_level level, const char *line, void *user)
{
    printf("%s %d %s\n", (const char *)user, (int)level, line);
}

static enum penstock_outcome charge(penstock_job *job, void *user)
{
    (void)user;
    printf("ran %s %s %s\n", penstock_job_text(job, PENSTOCK_ID).data, penstock_job_text(job, PENSTOCK_TENANT).data,
           penstock_job_text(job, PENSTOCK_BODY).data);
    if (++finished == JOBS)
        penstock_stop(worker);
    return PENSTOCK_DONE;
}

static enum penstock_status enqueue(const char *type, const char *id, struct penstock_error *error)
{
    const struct penstock_message message =
        PENSTOCK_MESSAGE(.type = type, .id = id, .tenant = "acme", .body = "body", .body_size = 4);
    return penstock_enqueue(worker, &message, error);
}

static void *send_jobs(void *unused)
{
    int sender = senders_begun++;
    for (int i = 0; i < JOBS_EACH; i++) {
        char id[32];
        struct penstock_error error;
        (void)snprintf(id, sizeof id, "order-%d", sender * JOBS_EACH + i);
        expect(enqueue("charge", id, &error) == PENSTOCK_OK, error.message);
    }
    return unused;
}

static void try_wrong_options(const struct penstock_options *good)
{
    struct {
        struct penstock_options options;
        uint64_t from_a_later_release;
    } wrong = {*good, 1};
    wrong.options.size = sizeof wrong;
    expect(penstock_new(&worker, &wrong.options, NULL) == PENSTOCK_ECONFIG, "an unknown field is refused");
    wrong.options.size = 0;
    expect(penstock_new(&worker, &wrong.options, NULL) == PENSTOCK_ECONFIG, "a missing size is refused");
    wrong.options = *good;
    wrong.options.handler_count = 0;
    expect(penstock_new(&worker, &wrong.options, NULL) == PENSTOCK_ECONFIG, "a missing handler is refused");
}

static bool signals_are_untouched(void)
{
    const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction action;
        sigaction(numbers[i], NULL, &action);
        if (action.sa_handler != SIG_DFL || sigismember(&blocked, numbers[i]))
            return false;
    }
    return true;
}

int main(int argc, char **argv)
{
    expect(argc == 2 && strcmp(penstock_version(), PENSTOCK_VERSION) == 0, "one argument, and the right library");
    bool untouched = signals_are_untouched();
    const struct penstock_handler handler = PENSTOCK_HANDLER(.type = "charge", .run = charge);
    const struct penstock_options options = PENSTOCK_OPTIONS(.config_text = argv[1], .handlers = &handler,
                                                             .handler_count = 1, .log = on_log, .log_user = "log");
    struct penstock_error error;
    try_wrong_options(&options);

    expect(penstock_new(&worker, &options, &error) == PENSTOCK_OK, error.message);
    penstock_stop(worker);
    expect(penstock_run(worker, &error) == PENSTOCK_OK, "a stop that comes first is kept");
    expect(penstock_run(worker, &error) == PENSTOCK_ECONFIG, "a second run is refused");
    penstock_free(worker);

    expect(penstock_new(&worker, &options, &error) == PENSTOCK_OK, error.message);
    expect(enqueue("nothing", "a", &error) == PENSTOCK_ECONFIG, "an unknown type is refused");
    expect(enqueue("charge", NULL, &error) == PENSTOCK_ECONFIG, "a job with no id is refused");
    expect(enqueue("charge", "before-run", &error) == PENSTOCK_OK, error.message);
    pthread_t senders[SENDERS];
    for (int i = 0; i < SENDERS; i++)
        pthread_create(&senders[i], NULL, send_jobs, NULL);
    expect(penstock_run(worker, &error) == PENSTOCK_OK, error.message);
    for (int i = 0; i < SENDERS; i++)
        pthread_join(senders[i], NULL);
    penstock_stop(worker);
    penstock_free(worker);
    penstock_free(NULL);
    expect(!untouched || signals_are_untouched(), "signals are left alone");
    return 0;
}
