/* The block that lists what a statement is about to destroy, which audit and cascade share. */
#pragma once

#include "rules/engine/other_names.h"
#include "rules/engine/rule.h"

#define INVENTORY_KINDS (KIND(RENAME) | KIND(DROP) | OTHER_NAME_KINDS)

enum inventory_scope {
    INVENTORY_OWN_PARTS = 1 << 0,
    INVENTORY_DEPENDENTS = 1 << 1,
};

/* Adds the block if the statement is one of the ways in which dbt destroys a live relation. */
void inventory_take(const struct rule_input *input, struct plan *plan, unsigned scope);

/*
 * Adds the block for a backup that is about to be dropped. Its own parts were listed at the swap.
 */
void inventory_take_of_backup(const struct rule_input *input, struct plan *plan);
