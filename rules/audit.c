/* Notes a table's indexes at the swap, and at disconnect reports those that did not come back. */
#include "rules/sql_texts.h"
#include "rules/template.h"

static bool apply(const struct occasion *occasion, struct plan *plan)
{
    if (!occasion->situation->can_owe)
        return false;
    plan_run_first(plan, template_for_table(SQL_NOTE_INDEXES, occasion));
    plan->debt = (struct debt){
        .sql = template_for_table(SQL_AUDIT_INDEXES, occasion),
        .due = DUE_AT_DISCONNECT,
    };
    return true;
}

const struct rule RULE_AUDIT = {
    .name = "audit",
    .kind = STATEMENT_RENAME_TO_BACKUP,
    .only_dbt = true,
    .only_postgres = true,
    .needs_plpgsql = true,
    .apply = apply,
};
