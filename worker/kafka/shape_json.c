/* A shape's stored form. Its digest is that of this text. */
#include <jansson.h>

#include "base/arena.h"
#include "kafka/shapes.h"
#include "model/steps.h"

static const char *const kind_names[] = {[TYPE_CALL] = "call",
                                         [TYPE_LINKED] = "call",
                                         [TYPE_SKIP] = "skip",
                                         [TYPE_APPROVAL] = "approval",
                                         [TYPE_EVENT] = "event"};
static const char *const timeout_names[] = {
    [TIMEOUT_DEAD] = "dead", [TIMEOUT_ESCALATE] = "escalate", [TIMEOUT_REJECT] = "reject", [TIMEOUT_REVIEW] = "review"};

/* ---- Writing ---- */

/* A file's values need not be UTF-8 once variables are expanded, so each byte is stored as one character. */
static json_t *write_text(const char *text)
{
    struct buf wide = {0};
    for (const unsigned char *at = (const unsigned char *)text; *at != '\0'; at++) {
        if (*at >= 0x80)
            buf_add_char(&wide, (char)(0xc0 | *at >> 6));
        buf_add_char(&wide, (char)(*at >= 0x80 ? 0x80 | (*at & 0x3f) : *at));
    }
    json_t *written = json_string(buf_bytes(&wide).data);
    buf_free(&wide);
    return written;
}

static json_t *write_texts(const char *const *texts, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, write_text(texts[i]));
    return list;
}

/* NOLINTBEGIN(misc-no-recursion): a list holds no list. */
static json_t *write_selectors(const struct selector *selectors, size_t count);

static json_t *write_selector(struct selector selector)
{
    if (selector.kind == SELECT_LIST)
        return write_selectors(selector.parts->items, selector.parts->count);
    struct buf text = {0};
    selector_add_text(selector, &text);
    json_t *written = write_text(buf_bytes(&text).data);
    buf_free(&text);
    return written;
}

static json_t *write_selectors(const struct selector *selectors, size_t count)
{
    json_t *list = selectors != NULL ? json_array() : NULL;
    for (size_t i = 0; i < count && selectors != NULL; i++)
        json_array_append_new(list, write_selector(selectors[i]));
    return list;
}
/* NOLINTEND(misc-no-recursion) */

static json_t *write_type(const struct type_policy *type)
{
    const struct topic_choice *topics = &type->topics;
    json_t *when = json_array();
    for (size_t i = 0; i < type->when_count; i++)
        json_array_append_new(when, json_pack("[oo]", write_selector(type->when[i].selector),
                                              write_texts(type->when[i].values, type->when[i].value_count)));
    return json_pack(
        "{ss ss so ss* so so so so sb sI ss ss* sb sb so* so* so*}", "name", type->name, "kind", kind_names[type->kind],
        "topics", write_texts(topics->names, topics->name_count), "pattern", topics->pattern, "except",
        write_texts(topics->except, topics->pattern != NULL ? topics->except_count : 0), "when", when, "id",
        write_selector(type->id), "tenant", write_selector(type->tenant), "tenanted", type->tenanted, "keep_ms",
        (json_int_t)type->keep_ms, "on_timeout", timeout_names[type->on_timeout], "escalate",
        type->escalate != NULL ? type->escalate->name : NULL, "step", type->workflow != NULL, "compensates",
        type->compensates, "compare", write_selectors(type->compare, type->compare_count), "skips_tombstones",
        type->skips_tombstones ? json_true() : NULL, "keeps_nothing", type->keeps_nothing ? json_true() : NULL);
}

void shape_write(const struct policy *policy, struct buf *out)
{
    json_t *types = json_array(), *workflows = json_array();
    for (size_t i = 0; i < policy->type_count; i++)
        json_array_append_new(types, write_type(&policy->types[i]));
    for (size_t i = 0; i < policy->workflow_count; i++) {
        struct buf steps = {0};
        steps_write(&policy->workflows[i], &steps);
        json_array_append_new(workflows, json_string(steps.data));
        buf_free(&steps);
    }
    json_t *shape = json_pack("{si so so so*}", "format", 1, "types", types, "workflows", workflows, "decodes",
                              policy->decodes ? json_true() : NULL);
    char *text = or_abort(json_dumps(shape, JSON_COMPACT));
    buf_add_text(out, text);
    free(text);
    json_decref(shape);
}

/* ---- Reading. What is missing is empty, and members that a later release adds are passed over. ---- */

static const char *read_text(struct arena *arena, const json_t *value)
{
    char *text = arena_alloc(arena, json_string_length(value) + 1, 1), *end = text;
    const unsigned char *at = (const unsigned char *)(json_is_string(value) ? json_string_value(value) : "");
    for (; *at != '\0'; at++) {
        if ((*at & 0xc0) != 0x80)
            *end++ = (char)(*at < 0x80 ? *at : *at << 6 | (at[1] & 0x3f));
    }
    return text;
}

static const char *const *read_texts(struct arena *arena, const json_t *list, size_t *count)
{
    *count = json_array_size(list);
    const char **texts = arena_alloc(arena, *count + 1, sizeof *texts);
    for (size_t i = 0; i < *count; i++)
        texts[i] = read_text(arena, json_array_get(list, i));
    return texts;
}

/* NULL if one is not known. */
static const struct selector *read_selectors(struct arena *arena, const json_t *list)
{
    struct selector *items = arena_alloc(arena, json_array_size(list) + 1, sizeof *items);
    for (size_t i = 0; i < json_array_size(list); i++)
        if (selector_parse(arena, read_text(arena, json_array_get(list, i)), &items[i]) != NULL)
            return NULL;
    return items;
}

static bool read_selector(struct arena *arena, const json_t *value, struct selector *out)
{
    const struct selector *items = json_array_size(value) > 0 ? read_selectors(arena, value) : NULL;
    if (items != NULL)
        *out = selector_list(arena, items, json_array_size(value));
    const char *text = read_text(arena, value);
    return json_is_array(value) ? items != NULL : *text == '\0' || selector_parse(arena, text, out) == NULL;
}

static unsigned read_choice(const json_t *value, const char *const *names, size_t count)
{
    for (unsigned i = 0; i < count; i++)
        if (bytes_is(bytes_of(json_string_value(value)), names[i]))
            return i;
    return 0;
}

static bool read_type(struct arena *arena, const json_t *stored, struct type_policy *type)
{
    static const struct workflow_policy some_workflow = {.name = "", .title = ""};
    const json_t *when = json_object_get(stored, "when"), *pattern = json_object_get(stored, "pattern");
    struct condition *conditions = arena_alloc(arena, json_array_size(when) + 1, sizeof *conditions);
    *type = (struct type_policy){
        .name = read_text(arena, json_object_get(stored, "name")),
        .kind = read_choice(json_object_get(stored, "kind"), kind_names, COUNT_OF(kind_names)),
        .topics.pattern = pattern != NULL ? read_text(arena, pattern) : NULL,
        .when = conditions,
        .when_count = json_array_size(when),
        .tenanted = json_is_true(json_object_get(stored, "tenanted")),
        .keeps_nothing = json_is_true(json_object_get(stored, "keeps_nothing")),
        .keep_ms = clamp64(json_integer_value(json_object_get(stored, "keep_ms")), 0, NEVER),
        .on_timeout = read_choice(json_object_get(stored, "on_timeout"), timeout_names, COUNT_OF(timeout_names)),
        .workflow = json_is_true(json_object_get(stored, "step")) ? &some_workflow : NULL,
        .compensates = json_is_true(json_object_get(stored, "compensates")),
        .skips_tombstones = json_is_true(json_object_get(stored, "skips_tombstones")),
    };
    const json_t *compare = json_object_get(stored, "compare");
    type->compare = compare != NULL ? read_selectors(arena, compare) : NULL;
    type->compare_count = type->compare != NULL ? json_array_size(compare) : 0;
    type->title = type->name;
    type->topics.names = read_texts(arena, json_object_get(stored, "topics"), &type->topics.name_count);
    type->topics.except = read_texts(arena, json_object_get(stored, "except"), &type->topics.except_count);
    bool known = read_selector(arena, json_object_get(stored, "id"), &type->id) &&
                 read_selector(arena, json_object_get(stored, "tenant"), &type->tenant);
    for (size_t i = 0; i < type->when_count; i++) {
        const json_t *pair = json_array_get(when, i);
        known &= read_selector(arena, json_array_get(pair, 0), &conditions[i].selector);
        conditions[i].values = read_texts(arena, json_array_get(pair, 1), &conditions[i].value_count);
    }
    return known && *type->name != '\0';
}

bool shape_parse(struct arena *arena, struct bytes text, struct shape *out)
{
    json_t *stored = text.data != NULL ? json_loadb(text.data, text.size, 0, NULL) : NULL;
    const json_t *list = json_object_get(stored, "types"), *workflows = json_object_get(stored, "workflows");
    size_t count = json_array_size(list);
    bool ok = json_integer_value(json_object_get(stored, "format")) == 1 && count <= TYPES_MAX;
    struct type_policy *types = arena_alloc(arena, ok ? count + 1 : 1, sizeof *types);
    for (size_t i = 0; i < count && ok; i++)
        ok = read_type(arena, json_array_get(list, i), &types[i]);
    *out = (struct shape){.policy = {.types = types,
                                     .type_count = ok ? count : 0,
                                     .decodes = json_is_true(json_object_get(stored, "decodes"))}};
    for (size_t i = 0; i < out->policy.type_count; i++) {
        const json_t *escalate = json_object_get(json_array_get(list, i), "escalate");
        types[i].escalate = policy_type(&out->policy, bytes_of(json_string_value(escalate)));
        ok &= types[i].escalate != NULL || types[i].on_timeout != TIMEOUT_ESCALATE;
    }
    out->workflow_count = json_array_size(workflows);
    struct bytes *steps = arena_alloc(arena, out->workflow_count + 1, sizeof *steps);
    for (size_t i = 0; i < out->workflow_count; i++)
        steps[i] = bytes_of(read_text(arena, json_array_get(workflows, i)));
    out->steps = steps;
    json_decref(stored);
    return ok;
}
