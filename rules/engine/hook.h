/* Runs a hook on x__dbt_tmp while both renames are postponed, as if the table were x already. */
#pragma once

#include "rules/engine/rule.h"

#define HOOK_KINDS                                                                                 \
    (KIND(CREATE_INDEX) | KIND(DROP_INDEX) | KIND(ALTER_TABLE) | KIND(CREATE_STATISTICS) |         \
     KIND(CLUSTER) | KIND(ANALYZE) | KIND(GRANT) | KIND(COMMENT) | KIND(LIST_COLUMNS) | KIND(SET))

/* Whether the statement would do on x__dbt_tmp now what it would do on x after the swap. */
bool hook_is_understood(const struct rule_input *input);

/* If the redirected statement fails, the swap happens and the server judges the original. */
void hook_redirect(const struct rule_input *input, struct plan *plan);
