/* note.c: events for the log, kept until the caller takes them, which it does on every turn. */
#include <stdlib.h>

#include "core/state.h"

struct kept_note {
    struct list link;
    struct note note;
    char text[];
};

void note_add(struct core *core, struct note note)
{
    struct bytes *parts[] = {&note.type, &note.tenant, &note.id, &note.reason, &note.detail};
    size_t size = 0;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        size += parts[i]->size;
    struct kept_note *kept = xmalloc(sizeof *kept + size);
    char *at = kept->text;
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        parts[i]->data = parts[i]->size > 0 ? memcpy(at, parts[i]->data, parts[i]->size) : NULL;
        at += parts[i]->size;
    }
    kept->note = note;
    list_append(&core->notes, &kept->link);
}

void note_job(struct core *core, enum penstock_level level, const char *message, const struct job *job,
              const char *reason, struct bytes detail)
{
    note_add(core, (struct note){level, message, job->lane->type->name, job->lane->tenant->limit.name, job->id,
                                 bytes_of(reason), detail});
}

bool note_next(struct core *core, struct note *out)
{
    free(core->last_note);
    core->last_note = NULL;
    if (list_empty(&core->notes))
        return false;
    struct kept_note *kept = CONTAINER_OF(core->notes.next, struct kept_note, link);
    list_remove(&kept->link);
    core->last_note = kept;
    *out = kept->note;
    return true;
}
