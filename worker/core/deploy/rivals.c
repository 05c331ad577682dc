#include "core/deploy/rivals.h"

#include "base/digest.h"
#include "core/dispatch/lane.h"
#include "core/job/apply.h"
#include "core/job/phase.h"
#include "core/read/arrival.h"
#include "core/store/shards.h"
#include "model/fingerprint.h"

#define POLL_MS 250
#define TAKEOVER_GRACE_MS 1000

/* A user's record that nothing has been done about, even if it has since been delayed, handed over or redriven. */
static bool is_untouched_record(const struct job *job)
{
    const struct envelope *carried = job->input.carried;
    const struct record *record = &job->known.record;
    /* A claim that got no answer is taken back, and may have been one that the guard refused. */
    bool taken_back = record->state == RECORD_WAITING && record->attempt == 0 && record->redrives == 0 &&
                      !record->unknown && (carried == NULL || carried->record.size == 0);
    if (job->known.recordless || (!taken_back && (record->state != RECORD_NONE || job->known.stored.size > 0)))
        return false;
    if (carried == NULL)
        return true;
    /* Whoever redrives a job that had no record, such as an unmatched one, has not said that it may run twice.
     * Once it has been through the wait topic, it names its entry and no verdict. */
    bool undecided = carried->entry == 0 || (carried->verdict == VERDICT_REDRIVE && !MUTANT(redrive_without_a_guard)) ||
                     (carried->verdict == VERDICT_NONE && !MUTANT(drop_a_redrives_guard_when_it_moves));
    return job->input.begins_run && undecided && carried->schedule.size == 0;
}

/* Its tenant and id as that type. False if it has none, and so was never started as that. */
static bool identify(const struct job *job, const struct type_policy *type, struct buf *tenant, struct buf *id)
{
    const struct job_input *input = &job->input;
    struct buf scratch = {0};
    struct bytes found;
    bool has_tenant = message_select(&input->message, type->tenant, &scratch, &found) == NULL;
    buf_add_bytes(tenant, found);
    bool has_id = record_id(&input->message, type, input->topic, input->first_partition, &scratch, &found) == NULL;
    buf_add_bytes(id, found);
    buf_free(&scratch);
    return has_tenant && has_id;
}

static void consider(const struct core *core, const struct job *job, const struct type_policy *type, struct rivals *out)
{
    if (!type_runs(type) || bytes_is(job_type_of(job)->name, type->name) || out->count == RIVALS_MAX)
        return;
    uint64_t fingerprint = fingerprint_of(&job->input.message, type);
    for (size_t i = 0; i < out->count; i++)
        if (strcmp(out->items[i].type->name, type->name) == 0 && out->items[i].fingerprint == fingerprint)
            return;
    struct buf tenant = {0}, id = {0};
    if (identify(job, type, &tenant, &id)) {
        struct rival *rival = &out->items[out->count++];
        rival->type = type;
        rival->fingerprint = fingerprint;
        operation_key(core->policy->name, bytes_of(type->name), buf_bytes(&tenant), buf_bytes(&id), rival->key);
    }
    buf_free(&tenant);
    buf_free(&id);
}

/* It may have read this very record, or a copy whose Redis record has not expired. Our clock may be ahead of its. */
static bool may_have_begun(const struct core *core, const struct shape *shape, const struct type_policy *type,
                           const struct message *message)
{
    int64_t slack_ms = MUTANT(end_the_guard_by_this_workers_clock) ? 0 : SHAPES_CLOCK_SLACK_MS;
    return message->timestamp <= shape->until_wall || core->now.wall - type->keep_ms - slack_ms < shape->until_wall;
}

void rivals_search(const struct core *core, const struct job *job, struct rivals *out)
{
    if (!is_untouched_record(job) || MUTANT(run_as_another_type))
        return;
    const struct message *message = &job->input.message;
    struct topic *topic = job->input.carried == NULL && job->position.partition != NULL
                              ? job->position.partition->topic
                              : topic_get(core->topics, core->types, job->input.topic);
    if (topic == NULL || topic->kind != KIND_USER)
        return;
    others_route(core, topic);
    struct buf *scratch = &core->arriving->scratch;
    if (topic->other_count > 0 && job->input.carried != NULL)
        consider(core, job, routing_match(&topic->routing, message, scratch), out);
    for (const struct other_routing *other = topic->others; other < topic->others + topic->other_count; other++) {
        const struct type_policy *type = routing_match(&other->routing, message, scratch);
        if (type != NULL && may_have_begun(core, other->shape, type, message))
            consider(core, job, type, out);
    }
}

/* The job goes on as what it was begun as, by way of the ready topic. */
static void go_on_as(struct job *job, const struct type_policy *type, struct record record)
{
    struct buf tenant = {0}, id = {0}, packed = {0};
    identify(job, type, &tenant, &id);
    if (record.state == RECORD_RUNNING) {
        record.state = RECORD_WAITING;
        record.unknown = true;
    }
    record_pack(&record, &packed);
    job->outbox.as = xmalloc(sizeof *job->outbox.as);
    *job->outbox.as =
        (struct job_alias){bytes_copy(bytes_of(type->name)), buf_bytes(&tenant), buf_bytes(&id), buf_bytes(&packed)};
    job->known.recordless = true;
}

void rivals_yield(struct core *core, struct job *job, const struct batch_op *guard)
{
    struct rivals rivals;
    rivals_find(core, job, &rivals);
    const struct type_policy *type = NULL;
    for (size_t i = 0; i < rivals.count; i++)
        type = memcmp(rivals.items[i].key, guard->key, sizeof guard->key) == 0 ? rivals.items[i].type : type;
    struct record theirs;
    bool readable = record_unpack(guard->found, &theirs);
    int64_t over_mono = mono_from_redis(&core->now, theirs.due_redis) + TAKEOVER_GRACE_MS;
    bool unsettled = !readable || theirs.state == RECORD_RUNNING || (theirs.unknown && !record_ended(&theirs));

    job->outbox.ours = false;
    if (type == NULL || partition_tenure(job->position.partition, core->now.mono) != TENURE_HELD || core->stopping) {
        job->known.unsaved = UNSAVED_NOTHING; /* It is decided afresh, and the guard asks again. */
    } else if (guard->found.size == 0) {
        job_wait(core, job, WAIT_COPY, core->now.mono + RIVALS_LOCK_MS + random_upto(&core->random, RIVALS_LOCK_MS));
        return;
    } else if (record_ended(&theirs) && !theirs.unsent) {
        job->known.record.state = RECORD_DONE; /* As for any copy whose operation has ended. */
        job->known.unsaved = UNSAVED_NOTHING;
    } else if (theirs.state == RECORD_RUNNING && guard->owner_alive && core->now.mono < over_mono) {
        job_wait(core, job, WAIT_COPY, min64(over_mono, core->now.mono + POLL_MS));
        return;
    } else if (unsettled && (type_runs(job_policy(job)) || !readable)) {
        doubt_ask_a_person(job, bytes_of(type->name));
    } else {
        go_on_as(job, type, theirs);
    }
    job_proceed(core, job);
}
