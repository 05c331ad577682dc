/* switches.h: what only the simulator's build can change. In every other build these are constants, and cost nothing.
 *
 * MUTANT(name) is false, unless the simulator is asked to break that one rule, to show that its checks notice.
 * BOUND(real, tiny) is `real`, unless the simulator is asked for bounds that a hundred jobs can reach. */
#ifndef PENSTOCK_SWITCHES_H
#define PENSTOCK_SWITCHES_H

#include <stdbool.h>

#ifdef PENSTOCK_SWITCHES
#include <string.h>

struct switches {
    const char *mutant; /* Or NULL. */
    bool tight;
};
extern struct switches switches;

#define MUTANT(name) (switches.mutant != NULL && strcmp(switches.mutant, #name) == 0)
#define BOUND(real, tiny) (switches.tight ? (tiny) : (real))
#else
#define MUTANT(name) false
#define BOUND(real, tiny) (real)
#endif

#endif
