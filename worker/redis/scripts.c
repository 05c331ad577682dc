#include "redis/scripts.h"

/* clang-format off */
/* NOLINTBEGIN(readability-duplicate-include): scripts share their parts. */
static const char probe[] = {
#include "lua/allow_oom.inc"
#include "lua/probe.inc"
};

static const char batch[] = {
#include "lua/digits.inc"
#include "lua/live.inc"
#include "lua/meters.inc"
#include "lua/records.inc"
#include "lua/batch.inc"
};

static const char put[] = {
#include "lua/allow_oom.inc"
#include "lua/put.inc"
};

static const char status[] = {
#include "lua/allow_oom.inc"
#include "lua/digits.inc"
#include "lua/status.inc"
};

static const char swap[] = {
#include "lua/allow_oom.inc"
#include "lua/swap.inc"
};

static const char fence[] = {
#include "lua/allow_oom.inc"
#include "lua/fence.inc"
};
/* NOLINTEND(readability-duplicate-include) */
/* clang-format on */

struct bytes script_source(enum script script)
{
    static const struct bytes sources[SCRIPTS] = {
        [SCRIPT_PROBE] = {probe, sizeof probe}, [SCRIPT_BATCH] = {batch, sizeof batch},
        [SCRIPT_PUT] = {put, sizeof put},       [SCRIPT_STATUS] = {status, sizeof status},
        [SCRIPT_FENCE] = {fence, sizeof fence}, [SCRIPT_SWAP] = {swap, sizeof swap},
    };
    return sources[script];
}
