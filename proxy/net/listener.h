/* Accepts clients. libuv's own listener drops them without a word when descriptors run out. */
#pragma once

#include "proxy/config/endpoint.h"

/* Returns a listening socket and sets *bound, or returns -1 and sets *problem. Blocks. */
[[nodiscard]] int listener_bind(const struct endpoint *endpoint, struct endpoint *bound,
                                const char **problem);

/*
 * Takes over the listening socket. on_client takes over each accepted socket. When descriptors have
 * run out, on_excess borrows the socket instead, to tell the client why it is refused.
 */
void listener_start(int fd, void (*on_client)(int fd),
                    void (*on_excess)(int fd, const char *cause));
void listener_stop(void);
