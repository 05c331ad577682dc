#include "core/job/outbox.h"

#include <stdlib.h>

#include "base/switches.h"
#include "core/job/apply.h"
#include "core/job/merge.h"
#include "core/job/phase.h"
#include "core/job/publication.h"
#include "core/log_event.h"
#include "core/read/commit.h"

struct outboxes {
    struct list ready; /* Jobs whose next publication has not been handed out. */
    struct publication_space space;
};

struct outboxes *outboxes_new(void)
{
    struct outboxes *outboxes = xcalloc(1, sizeof *outboxes);
    list_init(&outboxes->ready);
    return outboxes;
}

void outboxes_free(struct outboxes *outboxes)
{
    publication_space_free(&outboxes->space);
    free(outboxes);
}

static void fill(struct job *job, unsigned publications)
{
    job->outbox.publications = (uint16_t)publications;
    job->outbox.filled = job->known.touched = true;
}

void outbox_fill(struct core *core, struct job *job)
{
    struct record *record = &job->known.record;
    unsigned publications = publications_of(job, record->state), epilogue = epilogue_of(job, job_policy(job));
    if (merge_sends_for_another(job)) {
        fill(job, publications);
    } else if (job->known.recordless) {
        /* Results and next steps speak for the operation, and a job with no record cannot. */
        if (job->position.partition != NULL)
            commit_take(core, job);
        record->entry = publication_entry_name(job, record->state);
        fill(job, (publications & (PUBLISH_ENTRY | (record->reason == REASON_CONFLICT ? 0U : PUBLISH_RUN_ENDED))) |
                      epilogue);
    } else {
        job->outbox.ours |= record->unsent;
        fill(job, (record->unsent ? publications : 0) | (job->outbox.closes != 0 ? PUBLISH_LATE_RESULT : 0) | epilogue);
    }
}

void outbox_fill_unrecorded(struct job *job)
{
    job->known.record.state = RECORD_DONE;
    job->known.unsaved = UNSAVED_NOTHING;
    fill(job, job_policy(job)->results != NULL ? PUBLISH_RESULT : 0);
}

void outbox_fill_with_move(struct core *core, struct job *job, int64_t wake_wall)
{
    commit_take(core, job);
    job->outbox.wake_wall = wake_wall;
    fill(job, PUBLISH_MOVE | (job_is_visitor(job) ? PUBLISH_UNPARK : 0U));
}

void outbox_fill_with_parking(struct core *core, struct job *job, bool only_marks, int64_t wake_wall)
{
    commit_take(core, job);
    job->outbox.wake_wall = wake_wall;
    fill(job, only_marks ? PUBLISH_MARK : PUBLISH_PARK);
}

void outbox_publish(struct core *core, struct job *job)
{
    job_set_phase(core, job, JOB_PUBLISHING);
    list_append(&core->outboxes->ready, &job->link);
}

static unsigned next_publication(const struct job *job)
{
    return job->outbox.publications & (0U - job->outbox.publications);
}

bool outboxes_next_effect(struct core *core, struct effect *out)
{
    struct outboxes *outboxes = core->outboxes;
    if (list_empty(&outboxes->ready))
        return false;
    struct job *job = CONTAINER_OF(outboxes->ready.next, struct job, link);
    list_remove(&job->link);
    out->kind = EFFECT_PUBLISH;
    out->publish = publication_write(core, job, next_publication(job), &outboxes->space);
    return true;
}

/* Returns whether there is another way to try. */
static bool make_it_fit(struct job *job)
{
    struct job_outbox *outbox = &job->outbox;
    unsigned refused = next_publication(job);
    if (outbox->fit == FIT_WITHOUT_VALUE) {
        outbox->fit = FIT_WHOLE; /* The limit is so low that somebody will have to raise it. */
        return false;
    }
    if ((refused == PUBLISH_MOVE || refused == PUBLISH_PARK) && !job->known.recordless) {
        *outbox = (struct job_outbox){.closes = outbox->closes, .ours = outbox->ours, .fit = FIT_STAYS};
        job->tries = 0;
        return true;
    }
    if (refused == PUBLISH_MOVE || refused == PUBLISH_ENTRY || refused == PUBLISH_NEXT_STEP)
        outbox->fit = FIT_WITHOUT_VALUE;
    return outbox->fit == FIT_WITHOUT_VALUE;
}

static void take_ack(struct job *job, int64_t offset)
{
    unsigned published = next_publication(job);
    job->outbox.publications ^= (uint16_t)published;
    job->tries = 0;
    if (published >= PUBLISH_PARK)
        job->place->written_end = offset + 1;
    if (published == PUBLISH_MARK) {
        job->place->how = PLACE_MARKED;
        job->outbox.filled = false;
    }
}

void core_published(struct core *core, struct job *job, struct receipt receipt)
{
    assert(job->phase == JOB_PUBLISHING);
    if (receipt.too_large && make_it_fit(job) && job->tries == 0) {
        log_event_of_job(core, PENSTOCK_WARNING,
                         job->outbox.fit == FIT_STAYS ? "too large for the wait topic, so it waits in memory"
                                                      : "too large to publish, so its value is left out",
                         job, NULL, bytes_of(receipt.error));
        job_wait(core, job, WAIT_TOPIC, core->now.mono);
        return;
    }
    if (receipt.error == NULL || MUTANT(take_a_failed_publish_for_an_ack)) {
        take_ack(job, receipt.offset);
    } else {
        if (job->tries == 0)
            log_event_of_job(core, PENSTOCK_ERROR, "cannot publish; the job stays uncommitted and this is tried again",
                             job, NULL, bytes_of(receipt.error));
        job_count_try(job);
    }
    job_proceed(core, job);
}
