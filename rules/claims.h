/*
 * What a VACUUM must have to itself, as shared and exclusive locks on numbers. The queue in the
 * process and the advisory locks between replicas both work from these.
 */
#pragma once

#include "parser/statement.h"

#include <stdint.h>

struct claim {
    uint64_t key;
    bool exclusive;
};

/* Sorted by key, each key once, so that taking them in order cannot deadlock. */
struct claims {
    struct claim *items;
    size_t count;
};

/* The caller frees items. */
struct claims claims_of(const struct statement *vacuum);
bool claims_conflict(const struct claims *a, const struct claims *b);

/* Folds text into a key. Replicas of every version must agree on this function. */
uint64_t claims_hash(uint64_t seed, struct slice text);
