/*
 * The short way through a swap. Most small models have nothing on them and nothing that reads them,
 * and the blocks that would find that out cost several times what such a model does.
 *
 * One query ahead of the build looks at the relation. If that is absent or bare, and the rename
 * follows at once, the rules that have skips_bare are passed over. The relation is checked again
 * under its lock, and if it has changed or is in use, the swap takes the long way after all.
 */
#pragma once

#include "rules/engine/rule.h"

/* For the CREATE of x__dbt_tmp. */
void shortcut_look(const struct rule_input *input, struct plan *plan);

/* For the first rename after it. Takes the short way and returns true if it must succeed. */
bool shortcut_take(const struct rule_input *input);

/* Whether the statement is one of the renames, or the backup's drop, of a swap on the short way. */
bool shortcut_covers(const struct rule_input *input);

/* For the rename to the backup, as it is carried out. */
void shortcut_lock(const struct rule_input *input, struct plan *plan);
