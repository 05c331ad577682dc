#include "ops/schedules/schedule_book.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json_scan.h"

#define FIRED "fired/"
#define ENDED "ended/"

/* config->schedule_count if there is none. */
static size_t schedule_index(const struct config *config, struct bytes name)
{
    size_t index = 0;
    while (index < config->schedule_count && !bytes_is(name, config->schedules[index].name))
        index++;
    return index;
}

struct schedule_book *schedule_book_new(const struct config *config)
{
    struct schedule_book *book = xmalloc(sizeof *book);
    *book = (struct schedule_book){
        .config = config,
        .kafka = kafka_new(config),
        .state = state_new(config->policy.topics[TOPIC_STATE]),
        .pages = xcalloc(config->schedule_count + 1, sizeof *book->pages),
    };
    return book;
}

void schedule_book_free(struct schedule_book *book)
{
    kafka_free(book->kafka);
    state_free(book->state);
    free(book->pages);
    free(book);
}

static void add_timing(struct buf *out, const struct schedule *schedule)
{
    buf_printf(out, "%s %s", schedule->cron_text, schedule->zone_name);
}

/* 0 if it is not there. */
static int64_t read_number(struct bytes json, const char *pointer)
{
    struct buf text = {0};
    int64_t number = 0;
    if (json_scan_field(json, pointer, &text) == NULL)
        bytes_to_int(buf_bytes(&text), &number);
    buf_free(&text);
    return number;
}

static void read_progress(struct schedule_page *page, const struct schedule *schedule, struct bytes value)
{
    if (value.data == NULL) {
        *page = (struct schedule_page){0};
        return;
    }
    int64_t handled_wall = read_number(value, "/handled");
    page->unreadable = read_number(value, "/format") != 1 || handled_wall <= 0;
    if (page->unreadable)
        return;
    struct progress *progress = &page->progress;
    progress->handled = max64(progress->handled, handled_wall);
    progress->queued = max64(progress->queued, read_number(value, "/queued"));
    progress->fired = max64(progress->fired, read_number(value, "/fired"));
    progress->ended = max64(progress->ended, read_number(value, "/ended"));

    struct buf theirs = {0};
    struct buf ours = {0};
    add_timing(&ours, schedule);
    page->retimed = json_scan_field(value, "/timing", &theirs) == NULL && !bytes_is(buf_bytes(&theirs), ours.data);
    buf_free(&theirs);
    buf_free(&ours);
}

/* The schedule that a key with this prefix is about, as schedule_index(). */
static size_t index_after(const struct config *config, struct bytes key, const char *prefix)
{
    return bytes_take_prefix(&key, prefix) ? schedule_index(config, key) : config->schedule_count;
}

static bool visit(void *user, int32_t partition, const struct message *message)
{
    (void)partition;
    struct schedule_book *book = user;
    const struct config *config = book->config;
    size_t fired = index_after(config, message->key, FIRED);
    size_t ended = index_after(config, message->key, ENDED);
    if (fired < config->schedule_count)
        read_progress(&book->pages[fired], &config->schedules[fired], message->value);
    else if (ended < config->schedule_count)
        book->pages[ended].last_ended_wall =
            max64(book->pages[ended].last_ended_wall, read_number(message->value, "/fire_time"));
    else
        state_apply(book->state, message);
    return true;
}

enum penstock_status schedule_book_refresh(struct schedule_book *book, struct penstock_error *error)
{
    return state_refresh_through(book->state, book->kafka, visit, book, error);
}

bool schedule_book_paused(const struct schedule_book *book, size_t index)
{
    return state_is_paused(book->state, STATE_PAUSE_ALL, bytes_of("")) ||
           state_is_paused(book->state, STATE_PAUSE_SCHEDULE, bytes_of(book->config->schedules[index].name));
}

struct progress schedule_book_progress(const struct schedule_book *book, size_t index, int64_t now_wall)
{
    const struct schedule_page *page = &book->pages[index];
    struct progress progress = page->progress;
    progress.ended = max64(progress.ended, page->last_ended_wall);
    /* The new expression's past was never due, so it is not caught up. */
    if (page->retimed)
        progress.handled = max64(progress.handled, now_wall - PLAN_ON_TIME_MS);
    return progress;
}

enum penstock_status schedule_book_send(struct schedule_book *book, size_t index, struct progress progress,
                                        int64_t *offset, struct penstock_error *error)
{
    const struct schedule *schedule = &book->config->schedules[index];
    struct buf key = {0};
    struct buf timing = {0};
    struct buf value = {0};
    buf_printf(&key, FIRED "%s", schedule->name);
    add_timing(&timing, schedule);
    buf_add_text(&value, "{\"format\":1,\"timing\":");
    text_add_json(&value, buf_bytes(&timing));
    buf_printf(&value, ",\"handled\":%" PRId64 ",\"queued\":%" PRId64 ",\"fired\":%" PRId64 ",\"ended\":%" PRId64 "}",
               progress.handled, progress.queued, progress.fired, progress.ended);
    struct message message = {.key = buf_bytes(&key), .value = buf_bytes(&value)};
    enum penstock_status status =
        kafka_send(book->kafka, book->config->policy.topics[TOPIC_STATE], 0, &message, offset, error);
    buf_free(&key);
    buf_free(&timing);
    buf_free(&value);
    return status;
}

enum penstock_status schedule_book_mark_ended(struct schedule_book *book, size_t index, int64_t fire_wall,
                                              struct penstock_error *error)
{
    struct buf key = {0};
    struct buf value = {0};
    buf_printf(&key, ENDED "%s", book->config->schedules[index].name);
    buf_printf(&value, "{\"format\":1,\"fire_time\":%" PRId64 "}", fire_wall);
    enum penstock_status status = state_put(book->state, book->kafka, buf_bytes(&key), buf_bytes(&value), error);
    buf_free(&key);
    buf_free(&value);
    return status;
}
