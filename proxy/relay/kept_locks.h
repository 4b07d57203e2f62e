/*
 * The locks that a session keeps from one statement to the next, for the model that it builds. A
 * statement that fails may leave such a lock held, so this list, and not the rules' memory, says
 * what there is to release.
 */
#pragma once

#include "proxy/relay/lock_wait.h"
#include "proxy/relay/session.h"

bool kept_locks_has(const struct relay *relay, uint64_t key);

/* Takes over a lock that the lock manager has granted. */
void kept_locks_adopt(struct relay *relay, uint64_t key, struct lock_wait *wait);

/* Our SQL is about to take this lock in the warehouse. */
void kept_locks_expect(struct relay *relay, const struct lock_request *request);

/* Releases what the memory no longer lists, if the server is where that can be done. */
void kept_locks_release_unlisted(struct relay *relay);

/* Whether the lock manager holds a lock for a statement that the server is still running. */
bool kept_locks_are_in_use(const struct relay *relay);

/* The connection has ended. */
void kept_locks_end(struct relay *relay);
