#include "runtime/state_watch.h"

#include "base/clock.h"
#include "base/digest.h"
#include "base/log.h"
#include "kafka/generation.h"
#include "kafka/limit_table.h"
#include "kafka/shapes.h"
#include "model/fact.h"
#include "runtime/recall_record.h"

#define GAP_MS 5000
#define LENIENT_MS 10000
#define RENEWAL_WAIT_MS 1500 /* For the last one to be read back. */

static void tell_pauses(struct state_watch *watch)
{
    static const enum pause_kind kinds[] = {[STATE_PAUSE_ALL] = PAUSE_ALL,
                                            [STATE_PAUSE_TENANT] = PAUSE_TENANT,
                                            [STATE_PAUSE_JOB] = PAUSE_TYPE,
                                            [STATE_PAUSE_DEPENDENCY] = PAUSE_DEPENDENCY};
    const struct state *state = watch->manifest->state;
    uint64_t digest = state_pauses_digest(state);
    if ((digest ^ state_trusted_epoch(state)) == watch->told_pauses)
        return;
    watch->told_pauses = digest ^ state_trusted_epoch(state);
    size_t count = 0;
    struct state_pause *all = state_pauses(state, &count);
    struct news *news = background_begin_news(watch->background);
    news_free_pauses(news);
    news->pauses = xcalloc(count + 1, sizeof *news->pauses);
    for (size_t i = 0; i < count; i++) {
        if (all[i].kind != STATE_PAUSE_SCHEDULE)
            news->pauses[news->pause_count++] = (struct pause){kinds[all[i].kind], bytes_copy(all[i].name)};
    }
    news->pauses_digest = digest;
    news->trusted_epoch = state_trusted_epoch(state);
    background_end_news(watch->background);
    free(all);
}

static void tell_limits(struct state_watch *watch)
{
    int64_t log = limit_table_log(watch->limits), version = limit_table_version(watch->limits);
    if (log == watch->told_log && version == watch->told_limits)
        return;
    if (log != watch->told_log)
        log_printf(watch->manifest->log, PENSTOCK_ERROR,
                   "topic %s was made anew or cut short, so only the pauses and live limits that it has now hold",
                   watch->manifest->config->policy.topics[TOPIC_STATE]);
    watch->told_log = log;
    struct news *news = background_begin_news(watch->background);
    news->limits_changed = true;
    news->limits_version = watch->told_limits = version;
    background_end_news(watch->background);
}

static void tell_recall(struct state_watch *watch)
{
    struct recall recall = recall_record_read(watch->manifest->state);
    if (memcmp(&recall, &watch->told_recall, sizeof recall) == 0)
        return;
    background_begin_news(watch->background)->recall = watch->told_recall = recall;
    background_end_news(watch->background);
}

static void tell_cancellations(struct state_watch *watch)
{
    const struct state *state = watch->manifest->state;
    const char *prefix = fact_prefix(FACT_CANCEL);
    uint64_t digest = 0;
    size_t count = 0;
    for (const struct state_entry *entry = NULL; (entry = state_next(state, prefix, entry)) != NULL; count++)
        digest += random_next(&(uint64_t){(uint64_t)entry->offset});
    if (digest == watch->told_cancellations)
        return;
    watch->told_cancellations = digest;

    struct cancellation_news all = {xcalloc(count + 1, sizeof *all.keys), 0};
    struct fact fact;
    for (const struct state_entry *entry = NULL; (entry = state_next(state, prefix, entry)) != NULL;)
        if (fact_read_key(entry->key, &fact))
            memcpy(all.keys[all.count++], fact.key, sizeof fact.key);
    struct news *news = background_begin_news(watch->background);
    free(news->cancellations.keys);
    news->cancellations = all;
    background_end_news(watch->background);
}

static void tell_parked_topic(struct state_watch *watch)
{
    if (watch->told_parked_topic || !state_has_parked_topic(watch->manifest->state))
        return;
    background_begin_news(watch->background)->has_parked_topic = watch->told_parked_topic = true;
    background_end_news(watch->background);
}

static enum penstock_status tell_shapes(struct state_watch *watch, struct penstock_error *error)
{
    const struct manifest *manifest = watch->manifest;
    uint64_t summary = shapes_summary(manifest->state, watch->own_shape, watch->as_of_wall);
    if (summary == watch->told_shapes)
        return PENSTOCK_OK;
    int32_t partitions = 0;
    enum penstock_status status =
        kafka_partitions(manifest->kafka, manifest->config->policy.topics[TOPIC_READY], &partitions, error);
    if (status != PENSTOCK_OK)
        return status;
    watch->told_shapes = summary;
    struct shapes *shapes = shapes_read(manifest->state, watch->own_shape, watch->as_of_wall);
    shapes->ready_partitions = partitions > 0 ? partitions : 1;
    watch->has_company = shapes->count > 0 && shape_is_live(&shapes->items[0]);
    struct news *news = background_begin_news(watch->background);
    shapes_free(news->shapes);
    news->shapes = shapes;
    background_end_news(watch->background);
    return PENSTOCK_OK;
}

/* The loop sends it, since it has a producer open anyway. */
static void renew(struct state_watch *watch, bool reads_ready)
{
    struct buf key = {0}, value = {0};
    const struct shape_standing own = {watch->own_shape, reads_ready, watch->has_company};
    if (clock_now_ms() - watch->renewed_mono < RENEWAL_WAIT_MS ||
        !shape_renewal(watch->manifest->state, own, clock_wall_ms(), &key, &value))
        return;
    watch->renewed_mono = clock_now_ms();
    struct news *news = background_begin_news(watch->background);
    bytes_free(&news->renewal.key);
    bytes_free(&news->renewal.value);
    news->renewal = (struct message){.key = buf_bytes(&key), .value = buf_bytes(&value)};
    background_end_news(watch->background);
}

enum penstock_status state_watch_refresh(struct state_watch *watch, const struct errands *errands,
                                         struct penstock_error *error)
{
    const struct manifest *manifest = watch->manifest;
    int64_t began_mono = clock_now_ms(), began_wall = clock_wall_ms();
    enum penstock_status status = state_refresh(manifest->state, manifest->kafka, error);
    /* A worker that slept through `reshard` is fenced off in Redis too, but only until that loses its data. */
    if (status == PENSTOCK_OK && generation_number(manifest->state) != watch->generation) {
        watch->generation = generation_number(manifest->state);
        status = generation_agree_shards(manifest->config, manifest->state, error);
    }
    if (status == PENSTOCK_OK && errands->epoch != 0 && state_trusted_epoch(manifest->state) == 0) {
        status = state_put_first_epoch(manifest->state, manifest->kafka, manifest->writer, errands->epoch, error);
        if (status == PENSTOCK_OK)
            status = state_refresh(manifest->state, manifest->kafka, error);
    }
    if (status != PENSTOCK_OK)
        return status;
    if (watch->refreshed_mono != 0 && began_mono - watch->refreshed_mono > GAP_MS)
        watch->lenient_until_mono = began_mono + LENIENT_MS;
    watch->refreshed_mono = began_mono;
    if (began_mono >= watch->lenient_until_mono)
        watch->as_of_wall = began_wall;
    tell_pauses(watch);
    tell_limits(watch);
    tell_recall(watch);
    tell_cancellations(watch);
    tell_parked_topic(watch);
    status = tell_shapes(watch, error);
    if (status == PENSTOCK_OK)
        background_confirm_shapes(watch->background, began_mono);
    renew(watch, errands->reads_ready);
    return status;
}

enum penstock_status state_watch_begin(struct state_watch *watch, int64_t *start_mono, struct penstock_error *error)
{
    const struct manifest *manifest = watch->manifest;
    bool is_news = false;
    watch->own_shape = shape_digest(&manifest->config->policy);
    enum penstock_status status =
        shape_announce(manifest->state, manifest->kafka, &manifest->config->policy, &is_news, error);
    int64_t announced_mono = clock_now_ms();
    if (status == PENSTOCK_OK && policy_parks(&manifest->config->policy) != NULL &&
        !state_has_parked_topic(manifest->state))
        status = state_put_parked_topic(manifest->state, manifest->kafka, error);
    if (status == PENSTOCK_OK)
        status = state_watch_refresh(watch, &(struct errands){0}, error);
    if (is_news && (watch->has_company || status != PENSTOCK_OK))
        *start_mono = announced_mono + SHAPES_STALE_MS;
    return status;
}
