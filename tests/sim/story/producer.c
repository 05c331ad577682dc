/* producer.c: the users' jobs, with their duplicates, conflicts and mistakes. */
#include "base/text.h"
#include "tests/sim/models/models.h"
#include "tests/sim/story/story.h"

#define KEYS 4

enum flaw { FLAW_NONE, FLAW_NO_TENANT, FLAW_NO_TYPE, FLAW_BAD_TIME };

/* A job that a producer is to write, perhaps more than once. */
struct draft {
    const struct type_policy *type;
    struct op *op; /* Once it has been written. */
    struct op **last_of_key;
    size_t tenant, key;
    uint32_t number;
    int padding;
    enum flaw flaw;
    bool floods;
};

static struct header text_header(const char *name, const char *value)
{
    return (struct header){bytes_of(name), bytes_of(value)};
}

static struct header time_header(struct sim *sim, const char *name, int64_t time)
{
    struct buf text = {0};
    text_add_time(&text, sim->origin + time);
    struct header header = {bytes_of(name), sim_keep(sim, buf_bytes(&text))};
    buf_free(&text);
    return header;
}

static void add_twin(struct sim *sim, struct op *op, const struct type_policy *type, const char *id)
{
    op->twin = op_new(sim, type, type->tenanted ? op->tenant : UNNAMED_TENANT, id);
    op->twin->twin = op->twin->written_as = op;
    op->twin->not_before = op->not_before;
}

static struct op *first_op(struct sim *sim, const struct draft *draft, const struct log *log, const char *id)
{
    const struct type_policy *type = draft->type;
    if (draft->flaw != FLAW_NONE) {
        tally(sim, TALLY_INVALID);
        return op_new(sim, NULL, draft->tenant, id);
    }
    const char *position = sim_text(sim, "%s:%d:%lld:%lld", log->topic, log->partition, (long long)log->end,
                                    (long long)sim->origin + sim->now);
    struct op *op = op_new(sim, type, draft->tenant, type->id.kind == SELECT_DEFAULT ? position : id);
    tally(sim, TALLY_JOBS);
    if (type->ordered) {
        op->ahead = *draft->last_of_key;
        if (op->ahead != NULL)
            op->ahead->behind = op;
        *draft->last_of_key = op;
    }
    op->floods = draft->floods;
    op->slot = draft->key;
    if (sim->flood)
        return op;
    if (!type->ordered && chance(sim, 8)) {
        op->not_before = sim->now + draw(sim, 1, chance(sim, 10) ? 5 * MINUTE : 25 * SECOND);
        tally(sim, TALLY_DELAYED);
    }
    if (op->not_before == 0 && type->delay_ms > 0)
        op->due = sim->now + type->delay_ms;
    cancels_consider(sim, op);
    if (chance(sim, 4))
        op->expires = sim->now + draw(sim, 1, 40 * SECOND);
    op->poison =
        type->kind == TYPE_LINKED && allowed(sim, FAULT_CRASH) && draw(sim, 0, 299) < (poison_is_common(sim) ? 60 : 1);
    const struct type_policy *twin_type = deploy_twin_type(sim, type);
    if (twin_type != NULL)
        add_twin(sim, op, twin_type, twin_type->id.kind == SELECT_DEFAULT ? position : id);
    return op;
}

static void write_draft(struct sim *sim, struct process *unused, void *data)
{
    (void)unused;
    struct draft *draft = data;
    const struct type_policy *type = draft->type;
    struct log *log = kafka_log(sim, type->topics.names[0], (int32_t)draft->key % sim->partitions);
    const char *id = sim_text(sim, "o%u", draft->number);
    bool conflict = draft->op != NULL && chance(sim, 30);
    if (draft->op != NULL)
        tally(sim, conflict ? TALLY_CONFLICTS : TALLY_DUPLICATES);
    else
        draft->op = first_op(sim, draft, log, id);

    struct header headers[5] = {text_header("id", id)};
    size_t count = 1;
    if (draft->flaw != FLAW_NO_TENANT)
        headers[count++] = text_header("tenant", tenant_names[draft->tenant]);
    if (draft->flaw != FLAW_NO_TYPE)
        headers[count++] = text_header("type", type->name);
    if (draft->flaw == FLAW_BAD_TIME)
        headers[count++] = text_header("penstock-not-before", "soon");
    if (draft->op->not_before != 0)
        headers[count++] = time_header(sim, "penstock-not-before", draft->op->not_before);
    if (draft->op->expires != 0)
        headers[count++] = time_header(sim, "penstock-deadline", draft->op->expires);
    const char *body = sim_text(sim, BODY_PREFIX "%d,\"id\":\"%s\"%*s}", conflict, id, draft->padding, "");
    struct message message = {bytes_of(sim_text(sim, "k%zu", draft->key)), bytes_of(body), headers, count, 0, 0, NULL};

    struct copy *copy = kafka_copy(sim, &message);
    copy->op = draft->op;
    copy->op->repeated = copy->op->copies > 0;
    copy->op->last_written = sim->now;
    copy->op->wanted &= deploy_was_live(sim, sim->now);
    copy->op->bodies_written |= body_bit(message.value);
    copy->op->fingerprints[conflict] = digest_fast(message.value, 0);
    kafka_append(sim, log->topic, log->partition, copy);
    sim->awaited--;
}

static void place(struct sim *sim, struct draft *draft, int64_t time)
{
    sim->awaited++;
    sim_at(sim, time, write_draft, NULL, draft);
}

static enum flaw draw_flaw(struct sim *sim, const struct type_policy *type)
{
    bool changes = type_in(sim->editions[1].setup, type) == NULL;
    if (sim->flood || changes || !chance(sim, 3))
        return FLAW_NONE;
    if (type->when_count > 0 && sim->change != CHANGE_SKIP && chance(sim, 40))
        return FLAW_NO_TYPE;
    return type->tenanted && chance(sim, 60) ? FLAW_NO_TENANT : FLAW_BAD_TIME;
}

static void join_flood(struct sim *sim, struct draft *draft)
{
    draft->floods = chance(sim, 85);
    if (sim->flood == FLOOD_TENANT)
        draft->tenant = draft->floods ? 0 : 1 + draw_index(sim, SIM_TENANTS - 1);
    if (sim->flood >= FLOOD_CROWD)
        draft->tenant = draft->floods ? draw_index(sim, CROWD_TENANTS) : CROWD_TENANTS;
    if (sim->flood == FLOOD_TYPE)
        draft->type = &sim->setup.types[!draft->floods];
}

void producer_start(struct sim *sim)
{
    struct op *(*last)[SIM_TENANTS][KEYS] = sim_alloc(sim, SIM_TYPES_MAX * sizeof *last);
    int count = (int)(sim->flood ? draw(sim, 150, 250) : draw(sim, 5, chance(sim, 25) ? 160 : 60));
    int flooding = (int)draw(sim, 0, 80);
    if (sim->plot == PLOT_CROWD) {
        count = (int)draw(sim, 80, 160);
        flooding = 10;
    }
    int repeating = (int)draw(sim, 0, 15);
    int64_t span = sim->flood ? 5 * SECOND : sim->heals_at;
    int64_t bursts = draw(sim, 1, 8);
    int64_t gap = chance(sim, 40) ? 2 : 200;
    int64_t time = 0;
    if (sim->flood)
        tally(sim, TALLY_FLOODS);
    for (int i = 0; i < count; i++) {
        time = draw(sim, 0, count) < bursts ? draw(sim, 0, span) : time + draw(sim, 0, 1) * draw(sim, 0, gap);
        struct draft *draft = sim_alloc(sim, sizeof *draft);
        do
            draft->type = &sim->setup.types[draw_index(sim, sim->policy->type_count)];
        while (!type_has_topic(draft->type));
        draft->number = (uint32_t)i;
        draft->tenant = chance(sim, flooding) ? 0 : draw_index(sim, SIM_TENANTS);
        if (sim->flood)
            join_flood(sim, draft);
        if (!draft->type->tenanted)
            draft->tenant = UNNAMED_TENANT;
        draft->key = draw_index(sim, KEYS);
        if (sim->flood == FLOOD_FAILING && draft->type->ordered)
            draft->key = draft->floods ? draft->key % 2 : 2 + draft->key % 2;
        draft->last_of_key =
            &last[draft->type->order.group != NULL ? 0 : draft->type - sim->setup.types][draft->tenant][draft->key];
        draft->padding = chance(sim, 10) ? (int)draw(sim, 0, 450) : 0;
        draft->flaw = draw_flaw(sim, draft->type);
        place(sim, draft, time);
        while (draft->flaw == FLAW_NONE && draft->type->id.kind != SELECT_DEFAULT && chance(sim, repeating))
            place(sim, draft, time + draw(sim, 0, chance(sim, 50) ? 100 : span));
    }
}
