/* Frees the constraint names that a contract's new table wants from the table it will replace. */
#include "rules/sql_texts.h"
#include "rules/template.h"

#include <stdlib.h>

#define FIXED_ARGUMENTS 3

/* model.package.name, or model.package.name.v2 for the table name_v2 */
static char *table_of_node(const char *node)
{
    const char *package = node ? strchr(node, '.') : NULL;
    const char *name = package ? strchr(package + 1, '.') : NULL;
    char *table = name ? xstrdup(name + 1) : NULL;

    for (char *at = table; at && *at; at++) {
        if (*at == '.')
            *at = '_';
    }
    return table;
}

static bool apply(const struct occasion *occasion, struct plan *plan)
{
    const struct statement *statement = occasion->statement;
    const struct table_name *tmp = &statement->tables[0];
    char *stem = xstrndup(tmp->name, strlen(tmp->name) - strlen(DBT_TMP_SUFFIX));
    char *model = table_of_node(occasion->situation->node);
    size_t count = FIXED_ARGUMENTS + statement->name_count;
    const char **values = xalloc(count * sizeof(*values));

    values[0] = tmp->schema;
    values[1] = stem;
    values[2] = model;
    memcpy(values + FIXED_ARGUMENTS, statement->names, statement->name_count * sizeof(*values));
    plan_run_first(
        plan, template_fill(SQL_FREE_CONTRACT_NAMES, &occasion->script->dialect, values, count));
    free(values);
    free(model);
    free(stem);
    return true;
}

const struct rule RULE_CONTRACT = {
    .name = "contract",
    .kind = STATEMENT_CREATE_TMP,
    .only_dbt = true,
    .only_postgres = true,
    .needs_plpgsql = true,
    .apply = apply,
};
