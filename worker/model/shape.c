#include "model/shape.h"

#include "base/digest.h"
#include "base/text.h"

#define FINDINGS_MAX 4
#define FINDING_SHOWN_MAX 60

static void add_when(const struct type_policy *type, struct buf *text)
{
    for (size_t i = 0; i < type->when_count; i++) {
        const struct condition *when = &type->when[i];
        selector_add_routing(when->selector, text);
        for (size_t j = 0; j < when->value_count; j++)
            buf_printf(text, "%zu:%s", strlen(when->values[j]), when->values[j]);
    }
}

struct routing routing_of(const struct policy *policy, struct bytes topic)
{
    struct routing routing = {.types = xcalloc(policy->type_count + 1, sizeof(struct type_policy *))};
    struct buf text = {0};
    for (const struct type_policy *type = policy->types; type < policy->types + policy->type_count; type++) {
        if (!type_reads(type, topic))
            continue;
        routing.types[routing.count++] = type;
        buf_printf(&text, "%s %zu", type->name, type->when_count);
        selector_add_routing(type->tenant, &text);
        add_when(type, &text);
        buf_add_text(&text, type->skips_tombstones ? " tombstones" : "");
    }
    routing.digest = digest_fast(buf_bytes(&text), 0);
    buf_free(&text);
    return routing;
}

const struct type_policy *routing_match(const struct routing *routing, const struct message *message,
                                        struct buf *scratch)
{
    for (size_t i = 0; i < routing->count; i++)
        if (message_matches(message, routing->types[i], scratch))
            return routing->types[i];
    for (size_t i = 0; i < routing->count && message->value.data == NULL; i++)
        if (message_is_skipped_tombstone(message, routing->types[i], scratch))
            return routing->types[i];
    return NULL;
}

const char *routing_blindness(const struct routing *routing, const struct message *message,
                              const struct type_policy *taker)
{
    const char *trouble = NULL;
    struct buf scratch = {0};
    for (size_t i = 0; trouble == NULL && i < routing->count && routing->types[i] != taker; i++)
        trouble = message_hides_match(message, routing->types[i], &scratch);
    buf_free(&scratch);
    return trouble;
}

static void add_finding(const struct condition *condition, const struct message *message, struct buf *out)
{
    struct buf scratch = {0};
    struct bytes found;
    const char *cause = message_select(message, condition->selector, &scratch, &found);
    /* An object may hold a masked field. */
    bool hidden = condition->masked || (cause == NULL && found.size > 0 && memchr(found.data, '{', found.size) != NULL);
    struct bytes shown = hidden ? bytes_of("***") : text_cut(found, FINDING_SHOWN_MAX);
    buf_add_text(out, "; ");
    selector_add_text(condition->selector, out);
    if (cause != NULL)
        buf_printf(out, " gives nothing (%s)", cause);
    else
        buf_printf(out, " is '%.*s%s'", BYTES_ARG(shown), shown.size < found.size && !hidden ? "..." : "");
    if (cause == NULL && !hidden && found.data[0] == '"' && condition->selector.kind != SELECT_INSIDE) {
        buf_add_text(out, " (json(");
        selector_add_text(condition->selector, out);
        buf_add_text(out, "): reads it without the quotes)");
    }
    buf_free(&scratch);
}

void routing_add_findings(const struct routing *routing, const struct message *message, struct buf *out)
{
    const struct condition *shown[FINDINGS_MAX];
    size_t count = 0;
    for (size_t i = 0; i < routing->count; i++) {
        const struct type_policy *type = routing->types[i];
        for (const struct condition *when = type->when; when < type->when + type->when_count && count < FINDINGS_MAX;
             when++) {
            size_t at = 0;
            while (at < count && !selector_is_same(shown[at]->selector, when->selector))
                at++;
            if (at == count)
                add_finding(shown[count++] = when, message, out);
        }
    }
}

bool routing_keeps_nothing(const struct routing *routing)
{
    for (size_t i = 0; i < routing->count; i++)
        if (routing->types[i]->keeps_nothing)
            return true;
    return false;
}

bool routing_is_same(const struct routing *a, const struct routing *b)
{
    bool same = a->digest == b->digest && a->count == b->count;
    for (size_t i = 0; i < a->count && same; i++)
        same = type_runs(a->types[i]) == type_runs(b->types[i]);
    return same;
}

/* ---- What a change of routing can move ---- */

bool type_has_same_when(const struct type_policy *a, const struct type_policy *b)
{
    struct buf left = {0}, right = {0};
    add_when(a, &left);
    add_when(b, &right);
    bool same = bytes_equal(buf_bytes(&left), buf_bytes(&right));
    buf_free(&left);
    buf_free(&right);
    return same;
}

static bool exclude_each_other(const struct condition *a, const struct condition *b)
{
    if (!selector_is_same(a->selector, b->selector))
        return false;
    for (size_t i = 0; i < a->value_count; i++)
        for (size_t j = 0; j < b->value_count; j++)
            if (strcmp(a->values[i], b->values[j]) == 0)
                return false;
    return true;
}

static bool may_overlap(const struct type_policy *a, const struct type_policy *b)
{
    for (size_t i = 0; a != NULL && b != NULL && i < a->when_count; i++)
        for (size_t j = 0; j < b->when_count; j++)
            if (exclude_each_other(&a->when[i], &b->when[j]))
                return false;
    return true;
}

/* Whether a type ahead of `type` takes all that `other`, which is of another routing, can match. */
static bool is_shielded(const struct routing *routing, const struct type_policy *type, const struct type_policy *other)
{
    for (size_t i = 0; i < routing->count && routing->types[i] != type; i++)
        if (routing->types[i]->when_count == 0 || (other != NULL && type_has_same_when(routing->types[i], other)))
            return true;
    return false;
}

bool routing_may_move(const struct routing *before, const struct type_policy *donor, const struct routing *now,
                      const struct type_policy *gainer)
{
    bool stays = bytes_equal(bytes_of(donor != NULL ? donor->name : ""), bytes_of(gainer != NULL ? gainer->name : ""));
    return !stays && may_overlap(donor, gainer) && !is_shielded(before, donor, gainer) &&
           !is_shielded(now, gainer, donor);
}
