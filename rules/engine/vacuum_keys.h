/* The lock that a VACUUM needs: two VACUUMs conflict if they may touch the same table. */
#pragma once

#include "parser/statement.h"
#include "rules/engine/lock_request.h"

/* The caller frees the request. Replicas of every version must agree on its keys. */
struct lock_request vacuum_lock_request(const struct statement *vacuum);
