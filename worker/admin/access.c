#include "admin/access.h"

#include <arpa/inet.h>
#include <microhttpd.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <strings.h>

#include "base/digest.h"

#define HOST_MAX 256

static const char *header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

static unsigned refuse(struct penstock_error *error, unsigned status, const char *why)
{
    error_set(error, PENSTOCK_EFAILED, "%s", why);
    return status;
}

static bool is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == 127;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return memcmp(&v6, &in6addr_loopback, sizeof v6) == 0;
    return strcasecmp(host, "localhost") == 0;
}

/* Another site can point a name of its own at this port, and its pages could then read ours. An address is no name. */
static bool is_our_name(const struct config_admin *config, const char *host_and_port)
{
    char host[HOST_MAX];
    bool bracketed = host_and_port[0] == '[';
    size_t size = strcspn(host_and_port + bracketed, bracketed ? "]" : ":");
    if (size >= sizeof host)
        return false;
    (void)snprintf(host, sizeof host, "%.*s", (int)size, host_and_port + bracketed);
    struct in6_addr address;
    if (inet_pton(bracketed ? AF_INET6 : AF_INET, host, &address) == 1 || is_loopback(host) ||
        strcasecmp(host, config->host) == 0)
        return true;
    for (size_t i = 0; i < config->host_count; i++)
        if (strcasecmp(host, config->hosts[i]) == 0 || strcasecmp(host_and_port, config->hosts[i]) == 0)
            return true;
    return false;
}

unsigned access_check_site(const struct request *request, struct penstock_error *error)
{
    const struct config_admin *config = &request->config->admin;
    const char *host = header(request, MHD_HTTP_HEADER_HOST);
    if (config->token_count == 0 && !is_loopback(config->host))
        return refuse(error, MHD_HTTP_FORBIDDEN,
                      "admin.listen is not a loopback address, so the API and the console need admin.tokens");
    if (host == NULL || !is_our_name(config, host))
        return refuse(error, MHD_HTTP_FORBIDDEN, "the Host header is not one of this server's; add it to admin.hosts");
    return MHD_HTTP_OK;
}

/* A browser says where a request comes from. Other clients say nothing, and no other site can drive them. */
static bool is_cross_site(const struct request *request)
{
    const char *site = header(request, "Sec-Fetch-Site"), *origin = header(request, MHD_HTTP_HEADER_ORIGIN);
    if (site != NULL && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0)
        return true;
    if (origin == NULL)
        return false;
    const char *authority = strstr(origin, "://");
    return authority == NULL || strcasecmp(authority + 3, header(request, MHD_HTTP_HEADER_HOST)) != 0;
}

/* By their digests, so that the time taken says nothing of a token's length either. */
static bool same_secret(const char *a, const char *b)
{
    unsigned char digests[2][32];
    const struct bytes secrets[] = {bytes_of(a), bytes_of(b)};
    for (size_t i = 0; i < 2; i++)
        digest_parts(&secrets[i], 1, digests[i]);
    return CRYPTO_memcmp(digests[0], digests[1], sizeof digests[0]) == 0;
}

unsigned access_identify(const struct request *request, struct visitor *out, struct penstock_error *error)
{
    static const char scheme[] = "Bearer ", json[] = "application/json";
    const struct config_admin *config = &request->config->admin;
    const char *type = header(request, MHD_HTTP_HEADER_CONTENT_TYPE);
    const char *credentials = header(request, MHD_HTTP_HEADER_AUTHORIZATION);
    if (is_cross_site(request))
        return refuse(error, MHD_HTTP_FORBIDDEN, "requests from another site's pages are refused");

    *out = (struct visitor){config->token_count == 0 ? "local" : NULL, ROLE_OPERATOR};
    bool bearer = credentials != NULL && strncasecmp(credentials, scheme, strlen(scheme)) == 0;
    for (size_t i = 0; bearer && i < config->token_count; i++)
        if (same_secret(credentials + strlen(scheme), config->tokens[i].token))
            *out = (struct visitor){config->tokens[i].name, config->tokens[i].role};
    if (out->name == NULL)
        return refuse(error, MHD_HTTP_UNAUTHORIZED, "send one of admin.tokens as `Authorization: Bearer TOKEN`");

    if (strcmp(request->method, MHD_HTTP_METHOD_GET) == 0)
        return MHD_HTTP_OK;
    if (out->role != ROLE_OPERATOR)
        return refuse(error, MHD_HTTP_FORBIDDEN, "this token is a viewer's, and can change nothing");
    /* No HTML form can send this type. */
    if (type == NULL || strncasecmp(type, json, strlen(json)) != 0)
        return refuse(error, MHD_HTTP_UNSUPPORTED_MEDIA_TYPE, "send `Content-Type: application/json`");
    return MHD_HTTP_OK;
}
