/* Frees the names of a table's indexes as it becomes dbt's backup, so hooks can use them again. */
#include "rules/engine/dbt.h"
#include "rules/engine/shortcut.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

/* Under autocommit no hook runs ahead of the rename, so the names need not be moved aside. */
static void free_at_once(const struct rule_input *input, struct plan *plan)
{
    bool renames_now = input->is_carried_out;

    if (renames_now || input->position == POSITION_IN_BLOCK)
        shortcut_try(input, plan, renames_now ? WHEN_BEFORE : WHEN_EARLY, SQL_FREE_NAMES_AT_ONCE,
                     ARGUMENTS(input->statement->tables[0].spelled, argument_of_bool(renames_now)));
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const char *table = statement->tables[0].spelled;
    bool in_tries = rule_is_active(input, "swap-lock");

    if (!dbt_renames_to_backup(statement) || statement->relation == RELATION_VIEW)
        return;
    if (shortcut_covers(input)) {
        free_at_once(input, plan);
        return;
    }
    /* Moving the names aside keeps no reader out, so it is done before anything that does. */
    if (plan->postponed || plan->begins_swap)
        template_add(input, plan, WHEN_EARLY, SQL_FREE_INDEX_NAMES,
                     ARGUMENTS(table, argument_of_bool(false), argument_of_bool(in_tries)));
    template_add(input, plan, WHEN_BEFORE, SQL_FREE_INDEX_NAMES,
                 ARGUMENTS(table, argument_of_bool(true), argument_of_bool(in_tries)));
}

const struct rule RULE_INDEX = {
    .name = "index",
    .kinds = KIND(RENAME),
    .only_postgres = true,
    .needs_blocks = true,
    .skips_short_way = true,
    .unless_seen = SEEN_INDEXES,
    .apply = apply,
};
