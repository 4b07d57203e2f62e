/* Frees the names of a table's indexes as it becomes dbt's backup, so hooks can use them again. */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const char *table = statement->tables[0].spelled;
    bool in_tries = rule_is_active(input, "swap-lock");

    if (!dbt_renames_to_backup(statement) || statement->relation == RELATION_VIEW)
        return;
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
    .skips_bare = true,
    .apply = apply,
};
