/*
 * Carries row security over to a rebuilt table, and re-points other tables' policies that read it.
 */
#include "rules/engine/dbt.h"
#include "rules/engine/dbt_model.h"
#include "rules/engine/swap.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

static bool is_new_table(const struct rule_input *input, const struct table_name *table)
{
    const struct statement *build = rule_recall(input, REMEMBERED_BUILD);

    if (!build)
        return dbt_model_is_locked(input->memory, input->facts->dialect, table);
    return (!table->schema || table_name_same_schema(table, build->tables)) &&
           dbt_is_tmp_of(input->facts->dialect, build->tables[0].name, table->name);
}

/* On the new table these change nothing, so only the statement shows what the user wants. */
static void note_switches(const struct rule_input *input)
{
    const struct statement *alter = input->statement;

    if (!is_new_table(input, alter->tables))
        return;
    if (alter->clauses & CLAUSE_DISABLE_ROW_SECURITY)
        input->memory->flags |= MEMORY_ROW_SECURITY_DISABLED;
    if (alter->clauses & CLAUSE_NO_FORCE_ROW_SECURITY)
        input->memory->flags |= MEMORY_ROW_SECURITY_UNFORCED;
}

static void replace_seed(const struct rule_input *input, struct plan *plan)
{
    swap_begin_over_seed(input, plan);
    if (!input->is_carried_out)
        return;
    rule_remember(input, REMEMBERED_SECURED_SEED, input->statement);
    input->memory->flags |= MEMORY_FORCE_IS_CARRIED;
}

/*
 * A FORCE of a hook's own would hold directly too, so it is never lifted. The catalog cannot tell
 * it from a carried one, and so any statement of the client's that is not understood counts.
 */
static bool may_force_seed(const struct rule_input *input)
{
    const struct statement *statement = input->statement;
    const struct statement *drop = rule_recall(input, REMEMBERED_SECURED_SEED);

    if (statement->kind != STATEMENT_ALTER_TABLE)
        return statement->kind == STATEMENT_OTHER && !input->facts->is_deferred;
    struct cursor cursor = statement_cursor(statement);
    return strcmp(statement->tables[0].name, drop->tables[0].name) == 0 &&
           cursor_skip_past(&cursor, "force row level security");
}

/* Under autocommit a seed has its row security before its rows, which FORCE could refuse. */
static void let_seed_load(const struct rule_input *input, struct plan *plan)
{
    const struct statement *drop = rule_recall(input, REMEMBERED_SECURED_SEED);
    const struct table_name *table = input->statement->tables;

    if (!(input->memory->flags & MEMORY_FORCE_IS_CARRIED) ||
        !table_name_equals(drop->tables, table))
        return;
    template_add(input, plan, WHEN_BEFORE, SQL_SUSPEND_FORCE,
                 ARGUMENTS(table->spelled, argument_of_bool(true)));
    template_add(input, plan, WHEN_AFTER, SQL_SUSPEND_FORCE,
                 ARGUMENTS(table->spelled, argument_of_bool(false)));
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;

    if (input->memory->flags & MEMORY_FORCE_IS_CARRIED && may_force_seed(input))
        input->memory->flags &= ~(unsigned)MEMORY_FORCE_IS_CARRIED;
    if (swap_must_finish_before(statement))
        swap_finish(input, plan, WHEN_EARLY);
    else if (dbt_renames_to_backup(statement))
        swap_begin(input, plan);
    else if (dbt_renames_from_tmp(statement))
        swap_begin_over_new_name(input, plan);
    else if (swap_replaces_seed(input))
        replace_seed(input, plan);
    else if (statement->kind == STATEMENT_WRITE)
        let_seed_load(input, plan);
    else if (statement->kind == STATEMENT_CREATE_POLICY)
        template_add(input, plan, WHEN_BEFORE, SQL_DROP_CARRIED_POLICIES,
                     ARGUMENTS(statement->tables[0].spelled, statement->names[0]));
    else if (statement->kind == STATEMENT_ALTER_TABLE &&
             input->memory->flags & MEMORY_SWAP_UNFINISHED)
        note_switches(input);
}

const struct rule RULE_KEEP_POLICIES = {
    .name = "keep-policies",
    .kinds =
        KIND(RENAME) | KIND(CREATE_POLICY) | KIND(ALTER_TABLE) | KIND(WRITE) | SWAP_FINISHING_KINDS,
    .sees_all_while = MEMORY_FORCE_IS_CARRIED,
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .skips_short_way = true,
    .apply = apply,
    .at_commit = swap_finish_at_commit,
};
