#include "core/job/lifetime.h"

#include "core/dispatch/key_order.h"
#include "core/dispatch/lane.h"
#include "core/dispatch/reservation.h"
#include "core/job/phase.h"
#include "core/park/parking.h"
#include "core/read/buffer.h"
#include "core/read/partition.h"

int64_t job_size(const struct job_source *source)
{
    size_t size = sizeof(struct job) + message_size(source->message) + source->id.size + 1;
    if (source->carried != NULL)
        size += envelope_size(source->carried);
    return (int64_t)size;
}

/* A job and all that it was read with are one block. */
struct job *job_new(struct core *core, const struct job_source *source)
{
    struct buffer *buffer = core->buffer;
    int64_t size = job_size(source);
    struct job *job = recycler_take(&buffer->recycler, (size_t)size);
    *job = (struct job){.input = {.size = size, .admitted_mono = core->now.mono, .topic = source->topic},
                        .position = {.lane = source->lane, .serial = ++buffer->admissions}};

    struct job_input *input = &job->input;
    void *room = (struct envelope *)(job + 1) + (source->carried != NULL);
    input->message = message_copy(source->message, room);
    char *at = (char *)room + message_size(source->message);
    input->id = bytes_place(&at, source->id);
    if (source->carried != NULL) {
        input->carried = (struct envelope *)(job + 1);
        *input->carried = envelope_copy(source->carried, at);
        input->topic = input->carried->topic;
    }
    lane_add_job(core, job);
    buffer_account(core, job, 1);
    core->phases->counts[JOB_NEW]++;
    return job;
}

struct job *job_new_successor(struct core *core, struct job *old)
{
    const struct job_input *input = &old->input;
    struct job *job = job_new(
        core, &(struct job_source){old->position.lane, input->id, input->topic, &input->message, input->carried});
    memcpy(job->input.key, input->key, sizeof input->key);
    job->input.since_wall = input->since_wall;
    job->input.expires_wall = input->expires_wall;
    job->input.admitted_mono = input->admitted_mono;
    job->input.first_partition = input->first_partition;
    job->input.ordered = input->ordered;
    job->input.order = input->order;
    job->input.begins_run = input->begins_run;
    job->known.steps = bytes_copy(old->known.steps);

    job->known.touched = true;
    job->known.footprint = old->known.footprint;
    job->known.history = bytes_copy(old->known.history);
    job->place = old->place;
    old->place = NULL;
    if (job->place != NULL)
        job->place->job = job;
    job_set_stored(job, old->known.stored);
    job_set_record(job, &old->known.record);

    struct job_position *position = &job->position;
    position->serial = old->position.serial;
    position->offset = old->position.offset;
    position->range_end = old->position.range_end;
    position->partition = old->position.partition;
    list_remove(&position->in_lane);
    list_insert_after(&old->position.in_lane, &position->in_lane);
    if (position->partition != NULL)
        open_offsets_replace(&position->partition->open, old, job);
    old->position.partition = NULL;
    key_order_replace(core, old, job);
    return job;
}

void job_disown(struct core *core, struct job *job)
{
    if (job->position.key_place != KEY_NONE)
        key_order_leave(core, job);
    if (job->place != NULL && job->position.partition != NULL)
        parking_leave(core, job);
    if (job->position.partition != NULL)
        open_offsets_replace(&job->position.partition->open, job, NULL);
    job->position.partition = NULL;
}

static void alias_free(struct job_alias *alias)
{
    bytes_free(&alias->type);
    bytes_free(&alias->tenant);
    bytes_free(&alias->id);
    bytes_free(&alias->record);
    free(alias);
}

void job_free(struct core *core, struct job *job)
{
    job_set_phase(core, job, JOB_GONE);
    job_disown(core, job);
    reservation_let_go_of_kept(core, job);
    buffer_account(core, job, -1);
    lane_remove_job(core, job);
    job_set_stored(job, (struct bytes){0});
    bytes_free(&job->attempt.body);
    bytes_free(&job->known.steps);
    bytes_free(&job->known.history);
    if (job->place != NULL)
        parking_free_place(core, job);
    if (job->latest != NULL) /* Most jobs have none, and free(NULL) costs a call. */
        free(job->latest);
    if (job->outbox.as != NULL)
        alias_free(job->outbox.as);
    bytes_free(&job->known.record.error);
    bytes_free(&job->known.record.output);
    recycler_give(&core->buffer->recycler, job, (size_t)job->input.size);
}
