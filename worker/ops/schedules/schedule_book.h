/* schedule_book.h: how far each schedule has got, as the state topic has it. Calls block; one thread at a time.
 *
 * The leader keeps "fired/ID": {"format":1,"timing":"CRON ZONE"} and the fields of struct progress. The core writes
 * "ended/ID". Every time in them only grows, so the highest that was read counts, in whatever order runs ended and
 * whatever a leader that was frozen wrote late. */
#ifndef PENSTOCK_SCHEDULE_BOOK_H
#define PENSTOCK_SCHEDULE_BOOK_H

#include "config/config.h"
#include "kafka/state_topic.h"
#include "schedule/plan.h"

struct schedule_page {
    struct progress progress;
    int64_t last_ended_wall; /* From the core's marks. */
    bool retimed;            /* The progress was made under another cron expression or zone. */
    bool unreadable;         /* The last record is damaged, or a later release wrote it. */
};

struct schedule_book {
    const struct config *config;
    struct kafka *kafka;
    struct state *state;
    struct schedule_page *pages; /* pages[i] is about config->schedules[i]. */
};

/* Connects at first use. */
struct schedule_book *schedule_book_new(const struct config *config);
void schedule_book_free(struct schedule_book *book);
enum penstock_status schedule_book_refresh(struct schedule_book *book, struct penstock_error *error);
bool schedule_book_paused(const struct schedule_book *book, size_t index);
/* What to plan from. */
struct progress schedule_book_progress(const struct schedule_book *book, size_t index, int64_t now_wall);
/* As kafka_send(). It shows after a flush and a refresh. */
enum penstock_status schedule_book_send(struct schedule_book *book, size_t index, struct progress progress,
                                        int64_t *offset, struct penstock_error *error);
/* Writes the mark that the core writes when a run ends, and waits for Kafka. */
enum penstock_status schedule_book_mark_ended(struct schedule_book *book, size_t index, int64_t fire_wall,
                                              struct penstock_error *error);

#endif
