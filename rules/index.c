/* Frees the names of a table's indexes as it becomes dbt's backup, so hooks can use them again. */
#include "rules/sql_texts.h"
#include "rules/template.h"

static bool apply(const struct occasion *occasion, struct plan *plan)
{
    plan_run_first(plan, template_for_table(SQL_FREE_INDEX_NAMES, occasion));
    return true;
}

const struct rule RULE_INDEX = {
    .name = "index",
    .kind = STATEMENT_RENAME_TO_BACKUP,
    .only_postgres = true,
    .needs_plpgsql = true,
    .apply = apply,
};
