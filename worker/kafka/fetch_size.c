#include "kafka/fetch_size.h"

#define SAMPLE_FETCHES 4
#define GROWTH 4
#define QUIET_MS 5000 /* What comes after this long without a backlog may be of another kind. */

static void resize(struct fetch_size *size, int64_t bytes)
{
    bytes = clamp64(bytes, FETCH_SIZE_LEAST, size->most_bytes);
    if (bytes != size->bytes)
        client_limit_fetches(size->client, bytes);
    size->bytes = bytes;
    fetch_size_forget(size);
}

void fetch_size_begin(struct fetch_size *size, struct client *client, int64_t most_bytes, int64_t unpacked_most)
{
    *size = (struct fetch_size){.client = client, .most_bytes = most_bytes, .unpacked_most = unpacked_most};
    resize(size, FETCH_SIZE_LEAST);
}

void fetch_size_keep_small(struct fetch_size *size, bool small)
{
    if (small == size->kept_small)
        return;
    size->kept_small = small;
    client_limit_fetches(size->client, small ? FETCH_SIZE_LEAST : size->bytes);
    fetch_size_forget(size);
}

void fetch_size_forget(struct fetch_size *size)
{
    size->unpacked = 0;
    size->client->fetched_bytes = size->client->largest_fetch = 0;
}

void fetch_size_adjust(struct fetch_size *size, bool drained, int64_t now_mono)
{
    if (size->kept_small) {
        size->busy_mono = now_mono;
        return;
    }
    int64_t fetched = size->client->fetched_bytes;
    /* A partition has a quarter of the largest fetch at most. */
    int64_t full_bytes = min64(size->bytes, size->most_bytes / 4) / 2;
    bool busy = size->client->largest_fetch >= full_bytes;
    if (busy || size->unpacked >= size->unpacked_most) {
        int64_t fitting = (int64_t)((double)size->unpacked_most * (double)fetched / (double)max64(size->unpacked, 1));
        size->busy_mono = now_mono;
        if (fitting < size->bytes / 2 && size->unpacked >= size->unpacked_most)
            resize(size, fitting);
        else if (drained && fetched >= 2 * full_bytes * SAMPLE_FETCHES)
            resize(size, min64(fitting, size->bytes * GROWTH));
    } else if (now_mono - size->busy_mono >= QUIET_MS) {
        size->busy_mono = now_mono;
        resize(size, FETCH_SIZE_LEAST);
    }
}
