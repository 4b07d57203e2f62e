/* Frees the names of a table's indexes as it becomes dbt's backup, so hooks can use them again. */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;

    if (dbt_renames_to_backup(statement) && statement->relation != RELATION_VIEW)
        template_add(input, plan, WHEN_BEFORE, SQL_FREE_INDEX_NAMES,
                     ARGUMENTS(statement->tables[0].spelled, "t", "f"));
}

const struct rule RULE_INDEX = {
    .name = "index",
    .kinds = KIND(RENAME),
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
};
