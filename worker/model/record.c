/* Packed: the format, the state, the owner if it is running, the fingerprint, a mask of the fields that are not zero,
 * those fields, and then the error and the output. Integers are little-endian; all but the fixed ones are varints. */
#include "model/record.h"

#include <endian.h>

#include "base/digest.h"

#define RECORD_FORMAT 1

/* Stored, as bits of the mask. The first seven fit in one byte, which keeps the common records short. */
enum field {
    FIELD_ATTEMPT,
    FIELD_EPOCH,
    FIELD_TOKEN,
    FIELD_FIRST,
    FIELD_DEADLINE, /* Less `first`. */
    FIELD_DUE,      /* Less `deadline`. */
    FIELD_FLAGS,
    FIELD_REASON,
    FIELD_REDRIVES,
    FIELD_ATTEMPT_BASE,
    FIELD_ASKS,
    FIELD_CRASHES,
    FIELD_TARGET,
    FIELD_ENTRY,
    FIELD_ERROR_SIZE,
    FIELD_OUTPUT_SIZE,
    FIELDS
};

enum { FLAG_UNKNOWN = 1, FLAG_UNSENT = 2, FLAG_PENDING = 4 };

/* A cancellation needs no key in the configuration, so it must fit format 1. It uses two pairs of state and reason
 * that had no meaning: unfinished with `skip`, and dropped with none. */
static enum reason stored_reason(const struct record *record)
{
    if (!record_ended(record))
        return record->cancelled ? REASON_SKIP : record->reason;
    return record->reason == REASON_CANCELLED ? REASON_NONE : record->reason;
}

static void read_cancellation(struct record *record)
{
    record->cancelled = !record_ended(record) && record->reason == REASON_SKIP;
    if (record->cancelled)
        record->reason = REASON_NONE;
    else if (record->state == RECORD_DROPPED && record->reason == REASON_NONE)
        record->reason = REASON_CANCELLED;
}

static unsigned char *put_fixed(unsigned char *at, uint64_t value)
{
    value = htole64(value);
    memcpy(at, &value, sizeof value);
    return at + sizeof value;
}

static unsigned char *put_varint(unsigned char *at, uint64_t value)
{
    for (; value >= 128; value >>= 7)
        *at++ = (unsigned char)(value | 128);
    *at++ = (unsigned char)value;
    return at;
}

void record_pack(const struct record *record, struct buf *out)
{
    const uint64_t fields[FIELDS] = {
        [FIELD_ATTEMPT] = record->attempt,
        [FIELD_EPOCH] = record->epoch,
        [FIELD_TOKEN] = record->token,
        [FIELD_FIRST] = (uint64_t)record->first_redis,
        [FIELD_DEADLINE] = (uint64_t)record->deadline_redis - (uint64_t)record->first_redis,
        [FIELD_DUE] = (uint64_t)record->due_redis - (uint64_t)record->deadline_redis,
        [FIELD_FLAGS] = (record->unknown ? FLAG_UNKNOWN : 0U) | (record->unsent ? FLAG_UNSENT : 0U) |
                        (record->pending ? FLAG_PENDING : 0U),
        [FIELD_REASON] = stored_reason(record),
        [FIELD_REDRIVES] = record->redrives,
        [FIELD_ATTEMPT_BASE] = record->attempt_base,
        [FIELD_ASKS] = record->asks,
        [FIELD_CRASHES] = record->crashes,
        [FIELD_TARGET] = record->target,
        [FIELD_ENTRY] = record->entry,
        [FIELD_ERROR_SIZE] = record->error.size,
        [FIELD_OUTPUT_SIZE] = record->output.size,
    };
    uint64_t mask = 0;
    unsigned char values[10 * FIELDS], *end = values;
#pragma GCC unroll 16
    for (size_t i = 0; i < FIELDS; i++) {
        if (fields[i] != 0) {
            mask |= 1U << i;
            end = put_varint(end, fields[i]);
        }
    }

    unsigned char head[18 + 10 * (FIELDS + 1)], *at = head;
    *at++ = RECORD_FORMAT;
    *at++ = (unsigned char)record->state;
    if (record->state == RECORD_RUNNING)
        at = put_fixed(at, record->owner);
    at = put_varint(put_fixed(at, record->fingerprint), mask);
    at = mempcpy(at, values, (size_t)(end - values));
    buf_add(out, head, (size_t)(at - head));
    if (record->error.size + record->output.size > 0) {
        buf_add_bytes(out, record->error);
        buf_add_bytes(out, record->output);
    }
}

struct cursor {
    struct bytes rest;
    bool bad;
};

static struct bytes take(struct cursor *cursor, uint64_t size)
{
    cursor->bad |= size > cursor->rest.size;
    if (cursor->bad || size == 0)
        return (struct bytes){0};
    struct bytes taken = {cursor->rest.data, size};
    cursor->rest = (struct bytes){cursor->rest.data + size, cursor->rest.size - size};
    return taken;
}

static uint64_t take_fixed(struct cursor *cursor, size_t size)
{
    struct bytes taken = take(cursor, size);
    uint64_t value = 0;
    for (size_t i = 0; i < taken.size; i++)
        value |= (uint64_t)(unsigned char)taken.data[i] << 8 * i;
    return value;
}

static uint64_t take_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
        uint64_t byte = take_fixed(cursor, 1);
        value |= (byte & 127) << shift;
        if (byte < 128)
            return value;
    }
    cursor->bad = true;
    return 0;
}

bool record_unpack(struct bytes packed, struct record *out)
{
    *out = (struct record){0};
    if (packed.size == 0)
        return true;
    struct cursor cursor = {.rest = packed};
    uint64_t format = take_fixed(&cursor, 1), state = take_fixed(&cursor, 1);
    uint64_t owner = state == RECORD_RUNNING ? take_fixed(&cursor, 8) : 0;
    uint64_t fingerprint = take_fixed(&cursor, 8), mask = take_varint(&cursor), fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++)
        fields[i] = mask >> i & 1 ? take_varint(&cursor) : 0;
    struct bytes error = take(&cursor, fields[FIELD_ERROR_SIZE]), output = take(&cursor, fields[FIELD_OUTPUT_SIZE]);
    uint64_t first = fields[FIELD_FIRST], deadline = first + fields[FIELD_DEADLINE], due = deadline + fields[FIELD_DUE];
    if (cursor.bad || cursor.rest.size > 0 || format != RECORD_FORMAT || state == RECORD_NONE ||
        state >= RECORD_STATES || mask >> FIELDS != 0 || fields[FIELD_REASON] >= REASONS || first > NEVER ||
        deadline > NEVER || due > NEVER)
        return false;
    *out = (struct record){
        .state = (enum record_state)state,
        .reason = (enum reason)fields[FIELD_REASON],
        .unknown = (fields[FIELD_FLAGS] & FLAG_UNKNOWN) != 0,
        .unsent = (fields[FIELD_FLAGS] & FLAG_UNSENT) != 0,
        .pending = (fields[FIELD_FLAGS] & FLAG_PENDING) != 0,
        .crashes = (uint8_t)fields[FIELD_CRASHES],
        .target = (uint8_t)fields[FIELD_TARGET],
        .attempt = (uint32_t)fields[FIELD_ATTEMPT],
        .attempt_base = (uint32_t)fields[FIELD_ATTEMPT_BASE],
        .redrives = (uint32_t)fields[FIELD_REDRIVES],
        .asks = (uint32_t)fields[FIELD_ASKS],
        .fingerprint = fingerprint,
        .epoch = fields[FIELD_EPOCH],
        .owner = owner,
        .token = fields[FIELD_TOKEN],
        .entry = fields[FIELD_ENTRY],
        .first_redis = (int64_t)first,
        .deadline_redis = (int64_t)deadline,
        .due_redis = (int64_t)due,
        .error = error,
        .output = output,
    };
    read_cancellation(out);
    return true;
}

void operation_key(const char *fleet, struct bytes type, struct bytes tenant, struct bytes id,
                   unsigned char out[OPERATION_KEY_SIZE])
{
    const struct bytes parts[] = {bytes_of(fleet), type, tenant, id};
    unsigned char digest[32];
    digest_parts(parts, COUNT_OF(parts), digest);
    memcpy(out, digest, OPERATION_KEY_SIZE);
}

uint64_t operation_digest(const unsigned char key[OPERATION_KEY_SIZE])
{
    uint64_t first = 0;
    memcpy(&first, key, sizeof first);
    return be64toh(first);
}

const char *record_state_name(enum record_state state)
{
    static const char *const names[RECORD_STATES] = {"none",     "running", "waiting", "done",
                                                     "rejected", "dropped", "dead",    "review"};
    return names[state];
}

const char *reason_name(enum reason reason)
{
    static const char *const names[REASONS] = {"",        "attempts",   "deadline",  "queue-timeout", "failed",
                                               "denied",  "invalid",    "unmatched", "crashes",       "review-timeout",
                                               "unknown", "conflict",   "asked",     "approval",      "event",
                                               "skip",    "drop-after", "cancelled", "superseded"};
    return names[reason];
}

const char *outcome_name(enum penstock_outcome outcome)
{
    static const char *const names[] = {"unknown", "done",   "rejected", "retry",  "failed",
                                        "denied",  "review", "absent",   "pending"};
    return (size_t)outcome < COUNT_OF(names) ? names[outcome] : names[PENSTOCK_UNKNOWN];
}
