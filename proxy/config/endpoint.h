/* A host and a port, read as people paste them. */
#pragma once

#include "base/alloc.h"

struct endpoint {
    char host[256]; /* empty if unset */
    char port[6];
    char text[272]; /* host:port, for messages */
};

struct endpoint endpoint_of(const char *host, const char *port);

/*
 * Takes host, host:port, [v6]:port or a bare IPv6 address, also inside a postgresql:// or jdbc:
 * URL or with /database after it. default_port may be NULL. Returns NULL, or what is wrong.
 */
[[nodiscard]] const char *endpoint_parse(struct endpoint *endpoint, const char *text,
                                         const char *default_port);

bool endpoint_is_numeric(const struct endpoint *endpoint);
bool endpoint_is_loopback(const struct endpoint *endpoint);

/* Whether connecting to target plainly leads to this machine's listener. */
bool endpoint_reaches(const struct endpoint *target, const struct endpoint *listener);
