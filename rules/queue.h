/* Who may VACUUM next: first come, first served, passing over those whose table is taken. */
#pragma once

#include "rules/claims.h"

struct place {
    struct claims claims;
    bool holding;
    struct place *prev, *next;
};

struct queue {
    unsigned slots;
    unsigned held;
    struct place *holders; /* oldest first */
    struct place *waiters;
};

void queue_join(struct queue *queue, struct place *place);
void queue_leave(struct queue *queue, struct place *place);

/* Makes the next waiter that may run a holder. Call it until NULL after each join or leave. */
struct place *queue_admit(struct queue *queue);

/* The holder that a waiter is most plainly waiting for. */
const struct place *queue_blocker(const struct queue *queue, const struct place *waiter);
