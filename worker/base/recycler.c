#include "base/recycler.h"

#include <stdlib.h>

/* AddressSanitizer must see each free, to catch a use after it. */
#ifdef __SANITIZE_ADDRESS__
#define BYTES_MAX 0
#else
#define BYTES_MAX RECYCLER_BYTES_MAX
#endif

static size_t steps_of(size_t size)
{
    return size / RECYCLER_STEP + 1;
}

void *recycler_take(struct recycler *recycler, size_t size)
{
    size_t steps = steps_of(size);
    if (steps >= RECYCLER_SIZES || recycler->spare[steps] == NULL)
        return xmalloc(steps * RECYCLER_STEP);
    void **block = recycler->spare[steps];
    recycler->spare[steps] = *block;
    prefetch(*block, steps * RECYCLER_STEP);
    recycler->bytes -= steps * RECYCLER_STEP;
    return block;
}

void recycler_give(struct recycler *recycler, void *block, size_t size)
{
    size_t steps = steps_of(size);
    if (block == NULL || steps >= RECYCLER_SIZES || recycler->bytes + steps * RECYCLER_STEP > BYTES_MAX) {
        free(block);
        return;
    }
    *(void **)block = recycler->spare[steps];
    recycler->spare[steps] = block;
    recycler->bytes += steps * RECYCLER_STEP;
}

void recycler_free(struct recycler *recycler)
{
    for (size_t steps = 0; steps < RECYCLER_SIZES; steps++)
        while (recycler->spare[steps] != NULL)
            free(recycler_take(recycler, (steps - 1) * RECYCLER_STEP));
}
