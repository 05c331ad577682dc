#include "base/digest.h"

#include <endian.h>

/* OpenSSL 3's EVP calls allocate and lock, which costs more than hashing a job's name. */
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <xxhash.h>

void digest_parts(const struct bytes *parts, size_t count, unsigned char out[32])
{
    SHA256_CTX sha;
    SHA256_Init(&sha);
    char gathered[256]; /* Each update costs as much as hashing a short part. */
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        size_t size = parts[i].size;
        uint32_t length = htobe32((uint32_t)size);
        memcpy(gathered + used, &length, sizeof length);
        used += sizeof length;
        if (used + size + sizeof length > sizeof gathered) {
            SHA256_Update(&sha, gathered, used);
            SHA256_Update(&sha, parts[i].data, size);
            used = 0;
        } else if (size > 0) {
            memcpy(gathered + used, parts[i].data, size);
            used += size;
        }
    }
    SHA256_Update(&sha, gathered, used);
    SHA256_Final(out, &sha);
}

uint64_t digest_parts64(const struct bytes *parts, size_t count)
{
    unsigned char digest[32];
    digest_parts(parts, count, digest);
    uint64_t value = 0;
    for (size_t i = 0; i < 8; i++)
        value = value << 8 | digest[i];
    return value;
}

uint64_t digest_fast(struct bytes bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
