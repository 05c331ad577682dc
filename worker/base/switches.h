/* switches.h: what only the simulator's build can change. In every other build these are constants, and cost nothing.
 *
 * MUTANT(name) is false, unless the simulator is asked to break that one rule, to show that its checks notice.
 * DETOUR(name) is false, unless it is asked for a way that is safe but slow, which makes some rare faults likelier.
 * BOUND(real, tiny) is `real`, unless the simulator is asked for bounds that a hundred jobs can reach. */
#ifndef PENSTOCK_SWITCHES_H
#define PENSTOCK_SWITCHES_H

#include <stdbool.h>

#ifdef PENSTOCK_SWITCHES
#include <string.h>

struct switches {
    const char *mutant; /* Or NULL. */
    const char *also;   /* The names of more mutants and detours, or NULL. */
    bool tight;
};
extern struct switches switches;

#define DETOUR(name) (switches.also != NULL && strstr(switches.also, #name) != NULL)
#define MUTANT(name) ((switches.mutant != NULL && strcmp(switches.mutant, #name) == 0) || DETOUR(name))
#define BOUND(real, tiny) (switches.tight ? (tiny) : (real))
#else
#define DETOUR(name) false
#define MUTANT(name) false
#define BOUND(real, tiny) (real)
#endif

#endif
