/*
 * What a statement must have to itself, as shared and exclusive locks on numbers. Rules build a
 * request, and the lock manager grants it, both within the process and between replicas.
 */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Locks of different classes never conflict. */
enum lock_class {
    LOCK_VACUUM,
    LOCK_MODEL,
};

#define LOCK_CLASS_COUNT (LOCK_MODEL + 1)

struct lock_key {
    uint64_t key;
    bool exclusive;
};

/* Sorted by key, each key once, so that taking them in order cannot deadlock. */
struct lock_keys {
    struct lock_key *items;
    size_t count;
};

/* What a model has staged before it asks for its lock. */
enum staged {
    STAGED_NOTHING,
    STAGED_BY_QUERY, /* rows that one query can stage again */
    STAGED_FOR_GOOD,
};

struct lock_request {
    enum lock_class class;
    struct lock_keys keys;
    char *label; /* "schema.table", for the log. NULL means that no lock is requested. */

    /* For LOCK_MODEL, which has one key, and which the session keeps while its memory lists it. */
    bool in_warehouse; /* an action takes it as an advisory lock, and the lock manager does not */
    bool is_guess;     /* that action may find no need to */
    bool needs_fresh_snapshot;
    bool must_not_fail; /* it may have consumed rows for good, so its wait has no limit */
    enum staged staged;
};

/* Keeps the order. A key that is added twice is exclusive if either addition was. */
void lock_keys_add(struct lock_keys *keys, uint64_t key, bool exclusive);
bool lock_keys_conflict(const struct lock_keys *a, const struct lock_keys *b);

/* Folds text into a key. Replicas of every version must agree on this function. */
uint64_t lock_key_hash(uint64_t seed, struct slice text);

struct lock_request lock_request_copy(const struct lock_request *request);

/* Leaves the request zeroed. */
void lock_request_free(struct lock_request *request);
