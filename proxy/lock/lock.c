#include "proxy/lock/lock.h"

#include "proxy/config/settings.h"
#include "proxy/lock/lockdb.h"
#include "proxy/lock/queue.h"
#include "proxy/net/clock.h"
#include "proxy/observe/log.h"
#include "proxy/observe/metrics.h"

#include <assert.h>
#include <limits.h>
#include <sys/param.h>

static struct queue queues[LOCK_CLASS_COUNT];

static struct queue *queue_of(const struct lock *lock)
{
    return &queues[lock->request.class];
}

/* Each admitted lock needs a session in the lock database, which is all that limits models. */
static unsigned slot_count(enum lock_class class)
{
    if (class == LOCK_VACUUM)
        return settings.vacuum_slots;
    return settings.lock_url ? LOCKDB_SESSION_LIMIT : UINT_MAX;
}

static void admit_waiters(enum lock_class class)
{
    /* A lock may be released as it is granted. Looping, not recursing, keeps the stack flat. */
    static bool admitting[LOCK_CLASS_COUNT];

    if (admitting[class])
        return;
    admitting[class] = true;
    for (struct lock *lock; (lock = queue_admit(&queues[class], slot_count(class)));)
        lockdb_acquire(lock);
    admitting[class] = false;
}

static const struct lock *local_blocker(const struct lock *lock)
{
    return queue_blocker(queue_of(lock), slot_count(lock->request.class), lock);
}

static void compete(struct lock *lock)
{
    lock->waited |= local_blocker(lock) != NULL;
    admit_waiters(lock->request.class);
}

void lock_acquire(struct lock *lock)
{
    lock->requested_at = now();
    lock->waited = lock->unshared = lock->has_record = false;
    lock->held_elsewhere_until = 0;
    lock->session = NULL;
    queue_join(queue_of(lock), lock);
    compete(lock);
}

void lock_release(struct lock *lock)
{
    lockdb_release(lock);
    queue_leave(queue_of(lock), lock);
    admit_waiters(lock->request.class);
}

void lock_yield(struct lock *lock)
{
    assert(lock->state == LOCK_HELD);
    lockdb_release(lock);
    queue_yield(queue_of(lock), lock);
    admit_waiters(lock->request.class);
}

void lock_resume(struct lock *lock)
{
    assert(lock->state == LOCK_YIELDED);
    queue_resume(lock);
    compete(lock);
}

static void describe_holder(const struct lock *lock, struct lock_holder *holder)
{
    holder->pid = lock->pid;
    holder->age_ms = now() - lock->granted_at;
    holder->database_key = lock_database_key(lock);
    snprintf(holder->label, sizeof(holder->label), "%s", lock->request.label);
    snprintf(holder->node, sizeof(holder->node), "%s", lock->node ? lock->node : "");
}

bool lock_blocker(const struct lock *lock, struct lock_holder *holder)
{
    const struct lock *ahead = NULL;

    *holder = (struct lock_holder){};
    if (lock->state == LOCK_AWAITING_LOCAL)
        ahead = local_blocker(lock);
    else if (lock->state == LOCK_AWAITING_CLUSTER)
        ahead = lock;
    if (!ahead)
        return false;
    if (ahead->state == LOCK_HELD)
        describe_holder(ahead, holder);
    else if (!lockdb_blocker(ahead, holder))
        return ahead != lock;
    holder->same_database = holder->database_key == lock_database_key(lock);
    return true;
}

static json_t *describe(const struct lock *lock)
{
    bool held = lock->state == LOCK_HELD;
    uint64_t waited_ms = (held ? lock->granted_at : now()) - lock->requested_at;
    struct lock_holder blocker;

    return json_pack(
        "{s:I,s:o,s:o*,s:I,s:o*,s:o*}", "pid", (json_int_t)lock->pid, "table",
        log_text(lock->request.label), "node", log_text(lock->node), "waited_ms",
        (json_int_t)waited_ms, "ran_ms",
        held ? json_integer((json_int_t)(now() - lock->granted_at)) : NULL, "holder_pid",
        lock_blocker(lock, &blocker) && blocker.pid ? json_integer(blocker.pid) : NULL);
}

static json_t *list_locks(enum lock_class class, bool held)
{
    json_t *list = json_array();

    for (const struct lock *lock = NULL; (lock = queue_next(&queues[class], lock));) {
        if ((lock->state == LOCK_HELD) == held)
            json_array_append_new(list, describe(lock));
    }
    return list;
}

json_t *locks_status(void)
{
    return json_pack("{s:i,s:o,s:o,s:o,s:o}", "slots", (int)settings.vacuum_slots, "holders",
                     list_locks(LOCK_VACUUM, true), "waiters", list_locks(LOCK_VACUUM, false),
                     "model_holders", list_locks(LOCK_MODEL, true), "model_waiters",
                     list_locks(LOCK_MODEL, false));
}

void locks_update_gauges(void)
{
    uint64_t oldest = now();

    metrics[METRIC_VACUUM_RUNNING] = metrics[METRIC_VACUUM_WAITING] = 0;
    for (const struct lock *lock = NULL; (lock = queue_next(&queues[LOCK_VACUUM], lock));) {
        bool held = lock->state == LOCK_HELD;

        metrics[held ? METRIC_VACUUM_RUNNING : METRIC_VACUUM_WAITING]++;
        if (!held)
            oldest = MIN(oldest, lock->requested_at);
    }
    metrics[METRIC_VACUUM_OLDEST_WAIT] = (now() - oldest) / 1000;
}
