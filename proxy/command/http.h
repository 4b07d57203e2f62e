/* /metrics, /status, /healthz and /readyz. */
#pragma once

#include "base/alloc.h"

/* Serves on a bound, listening socket, which it takes over. Returns whether it could. */
[[nodiscard]] bool http_start(int listener);
void http_set_stopping(void);

/* Safe if it was never started. */
void http_stop(void);
