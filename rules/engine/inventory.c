#include "rules/engine/inventory.h"

#include "rules/engine/dbt.h"
#include "rules/engine/shortcut.h"
#include "rules/engine/template.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

#define FIXED_ARGUMENTS 5

struct victim {
    const char *relation;
    bool only_view;
    char *const *columns;
    size_t column_count;
};

static void add_block(const struct rule_input *input, struct plan *plan, enum when when,
                      unsigned scope, struct victim victim)
{
    size_t count = FIXED_ARGUMENTS + victim.column_count;
    const char **values = xalloc(count * sizeof(*values));

    values[0] = victim.relation;
    values[1] = argument_of_bool(scope & INVENTORY_OWN_PARTS);
    values[2] = argument_of_bool(scope & INVENTORY_DEPENDENTS);
    values[3] = argument_of_bool(victim.only_view);
    values[4] = argument_of_bool(dbt_renames_to_backup(input->statement) &&
                                 rule_is_active(input, "swap-lock"));
    for (size_t i = 0; i < victim.column_count; i++)
        values[FIXED_ARGUMENTS + i] = victim.columns[i];
    template_add(input, plan, when, SQL_TAKE_INVENTORY, (struct arguments){values, count})->flags |=
        ACTION_INVENTORY;
    free(values);
}

/* A view that keep-views has kept gives way to a statement that wants its name. */
static void take_of_kept(const struct rule_input *input, struct plan *plan, unsigned scope,
                         const char *name)
{
    if (!rule_is_active(input, "keep-views"))
        return;
    char *sibling = table_name_sibling(input->statement->tables, name);

    add_block(input, plan, WHEN_EARLY, scope,
              (struct victim){.relation = sibling, .only_view = true});
    free(sibling);
}

static void take_of_other_names(const struct rule_input *input, struct plan *plan, unsigned scope)
{
    struct other_names names = other_names_of(input->statement);

    for (size_t i = 0; i < names.count; i++)
        add_block(input, plan, WHEN_EARLY, scope,
                  (struct victim){.relation = names.items[i].spelled, .only_view = true});
    other_names_free(&names);
}

static void take_of_columns(const struct rule_input *input, struct plan *plan, unsigned scope)
{
    const struct statement *statement = input->statement;
    struct victim victim = {.relation = statement->tables[0].spelled,
                            .columns = statement->names,
                            .column_count = statement->name_count};

    /* The rule widen does at the first of its statements what dbt does at the third. */
    if (dbt_begins_widening(statement)) {
        victim.columns = dbt_widened_column(statement);
        victim.column_count = 1;
    } else if (input->memory->flags & MEMORY_WIDENED) {
        return;
    }
    if (victim.column_count)
        add_block(input, plan, WHEN_EARLY, scope, victim);
}

/* The hooks of most models make again all that the old table has, and then nothing is listed. */
static void take_after_hooks(const struct rule_input *input, struct plan *plan, unsigned scope)
{
    const char *yes = argument_of_bool(true);
    struct arguments arguments = ARGUMENTS(input->statement->tables[0].spelled,
                                           argument_of_bool(scope & INVENTORY_OWN_PARTS),
                                           argument_of_bool(scope & INVENTORY_DEPENDENTS), yes, yes,
                                           rule_recall(input, REMEMBERED_BUILD)->tables[0].spelled);

    template_add(input, plan, WHEN_BEFORE, SQL_TRY_SKIP_INVENTORY, arguments)->flags |=
        ACTION_INVENTORY;
}

void inventory_take(const struct rule_input *input, struct plan *plan, unsigned scope)
{
    const struct statement *statement = input->statement;
    const struct table_name *table = statement->tables;

    /* While a shortcut is open, keep-views makes sure that no view has one of these names. */
    if (rule_is_active(input, "keep-views") && !shortcut_is_open(input))
        take_of_other_names(input, plan, scope);
    if (dbt_renames_from_tmp(statement) && !(input->memory->flags & MEMORY_BACKUP_AWAITS_DROP))
        take_of_kept(input, plan, scope, statement->names[0]);
    else if (dbt_is_tmp(table->name) || dbt_is_backup(table->name) ||
             statement->clauses & CLAUSE_TEMPORARY)
        return;
    else if (shortcut_covers(input))
        take_after_hooks(input, plan, scope);
    else if (dbt_renames_to_backup(statement) || statement->kind == STATEMENT_DROP)
        add_block(input, plan, WHEN_EARLY, scope, (struct victim){.relation = table->spelled});
    else if (statement->kind == STATEMENT_CREATE)
        take_of_kept(input, plan, scope, table->name);
    else if (statement->kind == STATEMENT_ALTER_TABLE)
        take_of_columns(input, plan, scope);
}

void inventory_take_of_backup(const struct rule_input *input, struct plan *plan)
{
    add_block(input, plan, WHEN_BEFORE, INVENTORY_DEPENDENTS,
              (struct victim){.relation = input->statement->tables[0].spelled});
}
