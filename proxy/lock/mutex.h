/* The VACUUM mutex: the queue in this process, and then the locks that replicas share. */
#pragma once

#include "proxy/lock/cluster.h"
#include "rules/queue.h"

#include <jansson.h>

struct ticket {
    /* Called when granted is set, or there is news of a blocker; perhaps from mutex_join(). */
    void (*on_change)(struct ticket *ticket);
    uint32_t pid;
    const char *table;
    const char *node;

    bool granted;
    uint64_t joined_at;
    uint64_t granted_at;
    struct place place;
    struct tenant tenant;
};

void mutex_join(struct ticket *ticket, const struct statement *vacuum);
void mutex_leave(struct ticket *ticket);

/* Whom a ticket waits for, if that is known. The pid is 0 if only the fact of it is. */
bool mutex_blocker(const struct ticket *ticket, struct holder *holder);

/* Who holds it and who waits, in this process. */
json_t *mutex_status(void);
void mutex_update_gauges(void);
