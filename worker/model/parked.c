#include "model/parked.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/text.h"

#define PLACE_HEADER "penstock-parked"
#define KEY_HEADER "penstock-parked-key"

uint64_t parked_tag(uint64_t operation, uint64_t entry)
{
    uint64_t state = operation ^ entry;
    return random_next(&state);
}

void parked_space_free(struct parked_space *space)
{
    envelope_space_free(&space->envelope);
    buf_free(&space->key);
    buf_free(&space->header);
}

static struct bytes key_of(const char *prefix, struct parked_place place, struct buf *out)
{
    buf_clear(out);
    buf_printf(out, "%s%016" PRIx64 "/%" PRId64 "/%016" PRIx64, prefix, place.order, place.offset, place.tag);
    return buf_bytes(out);
}

struct message parked_write(const struct parked *parked, const struct envelope *envelope, const struct message *job,
                            struct parked_space *space)
{
    struct message record = envelope_write(envelope, job, &space->envelope);
    unsigned traits = (parked->traits & ~(unsigned)PARKED_BLOCK) | (job->value.data == NULL ? PARKED_NO_VALUE : 0U);
    buf_clear(&space->header);
    buf_printf(&space->header, "%.*s %" PRId32 " %016" PRIx64 " %" PRId64 " %u ", BYTES_ARG(parked->topic),
               parked->partition, parked->operation, parked->wake_wall, traits);
    buf_add_bytes(&space->header, text_cut(parked->label, LABEL_MAX));

    struct envelope_space *room = &space->envelope;
    record.headers = room->headers =
        xgrow(room->headers, record.header_count + 1, &room->capacity, sizeof *room->headers);
    room->headers[record.header_count++] = (struct header){bytes_of(KEY_HEADER), job->key};
    room->headers[record.header_count++] = (struct header){bytes_of(PLACE_HEADER), buf_bytes(&space->header)};
    record.key =
        key_of(parked->traits & PARKED_BLOCK ? PARKED_BLOCK_PREFIX : PARKED_JOB_PREFIX, parked->place, &space->key);
    record.value = job->value.data != NULL ? job->value : bytes_of(""); /* No value would delete it. */
    return record;
}

struct message parked_write_verdict(const char *fleet, const struct envelope *envelope, const struct message *job,
                                    struct parked_space *space)
{
    unsigned char key[OPERATION_KEY_SIZE];
    operation_key(fleet, envelope->type, envelope->tenant, envelope->id, key);
    const struct parked parked = {
        {envelope->order, envelope->offset, parked_tag(operation_digest(key), envelope->entry)},
        PARKED_ORDERED,
        envelope->topic,
        (int32_t)envelope->partition,
        .operation = operation_digest(key)};
    return parked_write(&parked, envelope, job, space);
}

struct message parked_write_deletion(struct parked_place place, struct parked_space *space)
{
    return (struct message){.key = key_of(PARKED_JOB_PREFIX, place, &space->key)};
}

bool parked_read_key(struct bytes key, struct parked *out)
{
    *out = (struct parked){.traits = bytes_take_prefix(&key, PARKED_BLOCK_PREFIX) ? PARKED_BLOCK : 0};
    return (out->traits != 0 || bytes_take_prefix(&key, PARKED_JOB_PREFIX)) &&
           bytes_to_hex64(bytes_take_until(&key, '/'), &out->place.order) &&
           bytes_to_int(bytes_take_until(&key, '/'), &out->place.offset) && bytes_to_hex64(key, &out->place.tag);
}

bool parked_read_headers(const struct message *record, struct parked *out)
{
    struct bytes rest = message_header(record, PLACE_HEADER);
    int64_t partition = 0, traits = 0;
    out->topic = bytes_take_until(&rest, ' ');
    bool good = bytes_to_int(bytes_take_until(&rest, ' '), &partition) &&
                bytes_to_hex64(bytes_take_until(&rest, ' '), &out->operation) &&
                bytes_to_int(bytes_take_until(&rest, ' '), &out->wake_wall) &&
                bytes_to_int(bytes_take_until(&rest, ' '), &traits);
    out->partition = (int32_t)clamp64(partition, 0, INT32_MAX);
    out->traits |= (uint8_t)traits & ~(unsigned)PARKED_BLOCK;
    out->label = text_cut(rest, LABEL_MAX);
    return good;
}

struct message parked_unwrap(const struct message *record, const struct parked *parked)
{
    struct message job = *record;
    job.key = message_header(record, KEY_HEADER);
    if (parked->traits & PARKED_NO_VALUE)
        job.value = (struct bytes){0};
    return job;
}
