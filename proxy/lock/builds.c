#include "proxy/lock/builds.h"

#include "proxy/config/settings.h"

#include <uv.h>

/* How many builds may end between a transaction's start and its own lock, and be told apart. */
#define HISTORY_LIMIT 16384

static struct build {
    uint64_t key;
    uint64_t conn;
    uint64_t ended_at;
} history[HISTORY_LIMIT];
static size_t history_count;

/* The latest time for which the lock database could not be reached. */
static struct {
    uint64_t began_at;
    uint64_t ended_at; /* UINT64_MAX while it lasts */
} outage;

void builds_add(const struct lock *lock, uint64_t conn)
{
    history[history_count++ % HISTORY_LIMIT] =
        (struct build){lock->request.keys.items[0].key, conn, uv_hrtime()};
}

void builds_on_reachable(bool reachable)
{
    bool lasts = outage.ended_at == UINT64_MAX;

    if (reachable && lasts) {
        outage.ended_at = uv_hrtime();
    } else if (!reachable && !lasts) {
        outage.began_at = uv_hrtime();
        outage.ended_at = UINT64_MAX;
    }
}

static enum built built_here(uint64_t key, uint64_t conn, uint64_t time)
{
    for (size_t age = 1; age <= history_count; age++) {
        const struct build *build = &history[(history_count - age) % HISTORY_LIMIT];

        if (age > HISTORY_LIMIT)
            return BUILT_MAYBE;
        if (build->ended_at < time)
            break;
        if (build->key == key && build->conn != conn)
            return BUILT_YES;
    }
    return BUILT_NO;
}

/* While the lock database is down, other replicas build without leaving a record. */
static enum built built_elsewhere(const struct lock *lock, uint64_t time)
{
    if (lock->held_elsewhere_until > time)
        return BUILT_YES;
    if (outage.began_at > time)
        return BUILT_MAYBE;
    return lock->has_record && outage.ended_at <= time ? BUILT_NO : BUILT_UNWATCHED;
}

enum built builds_since(const struct lock *lock, uint64_t conn, uint64_t time)
{
    enum built here = built_here(lock->request.keys.items[0].key, conn, time);
    enum built elsewhere = settings.lock_url ? built_elsewhere(lock, time) : BUILT_NO;

    return here > elsewhere ? here : elsewhere;
}
