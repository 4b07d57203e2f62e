/* Reports the views and foreign keys that go with a dropped backup, which dbt does not show. */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

static void apply(const struct rule_input *input, struct plan *plan)
{
    if (dbt_drops_backup(input->statement))
        template_add(input, plan, WHEN_BEFORE, SQL_LIST_CASCADE,
                     ARGUMENTS(input->statement->tables[0].spelled));
}

const struct rule RULE_CASCADE = {
    .name = "cascade",
    .kinds = KIND(DROP),
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
};
