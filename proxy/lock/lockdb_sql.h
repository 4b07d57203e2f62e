/*
 * Locks as SQL for the lock database. A session takes an advisory lock for each key and then, for
 * a VACUUM, one for a slot. PostgreSQL grants each in order of arrival, so no replica starves.
 * Replicas of every version must agree on the advisory locks' numbers.
 */
#pragma once

#include "proxy/lock/types.h"

/*
 * Prepares a new session, and ends any other that is still acquiring under a tag that begins with
 * this one. If leaves_room is set, the SQL fails when the server has few connections left.
 */
char *lockdb_sql_set_up(const char *tag, bool leaves_room);

/*
 * The SQL returns when all is held. On having to wait, it raises a notice that names a holder. For
 * a model it then raises that of lockdb_record.h. tag is the session's, and process is what the
 * tags of one process begin with. Neither has a quote or a line break.
 */
char *lockdb_sql_acquire(const char *process, const char *tag, const struct lock *lock);

/* Keeps the record of a model that is being built ahead of the time. */
char *lockdb_sql_renew(const char *process, const char *tag, const struct lock *lock);
char *lockdb_sql_release(const char *process, const struct lock *lock);

/* Returns false, and leaves holder alone, if the message is not such a notice. */
[[nodiscard]] bool lockdb_sql_read_notice(const char *message, struct lock_holder *holder);
