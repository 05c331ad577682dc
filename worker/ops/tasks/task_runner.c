#include "ops/tasks/task_runner.h"

#include "base/clock.h"
#include "base/thread.h"
#include "ops/stored/task_records.h"
#include "runtime/worker.h"

#define REPORT_MS 1000
#define DAY_MS 86400000
#define ENDED_KEPT 20

struct run {
    struct task_runner *runner;
    struct entry_name id; /* Empty while this is free. */
    pthread_t thread;
    struct ops *ops;
    atomic_bool over;

    struct task task; /* The rest is the thread's. */
    struct decide_result result;
    int64_t done_before, decided_before, report_mono;
};

struct task_runner {
    struct worker *worker;
    struct open_set *open_set;
    struct run runs[OPS_TASKS_MAX];
};

/* ---- One task, on its thread ---- */

/* False if it is not to go on here. */
static bool report(struct run *run)
{
    struct penstock_error error;
    run->report_mono = clock_now_ms() + REPORT_MS;
    if (!worker_is_leader(run->runner->worker) || ops_read_state(run->ops, &error) != PENSTOCK_OK)
        return false;
    struct arena *arena = arena_new();
    const struct task *stored = tasks_find(tasks_read(arena, run->ops->state, 0), bytes_of(run->id.text));
    bool goes_on = stored != NULL && stored->progress.state < TASK_STOPPING;
    if (stored != NULL && stored->progress.state == TASK_STOPPING)
        run->task.progress.state = TASK_STOPPED;
    arena_free(arena);
    return goes_on && task_write_progress(run->ops, &run->task, &error) == PENSTOCK_OK;
}

/* A `limit` would count anew at each start, so the first plan turns it into the last entry. */
static bool take_plan(const struct decide_result *plan, void *user)
{
    struct run *run = user;
    struct task_progress *progress = &run->task.progress;
    bool is_first = !progress->planned;
    if (is_first)
        *progress = (struct task_progress){.planned = true, .total = plan->decided, .through = bytes_of(plan->through)};
    progress->done = run->done_before = is_first ? 0 : max64(progress->total - plan->decided - plan->unapplied, 0);
    run->decided_before = progress->decided;
    progress->state = TASK_RUNNING;
    progress->trouble = (struct bytes){0};
    return report(run);
}

static bool take_progress(int64_t done, int64_t total, void *user)
{
    (void)total;
    struct run *run = user;
    run->task.progress.done = min64(run->done_before + done, run->task.progress.total);
    run->task.progress.decided = run->decided_before + run->result.decided;
    run->task.progress.refused = run->result.refused;
    return clock_now_ms() < run->report_mono || report(run);
}

static void carry_out(struct run *run)
{
    struct task_progress *progress = &run->task.progress;
    struct ops_request request = run->task.request;
    request.confirm = take_plan;
    request.progress = take_progress;
    request.user = run;
    if (progress->planned) {
        request.filter.limit = 0;
        request.filter.through = progress->through.data != NULL ? progress->through : request.filter.through;
    }
    struct penstock_error error, ignored;
    enum penstock_status status = ops_decide(run->ops, &request, &run->result, &error);
    if (status != PENSTOCK_OK) {
        progress->state =
            status == PENSTOCK_ECONFIG && !kafka_login_refused(run->ops->kafka) ? TASK_FAILED : TASK_WAITING;
        progress->trouble = bytes_of(error.message);
    } else if (!run->result.cancelled && run->result.decided == 0 && run->result.unapplied > 0) {
        progress->state = TASK_WAITING;
        progress->trouble = bytes_of(run->result.unfinished != NULL ? run->result.unfinished
                                                                    : "some decisions are made, and not applied yet");
    } else if (!run->result.cancelled) {
        progress->state = TASK_DONE;
        progress->planned = true;
        progress->done = progress->total;
        progress->refused = run->result.refused;
        progress->trouble = bytes_of(progress->refused > 0 ? run->result.refusals[0].message : NULL);
    } else if (progress->state != TASK_STOPPED) {
        return;
    }
    task_write_progress(run->ops, &run->task, &ignored);
}

static void run_task(void *user)
{
    struct run *run = user;
    const struct config *config = worker_latest_config(run->runner->worker);
    struct tasks tasks;
    struct penstock_error error;
    ops_use_config(run->ops, config);
    ops_inherit_state(run->ops);
    const struct task *task =
        ops_tasks(run->ops, &tasks, &error) == PENSTOCK_OK ? tasks_find(tasks, bytes_of(run->id.text)) : NULL;
    if (task != NULL && task->progress.state < TASK_STOPPING) {
        run->task = *task;
        carry_out(run);
    }
    worker_config_release(run->runner->worker, config);
    atomic_store(&run->over, true);
}

/* ---- All of them, on the leader's thread ---- */

struct task_runner *task_runner_new(struct worker *worker, struct open_set *open_set)
{
    struct task_runner *runner = xcalloc(1, sizeof *runner);
    runner->worker = worker;
    runner->open_set = open_set;
    return runner;
}

static void join(struct run *run)
{
    pthread_join(run->thread, NULL);
    ops_free(run->ops);
    *run = (struct run){0};
}

void task_runner_free(struct task_runner *runner)
{
    for (struct run *run = runner->runs; run < runner->runs + OPS_TASKS_MAX; run++)
        if (run->ops != NULL)
            ops_interrupt(run->ops);
    for (struct run *run = runner->runs; run < runner->runs + OPS_TASKS_MAX; run++)
        if (run->ops != NULL)
            join(run);
    free(runner);
}

static struct run *run_of(struct task_runner *runner, const char *id)
{
    for (struct run *run = runner->runs; run < runner->runs + OPS_TASKS_MAX; run++)
        if (strcmp(run->id.text, id) == 0)
            return run;
    return NULL;
}

static void start(struct task_runner *runner, const struct task *task)
{
    struct run *run = run_of(runner, "");
    if (run == NULL)
        return;
    run->runner = runner;
    run->id = task->id;
    run->ops = ops_new_sharing(worker_config(runner->worker), runner->open_set);
    if (thread_start(&run->thread, (struct thread_options){.name = "penstock-task", .run = run_task, .user = run}) == 0)
        return;
    ops_free(run->ops);
    *run = (struct run){0};
}

/* One that was left a day ago, as by a rollback, would now come as a surprise. */
static enum penstock_status take_up(struct task_runner *runner, struct ops *ops, struct task *task,
                                    struct penstock_error *error)
{
    if (task->progress.state == TASK_STOPPING) {
        task->progress.state = TASK_STOPPED;
    } else if (clock_wall_ms() - task->progress.at_wall > DAY_MS) {
        task->progress.state = TASK_FAILED;
        task->progress.trouble = bytes_of("no worker ran it for a day, so it was given up");
    } else {
        start(runner, task);
        return PENSTOCK_OK;
    }
    return task_write_progress(ops, task, error);
}

enum penstock_status task_runner_tend(struct task_runner *runner, struct ops *ops, struct tasks tasks,
                                      struct penstock_error *error)
{
    enum penstock_status status = PENSTOCK_OK;
    size_t ended = 0;
    for (size_t i = 0; i < tasks.count && status == PENSTOCK_OK; i++) {
        struct task *task = &tasks.items[i];
        if (run_of(runner, task->id.text) != NULL)
            continue;
        if (!task_has_ended(task))
            status = take_up(runner, ops, task, error);
        else if (++ended > ENDED_KEPT || clock_wall_ms() - task->progress.at_wall > DAY_MS)
            status = task_delete(ops, task, error);
    }
    /* Only now, since what a thread wrote last is not among the tasks that were given. */
    for (struct run *run = runner->runs; run < runner->runs + OPS_TASKS_MAX; run++)
        if (atomic_load(&run->over))
            join(run);
    return status;
}
