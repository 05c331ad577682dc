#include "model/latest.h"

#include "base/digest.h"

static uint64_t word_of(int64_t number)
{
    double real = (double)number;
    uint64_t bits = 0;
    memcpy(&bits, &real, sizeof bits);
    return htole64(bits);
}

static int64_t number_of(uint64_t word)
{
    uint64_t bits = le64toh(word);
    double real = 0;
    memcpy(&real, &bits, sizeof real);
    return real > -0x1p62 && real < 0x1p62 ? (int64_t)real : 0;
}

void latest_key(const char *fleet, struct bytes type, struct bytes tenant, struct bytes value,
                unsigned char out[OPERATION_KEY_SIZE])
{
    const struct bytes parts[] = {bytes_of(fleet), type, tenant, value, bytes_of("latest")};
    unsigned char digest[32];
    digest_parts(parts, COUNT_OF(parts), digest);
    memcpy(out, digest, OPERATION_KEY_SIZE);
}

struct latest latest_of(const struct message *job, int64_t first_partition,
                        const unsigned char operation[OPERATION_KEY_SIZE])
{
    return (struct latest){{[LATEST_TIMESTAMP] = word_of(job->timestamp),
                            [LATEST_PARTITION] = word_of(first_partition),
                            [LATEST_OFFSET] = word_of(job->offset),
                            [LATEST_OPERATION] = htole64(operation_digest(operation))}};
}

bool latest_is_beaten(const struct latest *own, struct bytes stored)
{
    struct latest found;
    if (stored.size < sizeof found)
        return false;
    memcpy(&found, stored.data, sizeof found);
    size_t at = LATEST_TIMESTAMP;
    while (at < LATEST_OFFSET && found.words[at] == own->words[at])
        at++;
    return found.words[LATEST_OPERATION] != own->words[LATEST_OPERATION] &&
           number_of(found.words[at]) > number_of(own->words[at]);
}
