#include "core/read/commit.h"

#include <stdlib.h>

#include "core/dispatch/lane.h"
#include "core/dispatch/scheduler.h"
#include "core/job/phase.h"
#include "core/read/progress.h"
#include "core/read/topic.h"

#define COMMIT_DELAY_MS 250 /* Progress waits this long, so that commits stay few. */
#define COMMIT_RETRY_MS 100
#define COMMIT_OVERDUE_MS 1000

struct committer {
    enum { COMMIT_IDLE, COMMIT_READY, COMMIT_SENT } state;
    int64_t due_mono, sent_mono, retry_mono;
    int64_t unanswered_mono; /* When the first was made that has not succeeded since; or NEVER. */
    int64_t brokers_session_ms;
    size_t size_max; /* Of a checkpoint. A broker tells its own limit only by refusing. */
    struct commits commits, last_commit;
    struct partition **partitions; /* For each of `commits`; NULL after a revoke. */
    struct checkpoint checkpoint;
};

static void commits_reset(struct commits *commits, size_t capacity)
{
    for (size_t i = 0; i < commits->count; i++)
        bytes_free(&commits->items[i].metadata);
    free(commits->items);
    *commits = (struct commits){capacity > 0 ? xcalloc(capacity, sizeof *commits->items) : NULL, 0};
}

struct committer *committer_new(void)
{
    struct committer *committer = xcalloc(1, sizeof *committer);
    committer->due_mono = committer->unanswered_mono = committer->brokers_session_ms = NEVER;
    committer->retry_mono = -NEVER;
    committer->size_max = BOUND(CHECKPOINT_SIZE_MAX, 150U);
    return committer;
}

void committer_free(struct committer *committer)
{
    commits_reset(&committer->commits, 0);
    commits_reset(&committer->last_commit, 0);
    checkpoint_free(&committer->checkpoint);
    free(committer->partitions);
    free(committer);
}

void core_set_session(struct core *core, int64_t session_ms)
{
    core->committer->brokers_session_ms = session_ms;
}

static int64_t session_ms(const struct core *core)
{
    return min64(core->policy->session_ms, core->committer->brokers_session_ms);
}

/* ---- Asking for one ---- */

static void commit_by(struct core *core, struct partition *partition, int64_t time_mono)
{
    partition->commit_mono = min64(partition->commit_mono, time_mono);
    core->committer->due_mono = min64(core->committer->due_mono, time_mono);
}

void commit_soon(struct core *core, struct partition *partition)
{
    commit_by(core, partition, core->now.mono + COMMIT_DELAY_MS);
}

void commit_now(struct core *core, struct partition *partition)
{
    commit_by(core, partition, core->now.mono);
}

void commit_await(struct core *core, struct job *job)
{
    commit_take(core, job);
    job->position.partition->fenced = true;
    commit_now(core, job->position.partition);
}

/* What was once claimed stays covered, though `committed` draws back when two cursors become one. */
bool commit_covers(const struct job *job)
{
    const struct partition *partition = job->position.partition;
    return partition == NULL || partition->topic->kind != KIND_USER || job->attempt.started_mono != 0 ||
           job->position.offset < cursor_of(partition, job->position.lane)->horizon.committed;
}

bool commit_take(struct core *core, struct job *job)
{
    const struct job_position *position = &job->position;
    struct cursor *cursor = cursor_of(position->partition, position->lane);
    if (position->serial > position->lane->taken)
        position->lane->taken = position->serial;
    cursor->reach = max64(cursor->reach, position->offset + 1);
    bool covered = (position->offset < cursor->horizon.committed || MUTANT(start_jobs_above_the_committed_horizon)) &&
                   partition_tenure(position->partition, core->now.mono) == TENURE_HELD;
    bool running_out = cursor->reach + cursor->horizon.margin / 3 > cursor->horizon.sent;
    if (running_out || (!covered && core->committer->state == COMMIT_IDLE))
        commit_now(core, position->partition);
    return covered;
}

/* ---- Making one ---- */

static void add(struct committer *committer, struct commits *commits, const struct partition *partition)
{
    struct checkpoint *checkpoint = &committer->checkpoint;
    struct buf text = {0};
    checkpoint_write(checkpoint, committer->size_max, &text);
    commits->items[commits->count++] = (struct commit){partition->topic->name.data, partition->number,
                                                       checkpoint->offset, buf_bytes(&text), COMMIT_FAILED};
}

void commit_advance(struct core *core)
{
    struct committer *committer = core->committer;
    int64_t now_mono = core->now.mono;
    /* A checkpoint names the epoch, so there is none to write until Redis has answered once. */
    if (committer->state != COMMIT_IDLE || core->redis.epoch == 0)
        return;
    if (now_mono < max64(committer->due_mono, committer->retry_mono)) {
        core_wake_by(core, max64(committer->due_mono, committer->retry_mono));
        return;
    }
    int64_t total_pace = progress_measure_pace(core);
    size_t cursor_count = core->partitions->cursor_count;
    commits_reset(&committer->commits, cursor_count);
    committer->partitions = xrealloc(committer->partitions, cursor_count * sizeof(struct partition *));
    committer->due_mono = NEVER;
    LIST_EACH (link, &core->partitions->all) {
        struct partition *partition = CONTAINER_OF(link, struct partition, link);
        /* One that is due soon comes along, which keeps them all in one request. */
        if (partition->commit_mono <= now_mono + (cursor_count <= CURSORS_ALLOWED ? COMMIT_DELAY_MS : 0)) {
            committer->partitions[committer->commits.count] = partition;
            progress_checkpoint(core, partition, total_pace, &committer->checkpoint);
            add(committer, &committer->commits, partition);
            partition->commit_mono = now_mono + session_ms(core) / COMMITS_PER_SESSION;
        }
        committer->due_mono = min64(committer->due_mono, partition->commit_mono);
    }
    committer->sent_mono = now_mono;
    committer->unanswered_mono = committer->commits.count > 0 ? min64(committer->unanswered_mono, now_mono) : NEVER;
    if (committer->commits.count > 0)
        committer->state = COMMIT_READY;
    else
        core_wake_by(core, committer->due_mono);
}

bool commit_next_effect(struct committer *committer, struct effect *out)
{
    if (committer->state != COMMIT_READY)
        return false;
    committer->state = COMMIT_SENT;
    *out = (struct effect){EFFECT_COMMIT, .commits = &committer->commits};
    return true;
}

const struct commit *commit_for_the_last_time(struct core *core, struct partition *partition)
{
    struct committer *committer = core->committer;
    for (size_t i = 0; i < committer->commits.count && committer->state != COMMIT_IDLE; i++) {
        if (committer->partitions[i] == partition)
            committer->partitions[i] = NULL;
        else if (committer->partitions[i] != NULL && committer->state == COMMIT_READY)
            commit_now(core, committer->partitions[i]);
    }
    if (committer->state == COMMIT_READY)
        committer->state = COMMIT_IDLE;
    if (core->redis.epoch == 0)
        return NULL;
    commits_reset(&committer->last_commit, 1);
    progress_last_checkpoint(core, partition, &committer->checkpoint);
    add(committer, &committer->last_commit, partition);
    return committer->last_commit.items;
}

/* ---- Its answer ---- */

static void succeeded(struct core *core, struct partition *partition)
{
    partition->lease_end_mono = core->committer->sent_mono + session_ms(core) / 2;
    for (size_t i = 0; i < partition->cursor_count; i++)
        partition->cursors[i]->horizon.committed = partition->cursors[i]->horizon.sent;
    if (!partition->fenced)
        return;
    partition->fenced = false;
    OPEN_OFFSETS_EACH (item, &partition->open) {
        if (item->job->wait == WAIT_LEASE)
            job_wait(core, item->job, WAIT_LEASE, core->now.mono);
    }
}

bool commit_is_overdue(const struct core *core)
{
    return core->now.mono - core->committer->unanswered_mono >= COMMIT_OVERDUE_MS;
}

bool core_has_committed(const struct partition *partition)
{
    return partition->lease_end_mono != 0;
}

void core_committed(struct core *core)
{
    struct committer *committer = core->committer;
    assert(committer->state == COMMIT_SENT);
    committer->state = COMMIT_IDLE;
    bool all_ok = true;
    for (size_t i = 0; i < committer->commits.count; i++) {
        struct partition *partition = committer->partitions[i];
        if (partition == NULL)
            continue;
        const struct commit *commit = &committer->commits.items[i];
        if (commit->answer == COMMIT_TOO_LARGE && commit->metadata.size <= committer->size_max)
            committer->size_max = commit->metadata.size * 3 / 4;
        if (commit->answer == COMMIT_OK || MUTANT(take_a_failed_commit_for_a_success)) {
            succeeded(core, partition);
        } else {
            committer->retry_mono = core->now.mono + COMMIT_RETRY_MS;
            commit_now(core, partition);
            all_ok = false;
        }
    }
    if (all_ok)
        committer->unanswered_mono = NEVER;
    scheduler_open_gate(core);
}
