/* core.c: the core's life, its turn, and what the operator can do to it. */
#include <stdlib.h>

#include "base/digest.h"
#include "core/state.h"

#define REOFFER_MS 50      /* Time alone can make room, or end a tier's delay. */
#define STOP_GRACE_MS 3000 /* After the calls are cancelled, for their records to be written. */

static const struct type_policy no_type = {.name = "", .kind = TYPE_SKIP};

static void add_selector(struct buf *out, struct selector selector)
{
    buf_printf(out, " %d %s", (int)selector.kind, selector.kind > SELECT_DEFAULT && selector.name ? selector.name : "");
    buf_add_char(out, '\0');
}

/* Covers all that decides which lane a record belongs to. */
static uint64_t routing_of(const struct topic *topic)
{
    struct buf text = {0};
    for (size_t i = 0; topic->kind == KIND_USER && i < topic->type_count; i++) {
        const struct type_policy *type = topic->types[i]->policy;
        buf_printf(&text, "%s %zu", type->name, type->when_count);
        add_selector(&text, type->tenant);
        for (const struct condition *when = type->when; when != NULL && when < type->when + type->when_count; when++) {
            add_selector(&text, when->selector);
            for (size_t j = 0; j < when->value_count; j++)
                buf_printf(&text, "%zu:%s", strlen(when->values[j]), when->values[j]);
        }
    }
    uint64_t digest = digest_fast(buf_bytes(&text), 0);
    buf_free(&text);
    return digest;
}

static struct topic *add_topic(struct core *core, const char *name, enum topic_kind kind)
{
    struct topic *topic = core->topics;
    while (topic < core->topics + core->topic_count && !bytes_is(topic->name, name))
        topic++;
    if (topic == core->topics + core->topic_count) {
        core->topic_count++;
        *topic = (struct topic){.name = bytes_copy(bytes_of(name)),
                                .kind = kind,
                                .types = xcalloc(core->policy->type_count, sizeof(struct type *))};
    }
    return topic;
}

static void add_topics(struct core *core)
{
    const struct policy *policy = core->policy;
    core->topics = xcalloc(policy->type_count + 2, sizeof *core->topics);
    struct topic *ready = add_topic(core, policy->topics[TOPIC_READY], KIND_READY);
    add_topic(core, policy->topics[TOPIC_WAIT], KIND_WAIT);
    for (size_t i = 0; i < policy->type_count; i++) {
        ready->types[ready->type_count++] = &core->types[i];
        if (policy->types[i].topic != NULL) {
            struct topic *topic = add_topic(core, policy->types[i].topic, KIND_USER);
            topic->types[topic->type_count++] = &core->types[i];
        }
    }
    for (size_t i = 0; i < core->topic_count; i++)
        core->topics[i].routing = routing_of(&core->topics[i]);
}

/* Points everything at the current policy and pauses. */
static void configure(struct core *core)
{
    const struct policy *policy = core->policy;
    core->all_paused = core_is_paused(core, PAUSE_ALL, (struct bytes){0});
    for (size_t i = 0; i < policy->workflow_count; i++) {
        core->workflows[i].name = bytes_of(policy->workflows[i].name);
        core->workflows[i].policy = &policy->workflows[i].limit;
    }
    for (size_t i = 0; i < policy->dependency_count; i++) {
        struct dependency *dependency = &core->dependencies[i];
        dependency->policy = &policy->dependencies[i];
        dependency->limit.name = bytes_of(dependency->policy->name);
        dependency->limit.policy = &dependency->policy->limit;
        dependency->limit.paused = core_is_paused(core, PAUSE_DEPENDENCY, dependency->limit.name);
        if (dependency->policy->breaker.failures == 0 || dependency->policy->breaker.per_tenant)
            dependency->breaker = (struct breaker){0};
    }
    for (size_t i = 0; i <= policy->type_count; i++) {
        struct type *type = &core->types[i];
        type->policy = type == core->other ? &no_type : &policy->types[i];
        type->name = type->limit.name = bytes_of(type->policy->name);
        type->digest = digest_fast(type->name, 0);
        type->limit.policy = &type->policy->limit;
        type->limit.paused = core_is_paused(core, PAUSE_TYPE, type->name);
        if (type->policy->workflow != NULL) {
            type->workflow = &core->workflows[type->policy->workflow - policy->workflows];
            type->limit.paused |= core_is_paused(core, PAUSE_TYPE, type->workflow->name);
        }
    }
    tenants_configure(core);
}

struct core *core_new(const struct policy *policy, uint64_t seed)
{
    struct core *core = xcalloc(1, sizeof *core);
    core->policy = policy;
    core->random = seed;
    core->worker = random_next(&core->random) | 1;
    core->table_seed = random_next(&core->random);
    core->commit_at = core->steer_at = NEVER;
    core->heartbeat_at = core->claim_at = core->careful_until = core->commit_retry_at = -NEVER;
    struct list *lists[] = {&core->tenants,    &core->idle_tenants, &core->queued_types, &core->starved_lanes,
                            &core->gated,      &core->saving,       &core->starting,     &core->calling,
                            &core->cancelling, &core->publishing,   &core->partitions,   &core->steered,
                            &core->seeking,    &core->unreported,   &core->holding,      &core->notes};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        list_init(lists[i]);

    core->exchanges = xcalloc(BATCHES_MAX, sizeof *core->exchanges);
    core->workflows = xcalloc(policy->workflow_count, sizeof *core->workflows);
    for (size_t i = 0; i < policy->workflow_count; i++)
        limit_init(&core->workflows[i], LIMIT_WORKFLOW, (struct bytes){0}, NULL);
    core->dependencies = xcalloc(policy->dependency_count, sizeof *core->dependencies);
    for (size_t i = 0; i < policy->dependency_count; i++)
        limit_init(&core->dependencies[i].limit, LIMIT_DEPENDENCY, (struct bytes){0}, NULL);
    core->types = xcalloc(policy->type_count + 1, sizeof *core->types);
    core->other = &core->types[policy->type_count];
    for (size_t i = 0; i <= policy->type_count; i++) {
        core->types[i].index = i;
        list_init(&core->types[i].lanes);
        limit_init(&core->types[i].limit, LIMIT_TYPE, (struct bytes){0}, NULL);
    }
    configure(core);
    buffer_configure(core);
    add_topics(core);
    return core;
}

static void free_pauses(struct core *core)
{
    for (size_t i = 0; i < core->pause_count; i++)
        bytes_free(&core->pauses[i].name);
    free(core->pauses);
}

void core_shrink(struct core *core)
{
    recycler_free(&core->recycler);
}

void core_free(struct core *core)
{
    if (core == NULL)
        return;
    core->epoch = 0; /* No last commit is wanted. */
    core_revoke(core);
    for (struct type *type = core->types; type <= core->other; type++)
        while (!list_empty(&type->lanes))
            job_free(core,
                     CONTAINER_OF(CONTAINER_OF(type->lanes.next, struct lane, link)->jobs.next, struct job, in_lane));
    tenants_free(core);
    for (struct note note; note_next(core, &note);)
        continue;
    for (struct type *type = core->types; type <= core->other; type++)
        heap_free(&type->queued);
    for (size_t i = 0; i < core->topic_count; i++) {
        bytes_free(&core->topics[i].name);
        free(core->topics[i].types);
    }
    for (size_t i = 0; i < BATCHES_MAX; i++) {
        buf_free(&core->exchanges[i].values);
        buf_free(&core->exchanges[i].names);
    }
    struct buf *bufs[] = {&core->scratch, &core->tenant_text, &core->id_text, &core->key_text};
    for (size_t i = 0; i < COUNT_OF(bufs); i++)
        buf_free(bufs[i]);
    envelope_space_free(&core->reading);
    envelope_space_free(&core->writing);
    commits_clear(&core->commits);
    commits_clear(&core->last_commits);
    checkpoint_free(&core->checkpoint);
    heap_free(&core->job_timers);
    heap_free(&core->tenant_timers);
    table_free(&core->keys);
    recycler_free(&core->recycler);
    free_pauses(core);
    free(core->committing);
    free(core->exchanges);
    free(core->workflows);
    free(core->dependencies);
    free(core->topics);
    free(core->types);
    free(core);
}

void core_set_time(struct core *core, int64_t now, int64_t wall)
{
    core->now = now;
    core->wall = wall;
}

void core_advance(struct core *core)
{
    core->wake_at = NEVER;
    if (core->stopping && core->now >= core->stop_at)
        calls_cancel_all(core);
    while (heap_first_key(&core->job_timers) <= core->now) {
        struct job *job = CONTAINER_OF(heap_first(&core->job_timers), struct job, timer);
        heap_remove(&core->job_timers, &job->timer);
        if (job->phase == JOB_CALLING)
            call_timer(core, job);
        else
            job_proceed(core, job);
    }
    while (heap_first_key(&core->tenant_timers) <= core->now)
        tenant_wake(core, CONTAINER_OF(heap_first(&core->tenant_timers), struct tenant, timer));
    exchange_advance(core);
    tracks_steer(core);
    commit_advance(core);

    core_wake_by(core, min64(heap_first_key(&core->job_timers), heap_first_key(&core->tenant_timers)));
    if (core->readers_holding > 0)
        core_wake_by(core, core->now + REOFFER_MS);
    if (core->stopping && core->now < core->stop_at + STOP_GRACE_MS)
        core_wake_by(core, core->stop_at + (core->now < core->stop_at ? 0 : STOP_GRACE_MS));
}

int64_t core_wake_time(const struct core *core)
{
    return core->wake_at;
}

static bool seek_next(struct core *core, struct effect *out)
{
    if (list_empty(&core->seeking))
        return false;
    struct partition *partition = CONTAINER_OF(core->seeking.next, struct partition, seeking);
    enum reader reader = partition->readers[READER_MAIN].seek ? READER_MAIN : READER_CATCH_UP;
    partition->readers[reader].seek = false;
    if (!partition->readers[READER_CATCH_UP].seek)
        list_remove(&partition->seeking);
    *out = (struct effect){EFFECT_SEEK, .seek = {partition->user, reader, partition->readers[reader].position}};
    return true;
}

bool core_next_effect(struct core *core, struct effect *out)
{
    if (core->exchanges_sent < core->exchanges_built) {
        *out = (struct effect){EFFECT_STORE, .batch = &core->exchanges[core->exchanges_sent++ % BATCHES_MAX].batch};
        return true;
    }
    if (core->commit_state == COMMIT_READY) {
        core->commit_state = COMMIT_SENT;
        *out = (struct effect){EFFECT_COMMIT, .commits = &core->commits};
        return true;
    }
    if (call_next(core, out) || seek_next(core, out) || ending_next(core, out))
        return true;
    out->kind = EFFECT_NOTE;
    return note_next(core, &out->note);
}

/* Decides anew for each job that is waiting on a decision made earlier. */
static void reconsider_jobs(struct core *core)
{
    saves_reconsider(core);
    LIST_EACH (link, &core->partitions) {
        const struct roster *roster = &CONTAINER_OF(link, struct partition, link)->roster;
        ROSTER_EACH (seat, roster) {
            if (job_idle(seat->job) && seat->job->phase != JOB_BLOCKED)
                job_proceed(core, seat->job);
        }
    }
}

void core_new_epoch(struct core *core, uint64_t epoch, int64_t epoch_time)
{
    if (core->epoch != 0) {
        note_add(core, (struct note){.level = PENSTOCK_WARNING,
                                     .message = "Redis restarted, failed over or was flushed; jobs whose records may "
                                                "be lost are settled before they run"});
        /* This worker goes on from what it remembers. The next owner will not have that. */
        LIST_EACH (link, &core->partitions) {
            struct partition *partition = CONTAINER_OF(link, struct partition, link);
            for (size_t i = 0; i < partition->track_count; i++)
                partition->tracks[i]->lost = partition->tracks[i]->reach;
            commit_soon(core, partition);
        }
    }
    core->epoch = epoch;
    core->epoch_time = epoch_time;
    spend_configure(core);
    tracks_steer_soon(core);
    limits_report_all_held(core);
    reconsider_jobs(core);
}

uint64_t core_epoch(const struct core *core)
{
    return core->epoch;
}

void core_trust_epoch(struct core *core, uint64_t epoch)
{
    core->trusted_epoch = epoch;
    spend_configure(core);
}

void core_set_pauses(struct core *core, const struct pause *pauses, size_t count)
{
    free_pauses(core);
    core->pauses = xcalloc(count, sizeof *core->pauses);
    core->pause_count = count;
    for (size_t i = 0; i < count; i++)
        core->pauses[i] = (struct pause){pauses[i].kind, bytes_copy(pauses[i].name)};
    configure(core);
}

void core_reload(struct core *core, const struct policy *policy)
{
    assert(policy->type_count == core->policy->type_count);
    assert(policy->dependency_count == core->policy->dependency_count);
    assert(policy->workflow_count == core->policy->workflow_count);
    core->policy = policy;
    configure(core);
    reconsider_jobs(core);
}

void core_stop(struct core *core)
{
    if (core->stopping)
        return;
    core->stopping = true;
    core->stop_at = core->now + core->policy->shutdown_ms;
    scheduler_open_gate(core);
}

bool core_stopped(const struct core *core)
{
    const uint32_t *phases = core->phases;
    bool busy = phases[JOB_CLAIMING] + phases[JOB_CALLING] + phases[JOB_SAVING] + phases[JOB_PUBLISHING] > 0;
    bool telling =
        core->store_up && (!list_empty(&core->unreported) || core->exchanges_answered < core->exchanges_built);
    return core->stopping && (!(busy || telling) || core->now >= core->stop_at + STOP_GRACE_MS);
}
