#include "handlers/llm/prompt.h"

#include "handlers/common/json_part.h"

#define JSON_PREFIX "json:"

/* `open` points at "{{". Returns what follows the placeholder, or NULL if it is none. *pointer is absent for body. */
static const char *read_place(const char *open, struct penstock_bytes *pointer)
{
    *pointer = (struct penstock_bytes){0};
    const char *close = strstr(open, "}}");
    if (close == NULL)
        return NULL;
    struct penstock_bytes name = view_trim((struct penstock_bytes){open + 2, (size_t)(close - open - 2)});
    if (view_is(name, "body"))
        return close + 2;
    if (strncmp(name.data, JSON_PREFIX "/", strlen(JSON_PREFIX "/")) != 0)
        return NULL;
    *pointer = (struct penstock_bytes){name.data + strlen(JSON_PREFIX), name.size - strlen(JSON_PREFIX)};
    return close + 2;
}

/* The last two of a run, so that a placeholder can follow a brace. */
static const char *find_open(const char *text)
{
    const char *open = strstr(text, "{{");
    return open != NULL ? open + strspn(open, "{") - 2 : NULL;
}

bool prompt_check(const char *key, const char *template, size_t *places, struct penstock_error *error)
{
    for (const char *open; (open = find_open(template)) != NULL; ++*places) {
        struct penstock_bytes pointer;
        template = read_place(open, &pointer);
        if (template == NULL)
            return refuse(error, "%s: a placeholder is {{body}} or {{json:/pointer}}, but one starts %.*s", key,
                          (int)strcspn(open, "}\n"), open);
    }
    return true;
}

bool prompt_fill(struct str *out, const char *template, struct penstock_bytes body, struct penstock_error *error)
{
    for (const char *open; (open = find_open(template)) != NULL;) {
        str_add(out, template, (size_t)(open - template));
        struct penstock_bytes pointer;
        template = must((void *)read_place(open, &pointer));
        if (pointer.data == NULL)
            str_add(out, body.data, body.size);
        else if (!json_part_add(out, body, pointer))
            return refuse(error, "the prompt needs %.*s, but the job's body is not JSON or has no such value",
                          (int)pointer.size, pointer.data);
    }
    str_add_text(out, template);
    return true;
}

int64_t prompt_estimate_tokens(struct penstock_bytes text)
{
    int64_t quarters = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < 0x80)
            quarters += 1;
        else if (byte >= 0xc0)
            quarters += 4;
    }
    return (quarters + 3) / 4;
}
