/* Connecting to --lock-url. A message that is returned is for the caller to free. */
#pragma once

#include "base/alloc.h"

#include <libpq-fe.h>
#include <stdbool.h>

/* Whether it can be read. The message never quotes it. */
MUST_CHECK char *lockdb_check_url(void);

/* Blocks for a few seconds at most. Safe on any thread. */
MUST_CHECK char *lockdb_connect(PGconn **connection);

/* Whether no server answers there, or one that is starting or stopping. Blocks. */
bool lockdb_is_unreachable(void);

/* libpq's last error, on one line. */
char *lockdb_error(const PGconn *connection);
