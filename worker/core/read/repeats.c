#include "core/read/repeats.h"

#include "base/digest.h"

uint64_t repeats_name_of_contents(const struct envelope *envelope, const struct message *job,
                                  struct envelope_space *space)
{
    struct envelope contents = *envelope;
    contents.move = 0;
    contents.wake_wall = contents.hops = 0;
    /* The envelope says where the record was first written, which settles the user's headers. */
    const struct message written = envelope_write(&contents, &(struct message){0}, space);
    uint64_t headers = 0;
    for (size_t i = 0; i < written.header_count; i++)
        headers = digest_fast(written.headers[i].name, headers + written.headers[i].value.size);
    const struct bytes parts[] = {
        {(const char *)&headers, sizeof headers}, buf_bytes(&space->text), job->key, job->value};
    return digest_parts64(parts, COUNT_OF(parts));
}
