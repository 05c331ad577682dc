#include "core/dispatch/limit.h"

#include <stdlib.h>

#include "base/switches.h"
#include "base/text.h"
#include "core/dispatch/adaptive_meter.h"
#include "model/shard.h"

/* When a temporary value lapses, every tenant in memory is looked up again. So that happens at most this often. */
#define LAPSE_GAP_MS 200

struct limits *limits_new(void)
{
    struct limits *limits = xcalloc(1, sizeof *limits);
    list_init(&limits->unreported);
    list_init(&limits->holding);
    return limits;
}

void limits_free(struct limits *limits)
{
    free(limits);
}

void limit_init(struct limit *limit, enum limit_owner owner, struct bytes name)
{
    *limit = (struct limit){.owner = owner, .name = name};
    for (enum measure measure = 0; measure < MEASURES; measure++)
        limit->meters[measure] = (struct meter){.window = WINDOW_MAX, .left = -1};
}

static const struct limit_policy *with_live_limit(struct core *core, struct limit *limit,
                                                  const struct limit_policy *policy)
{
    struct limits *limits = core->limits;
    enum live_kind kind = limit->owner == LIMIT_TENANT       ? LIVE_TENANT
                          : limit->owner == LIMIT_DEPENDENCY ? LIVE_DEPENDENCY
                                                             : LIVE_JOB;
    limit->live = (struct limit_terms){.limit = *policy};
    int64_t lapse_wall =
        limit_terms_overlay(&limit->live, limits->live, core->policy, kind, limit->name, core->now.wall);
    limits->lapse_wall = min64(limits->lapse_wall, max64(lapse_wall, core->now.wall + LAPSE_GAP_MS));
    return &limit->live.limit;
}

void limit_configure(struct core *core, struct limit *limit, const struct limit_policy *policy)
{
    struct limits *limits = core->limits;
    if (limits->live.find != NULL && !MUTANT(ignore_a_live_limit))
        policy = with_live_limit(core, limit, policy);
    limit->policy = policy;
    limit->measures = (unsigned)(policy->concurrency > 0) << MEASURE_PERMITS |
                      (unsigned)(policy->requests.per_second > 0) << MEASURE_REQUESTS |
                      (unsigned)(policy->tokens.per_second > 0) << MEASURE_TOKENS |
                      (unsigned)(policy->cost > 0) << MEASURE_COST;
    if (policy->concurrency == 0)
        list_remove(&limit->holding);
    /* Calls that began before there was a cap count against it. */
    if (policy->concurrency > 0 && limit->held > 0 && !list_linked(&limit->holding) &&
        !MUTANT(forget_a_call_from_before_the_cap)) {
        list_append(&limits->holding, &limit->holding);
        limit_report_later(limits, limit);
    }
}

/* Under an epoch that nobody has vouched for, Redis may have forgotten some spending, until the period ends. */
void limits_weigh_epoch(struct core *core)
{
    struct limits *limits = core->limits;
    bool trusted =
        epochs_share_meters(core->redis.epoch, limits->trusted_epoch) || MUTANT(spend_as_if_redis_had_lost_nothing);
    int64_t day = core->redis.meters_since_redis / DAY_MS;
    struct date date = date_from_days(day);
    struct date next_month = {date.year + date.month / 12, date.month % 12 + 1, 1};
    limits->spend_known_redis[PERIOD_DAY] = trusted ? 0 : (day + 1) * DAY_MS;
    limits->spend_known_redis[PERIOD_MONTH] = trusted ? 0 : date_to_days(next_month) * DAY_MS;
}

void core_trust_epoch(struct core *core, uint64_t epoch)
{
    core->limits->trusted_epoch = epoch;
    limits_weigh_epoch(core);
}

bool limit_spend_is_unknown(const struct core *core, const struct limit_policy *policy)
{
    return policy->cost > 0 && core->redis.time_redis < core->limits->spend_known_redis[policy->cost_period];
}

enum hold limit_meters_hold(const struct core *core, const struct limit *limit, unsigned measures, int64_t *until_mono)
{
    static const enum hold holds[MEASURES] = {HOLD_CAP, HOLD_RATE, HOLD_QUOTA, HOLD_QUOTA};
    EACH_MEASURE (measure, limit->measures & measures) {
        const struct meter *meter = &limit->meters[measure];
        if (measure == MEASURE_PERMITS && limit->held >= limit->policy->concurrency)
            return HOLD_CAP;
        if (measure == MEASURE_COST && limit_spend_is_unknown(core, limit->policy)) {
            *until_mono = min64(*until_mono, core->now.mono + 1000);
            return HOLD_QUOTA;
        }
        if (core->now.mono < meter->retry_mono)
            *until_mono = min64(*until_mono, meter->retry_mono);
        if (core->now.mono < meter->retry_mono || meter->asking >= meter->window)
            return holds[measure];
    }
    return HOLD_NONE;
}

uint32_t limit_meter(struct meter_sheet *sheet, struct limit *limit, unsigned measure)
{
    struct meter *meter = &limit->meters[measure];
    if (sheet_has(sheet, meter))
        return meter->index;
    const struct limit_policy *policy = limit->policy;
    const struct rate *rate = measure == MEASURE_TOKENS ? &policy->tokens : &policy->requests;
    struct batch_meter question = {.kind = METER_BUCKET, .limit = rate->burst, .per_second = rate->per_second};
    char letter = measure == MEASURE_TOKENS ? 't' : 'r';
    if (measure == MEASURE_PERMITS) {
        uint32_t held = MUTANT(count_permits_for_each_process) ? 0 : limit->held;
        question = (struct batch_meter){.kind = METER_PERMITS, .limit = policy->concurrency, .held = held};
        letter = 'p';
    } else if (measure == MEASURE_COST) {
        bool daily = policy->cost_period == PERIOD_DAY;
        question = (struct batch_meter){.kind = daily ? METER_DAY : METER_MONTH, .limit = (double)policy->cost};
        letter = daily ? 'd' : 'm';
    }
    const char prefix[] = {(char)limit->owner, letter, ':'};
    question.name = limit->name;
    sheet_add(sheet, meter, limit->owner != LIMIT_TENANT, (struct bytes){prefix, sizeof prefix}, question);
    if (limit->adaptive != NULL && measure == MEASURE_PERMITS)
        adaptive_meter_ask(limit->adaptive, sheet, limit->name);
    return meter->index;
}

void limits_report(struct limits *limits, struct meter_sheet *sheet)
{
    LIST_EACH (link, &limits->unreported) {
        if (sheet->batch->meter_count + MEASURES > BATCH_METERS_MAX / 2)
            return;
        struct limit *limit = CONTAINER_OF(link, struct limit, unreported);
        EACH_MEASURE (measure, limit->measures)
            limit_meter(sheet, limit, measure);
        list_remove(link);
    }
}

void limits_report_all_held(struct limits *limits)
{
    LIST_EACH (link, &limits->holding)
        limit_report_later(limits, CONTAINER_OF(link, struct limit, holding));
}
