/* penstock with a linked handler that does nothing, or takes BENCH_DELAY_MS; on the pool, or with BENCH_ASYNC=1.
 * The jobs numbered below BENCH_FAILING fail at their first attempt. */
#include <pthread.h>
#include <semaphore.h>

#include "penstock.h"
#include "tally.h"

#define WAITING_MAX 65536 /* More than any case has slots. */

struct bench {
    struct tally *tally;
    int64_t delay_us, failing;
    sem_t added;
    size_t count;
    struct {
        penstock_job *job;
        int64_t due_us;
    } waiting[WAITING_MAX];
};

static enum penstock_outcome run_blocking(penstock_job *job, void *user)
{
    struct bench *bench = user;
    tally_add(bench->tally, penstock_job_text(job, PENSTOCK_ID).data);
    if (bench->delay_us > 0)
        sleep_until(now_us() + bench->delay_us);
    return PENSTOCK_DONE;
}

static enum penstock_outcome run_async(penstock_job *job, void *user)
{
    struct bench *bench = user;
    if (bench->failing > 0 && penstock_job_number(job, PENSTOCK_ATTEMPT) == 1 &&
        strtoll(penstock_job_text(job, PENSTOCK_ID).data, NULL, 10) < bench->failing)
        return PENSTOCK_FAILED;
    tally_add(bench->tally, penstock_job_text(job, PENSTOCK_ID).data);
    if (bench->delay_us == 0)
        return PENSTOCK_DONE;
    size_t slot = bench->count++ % WAITING_MAX;
    bench->waiting[slot].job = job;
    bench->waiting[slot].due_us = now_us() + bench->delay_us;
    sem_post(&bench->added);
    return PENSTOCK_LATER;
}

static void *finish_when_due(void *user)
{
    struct bench *bench = user;
    for (size_t slot = 0;;) {
        if (sem_wait(&bench->added) != 0)
            continue;
        sleep_until(bench->waiting[slot].due_us);
        penstock_job_finish(bench->waiting[slot].job, PENSTOCK_DONE);
        slot = (slot + 1) % WAITING_MAX;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static struct bench bench;
    bench.tally = tally_open();
    bench.delay_us = setting_number("BENCH_DELAY_MS") * 1000;
    bench.failing = setting_number("BENCH_FAILING");
    bool async = setting_number("BENCH_ASYNC") != 0;
    pthread_t timer;
    sem_init(&bench.added, 0, 0);
    require(pthread_create(&timer, NULL, finish_when_due, &bench) == 0, "start the timer");
    const struct penstock_handler handler = PENSTOCK_HANDLER(.type = "job", .flags = async ? PENSTOCK_ASYNC : 0,
                                                             .run = async ? run_async : run_blocking, .user = &bench);
    return penstock_main(argc, argv, &handler, 1);
}
