/* scripts.h: the Lua that is built in. Each script is one or more of the .lua files in lua/. */
#ifndef PENSTOCK_SCRIPTS_H
#define PENSTOCK_SCRIPTS_H

#include "base/bytes.h"

enum script { SCRIPT_PROBE, SCRIPT_BATCH, SCRIPT_PUT, SCRIPT_STATUS, SCRIPT_FENCE, SCRIPT_SWAP, SCRIPTS };

#define SCRIPT_SHA_SIZE 40

struct bytes script_source(enum script script);

#endif
