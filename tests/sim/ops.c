/* ops.c: the table of operations. */
#include "tests/sim/sim.h"

static uint64_t key_hash(const unsigned char key[OPERATION_KEY_SIZE])
{
    uint64_t hash;
    memcpy(&hash, key, sizeof hash);
    return hash;
}

static struct op *op_add(struct sim *sim, const struct type_policy *type, size_t tenant, const char *id)
{
    struct op *op = sim_alloc(sim, sizeof *op);
    *op = (struct op){.previous = sim->ops, .number = ++sim->op_count, .type = type, .id = id, .tenant = tenant};
    op->written = sim->now;
    op->written_as = op;
    op->wanted = true;
    op->ended = op->stored = op->lost = -1;
    op->keep_until = op->raised = op->begun_or_ended = NEVER;
    for (size_t i = 0; i < HOSTS_MAX; i++)
        op->grants[i].time = -1;
    sim->ops = op;
    if (type == NULL)
        return op;
    static const char *const on_unknown[] = {
        [UNKNOWN_RECONCILE] = "reconcile", [UNKNOWN_RETRY] = "retry", [UNKNOWN_REVIEW] = "review"};
    TRACE(sim, NULL, op, "is new: on_unknown %s%s%s, attempt %lld, settle %lld, total %lld, keep %lld ms%s",
          on_unknown[type->on_unknown], type->ordered ? ", ordered" : "", type->kind == TYPE_LINKED ? ", linked" : "",
          (long long)type->attempt_ms, (long long)type->settle_ms, (long long)type->total_ms, (long long)type->keep_ms,
          type->keeps_nothing ? " or off" : "");
    operation_key(sim->policy->name, bytes_of(type->name), bytes_of(tenant_names[tenant]), bytes_of(id), op->key);
    table_add(&sim->op_table, &op->entry, key_hash(op->key));
    return op;
}

struct op *op_new(struct sim *sim, const struct type_policy *type, size_t tenant, const char *id)
{
    if (type == NULL || type->workflow == NULL)
        return op_add(sim, type, tenant, id);
    struct op **run = sim_alloc(sim, sizeof(struct op *[SIM_TYPES_MAX]));
    for (size_t i = 0; i < sim->policy->type_count; i++) {
        if (sim->setup.types[i].workflow != NULL) {
            run[i] = op_add(sim, &sim->setup.types[i], tenant, id);
            run[i]->run = run;
        }
    }
    return run[type - sim->setup.types];
}

struct op *op_find(struct sim *sim, const unsigned char key[OPERATION_KEY_SIZE])
{
    struct table_entry *entry = table_find(&sim->op_table, key_hash(key), NULL);
    return entry != NULL ? CONTAINER_OF(entry, struct op, entry) : NULL;
}

struct op *op_named(struct sim *sim, const struct envelope *envelope)
{
    unsigned char key[OPERATION_KEY_SIZE];
    operation_key(sim->policy->name, envelope->type, envelope->tenant, envelope->id, key);
    return op_find(sim, key);
}

uint32_t body_bit(struct bytes body)
{
    size_t size = strlen(BODY_PREFIX);
    if (body.size <= size || memcmp(body.data, BODY_PREFIX, size) != 0)
        return 0;
    return body.data[size] == '0' ? 1 : 2;
}

void op_add_copy(const struct copy *copy)
{
    struct op *op = copy->op;
    op->copies++;
    op->live_copies++;
    op->redrives = (uint32_t)max64(op->redrives, copy->redrives);
}
