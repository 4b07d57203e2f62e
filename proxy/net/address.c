#include "proxy/net/address.h"

#include <netdb.h>
#include <netinet/in.h>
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
    char host[INET6_ADDRSTRLEN * 2] = "";
    char port[sizeof("65535")] = "";

    getnameinfo((const struct sockaddr *)address, sizeof(*address), host, sizeof(host), port,
                sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
    /* An IPv4 client of an IPv6 socket. */
    bool is_mapped = strncmp(host, mapped, strlen(mapped)) == 0 && strchr(host, '.');
    return endpoint_of(is_mapped ? host + strlen(mapped) : host, port);
}
