/* dbt widens a column by copying it and dropping the old one, with its indexes. These are kept. */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

static void widen(const struct rule_input *input, struct plan *plan)
{
    const struct statement *add = input->statement;
    const char *column = *dbt_widened_column(add);
    char *interim = xformat("%s" DBT_ALTER_SUFFIX, column);
    char *type = dbt_widened_type(add);

    template_try(input, plan, WHEN_INSTEAD, SQL_WIDEN_COLUMN,
                 ARGUMENTS(add->tables[0].spelled, column, type, interim));
    plan_answer(plan, "ALTER TABLE");
    input->memory->flags |= MEMORY_WIDENED;
    free(type);
    free(interim);
}

static void pass_over(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct script *script = statement->script;

    plan_answer(plan, statement->kind == STATEMENT_ALTER_TABLE ? "ALTER TABLE" : "UPDATE 0");
    if (statement == &script->statements[script->count - 1])
        input->memory->flags &= ~(unsigned)MEMORY_WIDENED;
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    if (input->memory->flags & MEMORY_WIDENED)
        pass_over(input, plan);
    else if (dbt_begins_widening(input->statement) && rule_may_try(input))
        widen(input, plan);
}

const struct rule RULE_WIDEN = {
    .name = "widen",
    .kinds = KIND(ALTER_TABLE),
    .sees_all_while = MEMORY_WIDENED,
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
};
