#include "proxy/config/endpoint.h"

#include "base/buffer.h"

#include <arpa/inet.h>
#include <stdint.h>
#include <stdlib.h>

#define HOST_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%"

/* Leaves out a URL's scheme, user, password, path and parameters. */
static struct slice authority_of(const char *text)
{
    const char *scheme_end = strstr(text, "://");
    const char *start = scheme_end ? scheme_end + strlen("://") : text;
    const char *user_end = memrchr(start, '@', strcspn(start, "?;"));

    if (user_end)
        start = user_end + 1;
    return (struct slice){start, strcspn(start, "/?;")};
}

/* Cuts authority in place. Returns the host, or NULL if its brackets are wrong. */
static char *split_port(char *authority, const char **port)
{
    char *colon = strchr(authority, ':');

    if (*authority == '[') {
        char *close = strchr(authority++, ']');

        if (!close || (close[1] && close[1] != ':'))
            return NULL;
        colon = close[1] ? close + 1 : NULL;
        *close = '\0';
    } else if (colon != strrchr(authority, ':')) {
        colon = NULL; /* a bare IPv6 address */
    }
    if (colon) {
        *colon = '\0';
        *port = colon + 1;
    }
    return authority;
}

static bool is_port(const char *text)
{
    size_t digits = strspn(text, "0123456789");

    return digits && digits <= 5 && !text[digits] && strtoul(text, NULL, 10) <= UINT16_MAX;
}

struct endpoint endpoint_of(const char *host, const char *port)
{
    struct endpoint endpoint = {};

    snprintf(endpoint.host, sizeof(endpoint.host), "%s", host);
    snprintf(endpoint.port, sizeof(endpoint.port), "%s", port);
    snprintf(endpoint.text, sizeof(endpoint.text), strchr(host, ':') ? "[%s]:%s" : "%s:%s", host,
             port);
    return endpoint;
}

const char *endpoint_parse(struct endpoint *endpoint, const char *text, const char *default_port)
{
    struct slice whole = authority_of(text);
    char authority[sizeof(endpoint->host)];
    const char *port = default_port;

    if (strcasestr(text, "?port=") || strcasestr(text, "&port="))
        return "put the port after the host, not among the URL's parameters";
    if (whole.length >= sizeof(authority))
        return "the host name is too long";
    snprintf(authority, sizeof(authority), "%.*s", (int)whole.length, whole.data);
    const char *host = split_port(authority, &port);
    if (!host || !*host || host[strspn(host, HOST_CHARACTERS)] || !port)
        return default_port ? "expected HOST or HOST:PORT" : "expected HOST:PORT";
    if (!is_port(port))
        return "the port must be a number up to 65535";

    bool ipv6 = strchr(host, ':');
    *endpoint = endpoint_of(host, port);
    return ipv6 && !endpoint_is_numeric(endpoint) ? "not an IPv6 address, nor HOST:PORT" : NULL;
}

bool endpoint_is_numeric(const struct endpoint *endpoint)
{
    char *bare = xstrndup(endpoint->host, strcspn(endpoint->host, "%"));
    struct in6_addr address;
    bool numeric = inet_pton(AF_INET, bare, &address) || inet_pton(AF_INET6, bare, &address);

    free(bare);
    return numeric;
}

static bool is_named(const struct endpoint *endpoint, const char *host)
{
    return strcasecmp(endpoint->host, host) == 0;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    struct in_addr ipv4;
    struct in6_addr ipv6;

    if (inet_pton(AF_INET, endpoint->host, &ipv4))
        return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, endpoint->host, &ipv6))
        return IN6_IS_ADDR_LOOPBACK(&ipv6);
    return is_named(endpoint, "localhost");
}

bool endpoint_reaches(const struct endpoint *target, const struct endpoint *listener)
{
    bool everywhere = is_named(listener, "0.0.0.0") || is_named(listener, "::");
    bool by_name = (is_named(target, "localhost") && is_named(listener, "127.0.0.1")) ||
                   (is_named(listener, "localhost") && is_named(target, "127.0.0.1"));

    return strcmp(target->port, listener->port) == 0 &&
           (is_named(target, listener->host) || by_name ||
            (everywhere && endpoint_is_loopback(target)));
}
