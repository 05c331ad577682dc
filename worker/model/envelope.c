#include "model/envelope.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"

#define FORMAT_HEADER "penstock-format"

enum form {
    FORM_TEXT,
    FORM_NUMBER,
    FORM_TIME,
    FORM_RECORD,
    FORM_HEX,
    FORM_REASON,
    FORM_APPLIED,
    FORM_VERDICT,
    FORM_HANDED
};
enum presence { IF_SET, ALWAYS, IN_ENTRIES };

static const struct field {
    const char *name;
    enum form form;
    enum presence presence;
    size_t place;
} fields[] = {
    {"penstock-entry", FORM_HEX, IF_SET, offsetof(struct envelope, entry)},
    {"penstock-job", FORM_TEXT, ALWAYS, offsetof(struct envelope, type)},
    {"penstock-tenant", FORM_TEXT, ALWAYS, offsetof(struct envelope, tenant)},
    {"penstock-id", FORM_TEXT, ALWAYS, offsetof(struct envelope, id)},
    {"penstock-reason", FORM_REASON, IN_ENTRIES, offsetof(struct envelope, reason)},
    {"penstock-applied", FORM_APPLIED, IN_ENTRIES, offsetof(struct envelope, unknown)},
    {"penstock-error", FORM_TEXT, IN_ENTRIES, offsetof(struct envelope, error)},
    {"penstock-attempts", FORM_NUMBER, IN_ENTRIES, offsetof(struct envelope, attempts)},
    {"penstock-topic", FORM_TEXT, ALWAYS, offsetof(struct envelope, topic)},
    {"penstock-partition", FORM_NUMBER, ALWAYS, offsetof(struct envelope, partition)},
    {"penstock-offset", FORM_NUMBER, ALWAYS, offsetof(struct envelope, offset)},
    {"penstock-timestamp", FORM_NUMBER, ALWAYS, offsetof(struct envelope, timestamp)},
    {"penstock-record", FORM_RECORD, IF_SET, offsetof(struct envelope, record)},
    {"penstock-due", FORM_TIME, IF_SET, offsetof(struct envelope, due_wall)},
    {"penstock-wake", FORM_TIME, IF_SET, offsetof(struct envelope, wake_wall)},
    {"penstock-run-deadline", FORM_TIME, IF_SET, offsetof(struct envelope, deadline_wall)},
    {"penstock-expires", FORM_TIME, IF_SET, offsetof(struct envelope, expires_wall)},
    {"penstock-verdict", FORM_VERDICT, IF_SET, offsetof(struct envelope, verdict)},
    {"penstock-output", FORM_TEXT, IF_SET, offsetof(struct envelope, output)},
    {"penstock-outputs", FORM_TEXT, IF_SET, offsetof(struct envelope, outputs)},
    {"penstock-cause", FORM_TEXT, IF_SET, offsetof(struct envelope, cause)},
    {"penstock-valid-until", FORM_TIME, IF_SET, offsetof(struct envelope, valid_until_wall)},
    {"penstock-schedule", FORM_TEXT, IF_SET, offsetof(struct envelope, schedule)},
    {"penstock-fire-time", FORM_TIME, IF_SET, offsetof(struct envelope, fire_wall)},
    {"penstock-steps", FORM_TEXT, IF_SET, offsetof(struct envelope, steps)},
    {"penstock-move", FORM_HEX, IF_SET, offsetof(struct envelope, move)},
    {"penstock-handed-over", FORM_HANDED, IF_SET, offsetof(struct envelope, handed_over)},
    {"penstock-hops", FORM_NUMBER, IF_SET, offsetof(struct envelope, hops)},
    {"penstock-inherited-epoch", FORM_HEX, IF_SET, offsetof(struct envelope, inherited_epoch)},
    {"penstock-inherited-since", FORM_NUMBER, IF_SET, offsetof(struct envelope, inherited_redis)},
    {"penstock-omitted", FORM_NUMBER, IF_SET, offsetof(struct envelope, omitted)},
    {"penstock-order", FORM_HEX, IF_SET, offsetof(struct envelope, order)},
    {"penstock-history", FORM_TEXT, IF_SET, offsetof(struct envelope, history)},
};

static const char *const verdict_names[VERDICTS] = {"",     "redrive",  "retry",   "recheck",
                                                    "done", "rejected", "expired", "extended"};

static const char *const handed_names[HANDED_KINDS] = {"", "job", "record"};

/* RFC 3339 has four digits for the year. */
#define TIME_MAX INT64_C(253402300799000)

/* Adds nothing for a value that is not set. */
static void write_field(const struct field *field, const struct envelope *envelope, struct buf *out)
{
    const void *value = (const char *)envelope + field->place;
    switch (field->form) {
    case FORM_TEXT:
        buf_add_bytes(out, *(const struct bytes *)value);
        break;
    case FORM_NUMBER:
        if (field->presence != IF_SET || *(const int64_t *)value != 0)
            buf_add_int(out, *(const int64_t *)value);
        break;
    case FORM_TIME:
        if (*(const int64_t *)value > 0)
            text_add_time(out, min64(*(const int64_t *)value, TIME_MAX));
        break;
    case FORM_RECORD:
        buf_add_hex(out, envelope->record);
        break;
    case FORM_HEX:
        if (*(const uint64_t *)value != 0)
            buf_printf(out, "%016" PRIx64, *(const uint64_t *)value);
        break;
    case FORM_HANDED:
        buf_add_text(out, handed_names[envelope->handed_over]);
        break;
    case FORM_REASON:
        buf_add_text(out, reason_name(envelope->reason));
        break;
    case FORM_APPLIED:
        buf_add_text(out, envelope->unknown ? "unknown" : "no");
        break;
    case FORM_VERDICT:
        buf_add_text(out, verdict_names[envelope->verdict]);
        break;
    }
}

struct message envelope_write(const struct envelope *envelope, const struct message *job, struct envelope_space *space)
{
    size_t count = job->header_count;
    space->headers = xgrow(space->headers, count + COUNT_OF(fields), &space->capacity, sizeof *space->headers);
    if (count > 0)
        memcpy(space->headers, job->headers, count * sizeof *space->headers);
    space->headers[count++] = (struct header){bytes_of(FORMAT_HEADER), bytes_of("1")};

    buf_clear(&space->text);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        if (field->presence == IN_ENTRIES && envelope->reason == REASON_NONE &&
            !(field->form == FORM_APPLIED && envelope->unknown))
            continue;
        size_t start = space->text.size;
        write_field(field, envelope, &space->text);
        if (field->presence != IF_SET || space->text.size > start)
            space->headers[count++] = (struct header){bytes_of(field->name), {NULL, space->text.size - start}};
    }
    /* Only now has the text stopped moving. */
    const char *at = space->text.data;
    for (size_t i = job->header_count + 1; i < count; i++) {
        space->headers[i].value.data = at;
        at += space->headers[i].value.size;
    }
    struct message out = *job;
    out.headers = space->headers;
    out.header_count = count;
    return out;
}

static bool read_field(const struct field *field, struct bytes text, struct envelope *envelope, struct buf *space)
{
    void *value = (char *)envelope + field->place;
    switch (field->form) {
    case FORM_TEXT:
        *(struct bytes *)value = text;
        return true;
    case FORM_NUMBER:
        return bytes_to_int(text, value);
    case FORM_TIME:
        return text_to_time(text, value);
    case FORM_RECORD: {
        struct record record;
        buf_clear(space);
        bool ok = buf_add_unhex(space, text);
        envelope->record = buf_bytes(space);
        return ok && record_unpack(envelope->record, &record);
    }
    case FORM_HANDED:
        while (envelope->handed_over + 1 < HANDED_KINDS && !bytes_is(text, handed_names[envelope->handed_over]))
            envelope->handed_over++;
        return bytes_is(text, handed_names[envelope->handed_over]);
    case FORM_HEX:
        return bytes_to_hex64(text, value);
    case FORM_REASON:
        while (envelope->reason + 1 < REASONS && !bytes_is(text, reason_name(envelope->reason)))
            envelope->reason++;
        return bytes_is(text, reason_name(envelope->reason));
    case FORM_APPLIED:
        envelope->unknown = !bytes_is(text, "no");
        return true;
    case FORM_VERDICT:
        while (envelope->verdict + 1 < VERDICTS && !bytes_is(text, verdict_names[envelope->verdict]))
            envelope->verdict++;
        return bytes_is(text, verdict_names[envelope->verdict]);
    }
    return false;
}

/* The index of our first header, or the count if there is none. */
static size_t find_start(const struct message *message)
{
    for (size_t i = message->header_count; i-- > 0;)
        if (bytes_is(message->headers[i].name, FORMAT_HEADER))
            return i;
    return message->header_count;
}

const char *envelope_read(const struct message *message, struct envelope *envelope, struct message *job,
                          struct envelope_space *space)
{
    *envelope = (struct envelope){0};
    *job = *message;
    size_t start = find_start(message);
    if (start == message->header_count)
        return "it has no penstock-format header, so penstock did not write it";
    if (!bytes_is(message->headers[start].value, "1"))
        return "its penstock-format is not one that this release reads";

    /* Ours come in the table's order, so the search goes on from the last match. Others are passed over. */
    size_t next = 0;
    for (size_t i = start + 1; i < message->header_count; i++) {
        const struct header *header = &message->headers[i];
        for (size_t tried = 0; tried < COUNT_OF(fields); tried++) {
            const struct field *field = &fields[next];
            next = (next + 1) % COUNT_OF(fields);
            if (!bytes_is(header->name, field->name))
                continue;
            if (!read_field(field, header->value, envelope, &space->text))
                return "one of its penstock- headers is damaged";
            break;
        }
    }
    if (envelope->tenant.size > ID_MAX || envelope->id.size > ID_MAX)
        return "its penstock-id or penstock-tenant is longer than 1024 bytes";
    envelope->hops = max64(envelope->hops, 0);
    job->header_count = start;
    job->offset = envelope->offset;
    job->timestamp = envelope->timestamp;
    return NULL;
}

void envelope_space_free(struct envelope_space *space)
{
    free(space->headers);
    buf_free(&space->text);
    *space = (struct envelope_space){0};
}

void envelope_reopen(struct envelope *envelope, enum verdict verdict, int64_t now_wall, struct buf *space)
{
    struct record old;
    if (record_unpack(envelope->record, &old) && old.state != RECORD_NONE) {
        struct record reopened = {
            .state = RECORD_WAITING,
            .unknown = old.unknown && verdict != VERDICT_RETRY,
            .attempt = old.attempt,
            .attempt_base = old.attempt,
            .redrives = old.redrives + 1,
            .fingerprint = old.fingerprint,
            .epoch = old.epoch,
            .deadline_redis = old.deadline_redis,
            .error = envelope->error,
        };
        struct buf packed = {0}; /* The old record may be in `space`. */
        record_pack(&reopened, &packed);
        buf_free(space);
        *space = packed;
        envelope->record = buf_bytes(space);
    }
    /* The entry's name stays: the name of the next entry, if there is one, is made from it. */
    envelope->verdict = verdict;
    envelope->due_wall = now_wall;
    envelope->reason = REASON_NONE;
    envelope->error = (struct bytes){0};
    envelope->wake_wall = envelope->expires_wall = 0;
}

#define KEPT_TEXTS(e)                                                                                                  \
    {                                                                                                                  \
        &(e)->type, &(e)->tenant, &(e)->topic, &(e)->record, &(e)->outputs, &(e)->cause, &(e)->schedule, &(e)->error,  \
            &(e)->steps, &(e)->history                                                                                 \
    }

size_t envelope_size(const struct envelope *envelope)
{
    const struct bytes *texts[] = KEPT_TEXTS(envelope);
    size_t size = sizeof *envelope;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        size += texts[i]->size + 1;
    return size;
}

struct envelope envelope_copy(const struct envelope *envelope, char *room)
{
    struct envelope copy = *envelope;
    struct bytes *texts[] = KEPT_TEXTS(&copy);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = bytes_place(&room, *texts[i]);
    copy.id = copy.output = (struct bytes){0};
    return copy;
}
