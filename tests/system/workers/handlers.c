/* Linked handlers that use the whole of a job's API. */
#include <penstock.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static enum penstock_outcome describe(penstock_job *job, void *user)
{
    struct penstock_bytes name = {0}, value = {0};
    size_t headers = 0;
    while (penstock_job_header(job, headers, &name, &value))
        headers++;
    char text[512];
    int size = snprintf(text, sizeof text, "%s %s %s %s %s %s %s %zu %s=%s %d %d %d %d", (const char *)user,
                        penstock_job_text(job, PENSTOCK_TYPE).data, penstock_job_text(job, PENSTOCK_TENANT).data,
                        penstock_job_text(job, PENSTOCK_ID).data, penstock_job_text(job, PENSTOCK_TOPIC).data,
                        penstock_job_text(job, PENSTOCK_BODY).data,
                        penstock_job_text(job, PENSTOCK_RECORD_KEY).data == NULL ? "keyless" : "keyed", headers,
                        name.data, value.data, (int)penstock_job_number(job, PENSTOCK_ATTEMPT),
                        (int)penstock_job_number(job, PENSTOCK_PARTITION),
                        (int)penstock_job_number(job, PENSTOCK_OFFSET), penstock_job_cancelled(job));
    penstock_job_set_output(job, text, (size_t)size);
    return PENSTOCK_DONE;
}

static enum penstock_outcome obey(penstock_job *job, void *user)
{
    (void)user;
    return (enum penstock_outcome)strtol(penstock_job_text(job, PENSTOCK_BODY).data, NULL, 10);
}

static enum penstock_outcome block_until_cancelled(penstock_job *job, void *user)
{
    (void)user;
    while (!penstock_job_cancelled(job))
        usleep(5000);
    fprintf(stderr, "blocking call cancelled with %d ms left\n", (int)penstock_job_number(job, PENSTOCK_REMAINING_MS));
    return PENSTOCK_UNKNOWN;
}

static void *finish(void *job)
{
    penstock_job_finish(job, PENSTOCK_DONE);
    return NULL;
}

static enum penstock_outcome finish_elsewhere(penstock_job *job, void *user)
{
    (void)user;
    pthread_t thread;
    if (pthread_create(&thread, NULL, finish, job) != 0)
        return PENSTOCK_RETRY;
    pthread_detach(thread);
    return PENSTOCK_LATER;
}

static enum penstock_outcome hang(penstock_job *job, void *user)
{
    (void)job;
    (void)user;
    return PENSTOCK_LATER;
}

static void give_up(penstock_job *job, void *user)
{
    (void)user;
    fprintf(stderr, "asynchronous call %s\n", penstock_job_cancelled(job) ? "cancelled" : "interrupted");
    penstock_job_finish(job, PENSTOCK_UNKNOWN);
}

int main(int argc, char **argv)
{
    const struct penstock_handler handlers[] = {
        PENSTOCK_HANDLER(.type = "describe", .run = describe, .user = "user"),
        PENSTOCK_HANDLER(.type = "obey", .run = obey),
        PENSTOCK_HANDLER(.type = "block", .run = block_until_cancelled),
        PENSTOCK_HANDLER(.type = "later", .flags = PENSTOCK_ASYNC, .run = finish_elsewhere),
        PENSTOCK_HANDLER(.type = "hang", .flags = PENSTOCK_ASYNC, .run = hang, .cancel = give_up),
    };
    return penstock_main(argc, argv, handlers, sizeof handlers / sizeof handlers[0]);
}
