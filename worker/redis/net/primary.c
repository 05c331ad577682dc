#include "redis/net/primary.h"

#include <stdlib.h>

#include "base/text.h"
#include "redis/net/sentinel.h"
#include "redis/net/shard_tag.h"

#define BACKOFF_FIRST_MS 25
#define BACKOFF_MAX_MS 1000
#define STEADY_MS 5000 /* A connection that lasted this long starts the backoff anew. */
#define REDIRECTS_MAX 4

enum primary_state { PRIMARY_WAITING, PRIMARY_FINDING, PRIMARY_GREETING, PRIMARY_PROBING, PRIMARY_UP };

struct primary {
    struct primary_events events;
    struct connection_settings settings;
    struct handshake handshake;
    struct sentinel *sentinel;

    enum primary_state state;
    struct store_address address;
    struct connection *connection;
    uv_timer_t timer;
    uint64_t up_since_mono; /* By uv_now(). */
    uint64_t backoff_ms;
    size_t next_node, redirects;
    enum penstock_status status;
    struct penstock_error trouble;
};

const struct handshake *primary_handshake(const struct primary *primary)
{
    return primary->state == PRIMARY_UP ? &primary->handshake : NULL;
}

const struct store_address *primary_address(const struct primary *primary)
{
    return &primary->address;
}

enum penstock_status primary_trouble(const struct primary *primary, const char **sentence)
{
    *sentence = primary->trouble.message;
    return primary->status;
}

void primary_send(struct primary *primary, struct bytes commands, size_t command_count)
{
    assert(primary->state == PRIMARY_UP);
    connection_send(primary->connection, commands, command_count);
}

/* ---- Connecting ---- */

static void connect_to(struct primary *primary, const struct store_address *address)
{
    struct buf out = {0};
    size_t count = handshake_add_greeting(&primary->handshake, &out);
    uv_timer_stop(&primary->timer);
    connection_close(primary->connection);
    primary->state = PRIMARY_GREETING;
    primary->address = *address;
    primary->connection = connection_open(&primary->settings, address);
    connection_send(primary->connection, buf_bytes(&out), count);
    buf_free(&out);
}

static void try_again(uv_timer_t *timer)
{
    struct primary *primary = timer->data;
    if (primary->sentinel != NULL) {
        primary->state = PRIMARY_FINDING;
        sentinel_ask_next(primary->sentinel);
        return;
    }
    /* Any node of a cluster will say where the slot is. Outside one, there is only the URL. */
    size_t node = primary->next_node++ % (primary->handshake.node_count + 1);
    connect_to(primary, node == 0 ? &primary->handshake.url.address : &primary->handshake.nodes[node - 1]);
}

void primary_hurry(struct primary *primary)
{
    if (primary->state == PRIMARY_WAITING || primary->state == PRIMARY_FINDING)
        uv_timer_start(&primary->timer, try_again, 0, 0);
}

static void drop(struct primary *primary, enum penstock_status status, const char *cause)
{
    primary->status =
        error_set(&primary->trouble, status, "Redis at %s: %s", address_text(&primary->address).text, cause);
    if (primary->state == PRIMARY_UP && uv_now(primary->settings.loop) - primary->up_since_mono >= STEADY_MS)
        primary->backoff_ms = 0;
    connection_close(primary->connection);
    primary->connection = NULL;
    primary->state = PRIMARY_WAITING;
    primary->redirects = 0;
    uv_timer_start(&primary->timer, try_again, primary->backoff_ms, 0);
    primary->backoff_ms = (uint64_t)clamp64((int64_t)primary->backoff_ms * 2, BACKOFF_FIRST_MS, BACKOFF_MAX_MS);
    primary->events.down(primary->events.user);
}

void primary_drop(struct primary *primary)
{
    drop(primary, PENSTOCK_EFAILED, "its answer makes no sense");
}

static void move_to(struct primary *primary, const struct store_address *address)
{
    if (primary->state == PRIMARY_UP)
        drop(primary, PENSTOCK_EFAILED, "it is no longer the fleet's primary");
    connect_to(primary, address);
}

static void on_primary_found(const struct store_address *found, void *user)
{
    struct primary *primary = user;
    if (primary->state == PRIMARY_FINDING || !address_equal(found, &primary->address))
        move_to(primary, found);
}

/* A primary that works is kept while the Sentinels are away. */
static void on_sentinels_failed(const char *cause, bool refused, void *user)
{
    struct primary *primary = user;
    if (primary->state != PRIMARY_FINDING)
        return;
    primary->status = error_set(&primary->trouble, refused ? PENSTOCK_ECONFIG : PENSTOCK_EFAILED, "%s", cause);
    primary->events.down(primary->events.user);
}

/* ---- Replies ---- */

static void on_failed(const char *cause, bool refused, void *user)
{
    drop(user, refused ? PENSTOCK_ECONFIG : PENSTOCK_EFAILED, cause);
}

/* "MOVED 3999 10.0.0.7:6379". With no host, it means the one that answered. */
static bool follow(struct primary *primary, const struct resp_value *refusal)
{
    const char *space = strrchr(refusal->text.data, ' ');
    if (!primary->handshake.cluster || !resp_is_error(refusal, "MOVED") || space == NULL ||
        primary->redirects == REDIRECTS_MAX)
        return false;
    struct buf text = {0};
    struct store_address address;
    buf_printf(&text, "%s%s", space[1] == ':' && space[2] != ':' ? primary->address.host : "", space + 1);
    bool valid = store_address_parse(buf_bytes(&text), primary->address.port, &address) == NULL;
    buf_free(&text);
    if (valid) {
        primary->redirects++;
        move_to(primary, &address);
    }
    return valid;
}

static void take_greeting(struct primary *primary, struct resp_values values)
{
    struct penstock_error error;
    enum penstock_status status = handshake_take_greeting(&primary->handshake, values, &error);
    if (status != PENSTOCK_OK) {
        drop(primary, status, error.message);
        return;
    }
    struct buf out = {0};
    handshake_add_script(&primary->handshake, &out, SCRIPT_PROBE, 1, primary->handshake.resharding);
    handshake_add_epoch_key(&primary->handshake, &out);
    if (primary->handshake.resharding)
        resp_add_text(&out, "resharding");
    primary->state = PRIMARY_PROBING;
    connection_send(primary->connection, buf_bytes(&out), 1);
    buf_free(&out);
}

static void take_probe(struct primary *primary, struct resp_values values)
{
    if (values.count != 1 || values.at[0].type != RESP_TEXT) {
        primary_drop(primary);
    } else if (values.at[0].text.size > 0) {
        struct buf cause = {0};
        buf_add_text(&cause, "the user's ACL lacks ");
        text_add_printable(&cause, values.at[0].text);
        drop(primary, PENSTOCK_ECONFIG, cause.data);
        buf_free(&cause);
    } else {
        primary->state = PRIMARY_UP;
        primary->status = PENSTOCK_OK;
        primary->up_since_mono = uv_now(primary->settings.loop);
        primary->redirects = 0;
        primary->events.up(primary->events.user);
    }
}

/* A transaction's "previous errors" came earlier in the same replies, and so were all of this kind. */
static bool means_full(const struct resp_value *error)
{
    if (!resp_is_error(error, "EXECABORT"))
        return resp_is_error(error, "OOM");
    return strstr(error->text.data, "previous errors") != NULL || strstr(error->text.data, ": OOM ") != NULL;
}

static void on_answered(struct resp_values values, void *user)
{
    struct primary *primary = user;
    if (primary->state == PRIMARY_GREETING) {
        take_greeting(primary, values);
        return;
    }
    for (size_t i = 0; i < values.count; i++) {
        const struct resp_value *value = &values.at[i];
        if (value->type != RESP_ERROR || means_full(value))
            continue;
        struct penstock_error error;
        enum penstock_status status = handshake_explain(value, &error);
        if (!follow(primary, value))
            drop(primary, status, error.message);
        return;
    }
    if (primary->state == PRIMARY_PROBING)
        take_probe(primary, values);
    else
        primary->events.answered(values, primary->events.user);
}

/* ---- Life ---- */

enum penstock_status primary_new(struct primary **out, uv_loop_t *loop, const char *fleet, uint32_t shard,
                                 const struct store_options *options, struct primary_events events,
                                 struct penstock_error *error)
{
    const char *cause = store_options_check(options);
    if (cause != NULL)
        return error_set(error, PENSTOCK_ECONFIG, "redis: %s", cause);
    struct handshake handshake = {.shards = options->shards,
                                  .resharding = options->resharding,
                                  .cluster = options->cluster,
                                  .allow_eviction = options->allow_eviction};
    store_url_parse(options->url, &handshake.url);
    SSL_CTX *tls = NULL;
    enum penstock_status status = handshake.url.tls ? tls_context_new(&tls, options, error) : PENSTOCK_OK;
    if (status != PENSTOCK_OK)
        return status;
    struct buf prefix = {0};
    shard_add_prefix(&prefix, fleet, shard, options->shards);
    handshake.prefix = buf_bytes(&prefix);

    struct primary *primary = xcalloc(1, sizeof *primary);
    int64_t timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : STORE_TIMEOUT_MS;
    primary->events = events;
    primary->handshake = handshake;
    primary->settings = (struct connection_settings){
        loop, tls, timeout_ms, on_answered, on_failed, primary, xstrdup_or_null(options->server_name)};
    primary->status = error_set(&primary->trouble, PENSTOCK_EFAILED, "connecting to Redis");
    if (options->sentinel.master != NULL)
        primary->sentinel = sentinel_new(&primary->settings, options,
                                         (struct sentinel_events){on_primary_found, on_sentinels_failed, primary});
    uv_timer_init(loop, &primary->timer);
    primary->timer.data = primary;
    primary_hurry(primary);
    *out = primary;
    return PENSTOCK_OK;
}

static void on_closed(uv_handle_t *timer)
{
    struct primary *primary = timer->data;
    SSL_CTX_free(primary->settings.tls);
    free(primary->settings.server_name);
    bytes_free(&primary->handshake.prefix);
    free(primary);
}

void primary_free(struct primary *primary)
{
    if (primary == NULL)
        return;
    sentinel_free(primary->sentinel);
    connection_close(primary->connection);
    uv_close((uv_handle_t *)&primary->timer, on_closed);
}
