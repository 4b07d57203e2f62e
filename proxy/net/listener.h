/* Accepts clients. libuv's own listener drops them without a word when descriptors run out. */
#pragma once

#include "proxy/config/endpoint.h"

/* Returns a listening socket and sets *bound, or returns -1 and sets *problem. Blocks. */
MUST_CHECK int listener_bind(const struct endpoint *endpoint, struct endpoint *bound,
                             const char **problem);

/*
 * Takes over the socket. on_client takes over each new one. on_excess borrows one that cannot be
 * kept, just long enough to say why.
 */
void listener_start(int fd, void (*on_client)(int fd),
                    void (*on_excess)(int fd, const char *cause));
void listener_stop(void);
