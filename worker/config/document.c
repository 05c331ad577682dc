/* document.c: libyaml's events to a tree. An alias becomes a copy, so that every node has one path. */
#include <stdlib.h>
#include <strings.h>
#include <yaml.h>

#include "config/sections.h"

#define ANCHORS_MAX 1000
#define STANDARD_TAG "tag:yaml.org,2002:"

struct parse {
    struct reader *reader;
    struct bytes yaml;
    yaml_parser_t parser;
    yaml_event_t event;
    struct {
        const char *name;
        const struct node *node;
    } anchors[ANCHORS_MAX];
    size_t anchor_count;
};

/* A map's entry while duplicates are sought. */
struct entry {
    struct node *node;
    size_t place;
    bool merged;
};

struct entries {
    struct entry *all;
    size_t count, capacity;
};

static bool fail_at(struct parse *parse, size_t line, const char *message)
{
    return reader_fail(parse->reader, &(struct node){.line = (uint32_t)line}, "%s", message);
}

static bool fail_here(struct parse *parse, const char *message)
{
    return fail_at(parse, parse->event.start_mark.line + 1, message);
}

static struct bytes line_of(struct bytes text, size_t number)
{
    const char *at = text.data, *end = text.data + text.size;
    for (;;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        if (number-- == 0 || newline == NULL)
            return (struct bytes){at, (size_t)((newline != NULL ? newline : end) - at)};
        at = newline + 1;
    }
}

/* libyaml names the token that it missed. These name what people did. */
static const char *likely_slip(struct bytes line)
{
    static const char *const slips[][2] = {
        {"\xc2\xa0", "; there is a no-break space, which must be a plain one"},
        {"\xe2\x80\x9c", "; there are curly quotes, which must be straight"},
        {"\xef\xbc\x9a", "; there is a full-width colon, which must be a plain one"},
        {"```", "; take away the Markdown fence"},
        {"\t", "; there is a tab, and YAML indents with spaces"},
        {"${", "; inside { } or [ ], a value with ${...} needs quotes"},
        {": *", "; a value that begins with * needs quotes"},
        {": @", "; a value that begins with @ needs quotes"},
        {"\\", "; inside double quotes, a backslash must be doubled"},
    };
    for (size_t i = 0; i < COUNT_OF(slips); i++) {
        if (memmem(line.data, line.size, slips[i][0], strlen(slips[i][0])) != NULL)
            return slips[i][1];
    }
    return "";
}

static bool fail_syntax(struct parse *parse)
{
    const yaml_parser_t *parser = &parse->parser;
    struct arena *arena = parse->reader->arena;
    const char *problem = parser->problem != NULL ? parser->problem : "it cannot be read";
    if (parser->error == YAML_READER_ERROR) {
        size_t line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < parse->yaml.size; i++)
            line += parse->yaml.data[i] == '\n';
        return fail_at(parse, line, arena_printf(arena, "this is not UTF-8 text (%s); save it as UTF-8", problem));
    }
    size_t line = parser->problem_mark.line;
    const char *slip = likely_slip(line_of(parse->yaml, line)), *context = "";
    if (parser->context != NULL) {
        context = arena_printf(arena, " %s from line %zu", parser->context, parser->context_mark.line + 1);
        if (*slip == '\0')
            slip = likely_slip(line_of(parse->yaml, parser->context_mark.line));
    }
    /* A line whose colon has no plain space after it is text, and the fault shows only on the next. */
    struct bytes before = line_of(parse->yaml, line > 0 ? line - 1 : 0);
    if (*slip == '\0' && memmem(before.data, before.size, ":\xc2\xa0", 3) != NULL)
        slip = "; the line before has a no-break space, which must be a plain one";
    if (*slip == '\0')
        slip = "; check the indentation, the brackets and quotes, and that a space follows each colon";
    return fail_at(parse, line + 1, arena_printf(arena, "this is not valid YAML: %s%s%s", problem, context, slip));
}

static bool advance(struct parse *parse)
{
    yaml_event_delete(&parse->event);
    return !parse->reader->failed && (yaml_parser_parse(&parse->parser, &parse->event) || fail_syntax(parse));
}

/* NULL past any of the bounds. */
static struct node *node_new(struct parse *parse, size_t depth, size_t text_size)
{
    struct reader *reader = parse->reader;
    reader->text_bytes += text_size;
    if (depth > DOCUMENT_DEPTH_MAX)
        fail_here(parse, "this is nested more than 32 levels deep");
    if (++reader->nodes > DOCUMENT_NODES_MAX || reader->text_bytes > DOCUMENT_TEXT_MAX)
        fail_here(parse, "the file is too large with its aliases expanded: the bounds are 500,000 values and 32 MiB");
    return reader->failed ? NULL : arena_alloc(reader->arena, 1, sizeof(struct node));
}

static struct node *node_copy(struct parse *parse, const struct node *from, size_t depth)
{
    struct node *node = node_new(parse, depth, bytes_of(from->text).size + bytes_of(from->key).size);
    if (node == NULL)
        return NULL;
    *node = *from;
    if (from->items == NULL)
        return node;
    node->items = arena_alloc(parse->reader->arena, from->count + 1, sizeof *node->items);
    for (size_t i = 0; i < from->count; i++) {
        node->items[i] = node_copy(parse, from->items[i], depth + 1);
        if (node->items[i] == NULL)
            return NULL;
        node->items[i]->parent = node;
    }
    return node;
}

static struct node *parse_alias(struct parse *parse, size_t depth)
{
    for (size_t i = parse->anchor_count; i-- > 0;) {
        if (strcmp(parse->anchors[i].name, (const char *)parse->event.data.alias.anchor) == 0)
            return node_copy(parse, parse->anchors[i].node, depth);
    }
    fail_here(parse, "this alias has no anchor (&name) that ends before it; a value that begins with * needs quotes");
    return NULL;
}

static void parse_scalar(struct parse *parse, struct node *node)
{
    const yaml_event_t *event = &parse->event;
    struct bytes value = {(const char *)event->data.scalar.value, event->data.scalar.length};
    const char *text = arena_text(parse->reader->arena, value), *tag = (const char *)event->data.scalar.tag;
    if (strlen(text) != value.size)
        fail_here(parse, "a value cannot hold a NUL character");
    node->quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || bytes_is(bytes_of(tag), STANDARD_TAG "str");
    if (!node->quoted && *text == '\0') {
        node->kind = NODE_BLANK;
        return;
    }
    node->kind = !node->quoted && (strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0) ? NODE_NULL : NODE_TEXT;
    node->written = text;
    node->text = node->kind == NODE_TEXT ? text : NULL;
}

static void entries_add(struct entries *entries, struct node *node, bool merged)
{
    entries->all = xgrow(entries->all, entries->count, &entries->capacity, sizeof *entries->all);
    entries->all[entries->count] = (struct entry){node, entries->count, merged};
    entries->count++;
}

static void entries_merge(struct parse *parse, struct entries *entries, const struct node *from, bool in_list)
{
    if (from->kind != NODE_MAP && (from->kind != NODE_LIST || in_list))
        fail_at(parse, from->line, "'<<' takes a map, or a list of maps, as in `<<: *name`");
    NODE_EACH (item, from) {
        if (from->kind == NODE_MAP)
            entries_add(entries, item, true);
        else
            entries_merge(parse, entries, item, true);
    }
}

static int by_place(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (a->place > b->place) - (a->place < b->place);
}

/* Of those with one key, the winner sorts first: one that is written out, else the first that was merged. */
static int by_key(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = strcmp(a->node->key, b->node->key);
    return order != 0 ? order : a->merged != b->merged ? a->merged - b->merged : by_place(a, b);
}

static void entries_drop_overridden(struct parse *parse, struct entries *entries)
{
    if (entries->count == 0)
        return;
    qsort(entries->all, entries->count, sizeof *entries->all, by_key);
    size_t kept = 1;
    for (size_t i = 1; i < entries->count; i++) {
        const struct node *winner = entries->all[kept - 1].node, *node = entries->all[i].node;
        if (strcmp(winner->key, node->key) != 0)
            entries->all[kept++] = entries->all[i];
        else if (!entries->all[i].merged)
            reader_fail(parse->reader, &(struct node){.line = node->line},
                        "duplicate key '%.100s': it is also on line %u; keep one of them", node->key, winner->line);
    }
    entries->count = kept;
    qsort(entries->all, entries->count, sizeof *entries->all, by_place);
}

static struct node *parse_node(struct parse *parse, size_t depth);

static void parse_entry(struct parse *parse, struct entries *entries, size_t depth)
{
    const struct node *key = parse_node(parse, depth);
    if (key != NULL && key->written == NULL)
        fail_at(parse, key->line, "a key must be text; a value that begins with { or [ needs quotes");
    struct node *value = advance(parse) ? parse_node(parse, depth) : NULL;
    if (key == NULL || key->written == NULL || value == NULL)
        return;
    value->key = key->written;
    value->line = key->line;
    if (!key->quoted && strcmp(key->written, "<<") == 0)
        entries_merge(parse, entries, value, false);
    else
        entries_add(entries, value, false);
}

static void parse_items(struct parse *parse, struct node *node, size_t depth)
{
    struct entries entries = {0};
    while (advance(parse) && parse->event.type != YAML_MAPPING_END_EVENT &&
           parse->event.type != YAML_SEQUENCE_END_EVENT) {
        if (node->kind == NODE_MAP) {
            parse_entry(parse, &entries, depth + 1);
            continue;
        }
        struct node *item = parse_node(parse, depth + 1);
        if (item != NULL) {
            item->key = NULL;
            entries_add(&entries, item, false);
        }
    }
    if (node->kind == NODE_MAP)
        entries_drop_overridden(parse, &entries);
    node->count = entries.count;
    node->items = arena_alloc(parse->reader->arena, entries.count + 1, sizeof *node->items);
    for (size_t i = 0; i < entries.count; i++) {
        node->items[i] = entries.all[i].node;
        node->items[i]->parent = node;
    }
    free(entries.all);
}

/* Reads the node that begins with the current event, up to its last. */
static struct node *parse_node(struct parse *parse, size_t depth)
{
    const yaml_event_t *event = &parse->event;
    if (event->type == YAML_ALIAS_EVENT)
        return parse_alias(parse, depth);
    struct node *node = node_new(parse, depth, 0);
    if (node == NULL)
        return NULL;
    node->line = (uint32_t)event->start_mark.line + 1;

    /* The three kinds of event all begin with these two fields. */
    const char *anchor = arena_text(parse->reader->arena, bytes_of((const char *)event->data.scalar.anchor));
    const char *tag = (const char *)event->data.scalar.tag;
    if (tag != NULL && (strncmp(tag, STANDARD_TAG, strlen(STANDARD_TAG)) != 0 || strstr(tag, ":binary") != NULL))
        fail_here(parse, "tags are not supported; a value that begins with ! needs quotes");

    if (event->type == YAML_SCALAR_EVENT) {
        parse_scalar(parse, node);
    } else {
        node->kind = event->type == YAML_MAPPING_START_EVENT ? NODE_MAP : NODE_LIST;
        parse_items(parse, node, depth);
    }
    if (anchor != NULL && parse->anchor_count == ANCHORS_MAX) {
        fail_here(parse, "there are more than 1000 anchors");
    } else if (anchor != NULL) {
        parse->anchors[parse->anchor_count].name = anchor;
        parse->anchors[parse->anchor_count++].node = node;
    }
    return parse->reader->failed ? NULL : node;
}

struct node *document_parse(struct reader *reader, struct bytes yaml)
{
    struct parse *parse = xcalloc(1, sizeof *parse);
    parse->reader = reader;
    parse->yaml = yaml;
    if (!yaml_parser_initialize(&parse->parser))
        abort();
    yaml_parser_set_input_string(&parse->parser, (const unsigned char *)yaml.data, yaml.size);

    struct node *root = NULL;
    while (advance(parse) && parse->event.type != YAML_STREAM_END_EVENT) {
        if (parse->event.type != YAML_DOCUMENT_START_EVENT || !advance(parse))
            continue;
        struct node *node = parse_node(parse, 0);
        if (node == NULL || node->kind == NODE_BLANK)
            continue;
        if (root != NULL)
            fail_at(parse, node->line, "a second document begins here, after `---`; the file must hold one");
        root = node;
    }
    if (root == NULL)
        fail_at(parse, 1, "the configuration is empty; `penstock init` writes a starter");
    yaml_event_delete(&parse->event);
    yaml_parser_delete(&parse->parser);
    free(parse);
    return reader->failed ? NULL : root;
}
