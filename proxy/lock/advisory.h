/*
 * The cluster's mutex, as SQL. A VACUUM takes a lock for each of its claims and then one for a
 * slot. PostgreSQL grants each lock in order of arrival, so no replica starves.
 */
#pragma once

#include "rules/claims.h"

struct holder {
    uint32_t pid; /* of the VACUUM's backend in the warehouse */
    uint64_t age_ms;
    char table[128];
};

/* Returns when all is held. On having to wait, it raises a notice that names a holder. */
char *advisory_acquire_sql(const struct claims *claims, uint32_t pid, const char *table);
extern const char ADVISORY_RELEASE_SQL[];

MUST_CHECK bool advisory_read_notice(const char *message, struct holder *holder);
