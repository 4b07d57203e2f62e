#include "proxy/lock/queue.h"

#include <utlist.h>

static bool is_admitted(const struct lock *lock)
{
    return lock->state == LOCK_AWAITING_CLUSTER || lock->state == LOCK_HELD;
}

void queue_join(struct queue *queue, struct lock *lock)
{
    lock->state = LOCK_AWAITING_LOCAL;
    lock->arrival = ++queue->arrivals;
    DL_APPEND(queue->waiting, lock);
}

void queue_leave(struct queue *queue, struct lock *lock)
{
    struct lock **list = is_admitted(lock) ? &queue->admitted : &queue->waiting;

    DL_DELETE(*list, lock);
    queue->admitted_count -= is_admitted(lock);
    lock->state = LOCK_AWAITING_LOCAL;
}

void queue_yield(struct queue *queue, struct lock *lock)
{
    struct lock *successor = queue->waiting;

    queue_leave(queue, lock);
    lock->state = LOCK_YIELDED;
    while (successor && successor->arrival < lock->arrival)
        successor = successor->next;
    DL_PREPEND_ELEM(queue->waiting, successor, lock); /* appends if there is no successor */
}

void queue_resume(struct lock *lock)
{
    lock->state = LOCK_AWAITING_LOCAL;
}

/* If the lock is on the list, only the part before it is searched. */
static const struct lock *first_conflict(const struct lock *list, const struct lock *lock)
{
    for (; list && list != lock; list = list->next) {
        if (list->state != LOCK_YIELDED &&
            lock_keys_conflict(&list->request.keys, &lock->request.keys))
            return list;
    }
    return NULL;
}

struct lock *queue_admit(struct queue *queue, unsigned slots)
{
    struct lock *lock;

    if (queue->admitted_count >= slots)
        return NULL;
    DL_FOREACH (queue->waiting, lock) {
        /* No lock takes a key that an earlier waiter needs, or that waiter could starve. */
        if (lock->state == LOCK_YIELDED || first_conflict(queue->admitted, lock) ||
            first_conflict(queue->waiting, lock))
            continue;
        DL_DELETE(queue->waiting, lock);
        DL_APPEND(queue->admitted, lock);
        lock->state = LOCK_AWAITING_CLUSTER;
        queue->admitted_count++;
        return lock;
    }
    return NULL;
}

const struct lock *queue_blocker(const struct queue *queue, unsigned slots,
                                 const struct lock *waiter)
{
    for (; waiter; waiter = first_conflict(queue->waiting, waiter)) {
        const struct lock *conflict = first_conflict(queue->admitted, waiter);

        if (conflict)
            return conflict;
        if (queue->admitted_count >= slots)
            return queue->admitted;
    }
    return NULL;
}

const struct lock *queue_next(const struct queue *queue, const struct lock *lock)
{
    if (!lock)
        return queue->admitted ? queue->admitted : queue->waiting;
    return lock->next || !is_admitted(lock) ? lock->next : queue->waiting;
}
