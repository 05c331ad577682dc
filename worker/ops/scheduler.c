#include "ops/scheduler.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "ops/schedule_book.h"
#include "runtime/worker.h"

#define IDLE_MS 1000
#define QUEUED_MS 200 /* While a fire time waits for the run before it. */
#define RETRY_MS 5000

/* One schedule's part in a round. */
struct turn {
    struct plan plan;
    bool changes;
    int64_t fire_offset, progress_offset; /* -1 unless Kafka has it. */
    int64_t warned_days;                  /* What was last said of its calendar. */
};

struct scheduler {
    struct worker *worker;
    const struct config *config; /* A reload leaves schedules as they are. */
    struct log *log;
    struct schedule_book *book;
    struct turn *turns;
    bool failing; /* The last round failed. */
    pthread_t thread;

    pthread_mutex_t mutex; /* For what follows. */
    pthread_cond_t wake;
    bool stopping;
    struct schedule_counts *counts;
};

/* `time` is left out if it is 0, and `detail` if it is NULL. */
static void say(struct scheduler *scheduler, enum penstock_level level, size_t index, const char *message, int64_t time,
                const char *detail)
{
    struct buf text = {0};
    if (time != 0)
        text_add_time(&text, time);
    struct log_field fields[] = {{"schedule", bytes_of(scheduler->config->schedules[index].name)},
                                 {"fire_time", bytes_of(text.data)},
                                 {"detail", bytes_of(detail)}};
    log_fields(scheduler->log, level, message, fields, COUNT_OF(fields));
    buf_free(&text);
}

/* Once a day. */
static void warn_of_calendar(struct scheduler *scheduler, size_t index, int64_t now)
{
    const struct schedule *schedule = &scheduler->config->schedules[index];
    int64_t days = schedule_days_left(schedule, now);
    if (days > CALENDAR_WARNING_DAYS || days == scheduler->turns[index].warned_days)
        return;
    scheduler->turns[index].warned_days = days;
    if (days < 0)
        log_printf(scheduler->log, PENSTOCK_ERROR, "calendar %s has run out, so schedule %s no longer fires",
                   schedule->calendar->name, schedule->name);
    else
        log_printf(scheduler->log, PENSTOCK_WARNING, "calendar %s runs out in %" PRId64 " days; then schedule %s stops",
                   schedule->calendar->name, days, schedule->name);
}

/* Keeps the first failure of a round. */
static struct penstock_error *if_clear(struct penstock_error *error)
{
    return error->message[0] == '\0' ? error : NULL;
}

static void send_fire(struct scheduler *scheduler, size_t index, int64_t now, struct penstock_error *error)
{
    struct schedule_book *book = scheduler->book;
    const struct schedule_page *page = &book->pages[index];
    const struct schedule *schedule = &scheduler->config->schedules[index];
    struct turn *turn = &scheduler->turns[index];
    *turn =
        (struct turn){.plan.wake = NEVER, .fire_offset = -1, .progress_offset = -1, .warned_days = turn->warned_days};
    if (page->unreadable) {
        error_set(if_clear(error), PENSTOCK_EFAILED,
                  "the record fired/%s in the state topic is damaged or from a later release", schedule->name);
        return;
    }
    turn->plan = plan_make(schedule, schedule_book_progress(book, index, now), schedule_book_paused(book, index), now);
    turn->changes = page->retimed || memcmp(&turn->plan.progress, &page->progress, sizeof page->progress) != 0;
    if (turn->plan.fire == 0)
        return;
    const struct policy *policy = &scheduler->config->policy;
    struct fire_space space = {0};
    struct message record = plan_record(schedule, policy, turn->plan.fire, false, now, &space);
    kafka_send(book->kafka, policy->topics[TOPIC_READY], -1, &record, &turn->fire_offset, if_clear(error));
    fire_space_free(&space);
    /* Kafka refuses a whole batch for one record in it, so after a failure each goes alone. */
    if (scheduler->failing)
        kafka_flush(book->kafka, if_clear(error));
}

static void account(struct scheduler *scheduler, size_t index, int64_t now)
{
    const struct plan *plan = &scheduler->turns[index].plan;
    if (scheduler->book->pages[index].retimed)
        say(scheduler, PENSTOCK_INFO, index, "schedule has a new cron expression or zone, and starts from now", 0,
            NULL);
    for (enum miss miss = 0; miss < MISSES; miss++) {
        if (plan->missed[miss] == 0)
            continue;
        struct buf detail = {0};
        buf_printf(&detail, "%" PRIu64 " by the rule %s", plan->missed[miss], miss_name(miss));
        say(scheduler, PENSTOCK_WARNING, index, "schedule missed fire times", 0, detail.data);
        buf_free(&detail);
    }
    if (plan->fire != 0)
        say(scheduler, PENSTOCK_INFO, index, "schedule fired", plan->fire, NULL);

    pthread_mutex_lock(&scheduler->mutex);
    struct schedule_counts *counts = &scheduler->counts[index];
    counts->fired += plan->fire != 0;
    counts->late += plan->fire != 0 && now - plan->fire >= PLAN_ON_TIME_MS;
    for (enum miss miss = 0; miss < MISSES; miss++)
        counts->missed[miss] += plan->missed[miss];
    pthread_mutex_unlock(&scheduler->mutex);
}

/* Every fire is in Kafka before the progress that says so is sent. Returns when to look again. */
static int64_t run_round(struct scheduler *scheduler, struct penstock_error *error)
{
    struct schedule_book *book = scheduler->book;
    size_t count = scheduler->config->schedule_count;
    int64_t now = clock_wall_ms(); /* Before reading: a freeze after it must not make old news look current. */
    if (schedule_book_refresh(book, error) != PENSTOCK_OK)
        return now + RETRY_MS;

    for (size_t i = 0; i < count; i++)
        send_fire(scheduler, i, now, error);
    kafka_flush(book->kafka, if_clear(error));
    for (size_t i = 0; i < count; i++) {
        struct turn *turn = &scheduler->turns[i];
        if (turn->changes && (turn->plan.fire == 0 || turn->fire_offset >= 0))
            schedule_book_send(book, i, turn->plan.progress, &turn->progress_offset, if_clear(error));
    }
    kafka_flush(book->kafka, if_clear(error));

    int64_t wake = now + IDLE_MS;
    for (size_t i = 0; i < count; i++) {
        const struct turn *turn = &scheduler->turns[i];
        if (turn->progress_offset >= 0) {
            account(scheduler, i, now);
            book->pages[i].progress = turn->plan.progress;
        }
        warn_of_calendar(scheduler, i, now);
        wake = min64(wake, turn->plan.wake);
        if (turn->plan.progress.handled < turn->plan.progress.queued)
            wake = min64(wake, now + QUEUED_MS);
    }
    return error->message[0] == '\0' ? wake : now + RETRY_MS;
}

static void note_overdue(struct scheduler *scheduler, bool leads)
{
    for (size_t i = 0; i < scheduler->config->schedule_count; i++) {
        int64_t handled = scheduler->book->pages[i].progress.handled;
        bool expected = leads && handled != 0 && !schedule_book_paused(scheduler->book, i);
        int64_t next = expected ? schedule_next(&scheduler->config->schedules[i], handled) : 0;
        pthread_mutex_lock(&scheduler->mutex);
        scheduler->counts[i].overdue_since = next;
        pthread_mutex_unlock(&scheduler->mutex);
    }
}

/* False if it is time to stop. */
static bool rest(struct scheduler *scheduler, int64_t ms)
{
    pthread_mutex_lock(&scheduler->mutex);
    if (!scheduler->stopping)
        clock_wait_until(&scheduler->wake, &scheduler->mutex, clock_now_ms() + ms);
    bool goes_on = !scheduler->stopping;
    pthread_mutex_unlock(&scheduler->mutex);
    return goes_on;
}

static void *run(void *user)
{
    struct scheduler *scheduler = user;
    for (int64_t wait_ms = 0; rest(scheduler, wait_ms);) {
        bool leads = worker_started(scheduler->worker) && worker_is_leader(scheduler->worker);
        struct penstock_error error = {0};
        wait_ms = leads ? clamp64(run_round(scheduler, &error) - clock_wall_ms(), 1, RETRY_MS) : QUEUED_MS;
        note_overdue(scheduler, leads);
        scheduler->failing = error.message[0] != '\0';
        if (scheduler->failing && rest(scheduler, 0))
            log_printf(scheduler->log, PENSTOCK_ERROR, "cannot fire schedules, and will try again: %s", error.message);
    }
    return NULL;
}

static void scheduler_free(struct scheduler *scheduler)
{
    schedule_book_free(scheduler->book);
    pthread_cond_destroy(&scheduler->wake);
    pthread_mutex_destroy(&scheduler->mutex);
    free(scheduler->turns);
    free(scheduler->counts);
    free(scheduler);
}

enum penstock_status scheduler_start(struct worker *worker, struct scheduler **out, struct penstock_error *error)
{
    const struct config *config = worker_config(worker);
    *out = NULL;
    if (config->schedule_count == 0)
        return PENSTOCK_OK;
    struct scheduler *scheduler = xmalloc(sizeof *scheduler);
    *scheduler = (struct scheduler){
        .worker = worker,
        .config = config,
        .log = worker_log(worker),
        .book = schedule_book_new(config),
        .turns = xcalloc(config->schedule_count, sizeof *scheduler->turns),
        .counts = xcalloc(config->schedule_count, sizeof *scheduler->counts),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .wake = PTHREAD_COND_INITIALIZER,
    };
    for (size_t i = 0; i < config->schedule_count; i++)
        scheduler->turns[i].warned_days = NEVER;

    int failure = pthread_create(&scheduler->thread, NULL, run, scheduler);
    if (failure != 0) {
        scheduler_free(scheduler);
        return error_set(error, PENSTOCK_EFAILED, "cannot start the thread for schedules: %s", strerror(failure));
    }
    *out = scheduler;
    return PENSTOCK_OK;
}

void scheduler_stop(struct scheduler *scheduler)
{
    if (scheduler == NULL)
        return;
    pthread_mutex_lock(&scheduler->mutex);
    scheduler->stopping = true;
    pthread_cond_signal(&scheduler->wake);
    pthread_mutex_unlock(&scheduler->mutex);
    kafka_interrupt(scheduler->book->kafka);
    pthread_join(scheduler->thread, NULL);
    scheduler_free(scheduler);
}

struct schedule_counts scheduler_counts(struct scheduler *scheduler, size_t index)
{
    pthread_mutex_lock(&scheduler->mutex);
    struct schedule_counts counts = scheduler->counts[index];
    pthread_mutex_unlock(&scheduler->mutex);
    return counts;
}
