#include "store/link.h"

#include <stdlib.h>

#include "base/text.h"
#include "store/sentinel.h"

#define BACKOFF_FIRST_MS 25
#define BACKOFF_MAX_MS 1000
#define STEADY_MS 5000 /* A connection that lasted this long starts the backoff anew. */
#define REDIRECTS_MAX 4

enum link_state { LINK_WAITING, LINK_FINDING, LINK_GREETING, LINK_PROBING, LINK_UP };

struct link {
    struct link_events events;
    struct wire_settings settings;
    struct session session;
    struct sentinel *sentinel;

    enum link_state state;
    struct store_address address;
    struct wire *wire;
    uv_timer_t timer;
    uint64_t up_since, backoff_ms;
    size_t next_node, redirects;
    enum penstock_status status;
    struct penstock_error trouble;
};

const struct session *link_session(const struct link *link)
{
    return link->state == LINK_UP ? &link->session : NULL;
}

const struct store_address *link_address(const struct link *link)
{
    return &link->address;
}

enum penstock_status link_trouble(const struct link *link, const char **sentence)
{
    *sentence = link->trouble.message;
    return link->status;
}

void link_send(struct link *link, struct bytes commands, size_t command_count)
{
    assert(link->state == LINK_UP);
    wire_send(link->wire, commands, command_count);
}

/* ---- Connecting ---- */

static void connect_to(struct link *link, const struct store_address *address)
{
    struct buf out = {0};
    size_t count = session_add_greeting(&link->session, &out);
    uv_timer_stop(&link->timer);
    wire_close(link->wire);
    link->state = LINK_GREETING;
    link->address = *address;
    link->wire = wire_open(&link->settings, address);
    wire_send(link->wire, buf_bytes(&out), count);
    buf_free(&out);
}

static void try_again(uv_timer_t *timer)
{
    struct link *link = timer->data;
    if (link->sentinel != NULL) {
        link->state = LINK_FINDING;
        sentinel_ask_next(link->sentinel);
        return;
    }
    /* Any node of a cluster will say where the slot is. Outside one, there is only the URL. */
    size_t node = link->next_node++ % (link->session.node_count + 1);
    connect_to(link, node == 0 ? &link->session.url.address : &link->session.nodes[node - 1]);
}

void link_hurry(struct link *link)
{
    if (link->state == LINK_WAITING || link->state == LINK_FINDING)
        uv_timer_start(&link->timer, try_again, 0, 0);
}

static void drop(struct link *link, enum penstock_status status, const char *cause)
{
    link->status = error_set(&link->trouble, status, "Redis at %s: %s", address_text(&link->address).text, cause);
    if (link->state == LINK_UP && uv_now(link->settings.loop) - link->up_since >= STEADY_MS)
        link->backoff_ms = 0;
    wire_close(link->wire);
    link->wire = NULL;
    link->state = LINK_WAITING;
    link->redirects = 0;
    uv_timer_start(&link->timer, try_again, link->backoff_ms, 0);
    link->backoff_ms = (uint64_t)clamp64((int64_t)link->backoff_ms * 2, BACKOFF_FIRST_MS, BACKOFF_MAX_MS);
    link->events.down(link->events.user);
}

void link_drop(struct link *link)
{
    drop(link, PENSTOCK_EFAILED, "its answer makes no sense");
}

static void move_to(struct link *link, const struct store_address *address)
{
    if (link->state == LINK_UP)
        drop(link, PENSTOCK_EFAILED, "it is no longer the fleet's primary");
    connect_to(link, address);
}

static void on_primary_found(const struct store_address *primary, void *user)
{
    struct link *link = user;
    if (link->state == LINK_FINDING || !address_equal(primary, &link->address))
        move_to(link, primary);
}

/* A primary that works is kept while the Sentinels are away. */
static void on_sentinels_failed(const char *cause, bool refused, void *user)
{
    struct link *link = user;
    if (link->state != LINK_FINDING)
        return;
    link->status = error_set(&link->trouble, refused ? PENSTOCK_ECONFIG : PENSTOCK_EFAILED, "%s", cause);
    link->events.down(link->events.user);
}

/* ---- Replies ---- */

static void on_failed(const char *cause, bool refused, void *user)
{
    drop(user, refused ? PENSTOCK_ECONFIG : PENSTOCK_EFAILED, cause);
}

/* "MOVED 3999 10.0.0.7:6379". With no host, it means the one that answered. */
static bool follow(struct link *link, const struct resp_value *refusal)
{
    const char *space = strrchr(refusal->text.data, ' ');
    if (!link->session.cluster || !resp_is_error(refusal, "MOVED") || space == NULL || link->redirects == REDIRECTS_MAX)
        return false;
    struct buf text = {0};
    struct store_address address;
    buf_printf(&text, "%s%s", space[1] == ':' && space[2] != ':' ? link->address.host : "", space + 1);
    bool valid = store_address_parse(buf_bytes(&text), link->address.port, &address) == NULL;
    buf_free(&text);
    if (valid) {
        link->redirects++;
        move_to(link, &address);
    }
    return valid;
}

static void take_greeting(struct link *link, struct resp_values values)
{
    struct penstock_error error;
    enum penstock_status status = session_take_greeting(&link->session, values, &error);
    if (status != PENSTOCK_OK) {
        drop(link, status, error.message);
        return;
    }
    struct buf out = {0};
    session_add_script(&link->session, &out, SCRIPT_PROBE, 1, 0);
    session_add_key(&link->session, &out, bytes_of("epoch"));
    link->state = LINK_PROBING;
    wire_send(link->wire, buf_bytes(&out), 1);
    buf_free(&out);
}

static void take_probe(struct link *link, struct resp_values values)
{
    if (values.count != 1 || values.at[0].type != RESP_TEXT) {
        link_drop(link);
    } else if (values.at[0].text.size > 0) {
        struct buf cause = {0};
        buf_add_text(&cause, "the user's ACL lacks ");
        text_add_printable(&cause, values.at[0].text);
        drop(link, PENSTOCK_ECONFIG, cause.data);
        buf_free(&cause);
    } else {
        link->state = LINK_UP;
        link->status = PENSTOCK_OK;
        link->up_since = uv_now(link->settings.loop);
        link->redirects = 0;
        link->events.up(link->events.user);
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
    struct link *link = user;
    if (link->state == LINK_GREETING) {
        take_greeting(link, values);
        return;
    }
    for (size_t i = 0; i < values.count; i++) {
        const struct resp_value *value = &values.at[i];
        if (value->type != RESP_ERROR || means_full(value))
            continue;
        struct penstock_error error;
        enum penstock_status status = session_explain(value, &error);
        if (!follow(link, value))
            drop(link, status, error.message);
        return;
    }
    if (link->state == LINK_PROBING)
        take_probe(link, values);
    else
        link->events.answered(values, link->events.user);
}

/* ---- Life ---- */

enum penstock_status link_new(struct link **out, uv_loop_t *loop, const char *fleet,
                              const struct store_options *options, struct link_events events,
                              struct penstock_error *error)
{
    const char *cause = store_options_check(options);
    if (cause != NULL)
        return error_set(error, PENSTOCK_ECONFIG, "redis: %s", cause);
    struct session session = {.cluster = options->cluster, .allow_eviction = options->allow_eviction};
    store_url_parse(options->url, &session.url);
    SSL_CTX *tls = NULL;
    enum penstock_status status = session.url.tls ? tls_context_new(&tls, options, error) : PENSTOCK_OK;
    if (status != PENSTOCK_OK)
        return status;
    struct buf prefix = {0};
    buf_printf(&prefix, "{%s}:", fleet);
    session.prefix = buf_bytes(&prefix);

    struct link *link = xcalloc(1, sizeof *link);
    int64_t timeout_ms = options->timeout_ms > 0 ? options->timeout_ms : STORE_TIMEOUT_MS;
    link->events = events;
    link->session = session;
    link->settings = (struct wire_settings){loop, tls, timeout_ms, on_answered, on_failed, link};
    link->status = error_set(&link->trouble, PENSTOCK_EFAILED, "connecting to Redis");
    if (options->sentinel.master != NULL)
        link->sentinel = sentinel_new(&link->settings, options,
                                      (struct sentinel_events){on_primary_found, on_sentinels_failed, link});
    uv_timer_init(loop, &link->timer);
    link->timer.data = link;
    link_hurry(link);
    *out = link;
    return PENSTOCK_OK;
}

static void on_closed(uv_handle_t *timer)
{
    struct link *link = timer->data;
    SSL_CTX_free(link->settings.tls);
    bytes_free(&link->session.prefix);
    free(link);
}

void link_free(struct link *link)
{
    if (link == NULL)
        return;
    sentinel_free(link->sentinel);
    wire_close(link->wire);
    uv_close((uv_handle_t *)&link->timer, on_closed);
}
