/* A template on the first line, and a body after it. The prompt must never be longer than what was reserved for. */
#include "base/base.h"
#include "handlers/llm/prompt.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct penstock_bytes body = {(const char *)data, size}, line = view_take_until(&body, '\n');
    struct str template = {0}, prompt = {0};
    str_add(&template, line.data, line.size);
    struct penstock_error error;
    size_t places = 0;
    if (prompt_check("prompt", template.data, &places, &error) && prompt_fill(&prompt, template.data, body, &error))
        assert(prompt.size <= template.size + places * body.size);
    str_free(&template);
    str_free(&prompt);
    return 0;
}
