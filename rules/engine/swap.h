/*
 * The two blocks that swap-lock, keep-views and keep-policies share. They are shared because a
 * table, its views and the tables whose policies read it must be locked all or none.
 */
#pragma once

#include "rules/engine/rule.h"

/* Ahead of the rename to a backup: takes the locks, and notes what depends on the relation. */
void swap_begin(const struct rule_input *input, struct plan *plan);

/*
 * The same for a name that the statement expects to be free. If a kept view has the name, that is
 * moved aside, and dropped when the swap is finished. With in_current_schema, only a view in the
 * schema that CREATE would use counts.
 */
void swap_begin_over_kept(const struct rule_input *input, struct plan *plan, const char *name,
                          bool in_current_schema);

/*
 * The same for the name that a rename gives. If this is a swap's second rename and the first was
 * committed without it, the swap begins anew from the backup.
 */
void swap_begin_over_new_name(const struct rule_input *input, struct plan *plan);

/* The same for each name that other_names.h finds in the statement. */
void swap_begin_over_other_names(const struct rule_input *input, struct plan *plan);

/* Whether the statement drops a seed in the transaction that will create it again. */
bool swap_replaces_seed(const struct rule_input *input);

/* For such a DROP. If the table has anything to keep, it is moved aside until the commit. */
void swap_begin_over_seed(const struct rule_input *input, struct plan *plan);

/* The statement that has forced the swap ahead of the commit, for the caller to free, or NULL. */
char *swap_describe_forcing(const struct rule_input *input);

/* Whether the statement would destroy the notes, or what they describe. */
#define SWAP_FINISHING_KINDS (KIND(DROP) | KIND(RESET_ALL))
bool swap_must_finish_before(const struct statement *statement);

/* Points what was noted at the new relation. Does nothing if no swap has begun. */
void swap_finish(const struct rule_input *input, struct plan *plan, enum when when);

/* swap_finish() as a rule's at_commit. */
void swap_finish_at_commit(const struct rule_input *input, struct plan *plan);
