/*
 * The short way through a swap. Nothing depends on most small models, and the blocks that would
 * find that out cost several times what such a model does.
 *
 * One query ahead of the build looks at the relation. If that is absent, or has nothing but
 * indexes, keys and grants, and the rename follows at once, the rules that have skips_short_way are
 * passed over. The relation is checked again under its lock, and its backup is dropped without
 * CASCADE. If it has changed or is in use, the statement takes the long way after all.
 */
#pragma once

#include "rules/engine/template.h"

/* Whether the statement may try a shortcut: a failure could be undone, and none has happened. */
bool shortcut_is_open(const struct rule_input *input);

/* Adds a block for the usual case. If that declines, the statement is planned with no shortcut. */
struct action *shortcut_try(const struct rule_input *input, struct plan *plan, enum when when,
                            const char *template, struct arguments arguments);

/* For the CREATE of x__dbt_tmp. */
void shortcut_look(const struct rule_input *input, struct plan *plan);

/* For every statement, after the rules. */
void shortcut_follow(const struct rule_input *input);

/* For the first rename after the CREATE. Returns true if it takes the short way, and so can run. */
bool shortcut_take(const struct rule_input *input);

/* Whether the statement is one of the renames, or the backup's drop, of a swap on the short way. */
bool shortcut_covers(const struct rule_input *input);

/* Whether the short way leaves the rule nothing to do for the statement. */
bool shortcut_skips(const struct rule_input *input, const struct rule *rule);

/* Whether a swap can stay on the short way when it is carried out ahead of this statement. */
bool shortcut_may_finish(const struct rule_input *later);
