/*
 * Connecting to the lock database, by blocking for a few seconds at most. Each function returns
 * NULL, or a problem for the caller to free. setup_sql is run once the login has succeeded.
 */
#pragma once

#include "base/alloc.h"

#include <libpq-fe.h>

/* Call once, first. *hopeless is set if only a change of settings could mend the problem. */
[[nodiscard]] char *lockdb_connect_first(const char *setup_sql, PGconn **connection,
                                         bool *hopeless);

/* Safe on any thread. */
[[nodiscard]] char *lockdb_connect(const char *setup_sql, PGconn **connection);

/* libpq's last error, on one line. */
char *lockdb_error(const PGconn *connection);
