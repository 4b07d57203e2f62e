/* Reports the views and foreign keys that go with a dropped backup, which dbt does not show. */
#include "rules/sql_texts.h"
#include "rules/template.h"

static bool apply(const struct occasion *occasion, struct plan *plan)
{
    plan_run_first(plan, template_for_table(SQL_LIST_CASCADE, occasion));
    return true;
}

const struct rule RULE_CASCADE = {
    .name = "cascade",
    .kind = STATEMENT_DROP_BACKUP,
    .only_dbt = true,
    .only_postgres = true,
    .needs_plpgsql = true,
    .apply = apply,
};
