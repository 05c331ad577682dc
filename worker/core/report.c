#include <stdlib.h>

#include "core/state.h"

const int64_t histogram_bounds_ms[HISTOGRAM_BOUNDS] = {
    1, 2, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000, 300000, 1800000, 21600000};

void histogram_add(struct histogram *histogram, int64_t ms)
{
    size_t bucket = 0;
    while (bucket < HISTOGRAM_BOUNDS && ms > histogram_bounds_ms[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_ms += max64(ms, 0);
}

const char *hold_name(enum hold hold)
{
    static const char *const names[HOLDS] = {"none", "cap", "rate", "quota", "breaker", "budget", "backoff", "pause"};
    return names[hold];
}

const char *ending_name(enum ending ending)
{
    static const char *const names[ENDINGS] = {"done", "rejected", "duplicate", "dropped", "dead", "review"};
    return names[ending];
}

static enum hold hold_of(const struct core *core, const struct type *type, const struct lane *lane)
{
    int64_t until = NEVER;
    size_t target;
    return type == core->other ? HOLD_NONE : scheduler_hold(core, type, lane, &until, &target);
}

/* A job that is not yet due has no age. */
static void note_age(const struct core *core, struct lane_report *lane, enum hold hold, int64_t since)
{
    if (since > 0 && since <= core->wall && (lane->oldest[hold] == 0 || since < lane->oldest[hold]))
        lane->oldest[hold] = since;
}

static void report_lane(const struct core *core, const struct lane *lane, struct lane_report *out)
{
    enum hold hold = hold_of(core, lane->type, lane);
    *out = (struct lane_report){.type = lane->type->index,
                                .tenant = bytes_copy(lane->tenant->limit.name),
                                .running = lane->running,
                                .behind = lane->tracks > 0};
    LIST_EACH (link, &lane->jobs) {
        const struct job *job = CONTAINER_OF(link, struct job, in_lane);
        out->jobs++;
        /* A blocked job waits for an older one, which speaks for it. A late call's job has gone on without it. */
        if (job->phase == JOB_BLOCKED || job->phase == JOB_LATE)
            continue;
        if (job->phase == JOB_STARVED)
            note_age(core, out, HOLD_BUDGET, job->since);
        else
            note_age(core, out, job->phase == JOB_SLEEPING && core->epoch != 0 ? HOLD_BACKOFF : hold, job->since);
    }
}

struct builder {
    struct report *report;
    size_t capacity;
    struct lane_report *unread; /* One for each job type. */
};

static struct lane_report *add_lane(struct builder *builder)
{
    struct report *report = builder->report;
    report->lanes = xgrow(report->lanes, report->lane_count, &builder->capacity, sizeof *report->lanes);
    return &report->lanes[report->lane_count++];
}

/* Jobs that are still in Kafka are as old as the first of them that a reader left there. */
static void report_unread(const struct core *core, const struct partition *partition, struct builder *builder)
{
    const struct type *type = partition->head_type;
    if (partition->readers[READER_MAIN].holding && type != NULL) {
        enum hold hold = partition->topic->kind == KIND_WAIT ? HOLD_BACKOFF : hold_of(core, type, NULL);
        /* They wait for whatever the jobs ahead of them wait for. */
        if (hold == HOLD_NONE && type->lanes.next == type->lanes.prev && !list_empty(&type->lanes))
            hold = hold_of(core, type, CONTAINER_OF(type->lanes.next, struct lane, link));
        note_age(core, &builder->unread[type->index], hold, partition->tracks[0]->head_since);
    }
    for (size_t i = 1; i < partition->track_count; i++) {
        const struct track *track = partition->tracks[i];
        if (track->type == NULL || !track_is_behind(partition, track))
            continue;
        struct lane_report *out = &builder->unread[track->type->index];
        if (track->lane != NULL && list_empty(&track->lane->jobs)) {
            out = add_lane(builder);
            report_lane(core, track->lane, out);
        } else if (track->lane != NULL) {
            assert(track->lane->reported < builder->report->lane_count && builder->report->lanes != NULL);
            out = &builder->report->lanes[track->lane->reported];
        }
        out->behind = true;
        note_age(core, out, hold_of(core, track->type, track->lane), track->head_since);
    }
}

static void report_lanes(struct core *core, struct report *report)
{
    struct builder builder = {report, 0, xcalloc(report->type_count, sizeof *builder.unread)};
    for (size_t i = 0; i < report->type_count; i++) {
        LIST_EACH (link, &core->types[i].lanes) {
            struct lane *lane = CONTAINER_OF(link, struct lane, link);
            lane->reported = report->lane_count;
            report_lane(core, lane, add_lane(&builder));
        }
    }
    LIST_EACH (link, &core->partitions) {
        const struct partition *partition = CONTAINER_OF(link, struct partition, link);
        report->topics[partition->topic - core->topics].partitions++;
        report_unread(core, partition, &builder);
    }
    static const int64_t no_ages[HOLDS];
    for (size_t i = 0; i < report->type_count; i++) {
        builder.unread[i].type = i;
        if (memcmp(builder.unread[i].oldest, no_ages, sizeof no_ages) != 0)
            *add_lane(&builder) = builder.unread[i];
    }
    free(builder.unread);
}

static void report_tenants(const struct core *core, const struct list *tenants, struct report *report)
{
    LIST_EACH (link, tenants) {
        const struct tenant *tenant = CONTAINER_OF(link, struct tenant, link);
        report->spend_unknown |= spend_is_unknown(core, tenant->limit.policy);
        for (size_t i = 0; tenant->breakers != NULL && i < report->dependency_count; i++)
            report->dependencies[i].tenants_open += tenant->breakers[i].open;
    }
}

struct report *core_report(struct core *core)
{
    const struct policy *policy = core->policy;
    struct report *report = xmalloc(sizeof *report);
    *report = (struct report){
        .time = core->wall,
        .slots = policy->slots,
        .running = core->phases[JOB_CALLING] + core->phases[JOB_LATE],
        .buffer_jobs = core->job_count,
        .buffer_bytes = core->bytes,
        .budget_tokens = core->budget.meter.left,
        .epoch = core->epoch,
        .types = xcalloc(policy->type_count + 1, sizeof *report->types),
        .type_count = policy->type_count + 1,
        .dependencies = xcalloc(policy->dependency_count, sizeof *report->dependencies),
        .dependency_count = policy->dependency_count,
        .topics = xcalloc(core->topic_count, sizeof *report->topics),
        .topic_count = core->topic_count,
    };
    for (size_t i = 0; i < report->type_count; i++)
        report->types[i] = (struct type_report){xstrdup(core->types[i].name.data), core->types[i].counts};
    for (size_t i = 0; i < report->topic_count; i++)
        report->topics[i] =
            (struct topic_report){xstrdup(core->topics[i].name.data), 0, core->topics[i].lost, core->topics[i].read};
    for (size_t i = 0; i < report->dependency_count; i++) {
        const struct dependency *dependency = &core->dependencies[i];
        report->dependencies[i] = (struct dependency_report){
            .name = xstrdup(dependency->policy->name),
            .limit = dependency->policy->limit,
            .running = dependency->running,
            .breaker = breaker_state(&dependency->breaker, core->now),
            .tokens_left = dependency->limit.meters[MEASURE_TOKENS].left,
            .cost_left = dependency->limit.meters[MEASURE_COST].left,
        };
        report->spend_unknown |= spend_is_unknown(core, dependency->limit.policy);
    }
    report_tenants(core, &core->tenants, report);
    report_tenants(core, &core->idle_tenants, report);
    report_lanes(core, report);
    return report;
}

void report_free(struct report *report)
{
    if (report == NULL)
        return;
    for (size_t i = 0; i < report->type_count; i++)
        free(report->types[i].name);
    for (size_t i = 0; i < report->lane_count; i++)
        bytes_free(&report->lanes[i].tenant);
    for (size_t i = 0; i < report->dependency_count; i++)
        free(report->dependencies[i].name);
    for (size_t i = 0; i < report->topic_count; i++)
        free(report->topics[i].name);
    free(report->types);
    free(report->lanes);
    free(report->dependencies);
    free(report->topics);
    free(report);
}
