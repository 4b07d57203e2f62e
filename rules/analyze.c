/* Gives a table that dbt has built its statistics before anything else can read it. */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

static void analyze(const struct rule_input *input, struct plan *plan, enum when when,
                    const struct statement *create)
{
    template_add(input, plan, when, SQL_ANALYZE_TABLE, ARGUMENTS(create->tables[0].spelled));
}

static void analyze_remembered(const struct rule_input *input, struct plan *plan, enum when when)
{
    const struct statement *create = rule_recall(input, REMEMBERED_UNANALYZED);

    if (create && !(input->memory->flags & MEMORY_LOCKED_OUT_READERS))
        analyze(input, plan, when, create);
    rule_remember(input, REMEMBERED_UNANALYZED, NULL);
}

/* A table waits as long as it can, for the indexes that hooks add and for a hook's own ANALYZE. */
static void on_create(const struct rule_input *input, struct plan *plan)
{
    const struct statement *create = input->statement;
    bool may_exist = create->clauses & CLAUSE_IF_EXISTS && create->relation == RELATION_TABLE;

    if (create->relation == RELATION_VIEW || may_exist)
        return;
    if (!(create->clauses & CLAUSE_TEMPORARY)) {
        analyze_remembered(input, plan, WHEN_EARLY);
        rule_remember(input, REMEMBERED_UNANALYZED, create);
    } else if (dbt_is_staging(create->tables[0].name)) {
        analyze(input, plan, WHEN_AFTER, create);
    }
}

static void on_rename(const struct rule_input *input, struct plan *plan)
{
    if (plan->postponed)
        return;
    analyze_remembered(input, plan, WHEN_BEFORE);
    if (dbt_renames_to_backup(input->statement))
        input->memory->flags |= MEMORY_LOCKED_OUT_READERS;
}

static void on_analyze(const struct rule_input *input)
{
    const struct statement *create = rule_recall(input, REMEMBERED_UNANALYZED);
    const struct table_name *table = input->statement->tables;

    if (create && !(input->statement->clauses & CLAUSE_COLUMN_LIST) &&
        table_name_equals(create->tables, dbt_current_name(input->memory, table)))
        rule_remember(input, REMEMBERED_UNANALYZED, NULL);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    if (input->statement->kind == STATEMENT_CREATE)
        on_create(input, plan);
    else if (input->statement->kind == STATEMENT_RENAME)
        on_rename(input, plan);
    else
        on_analyze(input);
}

/*
 * Under autocommit, x__dbt_tmp is committed long before anyone reads it, and waits for its rename.
 */
static void at_commit(const struct rule_input *input, struct plan *plan)
{
    const struct statement *create = rule_recall(input, REMEMBERED_UNANALYZED);

    if (create && !dbt_is_tmp(create->tables[0].name))
        analyze_remembered(input, plan, WHEN_AT_COMMIT);
}

const struct rule RULE_ANALYZE = {
    .name = "analyze",
    .kinds = KIND(CREATE) | KIND(RENAME) | KIND(ANALYZE),
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
    .at_commit = at_commit,
};
