/*
 * The lock database, through which replicas share locks. Each admitted lock has a session there,
 * which holds its keys as advisory locks. VACUUMs have one permanent session for each slot, and
 * model locks open sessions of their own on demand, so that neither class can starve the other.
 * While the database is away, locks are granted without it and marked as unshared.
 */
#pragma once

#include "proxy/lock/types.h"

/* For each class of lock. */
#define LOCKDB_SESSION_LIMIT 64

/* Blocks. Returns NULL, or why --lock-url can never work, for the caller to free. */
[[nodiscard]] char *lockdb_start(void);

/* May block for a few seconds. */
void lockdb_stop(void);

/* Takes a lock that the queue has admitted to LOCK_HELD; at once if there is no --lock-url. */
void lockdb_acquire(struct lock *lock);

/* Does nothing for a lock that has no session. */
void lockdb_release(struct lock *lock);

/* Returns true if the lock database has said that the lock waits, and describes the holder. */
bool lockdb_blocker(const struct lock *lock, struct lock_holder *holder);

bool lockdb_is_up(void);
