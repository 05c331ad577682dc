/* tallies.h: what is counted over all seeds, to show that the rare paths are taken. */
#ifndef PENSTOCK_SIM_TALLIES_H
#define PENSTOCK_SIM_TALLIES_H

/* clang-format off */
#define TALLIES(X)                                                                              \
    X(JOBS, "jobs")                            X(DUPLICATES, "duplicates")                      \
    X(CONFLICTS, "conflicts")                  X(INVALID, "invalid records")                    \
    X(DELAYED, "delayed jobs")                 X(FLOODS, "floods")                              \
    X(FIRES, "schedule fires")                 X(ATTEMPTS, "attempts")                          \
    X(RETRIES, "retries")                      X(FALLBACKS, "fallback calls")                   \
    X(RECONCILES, "reconcile calls")           X(DOUBTED, "doubted, never tried")               \
    X(ABSENT, "absent, believed")              X(LATE_LANDINGS, "late landings")                \
    X(OVERRUNS, "overruns")                    X(CANCELS, "cancels")                            \
    X(ORDERED, "ordered attempts")             X(AT_CAP, "calls at a cap")                      \
    X(COMPENSATIONS, "compensations")          X(CATCH_UPS, "catch-up seeks")                   \
    X(REFUSALS, "claims refused")              X(WAITS, "moves to wait")                        \
    X(DEAD, "dead letters")                    X(REVIEWS, "review entries")                     \
    X(POISONED, "dead of crashes")             X(LATE_RESULTS, "late results")                  \
    X(VERDICTS, "verdicts")                    X(APPROVALS, "approvals")                        \
    X(PAUSES, "pauses")                        X(RELOADS, "reloads")                            \
    X(CRASHES, "crashes")                      X(STOPS, "clean stops")                          \
    X(FREEZES, "freezes")                      X(EVICTIONS, "sessions lost")                    \
    X(REBALANCES, "rebalances")                X(FAILED_COMMITS, "failed commits")              \
    X(FAILED_PUBLISHES, "failed publishes")    X(FALSE_FAILURES, "applied, told failed")        \
    X(LOST_BATCHES, "lost batches")            X(STRAY_BATCHES, "batches out of order")         \
    X(FULL_BATCHES, "Redis full")              X(RESTARTS, "Redis restarts")                    \
    X(FLUSHES, "Redis flushes")                X(ROLLBACKS, "Redis rollbacks")                  \
    X(EXPIRIES, "records expired")             X(CLOCK_JUMPS, "clock jumps")                    \
    X(TRUNCATIONS, "truncations")              X(SECOND_COPIES, "edge: second copy")            \
    X(VOID_BATCHES, "batches too late")        X(CLAIMED_AT_ONCE, "claimed all at once")        \
    X(UNTRIED, "claims untried")               X(MOVES, "partitions moved alone")               \
    X(DEPLOYS, "workers deployed")             X(HANDED_OVER, "jobs handed over")               \
    X(STRANDED, "dead after rollback")         X(AS_OLD_TYPE, "run as the old type")            \
    X(OLD_STEPS, "steps of another file")      X(NEW_LOGS, "new logs noticed")                  \
    X(CUT_LOGS, "cut logs noticed")            X(UNCLEAR_LOGS, "unclear logs noticed")          \
    X(UNRECORDED, "calls with no record")      X(LATE_CLAIMS, "late claims")                    \
    X(SHARD_LOSSES, "losses of one shard")     X(LOCKS, "locks of rivals")                      \
    X(PARKED, "jobs parked")                   X(VISITS, "parked jobs fetched")                 \
    X(BLOCKS, "keys blocked")                  X(DISCARDS, "blocks discarded")                  \
    X(ACCEPTED, "pending attempts")            X(POSTED, "results posted")                      \
    X(CANCELLED, "dropped as cancelled")       X(TOLD_CANCELLED, "told `cancelled`")            \
    X(SUPERSEDED, "superseded")                X(BUNDLES, "calls of several jobs")              \
    X(FULL_BUNDLES, "of those, full")          X(SPLITS, "of those, split")                     \
    X(AT_LIVE_CAP, "calls at a live cap")
/* clang-format on */

#define TALLY_ENUM(name, text) TALLY_##name,
enum tally { TALLIES(TALLY_ENUM) TALLY_COUNT };

#endif
