/* limit.c: this worker's side of the fleet's limits. Redis does the counting. What is kept here only spares it claims
 * that would be refused, and tells it what was given back. */
#include "base/digest.h"
#include "base/text.h"
#include "core/state.h"

#define WINDOW_MAX 65536
#define DAY_MS INT64_C(86400000)

void limit_init(struct limit *limit, enum limit_owner owner, struct bytes name, const struct limit_policy *policy)
{
    *limit = (struct limit){.owner = owner, .name = name, .policy = policy};
    for (enum measure measure = 0; measure < MEASURES; measure++)
        limit->meters[measure] = (struct meter){.window = WINDOW_MAX, .left = -1};
}

/* A bit for each measure that the policy limits. */
static unsigned measures_of(const struct limit_policy *policy)
{
    return (unsigned)(policy->concurrency > 0) << MEASURE_PERMITS |
           (unsigned)(policy->requests.per_second > 0) << MEASURE_REQUESTS |
           (unsigned)(policy->tokens.per_second > 0) << MEASURE_TOKENS | (unsigned)(policy->cost > 0) << MEASURE_COST;
}

#define EACH_MEASURE(measure, bits)                                                                                    \
    for (unsigned rest_ = (bits), (measure) = 0; rest_ != 0 && ((measure) = (unsigned)__builtin_ctz(rest_), true);     \
         rest_ &= rest_ - 1)

void spend_configure(struct core *core)
{
    bool trusted = core->epoch == core->trusted_epoch;
    int64_t day = core->epoch_time / DAY_MS;
    struct date date = date_from_days(day);
    struct date next_month = {date.year + date.month / 12, date.month % 12 + 1, 1};
    core->spend_unknown_until[PERIOD_DAY] = trusted ? 0 : (day + 1) * DAY_MS;
    core->spend_unknown_until[PERIOD_MONTH] = trusted ? 0 : date_to_days(next_month) * DAY_MS;
}

bool spend_is_unknown(const struct core *core, const struct limit_policy *policy)
{
    return policy->cost > 0 && core->store_time < core->spend_unknown_until[policy->cost_period];
}

enum hold limit_hold(const struct core *core, const struct limit *limit, int64_t *until)
{
    static const enum hold holds[MEASURES] = {HOLD_CAP, HOLD_RATE, HOLD_RATE, HOLD_QUOTA};
    EACH_MEASURE (measure, measures_of(limit->policy)) {
        const struct meter *meter = &limit->meters[measure];
        if (measure == MEASURE_PERMITS && limit->held >= limit->policy->concurrency)
            return HOLD_CAP;
        if (measure == MEASURE_COST && spend_is_unknown(core, limit->policy)) {
            *until = min64(*until, core->now + 1000);
            return HOLD_QUOTA;
        }
        if (core->now < meter->retry_at)
            *until = min64(*until, meter->retry_at);
        if (core->now < meter->retry_at || meter->asking >= meter->window)
            return holds[measure];
    }
    return HOLD_NONE;
}

static size_t limits_of(struct core *core, const struct job *job, struct limit *out[4])
{
    struct type *type = job->lane->type;
    size_t count = 0;
    if (type->policy->tenanted)
        out[count++] = &job->lane->tenant->limit;
    out[count++] = &type->limit;
    if (type->workflow != NULL)
        out[count++] = type->workflow;
    out[count++] = &dependency_of(core, job)->limit;
    return count;
}

/* The name's bytes are at the end of exchange.names; its pointer is set when the batch is sealed. */
static void add_meter(struct exchange *exchange, struct meter *meter, bool lasting, struct batch_meter question)
{
    meter->batch = exchange->number;
    meter->index = (uint32_t)exchange->batch.meter_count++;
    question.adjust = meter->adjust;
    meter->adjust = 0;
    exchange->meters[meter->index] = question;
    exchange->sources[meter->index].meter = meter;
    exchange->sources[meter->index].lasting = lasting;
}

static uint32_t limit_meter(struct exchange *exchange, struct limit *limit, unsigned measure)
{
    struct meter *meter = &limit->meters[measure];
    if (meter->batch == exchange->number)
        return meter->index;
    const struct limit_policy *policy = limit->policy;
    const struct rate *rate = measure == MEASURE_TOKENS ? &policy->tokens : &policy->requests;
    struct batch_meter question = {.kind = METER_BUCKET, .limit = rate->burst, .per_second = rate->per_second};
    char letter = measure == MEASURE_TOKENS ? 't' : 'r';
    if (measure == MEASURE_PERMITS) {
        question = (struct batch_meter){.kind = METER_PERMITS, .limit = policy->concurrency, .held = limit->held};
        letter = 'p';
    } else if (measure == MEASURE_COST) {
        bool daily = policy->cost_period == PERIOD_DAY;
        question = (struct batch_meter){.kind = daily ? METER_DAY : METER_MONTH, .limit = (double)policy->cost};
        letter = daily ? 'd' : 'm';
    }
    const char prefix[] = {(char)limit->owner, letter, ':'};
    buf_add(&exchange->names, prefix, sizeof prefix);
    buf_add_bytes(&exchange->names, limit->name);
    question.name.size = sizeof prefix + limit->name.size;
    add_meter(exchange, meter, limit->owner != LIMIT_TENANT, question);
    return meter->index;
}

static uint32_t budget_meter(struct core *core, struct exchange *exchange)
{
    struct budget *budget = &core->budget;
    const struct budget_policy *policy = &core->policy->budget;
    if (budget->meter.batch != exchange->number) {
        buf_add_text(&exchange->names, "budget");
        add_meter(exchange, &budget->meter, true,
                  (struct batch_meter){.name.size = strlen("budget"),
                                       .kind = METER_BUDGET,
                                       .per_second = policy->min_per_second,
                                       .window_ms = policy->window_ms,
                                       .gain = budget->gain});
        budget->gain = 0;
    }
    return budget->meter.index;
}

static int64_t amount_of(const struct job *job, unsigned measure)
{
    return measure == MEASURE_TOKENS ? job->tokens : measure == MEASURE_COST ? job->cost : 1;
}

static bool same_needs(const struct batch_needs *a, const struct batch_needs *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->of[i].meter != b->of[i].meter || a->of[i].amount != b->of[i].amount)
            return false;
    return a->count == b->count;
}

static void need(struct exchange *exchange, struct batch_needs *needs, uint32_t meter, int64_t amount)
{
    exchange->sources[meter].meter->asking++;
    needs->of[needs->count].meter = meter;
    needs->of[needs->count++].amount = (double)amount;
}

uint32_t limits_ask(struct core *core, struct exchange *exchange, struct job *job)
{
    uint32_t index = (uint32_t)exchange->batch.needs_count;
    struct batch_needs *needs = &exchange->needs[index];
    struct limit *limits[4];
    needs->count = 0;
    for (size_t i = limits_of(core, job, limits); i-- > 0;) {
        struct limit *limit = limits[i];
        EACH_MEASURE (measure, measures_of(limit->policy))
            if (amount_of(job, measure) > 0)
                need(exchange, needs, limit_meter(exchange, limit, measure), amount_of(job, measure));
        limit->held++;
        if (limit->policy->concurrency > 0 && !list_linked(&limit->holding))
            list_append(&core->holding, &limit->holding);
    }
    if (job->retry)
        need(exchange, needs, budget_meter(core, exchange), 1);

    struct lane *lane = job->lane;
    if (index > 0 && same_needs(needs, needs - 1))
        return index - 1;
    if (lane->batch != exchange->number || !same_needs(needs, &exchange->needs[lane->needs])) {
        lane->batch = exchange->number;
        lane->needs = index;
        exchange->batch.needs_count++;
    }
    return lane->needs;
}

static void report_later(struct core *core, struct limit *limit)
{
    if (!list_linked(&limit->unreported))
        list_append(&core->unreported, &limit->unreported);
}

static void let_go(struct limit *limit)
{
    if (--limit->held == 0)
        list_remove(&limit->holding);
}

static void refused(struct core *core, const struct exchange *exchange, uint32_t index)
{
    struct meter *meter = exchange->sources[index].meter;
    const struct batch_meter *answer = &exchange->meters[index];
    meter->window = 1;
    if (core->now < meter->retry_at)
        return;
    if (answer->kind != METER_PERMITS) {
        /* Another's refund may make room before time does. */
        meter->retry_at = core->now + clamp64(answer->wait_ms, 1, 1000);
        return;
    }
    const struct limit *limit = CONTAINER_OF(meter, struct limit, meters[MEASURE_PERMITS]);
    if (list_linked(&limit->unreported))
        return; /* We have given one back since. */
    /* Nobody tells us of a free permit, so we ask: often at first, and less often the more tenants are waiting. */
    int64_t wait = min64(INT64_C(4) << min64(meter->refusals++, 4), 40) + (int64_t)core->tenant_timers.count / 20;
    wait = min64(wait, METER_WAITER_MS / 2);
    meter->retry_at = core->now + wait + random_upto(&core->random, wait / 2);
}

void limits_answered(struct core *core, const struct exchange *exchange, struct job *job, const struct batch_op *op)
{
    const struct batch_needs *needs = &exchange->needs[op->needs];
    bool answered = exchange->batch.status == BATCH_OK, granted = answered && op->result == OP_OK;
    for (size_t i = 0; i < needs->count; i++) {
        struct meter *meter = exchange->sources[needs->of[i].meter].meter;
        meter->asking--;
        meter->window += granted && meter->window < WINDOW_MAX;
        meter->refusals = granted ? 0 : meter->refusals;
    }
    if (answered && op->result == OP_REFUSED) {
        if (exchange->sources[op->refused_by].meter == &core->budget.meter)
            job->has_turn = false;
        else
            refused(core, exchange, op->refused_by);
    }
    struct limit *limits[4];
    for (size_t i = granted ? 0 : limits_of(core, job, limits); i-- > 0;) {
        let_go(limits[i]);
        /* Redis may think that we hold it: a later batch said so, or this one may have taken it all the same. */
        if (limits[i]->policy->concurrency > 0 &&
            (!answered || op->result == OP_UNTRIED || limits[i]->meters[MEASURE_PERMITS].batch != exchange->number))
            report_later(core, limits[i]);
    }
    if (needs->count > 0)
        tenant_wake(core, job->lane->tenant);
}

/* What goes back to a meter when a claim is over. An unknown result keeps its reservation. */
static int64_t refund_of(const struct core *core, const struct job *job, const struct result *result, unsigned measure)
{
    /* A bucket may have filled up since an unused claim took from it, and giving that back would exceed the burst. */
    int64_t refund = result != NULL || measure == MEASURE_COST ? amount_of(job, measure) : 0;
    if (result != NULL) {
        bool told = measure == MEASURE_TOKENS ? result->has_tokens : measure == MEASURE_COST && result->has_cost;
        refund = told ? refund - (measure == MEASURE_TOKENS ? result->tokens : result->cost) : 0;
        refund = result->outcome == PENSTOCK_UNKNOWN ? min64(refund, 0) : refund;
    }
    /* Yesterday's reservation must not be spent today. */
    int64_t day = (job->started + core->skew_low) / DAY_MS;
    if (measure == MEASURE_COST && day != to_store_time(core, core->now + 1000) / DAY_MS)
        return min64(refund, 0);
    return refund;
}

void limits_release(struct core *core, struct job *job, const struct result *result)
{
    struct limit *limits[4];
    for (size_t i = limits_of(core, job, limits); i-- > 0;) {
        let_go(limits[i]);
        EACH_MEASURE (measure, measures_of(limits[i]->policy)) {
            struct meter *meter = &limits[i]->meters[measure];
            int64_t refund = measure == MEASURE_PERMITS ? 0 : refund_of(core, job, result, measure);
            if (measure != MEASURE_PERMITS && refund == 0)
                continue;
            meter->adjust += (double)refund;
            meter->retry_at = 0;
            meter->window += meter->window < WINDOW_MAX;
            report_later(core, limits[i]);
        }
    }
    bool succeeded = result != NULL && (result->outcome == PENSTOCK_DONE || result->outcome == PENSTOCK_REJECTED);
    if (job->retry && succeeded) {
        core->budget.meter.adjust += 1;
        core->budget.gain += core->policy->budget.ratio;
    }
    tenant_wake(core, job->lane->tenant);
}

void limits_report(struct core *core, struct exchange *exchange)
{
    LIST_EACH (link, &core->unreported) {
        if (exchange->batch.meter_count + MEASURES > BATCH_METERS_MAX / 2)
            return;
        struct limit *limit = CONTAINER_OF(link, struct limit, unreported);
        EACH_MEASURE (measure, measures_of(limit->policy))
            limit_meter(exchange, limit, measure);
        list_remove(link);
    }
}

void limits_report_all_held(struct core *core)
{
    LIST_EACH (link, &core->holding)
        report_later(core, CONTAINER_OF(link, struct limit, holding));
    /* These are asked only so that the metrics can say how much is left. */
    for (size_t i = 0; i < core->policy->dependency_count; i++)
        if (measures_of(core->dependencies[i].limit.policy) >> MEASURE_TOKENS != 0)
            report_later(core, &core->dependencies[i].limit);
}

void budget_report(struct core *core, struct exchange *exchange, bool going)
{
    struct budget *budget = &core->budget;
    bool waiting = !list_empty(&core->starved_lanes) && budget->credit <= 0 && !core->stopping;
    if (going || (waiting && core->now >= budget->meter.retry_at)) {
        budget_meter(core, exchange);
        int64_t wait = (int64_t)(1000 / (core->policy->budget.min_per_second + 4)) + 10;
        budget->meter.retry_at = waiting ? core->now + wait + random_upto(&core->random, wait) : 0;
    }
    if (waiting)
        core_wake_by(core, budget->meter.retry_at);
}

void limits_learn(struct core *core, const struct exchange *exchange)
{
    for (size_t i = 0; i < exchange->batch.meter_count; i++) {
        if (!exchange->sources[i].lasting)
            continue;
        struct meter *meter = exchange->sources[i].meter;
        meter->left = exchange->meters[i].left;
        if (meter == &core->budget.meter)
            core->budget.credit = (int64_t)meter->left - meter->asking;
    }
}
