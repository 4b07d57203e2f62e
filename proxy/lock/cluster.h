/*
 * The part of the mutex that replicas share. Each slot has a session in the lock database, which
 * holds the locks of one VACUUM. While the database is away, everyone is let through.
 */
#pragma once

#include "proxy/lock/advisory.h"

struct tenant {
    const struct claims *claims;
    uint32_t pid;
    const char *table;
    void (*on_change)(struct tenant *tenant); /* may be called from cluster_join() */

    bool admitted;
    bool blocked; /* blocker is set */
    struct holder blocker;
    uint64_t blocked_at;
    struct seat *seat;
};

/* Blocks. Returns NULL, or why --lock-url can never work, for the caller to free. */
MUST_CHECK char *cluster_start(void);
void cluster_stop(void);

/* At most one tenant for each slot. Without --lock-url, it is admitted at once. */
void cluster_join(struct tenant *tenant);
void cluster_leave(struct tenant *tenant);
