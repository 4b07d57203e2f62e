/*
 * Points the views on a rebuilt relation at the new one, so that they outlive the backup's CASCADE.
 * dbt believes them gone, so a kept view gives way to any statement of dbt's that wants its name.
 */
#include "rules/engine/dbt.h"
#include "rules/engine/other_names.h"
#include "rules/engine/swap.h"
#include "rules/rules.h"

static bool is_scratch_name(const char *name)
{
    return dbt_is_tmp(name) || dbt_is_backup(name);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct table_name *table = statement->tables;
    bool creates = statement->kind == STATEMENT_CREATE && !(statement->clauses & CLAUSE_TEMPORARY);
    bool drops = statement->kind == STATEMENT_DROP && statement->clauses & CLAUSE_IF_EXISTS;

    if (swap_must_finish_before(statement))
        swap_finish(input, plan, WHEN_EARLY);
    else if (dbt_renames_to_backup(statement))
        swap_begin(input, plan);
    else if (statement->kind == STATEMENT_RENAME)
        swap_begin_over_new_name(input, plan);
    else if (swap_replaces_seed(input))
        swap_begin_over_seed(input, plan);
    else if ((creates || drops) && !is_scratch_name(table->name))
        swap_begin_over_kept(input, plan, table->spelled, creates && !table->schema);
    swap_begin_over_other_names(input, plan);
}

const struct rule RULE_KEEP_VIEWS = {
    .name = "keep-views",
    .kinds = KIND(RENAME) | OTHER_NAME_KINDS | SWAP_FINISHING_KINDS,
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .skips_short_way = true,
    .apply = apply,
    .at_commit = swap_finish_at_commit,
};
