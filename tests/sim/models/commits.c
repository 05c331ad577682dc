/* commits.c: the group's commits, on their way to the broker and back. */
#include "tests/sim/judges/judges.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

#define METADATA_MAX 4096
#define LITTLE_METADATA 90

struct request {
    struct process *process;
    uint32_t generation;
    struct commits copy;
    struct log_memory *memories; /* One for each commit. */
    struct commits *original;    /* NULL for a member's last commits, which get no answer. */
};

void commits_pass(struct sim *sim, struct log *log)
{
    while (log->memory.life >= log->same_since && log->passed < log->count &&
           log->copies[log->passed]->message.offset < log->committed)
        judge_passed(sim, log->copies[log->passed++]);
}

static void apply(struct sim *sim, const struct process *process, const struct commit *commit,
                  const struct log_memory *memory)
{
    struct log *log = kafka_log(sim, commit->topic, commit->partition);
    bool one_log = memory->life == log->life && log->memory.life == log->life;
    if (log->owner != process || (one_log && (commit->offset > log->end || commit->offset < log->committed))) {
        sim_fail(sim, NULL, "%s commits %s/%d@%lld, which is not its own, or goes back, or is past the end",
                 process->name, commit->topic, commit->partition, (long long)commit->offset);
        return;
    }
    if (commit->metadata.size >= METADATA_MAX)
        sim_fail(sim, NULL, "a checkpoint is too large for the broker");
    if (log->count > 0 && commit->offset < log->end)
        DETAIL(sim, process, NULL, "commits %s/%d@%lld, %.*s", log->topic, log->partition, (long long)commit->offset,
               BYTES_ARG(commit->metadata));
    log->committed = commit->offset;
    buf_clear(&log->metadata);
    buf_add_bytes(&log->metadata, commit->metadata);
    log->memory = *memory;
    commits_pass(sim, log);
}

static void commit_answered(struct sim *sim, struct process *process, void *data)
{
    (void)sim;
    struct request *request = data;
    for (size_t i = 0; i < request->copy.count; i++)
        request->original->items[i].answer = request->copy.items[i].answer;
    process->committing = false;
    core_committed(process->core);
}

static void commit_arrives(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct request *request = data;
    struct process *process = request->process;
    bool member = process->membership != MEMBER_OUT && request->generation == sim->generation;
    bool accepted = member && !is_cut_off(sim, process);
    bool troubled = !accepted || mishap(sim, FAULT_COMMIT);
    if (accepted)
        process->heartbeat = sim->now;
    if (troubled) {
        tally(sim, TALLY_FAILED_COMMITS);
        DETAIL(sim, process, NULL, "is told that a commit failed");
    }
    for (size_t i = 0; i < request->copy.count; i++) {
        struct commit *commit = &request->copy.items[i];
        if (accepted && broker_takes_little(sim) && commit->metadata.size > LITTLE_METADATA) {
            commit->answer = COMMIT_TOO_LARGE;
            continue;
        }
        commit->answer = accepted && (!troubled || chance(sim, 20)) ? COMMIT_OK : COMMIT_FAILED;
        bool applied = commit->answer == COMMIT_OK || (accepted && chance(sim, 40));
        if (applied && commit->answer != COMMIT_OK)
            tally(sim, TALLY_FALSE_FAILURES);
        if (applied)
            apply(sim, process, commit, &request->memories[i]);
    }
    int64_t delay = troubled && member ? draw(sim, 1, 2 * SECOND) : sim_latency(sim);
    if (request->original != NULL)
        sim_at(sim, sim->now + delay, commit_answered, process, request);
}

static struct request *send_commits(struct sim *sim, struct process *process, const struct commits *commits)
{
    struct request *request = sim_alloc(sim, sizeof *request);
    *request = (struct request){process, process->assigned, *commits, NULL, NULL};
    request->memories = sim_alloc(sim, commits->count * sizeof *request->memories);
    request->copy.items = sim_alloc(sim, commits->count * sizeof *commits->items);
    for (size_t i = 0; i < commits->count; i++) {
        struct commit *commit = &request->copy.items[i];
        *commit = commits->items[i];
        commit->topic = sim_keep(sim, bytes_of(commit->topic)).data;
        commit->metadata = sim_keep(sim, commit->metadata);
        request->memories[i] = process->holdings[kafka_log(sim, commit->topic, commit->partition)->index].memory;
    }
    process->last_commit = max64(process->last_commit, sim->now + sim_latency(sim));
    sim_at(sim, process->last_commit, commit_arrives, NULL, request);
    return request;
}

void commits_send(struct sim *sim, struct process *process, struct commits *commits)
{
    if (process->committing)
        sim_fail(sim, NULL, "%s has two commits in flight", process->name);
    process->committing = true;
    send_commits(sim, process, commits)->original = commits;
}

void commits_send_last(struct sim *sim, struct process *process, struct commit commit)
{
    send_commits(sim, process, &(struct commits){&commit, 1});
}
