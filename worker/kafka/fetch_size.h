/* fetch_size.h: a fetch is bounded in the broker's bytes, and unpacked whole. Compression can make it a thousand times
 * larger, so fetches start small, and are sized by what the last ones unpacked to. */
#ifndef PENSTOCK_FETCH_SIZE_H
#define PENSTOCK_FETCH_SIZE_H

#include "kafka/client.h"

#define FETCH_SIZE_LEAST 16384
#define RECORD_OVERHEAD 256 /* What the library holds for a record, besides its bytes. */

struct fetch_size {
    struct client *client;
    int64_t bytes, most_bytes;
    int64_t unpacked_most; /* What one fetch may come to. */
    int64_t unpacked;      /* Since the counts were last cleared. The caller adds to it. */
    int64_t busy_mono;
    bool kept_small; /* Whatever `bytes` says. */
};

void fetch_size_begin(struct fetch_size *size, struct client *client, int64_t most_bytes, int64_t unpacked_most);
/* For as long as most of each fetch would be thrown away. */
void fetch_size_keep_small(struct fetch_size *size, bool small);
/* Some of what was fetched will never be seen. */
void fetch_size_forget(struct fetch_size *size);
/* `drained` says that all that was fetched has been added to `unpacked`. */
void fetch_size_adjust(struct fetch_size *size, bool drained, int64_t now_mono);

#endif
