/*
 * Statements that would change one catalog row at once, or lock the same tables in opposite orders,
 * take turns by advisory locks that end with their transactions. parts/take_turns.sql lists those.
 */
#include "rules/engine/dbt.h"
#include "rules/engine/dbt_model.h"
#include "rules/engine/shortcut.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

/* Arguments whose number depends on the statement. Each is owned, and may be NULL. */
struct values {
    char **items;
    size_t count;
};

static void values_add(struct values *values, char *value)
{
    values->items = xgrow(values->items, values->count, sizeof(value));
    values->items[values->count++] = value;
}

static struct arguments values_arguments(struct values values)
{
    return (struct arguments){(const char *const *)values.items, values.count};
}

static void values_free(struct values *values)
{
    while (values->count)
        free(values->items[--values->count]);
    free(values->items);
}

/* change is one of the words that share_catalog.sql explains. */
static void share_schema(const struct rule_input *input, struct plan *plan, const char *change)
{
    const struct table_name *table = input->statement->tables;

    /* late-swap runs such a statement on the new table, which nobody else can see. */
    if (!dbt_awaits_swap(input->memory, table))
        template_add(input, plan, WHEN_BEFORE, SQL_TRY_SHARE_CATALOG,
                     ARGUMENTS(table->spelled, change));
}

/* A bare relation has no view or foreign key, so one plain statement takes the only lock. */
static void share_for_swap(const struct rule_input *input, struct plan *plan, const char *change)
{
    const char *schema = input->statement->tables[0].schema;

    if (!shortcut_covers(input) || !rule_may_try(input))
        share_schema(input, plan, change);
    else if (!plan->postponed)
        plan_add(plan, WHEN_BEFORE,
                 template_fill(SQL_SHARE_SCHEMA, input->facts->dialect, ARGUMENTS(schema)),
                 ACTION_TENTATIVE);
}

static void await_definition(const struct rule_input *input, struct plan *plan, const char *kind,
                             const char *schema, const char *name)
{
    template_add(input, plan, WHEN_BEFORE, SQL_AWAIT_DEFINITION,
                 ARGUMENTS(NULL, kind, schema, name));
}

/* One parent cannot be locked in the wrong order. */
static void lock_parents(const struct rule_input *input, struct plan *plan)
{
    struct values parents = {0};
    struct table_name table;

    for (struct cursor cursor = statement_cursor(input->statement); !cursor_at_end(&cursor);) {
        if (!cursor_take(&cursor, "references")) {
            cursor_skip(&cursor);
        } else if (cursor_take_table(&cursor, &table, false)) {
            values_add(&parents, xstrdup(table.spelled));
            table_name_free(&table);
        }
    }
    if (parents.count > 1)
        template_add(input, plan, WHEN_BEFORE, SQL_AWAIT_PARENTS, values_arguments(parents));
    values_free(&parents);
}

/* Takes words with commas between them. Returns them so, for the caller to free, or NULL. */
static char *take_privileges(struct cursor *cursor)
{
    struct buffer list = {0};

    do {
        char *word = cursor->next.kind == TOKEN_WORD ? cursor_take_identifier(cursor) : NULL;

        buffer_printf(&list, "%s%s", list.length ? "," : "", word ? word : "?");
        free(word);
    } while (cursor_take(cursor, ","));
    cursor_take(cursor, "privileges");
    if (cursor_sees(cursor, "on"))
        return buffer_take(&list);
    buffer_free(&list);
    return NULL;
}

/* Returns false unless the statement ends with a plain list of roles. */
static bool take_grantees(struct cursor *cursor, struct values *values)
{
    cursor_take(cursor, "group");
    do {
        values_add(values, cursor_take_identifier(cursor));
    } while (cursor_take(cursor, ","));
    return cursor_at_end(cursor);
}

static void grant_in_turn(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    struct cursor cursor = statement_cursor(statement);
    bool grants = cursor_take(&cursor, "grant");
    struct values values = {0};
    char *privileges = grants && rule_may_try(input) ? take_privileges(&cursor) : NULL;

    values_add(&values, NULL);
    values_add(&values, rule_may_try(input) ? statement_text(statement) : NULL);
    values_add(&values, xstrdup(argument_of_bool(statement->clauses & CLAUSE_ALL_TABLES)));
    values_add(&values, xformat("%zu", statement->name_count));
    for (size_t i = 0; i < statement->name_count; i++)
        values_add(&values, xstrdup(statement->names[i]));
    bool is_plain = cursor_skip_past(&cursor, "to") && take_grantees(&cursor, &values);
    values_add(&values, is_plain ? xstrdup(privileges) : NULL);

    if (rule_may_try(input)) {
        template_try(input, plan, WHEN_INSTEAD, SQL_GRANT_IN_TURN, values_arguments(values))
            ->flags |= ACTION_SPEAKS;
        plan_answer(plan, grants ? "GRANT" : "REVOKE");
    } else {
        template_add(input, plan, WHEN_BEFORE, SQL_AWAIT_GRANT, values_arguments(values));
    }
    values_free(&values);
    free(privileges);
}

static void apply_to_create(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct table_name *table = statement->tables;
    const struct cursor cursor = statement_cursor(statement);

    if (statement->clauses & CLAUSE_TEMPORARY)
        return;
    if (statement->clauses & CLAUSE_IF_EXISTS && statement->relation == RELATION_TABLE)
        await_definition(input, plan, "relation", table->schema, table->name);
    if (cursor_sees(&cursor, "create or replace")) {
        await_definition(input, plan, "view", table->schema, table->name);
        share_schema(input, plan, "alter");
    }
    if (statement->clauses & CLAUSE_COLUMN_LIST)
        lock_parents(input, plan);
}

/* Only the builds of that model, which take turns, make indexes on it. */
static bool is_models_table(const struct rule_input *input, const struct table_name *table)
{
    const struct statement *build = rule_recall(input, REMEMBERED_BUILD);
    const struct dialect *dialect = input->facts->dialect;

    return dbt_is_tmp(table->name) ||
           (build && dbt_is_tmp_of(dialect, build->tables[0].name, table->name)) ||
           dbt_model_is_locked(input->memory, dialect, table);
}

static void apply_to_alter(const struct rule_input *input, struct plan *plan)
{
    if (input->statement->clauses & CLAUSE_ADD_CONSTRAINT)
        lock_parents(input, plan);
    /* dbt_constraints drops a backup's constraints ahead of the backup. */
    share_schema(input, plan, dbt_is_backup(input->statement->tables[0].name) ? "drop" : "alter");
}

static void apply_to_definition(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;

    await_definition(input, plan, statement->names[0], statement->tables[0].schema,
                     statement->tables[0].name);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct table_name *table = statement->tables;
    const struct cursor cursor = statement_cursor(statement);

    switch (statement->kind) {
    case STATEMENT_GRANT:
        if (statement->table_count)
            share_schema(input, plan, "grant");
        else
            grant_in_turn(input, plan);
        break;
    case STATEMENT_RENAME:
        /* Inside a block dbt has made its new table in this transaction. */
        if (!dbt_renames_from_tmp(statement) || input->position != POSITION_IN_BLOCK)
            share_for_swap(input, plan, "swap");
        break;
    case STATEMENT_DROP:
        if (!dbt_is_staging(table->name))
            share_for_swap(input, plan, "drop");
        break;
    case STATEMENT_WRITE:
    case STATEMENT_REFRESH:
        if (cursor_sees(&cursor, "truncate") || statement->kind == STATEMENT_REFRESH)
            share_schema(input, plan, "alter");
        break;
    case STATEMENT_CREATE_INDEX:
        if (statement->clauses & CLAUSE_IF_EXISTS && statement->name_count &&
            !is_models_table(input, table))
            await_definition(input, plan, "relation", table->schema, statement->names[0]);
        break;
    case STATEMENT_ALTER_TABLE:
        apply_to_alter(input, plan);
        break;
    case STATEMENT_CREATE:
        apply_to_create(input, plan);
        break;
    default:
        apply_to_definition(input, plan);
    }
}

const struct rule RULE_CATALOG_RACES = {
    .name = "catalog-races",
    .kinds = KIND(GRANT) | KIND(RENAME) | KIND(DROP) | KIND(WRITE) | KIND(REFRESH) |
             KIND(CREATE_INDEX) | KIND(ALTER_TABLE) | KIND(CREATE) | KIND(DEFINE),
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
};
