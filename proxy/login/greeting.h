/* The first phase: TLS if the client wants it, then a login or a cancel request. */
#pragma once

#include <uv.h>

/* Raises the process's limit on descriptors, and returns how many clients that allows. */
unsigned greeting_set_limit(void);

void greeting_accept(uv_stream_t *listener);
