#include "config/keys.h"

#include "config/sections.h"
#include "handlers/kinds.h"
#include "handlers/llm/llm_settings.h"
#include "settings/nearest.h"

/* clang-format off */
static const struct key tenant_keys[] = {
    KEY("concurrency"), KEY("rate"), KEY("burst"), KEY("cost"), KEY("weight"), {0}};
static const struct key breaker_keys[] = {KEY("failures"), KEY("open_for"), KEY("per"), {0}};
static const struct key dependency_keys[] = {
    RELOADS("concurrency"), RELOADS("rate"), RELOADS("burst"), RELOADS("tokens"), RELOADS("cost"),
    {"breaker", KEY_RELOADS | KEY_OR_WORD, breaker_keys}, {0}};

#define HANDLER_KEY(name) {#name, 0, name##_keys},
static const struct key handler_keys[] = {HANDLER_KINDS(HANDLER_KEY) {0}};
static const struct key reserve_keys[] = {KEY("tokens"), KEY("cost"), {0}};
static const struct key retry_keys[] = {KEY("max_attempts"), KEY("base"), KEY("cap"), KEY("jitter"), {0}};
static const struct key timeout_keys[] = {
    KEY("attempt"), KEY("settle"), KEY("total"), KEY("queue"), KEY("review"), {0}};
static const struct key slo_keys[] = {KEY("objective"), KEY("within"), {0}};
static const struct key order_keys[] = {KEY("by"), KEY("strict"), KEY("group"), {0}};
static const struct key job_keys[] = {
    KEY("was"), KEY("topic"), KEY("when"), KEY("id"), KEY("tenant"), {"order", KEY_OR_WORD, order_keys},
    KEY("dependency"), KEY("supersede"), KEY("delay"), KEY("pending"), KEY("results_include"),
    RELOADS("concurrency"), RELOADS("rate"), RELOADS("burst"), {"reserve", KEY_RELOADS, reserve_keys}, KEY("priority"),
    RELOADS("promote_after"), RELOADS("degrade_after"), RELOADS("drop_after"), KEY("keep"),
    {"handler", KEY_OR_WORD, handler_keys}, KEY("on_unknown"), KEY("on_conflict"), KEY("on_exhausted"),
    {"retry", KEY_RELOADS, retry_keys}, {"timeouts", KEY_RELOADS, timeout_keys}, KEY("escalate"), KEY("results"),
    {"slo", 0, slo_keys}, KEY("compare"), KEY("body"), KEY("tombstones"), KEY("notify"), {0}};

static const struct key step_keys[] = {
    KEY("job"), KEY("compensate"), KEY("approval"), KEY("event"), RELOADS("timeout"), KEY("on_timeout"),
    KEY("escalate"), RELOADS("valid_for"), RELOADS("by"), KEY("not_by"), KEY("early"), {0}};
static const struct key workflow_keys[] = {
    KEY("topic"), KEY("when"), KEY("id"), KEY("tenant"), RELOADS("deadline"), RELOADS("concurrency"), KEY("results"),
    KEY("results_include"), KEY("was"), KEY("compare"), KEY("tombstones"), KEY("notify"),
    {"steps", KEY_LISTED | KEY_OR_WORD, step_keys}, {0}};
static const struct key schedule_keys[] = {
    KEY("cron"), KEY("zone"), KEY("job"), KEY("workflow"), KEY("tenant"), KEY("body"), KEY("calendar"), KEY("dst_gap"),
    KEY("dst_repeat"), KEY("catch_up"), KEY("catch_up_limit"), KEY("overlap"), KEY("late"), KEY("deadline"), {0}};
static const struct key calendar_keys[] = {KEY("weekdays"), KEY("off"), KEY("working"), KEY("until"), {0}};

static const struct key topic_keys[] = {KEY("create"), KEY("partitions"), KEY("prefix"), KEY("replication"), KEY("config"), {0}};
static const struct key kafka_token_keys[] = {KEY("file"), SECRET("command"), KEY("aws_region"), {0}};
static const struct key registry_keys[] = {SECRET("url"), KEY("user"), SECRET("password"), KEY("ca_file"), {0}};
static const struct key sentinel_keys[] = {KEY("master"), KEY("addresses"), KEY("user"), SECRET("password"), {0}};
static const struct key redis_keys[] = {
    SECRET("url"), {"sentinel", 0, sentinel_keys}, KEY("cluster"), KEY("shards"), KEY("ca_file"), KEY("cert_file"),
    KEY("key_file"), KEY("server_name"), KEY("wait_replicas"), KEY("allow_eviction"), {0}};
static const struct key token_keys[] = {SECRET("token"), KEY("role"), KEY("user_header"), {0}};
static const struct key user_keys[] = {KEY("role"), {0}};
static const struct key mask_keys[] = {KEY("json"), KEY("headers"), {0}};
static const struct key admin_keys[] = {
    KEY("listen"), {"tokens", KEY_NAMED, token_keys}, {"users", KEY_NAMED, user_keys}, KEY("hosts"),
    {"mask", 0, mask_keys}, {0}};
static const struct key buffer_keys[] = {KEY("jobs"), KEY("bytes"), {0}};
static const struct key budget_keys[] = {KEY("ratio"), KEY("min_per_second"), KEY("window"), {0}};
static const struct key log_keys[] = {KEY("format"), KEY("level"), {0}};

const struct key keys_top[] = {
    KEY("name"), KEY("start"), SECRET("kafka"), {"kafka_token", 0, kafka_token_keys}, {"topics", 0, topic_keys},
    {"redis", 0, redis_keys}, {"schema_registry", 0, registry_keys},
    {"admin", 0, admin_keys}, {"log", 0, log_keys}, KEY("slots"), {"buffer", 0, buffer_keys}, KEY("shutdown"),
    {"retry_budget", KEY_RELOADS, budget_keys}, {"tenants", KEY_NAMED | KEY_RELOADS, tenant_keys},
    {"dependencies", KEY_NAMED, dependency_keys}, {"jobs", KEY_NAMED, job_keys},
    {"routes", KEY_NAMED, llm_route_keys}, {"workflows", KEY_NAMED, workflow_keys},
    {"schedules", KEY_NAMED, schedule_keys}, {"calendars", KEY_NAMED, calendar_keys}, {0}};
/* clang-format on */

/* NULL for a key that is not in the table. */
static const struct key *key_find(const struct key *keys, const char *name)
{
    for (; keys->name != NULL; keys++) {
        if (strcmp(keys->name, name) == 0)
            return keys;
    }
    return NULL;
}

/* The key under which, at or below `keys`, a key of that name belongs; NULL if there is none. */
static const char *home_of(const struct key *keys, const char *name)
{
    for (; keys->name != NULL; keys++) {
        if (keys->keys == NULL)
            continue;
        const char *home = key_find(keys->keys, name) != NULL ? keys->name : home_of(keys->keys, name);
        if (home != NULL)
            return home;
    }
    return NULL;
}

static void refuse_key(struct reader *reader, const struct node *item, const struct key *keys)
{
    struct node place = *item->parent;
    place.line = item->line;
    /* In `{password:hunter2}` YAML sees one key, and its end is not to be shown. */
    size_t size = strcspn(item->key, ":=");
    if (item->key[size] != '\0') {
        reader_fail(reader, &place, "write a colon and a space after '%.*s'", (int)size, item->key);
        return;
    }
    struct nearest nearest = {.typed = item->key};
    for (const struct key *key = keys; key->name != NULL; key++)
        nearest_offer(&nearest, key->name);
    const char *home = home_of(keys, item->key);
    if (home == NULL && key_find(keys_top, item->key) == NULL)
        home = home_of(keys_top, item->key);
    bool misplaced = nearest.best == NULL || nearest.distance > 1;
    if (misplaced && home != NULL)
        reader_fail(reader, &place, "unknown key '%s' here, though '%s' has one: check the indentation%s", item->key,
                    home, nearest_hint(&nearest));
    else
        reader_fail(reader, &place, "unknown key '%.100s'%s", item->key, nearest_hint(&nearest));
}

static void check_value(struct reader *reader, struct node *node, bool secret)
{
    node->secret = secret;
    if (node->kind == NODE_TEXT)
        expand_variables(reader, node);
    NODE_EACH (item, node)
        check_value(reader, item, secret);
}

static bool check_kind(struct reader *reader, const struct node *node, enum node_kind kind, const char *example)
{
    if (node->kind == kind || node->kind == NODE_BLANK || node->kind == NODE_NULL)
        return true;
    if (kind == NODE_LIST)
        return reader_fail(reader, node, "must be a list, with a '- ' before each item");
    return reader_fail(reader, node, "must be a map of keys, such as `%s: ...`, each with a space after its colon",
                       example);
}

static void check_map(struct reader *reader, struct node *map, const struct key *keys, bool or_word)
{
    if (or_word && map->kind == NODE_TEXT)
        expand_variables(reader, map);
    else
        check_kind(reader, map, NODE_MAP, keys->name);

    NODE_EACH (item, map) {
        if (reader->failed)
            return;
        const struct key *key = key_find(keys, item->key);
        if (key == NULL) {
            if (keys != keys_top || strncmp(item->key, "x-", 2) != 0)
                refuse_key(reader, item, keys);
        } else if (key->keys == NULL) {
            check_value(reader, item, key->flags & KEY_SECRET);
        } else if ((key->flags & (KEY_NAMED | KEY_LISTED)) == 0) {
            check_map(reader, item, key->keys, key->flags & KEY_OR_WORD);
        } else if (check_kind(reader, item, key->flags & KEY_NAMED ? NODE_MAP : NODE_LIST, "NAME")) {
            NODE_EACH (entry, item)
                check_map(reader, entry, key->keys, key->flags & KEY_OR_WORD);
        }
    }
}

void keys_check(struct reader *reader, struct node *root)
{
    check_map(reader, root, keys_top, false);
}

/* The new tree's node where the two first differ, else NULL. `place` stands in for a node that was removed. */
static const struct node *difference(const struct node *old, const struct node *new, const struct node *place,
                                     const struct key *key, bool entries)
{
    place = new != NULL ? new : place;
    if (!bytes_equal(bytes_of(old != NULL ? old->text : NULL), bytes_of(new != NULL ? new->text : NULL)))
        return place;
    const struct node *found = NULL;
    if (key->keys != NULL && !entries) {
        for (key = key->keys; key->name != NULL && found == NULL; key++) {
            if ((key->flags & KEY_RELOADS) == 0)
                found = difference(node_get(old, key->name), node_get(new, key->name), place, key,
                                   key->flags & (KEY_NAMED | KEY_LISTED));
        }
        return found;
    }
    /* The order of entries counts, since it gives their indexes. */
    struct node **was = node_items(old), **is = node_items(new);
    for (; *is != NULL && found == NULL; was++, is++) {
        if (*was == NULL || !bytes_equal(bytes_of((*was)->key), bytes_of((*is)->key)))
            return *is;
        found = difference(*was, *is, place, key, false);
    }
    return found != NULL ? found : *was != NULL ? place : NULL;
}

void keys_compare(struct reader *reader, const struct node *old)
{
    const struct node *place = difference(old, reader->root, NULL, &(struct key){"", 0, keys_top}, false);
    if (place != NULL)
        reader_fail(reader, place,
                    "a change here needs a restart; a reload takes only limits, weights, breakers, retry policies, "
                    "timeouts and the retry budget");
}
