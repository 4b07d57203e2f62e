/*
 * Postpones dbt's two renames to the end of its transaction, and meanwhile runs its hooks on the
 * new table, so that readers go on using the old one. Nothing outside the transaction can see the
 * order.
 */
#include "rules/engine/dbt.h"
#include "rules/engine/shortcut.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <ctype.h>
#include <stdlib.h>

#define NAME_BYTES 63

#define HOOK_KINDS                                                                                 \
    (KIND(CREATE_INDEX) | KIND(DROP_INDEX) | KIND(ALTER_TABLE) | KIND(CREATE_STATISTICS) |         \
     KIND(CLUSTER) | KIND(ANALYZE) | KIND(GRANT) | KIND(COMMENT) | KIND(LIST_COLUMNS) | KIND(SET))

/* These hold expressions or references, which could name the table a second time. */
#define OPEN_ENDED_KINDS (KIND(CREATE_INDEX) | KIND(ALTER_TABLE) | KIND(CREATE_STATISTICS))

static const char *const TAGS[] = {
    [RELATION_TABLE] = "ALTER TABLE",
    [RELATION_VIEW] = "ALTER VIEW",
    [RELATION_MATERIALIZED_VIEW] = "ALTER MATERIALIZED VIEW",
};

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

static bool understands_hook(const struct rule_input *input)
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

/* The server would cut a longer name, with a notice, and perhaps into the name of another. */
static bool may_postpone(const struct rule_input *input)
{
    const struct statement *rename = input->statement;
    const struct statement *build = rule_recall(input, REMEMBERED_BUILD);

    return !input->is_carried_out && !input->has_savepoints &&
           dbt_swaps_build(input->memory, rename) && strlen(rename->names[0]) <= NAME_BYTES &&
           strlen(rename->tables[0].name) <= NAME_BYTES &&
           strlen(build->tables[0].name) <= NAME_BYTES;
}

static bool completes_swap(const struct rule_input *input)
{
    const struct statement *rename = input->statement;
    const struct statement *first = rule_recall(input, REMEMBERED_FIRST_RENAME);

    return input->position == POSITION_IN_BLOCK && may_postpone(input) &&
           dbt_renames_from_tmp(rename) && strcmp(rename->names[0], first->tables[0].name) == 0 &&
           (rename->relation == RELATION_TABLE ||
            rename->relation == rule_recall(input, REMEMBERED_BUILD)->relation);
}

static bool spares_postponed(const struct rule_input *input)
{
    return rule_recall(input, REMEMBERED_SECOND_RENAME) ? understands_hook(input)
                                                        : completes_swap(input);
}

static void postpone(const struct rule_input *input, struct plan *plan, enum remembered which)
{
    plan_answer(plan, TAGS[input->statement->relation]);
    plan->postponed = true;
    rule_remember(input, which, input->statement);
}

/* Only a lock error may come late, so the server first confirms that the rename would succeed. */
static void postpone_if_sure(const struct rule_input *input, struct plan *plan,
                             enum remembered which)
{
    static const char *const relkinds[] = {
        [RELATION_TABLE] = "rpvm", [RELATION_VIEW] = "v", [RELATION_MATERIALIZED_VIEW] = "m"};
    const struct statement *rename = input->statement;

    if (!shortcut_take(input))
        template_try(input, plan, WHEN_EARLY, SQL_CHECK_SWAP,
                     ARGUMENTS(rename->tables[0].spelled, rename->names[0],
                               relkinds[rename->relation],
                               rule_recall(input, REMEMBERED_BUILD)->tables[0].name,
                               argument_of_bool(rule_is_active(input, "keep-views"))));
    postpone(input, plan, which);
}

static void apply_to_rename(const struct rule_input *input, struct plan *plan)
{
    bool in_block = input->position == POSITION_IN_BLOCK;

    /* The short way serves one swap. */
    if (!input->is_carried_out && dbt_renames_to_backup(input->statement))
        input->memory->shortcut = 0;
    if (!may_postpone(input))
        return;
    if (rule_recall(input, REMEMBERED_FIRST_RENAME)) {
        postpone(input, plan, REMEMBERED_SECOND_RENAME);
    } else if (dbt_renames_to_backup(input->statement)) {
        if (in_block || (input->position == POSITION_ALONE && rule_may_try(input)))
            postpone_if_sure(input, plan, REMEMBERED_FIRST_RENAME);
    } else if (in_block && !(input->memory->flags & MEMORY_BACKUP_AWAITS_DROP)) {
        /* A first build, or one that replaces a view which dbt believes to be gone. */
        postpone_if_sure(input, plan, REMEMBERED_SECOND_RENAME);
    }
}

static char *redirected_text(const struct statement *statement, const char *tmp)
{
    const struct source *source = &statement->script->source;
    struct span name = statement->tables[0].span;
    struct slice before = source_slice(source, (struct span){statement->span.start, name.start});
    struct slice after = source_slice(source, (struct span){name.end, statement->span.end});
    struct buffer sql = {0};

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

/* If the redirected statement fails, the swap happens and the server judges the original. */
static void apply_to_hook(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct table_name *tmp = rule_recall(input, REMEMBERED_BUILD)->tables;
    bool names_table = statement->table_count && statement->kind != STATEMENT_DROP_INDEX;

    if (statement->kind == STATEMENT_SET || (statement->kind == STATEMENT_GRANT && !names_table))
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

static void apply(const struct rule_input *input, struct plan *plan)
{
    if (input->statement->kind == STATEMENT_RENAME)
        apply_to_rename(input, plan);
    else if (input->statement->kind == STATEMENT_CREATE)
        shortcut_look(input, plan);
    else if (rule_recall(input, REMEMBERED_SECOND_RENAME))
        apply_to_hook(input, plan);
}

const struct rule RULE_LATE_SWAP = {
    .name = "late-swap",
    .kinds = KIND(CREATE) | KIND(RENAME) | HOOK_KINDS,
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
    .spares_postponed = spares_postponed,
};
