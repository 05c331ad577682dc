/* buffer.c: a job's memory, from admission to release, and the accounts that follow it. */
#include "core/state.h"

void buffer_configure(struct core *core)
{
    const struct policy *policy = core->policy;
    core->unit = max64(1, policy->buffer_bytes / 4 * 3 / policy->buffer_jobs);
    core->capacity = core->unit * policy->buffer_jobs;
    /* Half is divided among the job types, so that none can shut another out. The rest is a pool. */
    core->guarantee = core->capacity / 2 / max64(1, (int64_t)policy->type_count);
}

static int64_t share_of(const struct core *core, const struct job *job)
{
    return max64(core->unit, job->size);
}

static void account(struct core *core, const struct job *job, int sign)
{
    struct type *type = job->lane->type;
    int64_t share = sign * share_of(core, job);
    if (type != core->other)
        core->pooled += max64(0, type->held + share - core->guarantee) - max64(0, type->held - core->guarantee);
    type->held += share;
    job->lane->held += share;
    core->held += share;
    core->bytes += sign * job->size;
    core->job_count += (uint32_t)sign;
    tracks_steer_soon(core);
}

int64_t job_size(const struct job_source *source)
{
    size_t size = sizeof(struct job) + message_size(source->message) + source->id.size + 1;
    const struct envelope *carried = source->carried;
    if (carried != NULL)
        size += sizeof *carried + carried->type.size + carried->tenant.size + carried->topic.size +
                carried->record.size + carried->outputs.size + carried->cause.size + carried->schedule.size +
                carried->error.size + 8;
    return (int64_t)size;
}

/* A job and all that it was read with are one block. */
struct job *job_new(struct core *core, const struct job_source *source)
{
    int64_t size = job_size(source);
    struct job *job = recycler_take(&core->recycler, (size_t)size);
    *job = (struct job){.lane = source->lane, .serial = ++core->serial, .size = size, .admitted_at = core->now};

    void *room = (struct envelope *)(job + 1) + (source->carried != NULL);
    job->message = message_copy(source->message, room);
    char *at = (char *)room + message_size(source->message);
    job->id = bytes_place(&at, source->id);
    job->topic = source->topic;
    if (source->carried != NULL) {
        struct envelope *carried = job->carried = (struct envelope *)(job + 1);
        *carried = *source->carried;
        struct bytes *texts[] = {&carried->type,    &carried->tenant, &carried->topic,    &carried->record,
                                 &carried->outputs, &carried->cause,  &carried->schedule, &carried->error};
        for (size_t i = 0; i < COUNT_OF(texts); i++)
            *texts[i] = bytes_place(&at, *texts[i]);
        carried->id = carried->output = (struct bytes){0};
        job->topic = carried->topic;
    }

    struct lane *lane = job->lane;
    if (list_empty(&lane->jobs)) {
        lane_retain(core, lane);
        list_append(&lane->type->lanes, &lane->link);
        lane->arrived = 0;
        lane->arrived_from = lane->type->arrived;
    }
    lane->arrived++;
    lane->type->arrived++;
    list_append(&lane->jobs, &job->in_lane);
    account(core, job, 1);
    core->phases[JOB_NEW]++;
    return job;
}

struct job *job_replace(struct core *core, struct job *old)
{
    struct job *job = job_new(core, &(struct job_source){old->lane, old->id, old->topic, &old->message, old->carried});
    job->serial = old->serial; /* It is the claim's token too. */
    list_remove(&job->in_lane);
    list_insert_after(&old->in_lane, &job->in_lane);
    memcpy(job->key, old->key, sizeof job->key);
    job->offset = old->offset;
    job->range_end = old->range_end;
    job->admitted_at = old->admitted_at;
    job->first_partition = old->first_partition;
    job->since = old->since;
    job->expires = old->expires;
    job->ordered = old->ordered;
    job->touched = true;
    job_set_stored(job, old->stored);
    job_set_record(job, &old->record);

    job->partition = old->partition;
    if (old->partition != NULL)
        roster_replace(&old->partition->roster, old, job);
    old->partition = NULL;
    order_replace(core, old, job);
    return job;
}

void job_disown(struct core *core, struct job *job)
{
    order_leave(core, job);
    if (job->partition != NULL)
        roster_replace(&job->partition->roster, job, NULL);
    job->partition = NULL;
}

void job_free(struct core *core, struct job *job)
{
    job_set_phase(core, job, JOB_NEW);
    core->phases[JOB_NEW]--;
    if (core->alone == job)
        core->alone = NULL;
    job_disown(core, job);
    list_remove(&job->in_lane);
    account(core, job, -1);
    if (list_empty(&job->lane->jobs)) {
        list_remove(&job->lane->link);
        lane_release(core, job->lane);
    }
    job_set_stored(job, (struct bytes){0});
    bytes_free(&job->body);
    bytes_free(&job->record.error);
    bytes_free(&job->record.output);
    recycler_give(&core->recycler, job, (size_t)job->size);
}

static bool is_resting(enum job_phase phase)
{
    return phase == JOB_SLEEPING || phase == JOB_STARVED;
}

/* Leaves the old phase's queue and timer. The caller joins the new one's. */
void job_set_phase(struct core *core, struct job *job, enum job_phase phase)
{
    enum job_phase old = job->phase;
    job->phase = phase;
    core->phases[old]--;
    core->phases[phase]++;
    list_remove(&job->link);
    heap_remove(&core->job_timers, &job->timer);
    if (old == JOB_QUEUED || old == JOB_STARVED)
        lane_refresh(core, job->lane);
    if (is_resting(old) == is_resting(phase))
        return;
    int64_t share = is_resting(phase) ? share_of(core, job) : -share_of(core, job);
    job->lane->resting += share;
    job->lane->type->resting += share;
    if (is_resting(phase))
        tracks_steer_soon(core);
}

static void replace_text(struct bytes *owned, struct bytes text)
{
    if (owned->data == text.data && owned->size == text.size)
        return;
    struct bytes copy = text.size > 0 ? bytes_copy(text) : (struct bytes){0};
    bytes_free(owned);
    *owned = copy;
}

void job_set_record(struct job *job, const struct record *record)
{
    struct bytes error = job->record.error, output = job->record.output;
    replace_text(&error, record->error);
    replace_text(&output, record->output);
    job->record = *record;
    job->record.error = error;
    job->record.output = output;
}

void job_set_stored(struct job *job, struct bytes packed)
{
    struct bytes old = job->stored;
    if (packed.size > sizeof job->stored_room)
        job->stored = bytes_copy(packed);
    else if (packed.size > 0)
        job->stored = (struct bytes){memmove(job->stored_room, packed.data, packed.size), packed.size};
    else
        job->stored = (struct bytes){0};
    if (old.size > sizeof job->stored_room)
        bytes_free(&old);
}

void job_set_error(struct job *job, struct bytes error)
{
    replace_text(&job->record.error, error);
}
