/* What a configuration would change in the fleet, and which jobs it would leave with nobody to run them. */
#include <inttypes.h>

#include "base/clock.h"
#include "kafka/manifest.h"
#include "kafka/offsets.h"
#include "kafka/shapes.h"
#include "model/steps.h"
#include "ops/deploy/differences.h"
#include "ops/entries/search.h"
#include "ops/index/open_set.h"
#include "ops/jobs/unfinished.h"
#include "ops/status/fleet_status.h"

struct census {
    struct ops *ops;
    struct stranded *removed;
    size_t count;
    struct envelope_space space;
};

static void note_removed(struct census *census, const char *name)
{
    if (*name == '\0' || policy_type(&census->ops->config->policy, bytes_of(name)) != NULL)
        return;
    for (size_t i = 0; i < census->count; i++)
        if (strcmp(census->removed[i].type, name) == 0)
            return;
    RESULTS_APPEND(census->ops->results, census->removed, census->count)->type =
        arena_text(census->ops->results, bytes_of(name));
}

/* `field` is the offset of a count in struct stranded. */
static void count_job(struct census *census, const struct envelope *envelope, size_t field)
{
    for (struct stranded *row = census->removed; row < census->removed + census->count; row++)
        if (bytes_is(envelope->type, row->type) || steps_lead_to(envelope->steps, envelope->type, bytes_of(row->type)))
            ++*(int64_t *)((char *)row + field);
}

/* ---- The wait, ready and parked topics ---- */

static bool count_waiting(void *user, int32_t partition, const struct checkpoint *checkpoint,
                          const struct message *record)
{
    (void)partition;
    struct census *census = user;
    struct envelope envelope;
    struct message job;
    if (envelope_read(record, &envelope, &job, &census->space) == NULL &&
        !checkpoint_has_finished(checkpoint, envelope.type, envelope.tenant, record->offset))
        count_job(census, &envelope, offsetof(struct stranded, waiting));
    return true;
}

static bool runs_from(const struct policy *policy, struct bytes topic)
{
    for (const struct type_policy *type = policy->types; type < policy->types + policy->type_count; type++)
        if (type_runs(type) && type_reads(type, topic))
            return true;
    return false;
}

/* Only the owner of a line's home visits it, so a line whose topic is no longer read goes to `homeless`. */
static enum penstock_status count_parked(struct census *census, struct buf *homeless, struct penstock_error *error)
{
    const struct policy *policy = &census->ops->config->policy;
    struct lines lines;
    lines_init(&lines);
    enum penstock_status status = parked_scan(census->ops, 0, &lines, NULL, NULL, error);
    LIST_EACH (link, &lines.all) {
        const struct line *line = CONTAINER_OF(link, struct line, link);
        for (struct stranded *row = census->removed; row < census->removed + census->count; row++)
            row->waiting += bytes_is(line->type, row->type) ? line->count - line->blocks : 0;
        if (homeless->size == 0 && !bytes_is(line->topic, policy->topics[TOPIC_READY]) &&
            !runs_from(policy, line->topic))
            buf_printf(homeless, "%.*s (its parked jobs)", BYTES_ARG(line->topic));
    }
    lines_free(&lines);
    return status;
}

/* ---- Dead letters and review items ---- */

static bool count_entry(const struct entry *entry, void *user)
{
    count_job(user, &entry->envelope,
              entry->place.queue == TOPIC_DEAD ? offsetof(struct stranded, dead) : offsetof(struct stranded, review));
    return true;
}

static enum penstock_status count_entries(struct census *census, struct penstock_error *error)
{
    enum penstock_status status = open_set_read(census->ops, WITH_ALL_NEWS, error);
    struct ops_filter filter = {0};
    for (filter.queue = TOPIC_DEAD; filter.queue <= TOPIC_REVIEW && status == PENSTOCK_OK; filter.queue++)
        status = search_run(census->ops, (struct search){&filter, false, count_entry, census, 0}, error);
    return status;
}

/* ---- The whole ---- */

/* Short waits are spent in the workers' memory, while the record is still in the user's topic. Queued jobs may come
 * from the ready topic too, and so be counted already. */
static void count_in_memory(struct census *census, const struct fleet_status *fleet)
{
    for (struct stranded *row = census->removed; row < census->removed + census->count; row++) {
        int64_t held = 0;
        for (size_t i = 0; i < fleet->lane_count; i++) {
            if (!bytes_is(fleet->lanes[i].sum.job, row->type))
                continue;
            row->waiting += fleet->lanes[i].sum.begun;
            held += fleet->lanes[i].sum.jobs;
        }
        row->waiting = max64(row->waiting, held);
    }
}

static void complain(struct arena *arena, const struct census *census, struct deploy_report *out)
{
    struct buf text = {0};
    for (const struct stranded *row = census->removed; row < census->removed + census->count; row++) {
        if (row->waiting + row->dead + row->review == 0)
            continue;
        *RESULTS_APPEND(arena, out->stranded, out->stranded_count) = *row;
        buf_printf(&text, "%s%s (%" PRId64 " waiting, %" PRId64 " in review, %" PRId64 " dead)",
                   text.size > 0 ? "; " : "", row->type, row->waiting, row->review, row->dead);
    }
    if (text.size > 0)
        out->complaint = arena_printf(arena,
                                      "this configuration lacks job types or steps that jobs still need, which would "
                                      "end dead as `unmatched`. Keep them until those have ended: %s",
                                      text.data);
    buf_free(&text);
}

/* Adds to `text` each partition that `theirs` reads, this configuration does not, and has records past its commit. */
static enum penstock_status find_left_records(struct ops *ops, const struct state *state, const struct policy *theirs,
                                              struct buf *text, struct penstock_error *error)
{
    struct place *places = NULL;
    size_t count = 0, capacity = 0;
    for (const struct state_entry *mark = NULL; (mark = state_next(state, MARK_PREFIX, mark)) != NULL;) {
        int32_t partition;
        struct bytes topic = manifest_marked_topic(mark, &partition);
        if (partition < 0 || !runs_from(theirs, topic) || runs_from(&ops->config->policy, topic))
            continue;
        places = xgrow(places, count, &capacity, sizeof *places);
        places[count++] = (struct place){arena_text(ops->results, topic), partition, .offset = -1};
    }
    if (count == 0)
        return PENSTOCK_OK;
    enum penstock_status status = offsets_reachable_bounds(ops->kafka, places, count, error);
    if (status == PENSTOCK_OK)
        status = offsets_committed(ops->kafka, ops->config->policy.name, places, count, error);
    for (const struct place *place = places; place < places + count && status == PENSTOCK_OK; place++) {
        int64_t left = place->end - max64(place->offset, place->start);
        if (place->trouble == NULL && left > 0)
            buf_printf(text, "%s%s partition %d (%" PRId64 ")", text->size > 0 ? "; " : "", place->topic,
                       place->partition, left);
    }
    places_free(places, count);
    return status;
}

/* The fleet is its live shapes or, while it is stopped, the last one. */
static void compare_shapes(struct census *census, const struct shapes *shapes, struct deploy_report *out)
{
    for (size_t i = 0; i < shapes->count && (i == 0 || shape_is_live(&shapes->items[i])); i++) {
        const struct policy *theirs = &shapes->items[i].policy;
        differences_add(census->ops->results, &out->changes, &shapes->items[i], &census->ops->config->policy);
        for (size_t j = 0; j < theirs->type_count; j++)
            if (type_runs(&theirs->types[j]))
                note_removed(census, theirs->types[j].name);
    }
}

/* A shape does not say how its types are ordered, but what is parked does. */
static void note_lost_order(struct ops *ops, const struct fleet_status *fleet, struct deploy_report *out)
{
    for (const struct type_status *each = fleet->types; each < fleet->types + fleet->type_count; each++) {
        const struct type_policy *type = policy_type(&ops->config->policy, bytes_of(each->name));
        if (type != NULL && each->parked > 0 && !type->order.parks && !type->pending)
            sentences_add(ops->results, &out->changes,
                          "lets new jobs of %s overtake its %" PRId64 " parked ones, since `order` is no longer a map",
                          type->title, each->parked);
    }
}

enum penstock_status ops_check_deploy(struct ops *ops, bool deployed, struct deploy_report *out,
                                      struct penstock_error *error)
{
    const struct policy *policy = &ops->config->policy;
    struct census census = {.ops = ops};
    *out = (struct deploy_report){0};
    struct state *state = state_new(policy->topics[TOPIC_STATE]);
    enum penstock_status status = state_refresh(state, ops->kafka, error);
    struct shapes *shapes = shapes_read(state, deployed ? shape_digest(policy) : 0, clock_wall_ms());
    compare_shapes(&census, shapes, out);
    struct buf left = {0};
    for (size_t i = 0; i < shapes->count && (i == 0 || shape_is_live(&shapes->items[i])); i++)
        if (status == PENSTOCK_OK && left.size == 0)
            status = find_left_records(ops, state, &shapes->items[i].policy, &left, error);
    bool may_strand_parked = state_has_parked_topic(state) && out->changes.count > 0;
    shapes_free(shapes);
    state_free(state);

    /* Workers of the first release record no shape, but their reports name their types. */
    struct fleet_status fleet;
    fleet_status_read(ops, &fleet, NULL);
    for (size_t i = 0; i < fleet.type_count; i++)
        note_removed(&census, fleet.types[i].name);
    for (enum own_topic which = TOPIC_READY; which <= TOPIC_WAIT && census.count > 0 && status == PENSTOCK_OK; which++)
        status = unfinished_scan(ops, ops_topic(ops, which),
                                 &(struct unfinished){count_waiting, &census, .until_mono = NEVER}, error);
    if (may_strand_parked && status == PENSTOCK_OK)
        status = count_parked(&census, &left, error);
    count_in_memory(&census, &fleet);
    note_lost_order(ops, &fleet, out);
    if (census.count > 0 && status == PENSTOCK_OK)
        status = count_entries(&census, error);
    complain(ops->results, &census, out);
    if (left.size > 0 && out->complaint == NULL)
        out->complaint = arena_printf(ops->results,
                                      "this configuration no longer reads topics that have unfinished "
                                      "records. Keep them until those have ended: %s",
                                      left.data);
    buf_free(&left);
    envelope_space_free(&census.space);
    return status;
}
