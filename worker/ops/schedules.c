#include "ops/schedules.h"

#include "base/clock.h"
#include "ops/audit.h"
#include "ops/handle.h"
#include "ops/schedule_book.h"

#define NEXT_SHOWN 5

static json_t *time_value(int64_t time)
{
    struct buf text = {0};
    text_add_time(&text, time);
    json_t *value = json_string(text.data);
    buf_free(&text);
    return value;
}

static json_t *describe(const struct schedule_book *book, size_t index, int64_t now)
{
    static const char *const catch_ups[] = {
        [CATCH_UP_COALESCE] = "coalesce", [CATCH_UP_EACH] = "each", [CATCH_UP_SKIP] = "skip"};
    static const char *const overlaps[] = {
        [OVERLAP_SKIP] = "skip", [OVERLAP_ALLOW] = "allow", [OVERLAP_SERIAL] = "serial"};
    const struct schedule *schedule = &book->config->schedules[index];
    const struct workflow_policy *workflow = schedule->type->workflow;
    struct progress progress = progress_implied(schedule_book_progress(book, index, now));
    int64_t overdue = progress.handled != 0 ? schedule_next(schedule, progress.handled) : NEVER;
    int64_t days_left = schedule_days_left(schedule, now);

    json_t *next = json_array();
    for (int64_t at = schedule_next(schedule, now); at != NEVER && json_array_size(next) < NEXT_SHOWN;
         at = schedule_next(schedule, at))
        json_array_append_new(next, time_value(at));
    json_t *row = json_pack("{ss ss ss ss ss* ss ss sb sb so ss*}", "id", schedule->name, "cron", schedule->cron_text,
                            "zone", schedule->zone_name, workflow != NULL ? "workflow" : "job",
                            workflow != NULL ? workflow->name : schedule->type->name, "tenant", schedule->tenant,
                            "catch_up", catch_ups[schedule->catch_up], "overlap", overlaps[schedule->overlap], "paused",
                            schedule_book_paused(book, index), "running", progress.fired > progress.ended, "next", next,
                            "calendar", schedule->calendar != NULL ? schedule->calendar->name : NULL);
    if (progress.fired != 0)
        json_object_set_new(row, "last_fire", time_value(progress.fired));
    if (overdue <= now)
        json_object_set_new(row, "overdue_since", time_value(overdue));
    if (days_left != NEVER)
        json_object_set_new(row, "calendar_days_left", json_integer(days_left));
    return row;
}

enum penstock_status schedules_list(const struct config *config, json_t **out, struct penstock_error *error)
{
    struct schedule_book *book = schedule_book_new(config);
    enum penstock_status status = config->schedule_count > 0 ? schedule_book_refresh(book, error) : PENSTOCK_OK;
    if (status == PENSTOCK_OK) {
        int64_t now = clock_wall_ms();
        *out = json_array();
        for (size_t i = 0; i < config->schedule_count; i++)
            json_array_append_new(*out, describe(book, i, now));
    }
    schedule_book_free(book);
    return status;
}

/* Of an action on the fire times in a range. */
static enum penstock_status audit(struct schedule_book *book, size_t index, const char *action, struct ops_actor actor,
                                  int64_t from, int64_t until, struct penstock_error *error)
{
    json_t *record = audit_new(action, NULL, actor, clock_wall_ms());
    field_set_text(record, "kind", state_pause_kind_name(STATE_PAUSE_SCHEDULE));
    field_set_text(record, "name", book->config->schedules[index].name);
    field_set_time(record, "from", from);
    field_set_time(record, "until", until);
    return audit_publish(&(struct ops){.config = book->config, .kafka = book->kafka}, record, error);
}

/* A fire time that the leader has yet to decide about is the leader's: it waits for that run's own ending. */
static enum penstock_status check_handled(struct schedule_book *book, struct backfill request, int64_t now,
                                          struct penstock_error *error)
{
    const struct schedule *schedule = &book->config->schedules[request.index];
    if (schedule_book_refresh(book, error) != PENSTOCK_OK)
        return PENSTOCK_EFAILED;
    int64_t handled = progress_implied(schedule_book_progress(book, request.index, now)).handled;
    int64_t open = handled != 0 ? schedule_next(schedule, max64(handled, request.from - 1)) : NEVER;
    if (open > request.until)
        return PENSTOCK_OK;
    struct buf time = {0};
    text_add_time(&time, open);
    error_set(error, PENSTOCK_EFAILED,
              "%s is still due, and `catch_up` will decide about it once a worker runs and %s is not paused; "
              "end the range before it",
              time.data, schedule->name);
    buf_free(&time);
    return PENSTOCK_EFAILED;
}

static enum penstock_status publish(struct schedule_book *book, struct backfill request, int64_t now,
                                    struct penstock_error *error)
{
    const struct schedule *schedule = &book->config->schedules[request.index];
    const struct policy *policy = &book->config->policy;
    int32_t partitions = 0;
    enum penstock_status status = kafka_partitions(book->kafka, policy->topics[TOPIC_READY], &partitions, error);
    if (status == PENSTOCK_OK && partitions == 0)
        return error_set(error, PENSTOCK_EFAILED, "there is no topic %s yet; start a worker first",
                         policy->topics[TOPIC_READY]);
    if (status == PENSTOCK_OK)
        status = audit(book, request.index, "backfill", request.actor, request.from, request.until, error);
    struct fire_space space = {0};
    for (int64_t at = schedule_next(schedule, request.from - 1); at <= request.until && status == PENSTOCK_OK;
         at = schedule_next(schedule, at)) {
        struct message record = plan_record(schedule, policy, at, true, now, &space);
        status = kafka_send(book->kafka, policy->topics[TOPIC_READY], -1, &record, NULL, error);
    }
    fire_space_free(&space);
    return status == PENSTOCK_OK ? kafka_flush(book->kafka, error) : status;
}

enum penstock_status schedules_backfill(const struct config *config, struct backfill request, json_t **out,
                                        struct penstock_error *error)
{
    const struct schedule *schedule = &config->schedules[request.index];
    int64_t now = clock_wall_ms();
    if (audit_check_actor(request.actor, error) != PENSTOCK_OK)
        return PENSTOCK_ECONFIG;
    if (request.from > request.until)
        return error_set(error, PENSTOCK_ECONFIG, "the range ends before it begins");
    if (schedule_next(schedule, now) <= request.until)
        return error_set(error, PENSTOCK_ECONFIG, "the range holds a fire time that has not come yet");
    json_t *times = json_array();
    for (int64_t at = schedule_next(schedule, request.from - 1); at <= request.until;
         at = schedule_next(schedule, at)) {
        if (json_array_size(times) == BACKFILL_MAX) {
            json_decref(times);
            return error_set(error, PENSTOCK_ECONFIG, "the range holds more than %d fire times; split it",
                             BACKFILL_MAX);
        }
        json_array_append_new(times, time_value(at));
    }

    enum penstock_status status = PENSTOCK_OK;
    if (!request.dry_run && json_array_size(times) > 0) {
        struct schedule_book *book = schedule_book_new(config);
        status = check_handled(book, request, now, error);
        if (status == PENSTOCK_OK)
            status = publish(book, request, now, error);
        schedule_book_free(book);
    }
    return ops_return(status, times, out);
}

enum penstock_status schedules_release(const struct config *config, size_t index, struct ops_actor actor, json_t **out,
                                       struct penstock_error *error)
{
    if (audit_check_actor(actor, error) != PENSTOCK_OK)
        return PENSTOCK_ECONFIG;
    struct schedule_book *book = schedule_book_new(config);
    enum penstock_status status = schedule_book_refresh(book, error);
    struct progress progress = schedule_book_progress(book, index, clock_wall_ms());
    bool running = progress.fired > progress.ended;
    json_t *result = json_pack("{ss sb}", "schedule", config->schedules[index].name, "changed", running);
    if (status == PENSTOCK_OK && running) {
        field_set_time(result, "fire_time", progress.fired);
        status = audit(book, index, "release", actor, progress.fired, progress.fired, error);
        if (status == PENSTOCK_OK)
            status = schedule_book_mark_ended(book, index, progress.fired, error);
    }
    schedule_book_free(book);
    return ops_return(status, result, out);
}
