#include "handlers/llm/pass.h"

#include <math.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "base/file.h"

#define FILE_MAX ((size_t)16 * 1024 * 1024)

bool pass_needed(const struct llm_options *options, size_t model)
{
    const struct llm_model *first = &options->models[0], *entry = &options->models[model];
    return strcmp(first->name, entry->name) != 0 || first->api != entry->api ||
           strcmp(first->extra != NULL ? first->extra : "", entry->extra != NULL ? entry->extra : "") != 0;
}

void pass_digest(const struct llm_options *options, size_t model, struct bytes cases, char digest[PASS_DIGEST_SIZE])
{
    const struct llm_model *entry = &options->models[model];
    char numbers[80];
    snprintf(numbers, sizeof numbers, "%d %lld %lld", (int)entry->api, (long long)options->max_tokens,
             llround(options->pass_mark * 1e6));
    const struct bytes parts[] = {bytes_of(numbers),
                                  bytes_of(entry->name),
                                  bytes_of(entry->extra),
                                  bytes_of(options->system),
                                  bytes_of(options->prompt),
                                  bytes_of(options->contract),
                                  cases};
    struct buf all = {0};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buf_add_int(&all, (int64_t)parts[i].size);
        buf_add_text(&all, ":");
        buf_add(&all, parts[i].data, parts[i].size);
    }
    unsigned char bytes[SHA256_DIGEST_LENGTH];
    or_abort(SHA256((const unsigned char *)all.data, all.size, bytes));
    buf_free(&all);
    put_hex(digest, bytes, sizeof bytes);
    digest[2 * sizeof bytes] = '\0';
}

struct bytes pass_find(struct bytes passes, const char *digest)
{
    while (passes.size > 0) {
        struct bytes line = bytes_take_until(&passes, '\n');
        if (line.size >= strlen(digest) && memcmp(line.data, digest, strlen(digest)) == 0)
            return line;
    }
    return (struct bytes){0};
}

bool pass_read_file(struct buf *out, const char *path, struct penstock_error *error)
{
    const char *cause = file_read(path, FILE_MAX, out);
    if (out->size > FILE_MAX)
        return error_refuse(error, "%s is larger than 16 MiB", path);
    return cause == NULL || error_refuse(error, "cannot read %s: %s", path, cause);
}

bool llm_admitted(const struct llm_options *options, size_t model, struct penstock_error *why_not)
{
    if (!pass_needed(options, model))
        return true;
    if (options->cases_file == NULL)
        return error_refuse(why_not, "it has no pass, and the handler has no `cases` for `penstock gate` to run");
    struct buf cases = {0}, passes = {0};
    bool admitted = pass_read_file(&cases, options->cases_file, why_not);
    if (admitted && !pass_read_file(&passes, options->pass_file, NULL))
        admitted = error_refuse(why_not, "it has no pass, since %s cannot be read; `penstock gate` writes that file",
                                options->pass_file);
    if (admitted) {
        char digest[PASS_DIGEST_SIZE];
        pass_digest(options, model, buf_bytes(&cases), digest);
        admitted =
            pass_find(buf_bytes(&passes), digest).data != NULL ||
            error_refuse(why_not,
                         "%s has no pass for it: it failed, or the model, prompt, contract or cases have changed "
                         "since; run `penstock gate`",
                         options->pass_file);
    }
    buf_free(&cases);
    buf_free(&passes);
    return admitted;
}
