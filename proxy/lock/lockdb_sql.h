/*
 * Locks as SQL for the lock database. A session takes an advisory lock for each key and then, for
 * a VACUUM, one for a slot. PostgreSQL grants each in order of arrival, so no replica starves.
 * Replicas of every version must agree on the advisory locks' numbers.
 */
#pragma once

#include "proxy/lock/types.h"

/* The SQL returns when all is held. On having to wait, it raises a notice that names a holder. */
char *lockdb_sql_acquire(const struct lock *lock);
extern const char LOCKDB_SQL_RELEASE[];

/* Returns false, and leaves holder alone, if the message is not such a notice. */
MUST_CHECK bool lockdb_sql_read_notice(const char *message, struct lock_holder *holder);
