/* Socket addresses. */
#pragma once

#include "proxy/config/endpoint.h"

#include <sys/socket.h>

/* Blocks, so it is for start-up only. Returns NULL, or why the name does not resolve. */
[[nodiscard]] const char *address_resolve(const struct endpoint *endpoint,
                                          struct sockaddr_storage *address);

struct endpoint address_endpoint(const struct sockaddr_storage *address);
