#include "rules/engine/hook.h"

#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/sql_texts.h"

#include <ctype.h>
#include <stdlib.h>

/* These hold expressions or references, which could name the table a second time. */
#define OPEN_ENDED_KINDS (KIND(CREATE_INDEX) | KIND(ALTER_TABLE) | KIND(CREATE_STATISTICS))

static bool in_word(char c)
{
    return !isascii(c) || isalnum(c) || c == '_';
}

/* As in 'shop.orders'::regclass, which would bind the old table. */
static bool literal_holds(struct slice literal, const char *name)
{
    char *text = xstrndup(literal.data, literal.length);
    const char *at = strcasestr(text + 1, name);

    while (at && (in_word(at[-1]) || in_word(at[strlen(name)])))
        at = strcasestr(at + 1, name);
    free(text);
    return at != NULL;
}

/* Whether the statement names the table more often than that, or names its tmp or its backup. */
static bool mentions_too_much(const struct statement *statement, const char *table, size_t allowed)
{
    bool open_ended = statement_is(statement, OPEN_ENDED_KINDS);
    size_t count = 0;

    for (struct cursor cursor = statement_cursor(statement); !cursor_at_end(&cursor);) {
        struct token token = cursor.next;
        struct slice text = source_slice(cursor.source, token.span);
        char *name = cursor_take_identifier(&cursor);
        bool suspect = name ? dbt_is_tmp(name) || dbt_is_backup(name)
                            : token.kind == TOKEN_UNICODE_NAME ||
                                  (token.kind == TOKEN_STRING && open_ended &&
                                   (literal_holds(text, table) ||
                                    memmem(text.data, text.length, "__dbt_", strlen("__dbt_"))));

        count += open_ended && name && strncmp(name, table, NAME_BYTES) == 0;
        free(name);
        if (suspect || count > allowed)
            return true;
    }
    return false;
}

/* Settings that hooks raise for their indexes, and that cannot change what the swap does. */
static bool is_harmless_setting(const char *name)
{
    return strcmp(name, "maintenance_work_mem") == 0 || strcmp(name, "work_mem") == 0 ||
           strcmp(name, "max_parallel_maintenance_workers") == 0;
}

bool hook_is_understood(const struct rule_input *input)
{
    const struct statement *statement = input->statement;
    const char *table = rule_recall(input, REMEMBERED_SECOND_RENAME)->names[0];

    if (!statement_is(statement, HOOK_KINDS) || statement->clauses & CLAUSE_PARAMETER)
        return false;
    if (statement->kind == STATEMENT_SET)
        return is_harmless_setting(statement->names[0]);
    if (statement->kind == STATEMENT_ALTER_TABLE &&
        statement->clauses & ~(CLAUSE_ADD_CONSTRAINT | CLAUSE_CLUSTER_ON | CLAUSE_IF_EXISTS))
        return false;
    if (statement->table_count && statement->kind != STATEMENT_DROP_INDEX &&
        !dbt_awaits_swap(input->memory, statement->tables))
        return false;
    return !mentions_too_much(statement, table, 1);
}

static char *redirected_text(const struct statement *statement, const char *tmp)
{
    const struct source *source = &statement->script->source;
    struct span name = statement->tables[0].span;
    struct slice before = source_slice(source, (struct span){statement->span.start, name.start});
    struct slice after = source_slice(source, (struct span){name.end, statement->span.end});
    struct buffer sql = {};

    buffer_add(&sql, before.data, before.length);
    buffer_add_text(&sql, " ");
    if (statement->kind == STATEMENT_LIST_COLUMNS)
        buffer_printf(&sql, "'%s'", tmp); /* it is the plain literal that was read, with a suffix */
    else
        name_add_quoted(&sql, tmp);
    buffer_add(&sql, after.data, after.length);
    return buffer_take(&sql);
}

/* The server derives the name of what a hook leaves unnamed from the table's name. */
static void rename_derived_names(const struct rule_input *input, struct plan *plan, const char *tmp)
{
    static const char *const keywords[] = {"constraint", "using index", NULL};
    const char **values = xalloc(2 * sizeof(*values));
    size_t count = 2;

    values[0] = tmp;
    values[1] = plan->name;
    for (struct cursor cursor = statement_cursor(input->statement); !cursor_at_end(&cursor);) {
        if (!cursor_take_any(&cursor, keywords)) {
            cursor_skip(&cursor);
            continue;
        }
        values = xgrow(values, count, sizeof(*values));
        values[count++] = cursor_take_identifier(&cursor);
    }
    plan_add(plan, WHEN_BEFORE,
             template_fill(SQL_NOTE_NAMED_OBJECTS, input->facts->dialect, ARGUMENTS(tmp)),
             ACTION_TENTATIVE);
    template_try(input, plan, WHEN_AFTER, SQL_RENAME_DERIVED_NAMES,
                 (struct arguments){values, count});
    while (count > 2)
        free((char *)values[--count]);
    free(values);
}

void hook_redirect(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct table_name *tmp = rule_recall(input, REMEMBERED_BUILD)->tables;
    bool names_table = statement->table_count && statement->kind != STATEMENT_DROP_INDEX;

    if (statement->kind == STATEMENT_SET || statement_grants_on_schemas(statement))
        return;
    plan_add(plan, WHEN_INSTEAD,
             names_table ? redirected_text(statement, tmp->name) : statement_text(statement),
             ACTION_TENTATIVE | ACTION_SPEAKS);
    plan->alias = tmp->name;
    plan->name = rule_recall(input, REMEMBERED_SECOND_RENAME)->names[0];
    if (statement->clauses & CLAUSE_ADD_CONSTRAINT ||
        (statement->kind == STATEMENT_CREATE_INDEX && !statement->name_count))
        rename_derived_names(input, plan, tmp->spelled);
}
