/*
 * The lock manager. A lock waits first in its class's queue in this process and then, with
 * --lock-url, in the lock database that replicas share.
 */
#pragma once

#include "proxy/lock/types.h"

#include <jansson.h>

/* Joins the queue. The lock's memory must stay in place until lock_release(). */
void lock_acquire(struct lock *lock);

/* Gives the lock up, or stops waiting for it. Any state will do. */
void lock_release(struct lock *lock);

/*
 * A holder gives the lock up but keeps its place in the queue. Until lock_resume() it is passed
 * over and blocks nobody, and /status and the gauges count it as a waiter.
 */
void lock_yield(struct lock *lock);

/* A yielded lock competes again, from its old place. */
void lock_resume(struct lock *lock);

/* Returns true if the lock waits for another, and then describes that one as far as is known. */
bool lock_blocker(const struct lock *lock, struct lock_holder *holder);

/* Who holds locks and who waits for them in this process, as fields of /status. */
json_t *locks_status(void);
void locks_update_gauges(void);
