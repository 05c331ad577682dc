#include "ops/mask.h"

#include <stdlib.h>
#include <strings.h>

#include "base/json_scan.h"
#include "base/text.h"

#define FOLDED_MAX 200

struct level {
    size_t path_size; /* Of the container's own path. */
    int64_t index;    /* Of the current element, or -1 in an object. */
};

struct walk {
    struct bytes json;
    struct buf path, name;
    struct level *levels;
    size_t depth, capacity;
};

static bool is_one_of(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static size_t skip_space(struct bytes json, size_t at)
{
    while (at < json.size && is_one_of(json.data[at], " \t\r\n"))
        at++;
    return at;
}

static size_t skip_string(struct bytes json, size_t at)
{
    for (at++; at < json.size; at += json.data[at] == '\\' ? 2 : 1)
        if (json.data[at] == '"')
            return at + 1;
    return json.size;
}

/* To the comma or bracket that ends the value. */
static size_t skip_value(struct bytes json, size_t at)
{
    for (size_t depth = 0; at < json.size;) {
        char c = json.data[at];
        if (depth == 0 && is_one_of(c, ",]}"))
            break;
        if (is_one_of(c, "[{"))
            depth++;
        else if (is_one_of(c, "]}"))
            depth--;
        at = c == '"' ? skip_string(json, at) : at + 1;
    }
    return at;
}

static void leave_member(struct walk *walk)
{
    walk->path.size = walk->depth > 0 ? walk->levels[walk->depth - 1].path_size : 0;
    buf_add_char(&walk->path, '/');
}

static void enter_member(struct walk *walk, struct bytes quoted)
{
    buf_clear(&walk->name);
    if (json_scan_field(quoted, "", &walk->name) != NULL)
        buf_add_bytes(&walk->name, quoted);
    leave_member(walk);
    for (size_t i = 0; i < walk->name.size; i++) {
        char c = walk->name.data[i];
        if (c == '~' || c == '/')
            buf_add_text(&walk->path, c == '~' ? "~0" : "~1");
        else
            buf_add_char(&walk->path, c);
    }
}

static void enter_element(struct walk *walk)
{
    leave_member(walk);
    buf_add_int(&walk->path, walk->levels[walk->depth - 1].index++);
}

/* Passes one token. True if a value begins after it, whose path is then walk->path. */
static bool step(struct walk *walk, size_t *at)
{
    size_t start = (*at)++;
    char c = walk->json.data[start];
    if (c == '"') {
        size_t end = skip_string(walk->json, start);
        *at = skip_space(walk->json, end);
        if (*at == walk->json.size || walk->json.data[*at] != ':')
            return false;
        (*at)++;
        enter_member(walk, (struct bytes){walk->json.data + start, end - start});
        return true;
    }
    if (c == '{' || c == '[') {
        walk->levels = xgrow(walk->levels, walk->depth, &walk->capacity, sizeof *walk->levels);
        walk->levels[walk->depth++] = (struct level){walk->path.size, c == '[' ? 0 : -1};
    } else if ((c == '}' || c == ']') && walk->depth > 0) {
        walk->depth--;
    }
    if ((c != '[' && c != ',') || walk->depth == 0 || walk->levels[walk->depth - 1].index < 0)
        return false;
    enter_element(walk);
    return true;
}

static bool is_masked(const struct walk *walk, const char *const *fields, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t size = strlen(fields[i]);
        if (size <= walk->path.size && memcmp(walk->path.data + walk->path.size - size, fields[i], size) == 0)
            return true;
    }
    return false;
}

bool mask_json(struct buf *out, struct bytes json, const char *const *fields, size_t count)
{
    struct walk walk = {.json = json};
    size_t copied = 0;
    /* A Schema Registry prefix can hold a quote, which would turn every string inside out. */
    size_t at = json.size > 5 && json.data[0] == '\0' ? 5 : 0;
    while (count > 0 && at < json.size) {
        if (!step(&walk, &at) || !is_masked(&walk, fields, count))
            continue;
        size_t start = skip_space(json, at);
        at = skip_value(json, start);
        if (at == start)
            continue;
        buf_add(out, json.data + copied, start - copied);
        buf_add_text(out, "\"" MASK "\"");
        copied = at;
    }
    buf_add(out, json.size > 0 ? json.data + copied : "", json.size - copied);
    buf_free(&walk.path);
    buf_free(&walk.name);
    free(walk.levels);
    return copied > 0;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word(char c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '-';
}

/* "HTTP 402" and "HTTP 503" are different troubles. */
static bool is_status(struct bytes error, size_t start, size_t end)
{
    static const char *const leads[] = {"http ", "status ", "answered ", "signal ", "exit "};
    for (size_t i = 0; i < COUNT_OF(leads) && end - start <= 3; i++) {
        size_t size = strlen(leads[i]);
        if (start >= size && strncasecmp(error.data + start - size, leads[i], size) == 0)
            return true;
    }
    return false;
}

void mask_particulars(struct buf *out, struct bytes error)
{
    size_t first = out->size;
    for (size_t at = 0; at < error.size && out->size - first <= FOLDED_MAX;) {
        size_t start = at;
        bool digits = false;
        /* A point or colon before a digit goes on with the word: 1.5, 10.0.0.7:80, 12:30:05. */
        while (at < error.size && (is_word(error.data[at]) || (digits && is_one_of(error.data[at], ".:") &&
                                                               at + 1 < error.size && is_digit(error.data[at + 1]))))
            digits |= is_digit(error.data[at++]);
        if (at == start)
            at++;
        if (digits && !is_status(error, start, at))
            buf_add_char(out, '#');
        else
            buf_add(out, error.data + start, at - start);
    }
    if (out->size - first > FOLDED_MAX) {
        out->size = first + text_cut((struct bytes){out->data + first, out->size - first}, FOLDED_MAX).size;
        buf_add_text(out, "...");
    }
}
