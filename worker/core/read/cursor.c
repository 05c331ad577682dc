#include "core/read/cursor.h"

#include <stdlib.h>

#include "core/dispatch/lane.h"
#include "core/read/commit.h"

static size_t find(const struct partition *partition, enum scope_kind kind, uint64_t digest)
{
    for (size_t i = 1; i < partition->cursor_count; i++)
        if (partition->cursors[i]->scope.kind == kind && partition->cursors[i]->scope.digest == digest)
            return i;
    return 0;
}

size_t cursor_index(const struct partition *partition, const struct lane *lane)
{
    size_t own = find(partition, SCOPE_LANE, lane->digest);
    return own != 0 ? own : find(partition, SCOPE_TYPE, lane->type->digest);
}

struct cursor *cursor_of_type(const struct partition *partition, const struct job_type *type)
{
    return partition->cursors[find(partition, SCOPE_TYPE, type->digest)];
}

void cursors_changed(struct core *core, struct partition *partition)
{
    partitions_steer_soon(core->partitions);
    if (partition->cursor_count <= 1 && partition->bookmarks.count == 0)
        list_remove(&partition->steered);
    else if (!list_linked(&partition->steered))
        list_append(&core->partitions->steered, &partition->steered);
}

struct cursor *cursor_add(struct core *core, struct partition *partition, struct scope scope)
{
    struct cursor *cursor = xmalloc(sizeof *cursor);
    *cursor = (struct cursor){.scope = scope, .pace.measured_mono = core->now.mono};
    partition->cursors[partition->cursor_count++] = cursor;
    core->partitions->cursor_count++;
    cursors_changed(core, partition);
    return cursor;
}

void cursor_bind(struct core *core, struct cursor *cursor, struct lane *lane)
{
    if (cursor->scope.kind == SCOPE_MAIN || cursor->type != NULL)
        return;
    cursor->type = lane->type;
    if (cursor->scope.kind == SCOPE_TYPE)
        return;
    cursor->lane = lane;
    tenant_retain(core->tenants, lane->tenant);
    if (lane->cursors++ > 0)
        return;
    lane->type->lanes_behind++;
    lane_join_crowd(lane);
}

void cursor_unbind(struct core *core, struct cursor *cursor)
{
    ranges_free(&cursor->todo);
    if (cursor->lane == NULL)
        return;
    if (--cursor->lane->cursors == 0)
        cursor->type->lanes_behind--;
    tenant_release(core->tenants, cursor->lane->tenant);
}

struct cursor *cursor_split(struct core *core, struct partition *partition, struct lane *lane, enum scope_kind kind)
{
    struct cursor *parent = cursor_of(partition, lane);
    if (parent->scope.kind >= kind)
        return parent;
    if (partition->cursor_count == CURSORS_ALLOWED)
        return NULL;
    struct scope scope = {kind, kind == SCOPE_LANE ? lane->digest : lane->type->digest};
    struct cursor *cursor = cursor_add(core, partition, scope);
    /* Until the next commit, the stored checkpoint judges its records by the parent's entry. */
    *cursor = *parent;
    cursor->scope = scope;
    cursor->type = NULL;
    cursor->jam.order = 0;
    cursor->todo = (struct ranges){0};
    ranges_add_all(&cursor->todo, &parent->todo, NEVER);
    cursor_bind(core, cursor, lane);
    commit_soon(core, partition);
    return cursor;
}

void cursor_remove(struct core *core, struct partition *partition, size_t index)
{
    struct cursor *cursor = partition->cursors[index];
    partition->cursors[index] = partition->cursors[--partition->cursor_count];
    core->partitions->cursor_count--;
    cursors_changed(core, partition);
    cursor_unbind(core, cursor);
    free(cursor);
}
