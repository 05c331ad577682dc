/* digest.h: SHA-256 for identities, XXH3 for fingerprints and tables, and a small random generator. */
#ifndef PENSTOCK_DIGEST_H
#define PENSTOCK_DIGEST_H

#include "base/bytes.h"

/* SHA-256 over the parts, each after its length in 4 big-endian bytes, so that no two lists run together. */
void digest_parts(const struct bytes *parts, size_t count, unsigned char out[32]);
/* The first 8 bytes of the same. */
uint64_t digest_parts64(const struct bytes *parts, size_t count);
/* Stable across releases. Tables that hold users' text must use a secret seed. */
uint64_t digest_fast(struct bytes bytes, uint64_t seed);

/* SplitMix64: any state is a good seed. Not for secrets. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return z ^ (z >> 31);
}

/* From 0 to `most`, both included. */
static inline int64_t random_upto(uint64_t *state, int64_t most)
{
    return (int64_t)(random_next(state) % ((uint64_t)most + 1));
}

#endif
