/* A lock, as the lock manager's parts and its callers share it. lock.h has the operations. */
#pragma once

#include "rules/engine/lock_request.h"

/* Who holds a lock that another wants. The holder may be on another replica. */
struct lock_holder {
    uint32_t pid; /* of its backend in the warehouse, or 0 if nothing is known of the holder */
    uint64_t age_ms;
    char label[256];
    char node[256];        /* empty if there is none, or it is not known */
    uint64_t database_key; /* see lock_database_key(); 0 if it is not known */
    bool same_database;    /* as the waiter's. If not, the waiter's client may not see the names. */
};

enum lock_state {
    LOCK_AWAITING_LOCAL,   /* in this process's queue */
    LOCK_AWAITING_CLUSTER, /* admitted by that queue, and waiting for the lock database */
    LOCK_HELD,
    LOCK_YIELDED,
};

struct lock {
    /* The caller sets these. They stay the caller's, and must last until lock_release(). */
    struct lock_request request;
    uint32_t pid;
    const char *node; /* may be NULL */
    const char *database;
    /*
     * Called when the lock is granted, or there is news of its blocker. The call may come from
     * within any of the manager's functions, and may itself call them.
     */
    void (*on_change)(struct lock *lock);

    /* The manager sets these, and the caller may read them. */
    enum lock_state state;
    uint64_t requested_at;
    uint64_t granted_at; /* the latest grant */
    bool waited;         /* another lock was in the way */
    bool unshared;       /* --lock-url is set, but it was granted or kept without that database */
    bool has_record;     /* the lock database has said who last held this model's lock */
    uint64_t held_elsewhere_until; /* by another replica, as a time of uv_hrtime(); or 0 */

    /* Private to the manager. */
    uint64_t arrival;
    struct lock *prev, *next;
    struct lockdb_session *session;
};

static inline uint64_t lock_database_key(const struct lock *lock)
{
    return lock_key_hash(0, slice_of(lock->database ? lock->database : ""));
}
