/* What every deferred VACUUM has in common, whichever rule deferred it. */
#pragma once

#include "rules/engine/rule.h"

/* Whether the statement's tables will mean the same later, when search_path may have changed. */
bool deferred_vacuum_is_safe(const struct rule_input *input);

/* Takes over sql. NULL stands for the statement that is being planned. */
void deferred_vacuum_add(struct plan *plan, enum when when, char *sql, unsigned flags);
