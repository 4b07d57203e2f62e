/*
 * dbt lists a materialized view's indexes, and then either refreshes it or, if they differ from the
 * config, only alters them. In the second case the refresh is made up for: as late as no hook can
 * tell, so that a hook which refreshes the view takes its place.
 */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

#define INDEX_KINDS (KIND(DROP_INDEX) | KIND(CREATE_INDEX))

/* These read no rows, or end the transaction. */
#define PATIENT_KINDS                                                                              \
    (INDEX_KINDS | KIND(GRANT) | KIND(COMMENT) | KIND(LIST_COLUMNS) | KIND(COMMIT) | KIND(ROLLBACK))

static void forget(const struct rule_input *input)
{
    rule_remember(input, REMEMBERED_INDEX_LISTING, NULL);
    input->memory->flags &= ~(unsigned)MEMORY_REFRESH_DUE;
}

static void refresh(const struct rule_input *input, struct plan *plan, enum when when)
{
    if (!(input->memory->flags & MEMORY_REFRESH_DUE))
        return;
    const struct table_name *view = rule_recall(input, REMEMBERED_INDEX_LISTING)->tables;
    char *name = table_name_sibling(view, view->name);

    template_add(input, plan, when, SQL_REFRESH_VIEW, ARGUMENTS(name));
    forget(input);
    free(name);
}

static bool refreshes(const struct statement *statement, const struct table_name *view)
{
    const struct table_name *table = statement->tables;

    return statement->kind == STATEMENT_REFRESH && strcmp(table->name, view->name) == 0 &&
           (!table->schema || table_name_same_schema(table, view));
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct statement *listing = rule_recall(input, REMEMBERED_INDEX_LISTING);

    if (listing && refreshes(statement, listing->tables))
        forget(input);
    else if (listing && dbt_alters_indexes(statement, listing->tables))
        input->memory->flags |= MEMORY_REFRESH_DUE;
    else if (!statement_is(statement, PATIENT_KINDS))
        refresh(input, plan, WHEN_EARLY);
    if (statement->kind == STATEMENT_LIST_INDEXES)
        rule_remember(input, REMEMBERED_INDEX_LISTING, statement);
}

static void at_commit(const struct rule_input *input, struct plan *plan)
{
    refresh(input, plan, WHEN_AT_COMMIT);
}

const struct rule RULE_REFRESH = {
    .name = "refresh",
    .kinds = KIND(LIST_INDEXES) | KIND(REFRESH) | INDEX_KINDS,
    .sees_all_while = MEMORY_REFRESH_DUE,
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
    .at_commit = at_commit,
};
