/*
 * The locks of one class in this process. They are admitted in order of arrival, passing over
 * those whose keys are taken and those that have yielded. There is no I/O and no clock here.
 */
#pragma once

#include "proxy/lock/types.h"

/* Zeroed is empty. */
struct queue {
    struct lock *admitted; /* held, or awaiting the lock database; in order of admission */
    struct lock *waiting;  /* awaiting admission, or yielded; in order of arrival */
    unsigned admitted_count;
    uint64_t arrivals;
};

void queue_join(struct queue *queue, struct lock *lock);
void queue_leave(struct queue *queue, struct lock *lock);
void queue_yield(struct queue *queue, struct lock *lock);
void queue_resume(struct lock *lock);

/* Admits the next waiter that may run. After each change, call this until it returns NULL. */
struct lock *queue_admit(struct queue *queue, unsigned slots);

/* The admitted lock that a waiter waits for, perhaps through earlier waiters. NULL if none. */
const struct lock *queue_blocker(const struct queue *queue, unsigned slots,
                                 const struct lock *waiter);

/* Walks the admitted locks and then the waiting ones. NULL starts the walk, and ends it. */
const struct lock *queue_next(const struct queue *queue, const struct lock *lock);
