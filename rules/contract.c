/* Frees the constraint names that a contract's new table wants from the table it will replace. */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

#define FIXED_ARGUMENTS 4

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct table_name *tmp = statement->tables;

    if (!statement->name_count || statement->clauses & CLAUSE_TEMPORARY || !dbt_is_tmp(tmp->name))
        return;
    char *stem = xstrndup(tmp->name, strlen(tmp->name) - strlen(DBT_TMP_SUFFIX));
    char *model = dbt_default_relation(input->facts->node);
    size_t count = FIXED_ARGUMENTS + statement->name_count;
    const char **values = xalloc(count * sizeof(*values));

    values[1] = tmp->schema;
    values[2] = stem;
    values[3] = model;
    memcpy(values + FIXED_ARGUMENTS, statement->names, statement->name_count * sizeof(*values));
    template_add(input, plan, WHEN_BEFORE, SQL_FREE_CONTRACT_NAMES,
                 (struct arguments){values, count});
    free(values);
    free(model);
    free(stem);
}

const struct rule RULE_CONTRACT = {
    .name = "contract",
    .kinds = KIND(CREATE),
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
};
