/* A worker whose handler can kill it. A job's effect is a line in the file `ledger`, and its body says how it goes:
 * "crash" dies before the effect, "stall" waits to be cancelled until the file `go` exists, and any other works. */
#include <penstock.h>

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool note(const char *path, const penstock_job *job)
{
    FILE *file = fopen(path, "a");
    if (file == NULL)
        return false;
    fprintf(file, "%s\n", penstock_job_text(job, PENSTOCK_ID).data);
    return fclose(file) == 0;
}

static enum penstock_outcome run(penstock_job *job, void *user)
{
    (void)user;
    const char *body = penstock_job_text(job, PENSTOCK_BODY).data;
    if (!note("started", job))
        return PENSTOCK_RETRY;
    /* Long enough for neighbours to be running when one job crashes. */
    usleep(50 * 1000);
    if (strcmp(body, "crash") == 0)
        raise(SIGKILL);
    while (strcmp(body, "stall") == 0 && access("go", F_OK) != 0) {
        if (penstock_job_cancelled(job))
            return PENSTOCK_UNKNOWN;
        usleep(10 * 1000);
    }
    return note("ledger", job) ? PENSTOCK_DONE : PENSTOCK_UNKNOWN;
}

static enum penstock_outcome reconcile(penstock_job *job, void *user)
{
    (void)user;
    FILE *ledger = fopen("ledger", "a+");
    if (ledger == NULL)
        return PENSTOCK_UNKNOWN;
    bool found = false;
    char line[256];
    while (!found && fscanf(ledger, "%255s", line) == 1)
        found = strcmp(line, penstock_job_text(job, PENSTOCK_ID).data) == 0;
    fclose(ledger);
    return found ? PENSTOCK_DONE : PENSTOCK_ABSENT;
}

int main(int argc, char **argv)
{
    const struct penstock_handler handler = PENSTOCK_HANDLER(.type = "charge", .run = run, .reconcile = reconcile);
    return penstock_main(argc, argv, &handler, 1);
}
