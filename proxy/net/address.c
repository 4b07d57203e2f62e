#include "proxy/net/address.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

const char *address_resolve(const struct endpoint *endpoint, struct sockaddr_storage *address)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    struct addrinfo *found;
    int status = getaddrinfo(endpoint->host, endpoint->port, &hints, &found);

    if (status)
        return gai_strerror(status);
    memcpy(address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return NULL;
}

struct endpoint address_endpoint(const struct sockaddr_storage *address)
{
    static const char mapped[] = "::ffff:";
    struct endpoint endpoint = {0};
    char host[INET6_ADDRSTRLEN * 2] = "";

    getnameinfo((const struct sockaddr *)address, sizeof(*address), host, sizeof(host),
                endpoint.port, sizeof(endpoint.port), NI_NUMERICHOST | NI_NUMERICSERV);
    /* An IPv4 client of an IPv6 socket. */
    bool is_mapped = strncmp(host, mapped, strlen(mapped)) == 0 && strchr(host, '.');
    snprintf(endpoint.host, sizeof(endpoint.host), "%s", is_mapped ? host + strlen(mapped) : host);
    snprintf(endpoint.text, sizeof(endpoint.text), strchr(endpoint.host, ':') ? "[%s]:%s" : "%s:%s",
             endpoint.host, endpoint.port);
    return endpoint;
}
