/*
 * Whether another session has built a model lately. Redshift cannot tell, so each process keeps a
 * history of its own builds. Those of other replicas are in the lock database (lockdb_record.h).
 * Times are those of uv_hrtime(), since one build may begin in the millisecond in which another
 * ends.
 */
#pragma once

#include "proxy/lock/types.h"

/* A later answer is more reason to doubt what was read before. */
enum built {
    BUILT_NO,
    BUILT_UNWATCHED, /* at that time, or for this lock, the replica was working by itself */
    BUILT_MAYBE,     /* the lock database has gone down since, or the history is too short */
    BUILT_YES,
};

/* The connection with this id is about to release the model's lock. */
void builds_add(const struct lock *lock, uint64_t conn);

/* Call whenever the lock database may have gone down, or come back. */
void builds_on_reachable(bool reachable);

/* Whether any connection but this one has had the lock, which is now held, since that time. */
enum built builds_since(const struct lock *lock, uint64_t conn, uint64_t time);
