/* parked_reader.h: the thread that follows the parked topic for the core, and fetches the jobs that it asks for.
 * The loop's thread calls these, and only the ending blocks. */
#ifndef PENSTOCK_PARKED_READER_H
#define PENSTOCK_PARKED_READER_H

#include "config/config.h"
#include "core/core.h"
#include "kafka/waker.h"

struct decoder;
struct log;
struct parked_reader;

enum penstock_status parked_reader_start(struct parked_reader **out, const struct config *config, struct waker waker,
                                         struct log *log, struct penstock_error *error);
/* Accepts NULL. */
void parked_reader_free(struct parked_reader *reader);

void parked_reader_fetch(struct parked_reader *reader, struct fetch fetch);

/* Gives the core what has been read. `decoder` may be NULL. Fails if the topic has been replaced or cut back, since the
 * core's lines are then wrong, and it would never see the jobs that it parks. */
enum penstock_status parked_reader_deliver(struct parked_reader *reader, struct core *core, struct decoder *decoder,
                                           struct penstock_error *error);
/* Has the thread look again at once, if jobs wait for that. */
void parked_reader_hurry(struct parked_reader *reader, const struct core *core);

#endif
