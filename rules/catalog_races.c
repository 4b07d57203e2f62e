/*
 * Statements that would change one catalog row at once, or lock the same tables in opposite orders,
 * take turns by advisory locks that end with their transactions. parts/take_turns.sql lists those.
 */
#include "rules/engine/dbt.h"
#include "rules/engine/dbt_model.h"
#include "rules/engine/shortcut.h"
#include "rules/engine/swap.h"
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

/* On the short way there is no view or foreign key, so one plain statement takes the only lock. */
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
    struct values parents = {};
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
    struct buffer list = {};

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

/* The arguments of grant_in_turn.sql up to its schemas, which are all that await_grant.sql reads.
 */
static struct values grant_values(const struct statement *grant, const char *table, char *text)
{
    struct values values = {};

    values_add(&values, xstrdup(table));
    values_add(&values, text);
    values_add(&values, xstrdup(argument_of_bool(grant->clauses & CLAUSE_ALL_TABLES)));
    values_add(&values, xformat("%zu", grant->name_count));
    for (size_t i = 0; i < grant->name_count; i++)
        values_add(&values, xstrdup(grant->names[i]));
    return values;
}

static void await_grant(const struct rule_input *input, struct plan *plan,
                        const struct statement *grant)
{
    struct values values = grant_values(grant, NULL, NULL);

    template_add(input, plan, WHEN_BEFORE, SQL_AWAIT_GRANT, values_arguments(values));
    values_free(&values);
}

/*
 * A reader of the table may be a model that needs the schema's lock for its own swap. So a GRANT
 * must have the table before it takes that lock, and must have that lock before the rename changes
 * a row.
 */
static void lock_for_swap(const struct rule_input *input, struct plan *plan)
{
    const struct statement *later = input->forced_by;

    if (later && statement_grants_on_schemas(later) && dbt_renames_to_backup(input->statement)) {
        swap_begin(input, plan);
        await_grant(input, plan, later);
    }
    share_for_swap(input, plan, "swap");
}

static void grant_in_turn(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct statement *swap = rule_recall(input, REMEMBERED_FIRST_RENAME);
    struct cursor cursor = statement_cursor(statement);
    bool grants = cursor_take(&cursor, "grant");
    char *privileges = grants ? take_privileges(&cursor) : NULL;
    struct values values =
        grant_values(statement, swap ? swap->tables[0].spelled : NULL, statement_text(statement));
    bool is_plain = cursor_skip_past(&cursor, "to") && take_grantees(&cursor, &values);
    values_add(&values, is_plain ? xstrdup(privileges) : NULL);

    struct action *action =
        template_try(input, plan, WHEN_INSTEAD, SQL_GRANT_IN_TURN, values_arguments(values));

    action->flags |= ACTION_SPEAKS;
    /* If the block declines, the swap is carried out first. */
    if (swap)
        action->rule = rule_index("late-swap");
    plan_answer(plan, grants ? "GRANT" : "REVOKE");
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
        else if (rule_may_try(input))
            grant_in_turn(input, plan);
        else
            await_grant(input, plan, statement);
        break;
    case STATEMENT_RENAME:
        /* Inside a block dbt has made its new table in this transaction. */
        if (!dbt_renames_from_tmp(statement) || input->position != POSITION_IN_BLOCK)
            lock_for_swap(input, plan);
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
