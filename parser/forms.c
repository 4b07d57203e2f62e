/*
 * Each form is short and fixed, so it is matched on tokens. That works the same when the grammar
 * rejects the text, as it does Redshift's, and builds no tree for deep SQL to overflow.
 */
#include "parser/forms.h"

#include <stdlib.h>

static bool ends_with(const char *name, const char *suffix)
{
    size_t length = strlen(name);

    return length >= strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

static bool take_name(struct cursor *cursor, struct statement *statement)
{
    char *name = cursor_take_identifier(cursor);

    if (!name)
        return false;
    statement->names = xgrow(statement->names, statement->name_count, sizeof(name));
    statement->names[statement->name_count++] = name;
    return true;
}

/* x, x *, ONLY x or ONLY (x) */
static bool take_relation(struct cursor *cursor, struct statement *statement)
{
    bool enclosed = cursor_take(cursor, "only") && cursor_take(cursor, "(");

    if (!cursor_take_table(cursor, statement))
        return false;
    cursor_take(cursor, enclosed ? ")" : "*");
    return true;
}

static bool take_any(struct cursor *cursor, const char *const choices[])
{
    for (; *choices; choices++) {
        if (cursor_take(cursor, *choices))
            return true;
    }
    return false;
}

static bool read_postgres_vacuum(struct cursor *cursor, struct statement *statement)
{
    static const char *const options[] = {"full", "freeze", "verbose", "analyze", "analyse", NULL};

    cursor_skip_parentheses(cursor);
    while (take_any(cursor, options))
        continue;
    do {
        if (!take_relation(cursor, statement))
            return false;
        cursor_skip_parentheses(cursor);
    } while (cursor_take(cursor, ","));
    return true;
}

static bool read_redshift_vacuum(struct cursor *cursor, struct statement *statement)
{
    static const char *const kinds[] = {"full",    "sort only", "delete only",
                                        "reindex", "recluster", NULL};
    static const char *const endings[] = {"to", "boost", NULL};

    take_any(cursor, kinds);
    struct cursor ahead = *cursor;
    if (take_any(&ahead, endings) && !cursor_take(&ahead, "."))
        return false;
    if (!cursor_take_table(cursor, statement))
        return false;
    if (cursor_take(cursor, "to")) {
        cursor_skip(cursor);
        cursor_take(cursor, "percent");
    }
    cursor_take(cursor, "boost");
    return true;
}

/* Whatever follows the word, it is a VACUUM. If we cannot tell of what, it counts as of all. */
static bool read_vacuum(struct cursor *cursor, struct statement *statement)
{
    bool named = cursor->tokens->source->dialect->redshift
                     ? read_redshift_vacuum(cursor, statement)
                     : read_postgres_vacuum(cursor, statement);

    if (!named || !cursor_at_end(cursor))
        statement_free(statement);
    return true;
}

static bool read_rename(struct cursor *cursor, struct statement *statement)
{
    if (!cursor_take(cursor, "table") && !cursor_take(cursor, "materialized view"))
        return false;
    cursor_take(cursor, "if exists");
    return take_relation(cursor, statement) && cursor_take(cursor, "rename to") &&
           take_name(cursor, statement) && ends_with(statement->names[0], DBT_BACKUP_SUFFIX) &&
           cursor_at_end(cursor);
}

static bool read_create(struct cursor *cursor, struct statement *statement)
{
    static const char *const indexed[] = {"primary", "unique", "exclude", NULL};

    cursor_take(cursor, "unlogged");
    if (!cursor_take(cursor, "table") || !cursor_take_table(cursor, statement) ||
        !ends_with(statement->tables[0].name, DBT_TMP_SUFFIX) || !cursor_take(cursor, "("))
        return false;

    while (cursor_peek(cursor)) {
        if (!cursor_take(cursor, "constraint"))
            cursor_skip(cursor);
        else if (take_name(cursor, statement) && !take_any(cursor, indexed))
            free(statement->names[--statement->name_count]);
    }
    return statement->name_count > 0;
}

static bool read_drop(struct cursor *cursor, struct statement *statement)
{
    static const char *const kinds[] = {"table", "view", "materialized view", NULL};

    if (!take_any(cursor, kinds))
        return false;
    cursor_take(cursor, "if exists");
    return cursor_take_table(cursor, statement) &&
           ends_with(statement->tables[0].name, DBT_BACKUP_SUFFIX) &&
           cursor_take(cursor, "cascade") && cursor_at_end(cursor);
}

/* dbt stages an incremental run's rows under the time of day, after the batch's date if any. */
static bool is_staging_name(const char *name)
{
    const char *end = name + strlen(name);
    const char *digits = end;

    while (digits > name && strchr("0123456789_", digits[-1]))
        digits--;
    size_t suffix = strlen(DBT_TMP_SUFFIX);
    return digits < end && (size_t)(digits - name) >= suffix &&
           strncmp(digits - suffix, DBT_TMP_SUFFIX, suffix) == 0;
}

static bool read_write(struct cursor *cursor, struct statement *statement)
{
    bool staged = false;

    if (!cursor_take(cursor, "into") && !cursor_take(cursor, "from"))
        return false;
    if (!cursor_take_table(cursor, statement))
        return false;
    while (!staged && cursor_peek(cursor)) {
        char *name = cursor_take_identifier(cursor);

        staged = name && is_staging_name(name);
        free(name);
    }
    return staged;
}

static bool read_deallocate(struct cursor *cursor, struct statement *statement)
{
    cursor_take(cursor, "prepare");
    return cursor_take(cursor, "all") || take_name(cursor, statement);
}

static bool read_discard(struct cursor *cursor, struct statement *statement)
{
    (void)statement;
    return cursor_take(cursor, "all");
}

const struct form FORMS[] = {
    {"vacuum", "vacuum", STATEMENT_VACUUM, read_vacuum},
    {"alter", "rename", STATEMENT_RENAME_TO_BACKUP, read_rename},
    {"create", DBT_TMP_SUFFIX, STATEMENT_CREATE_TMP, read_create},
    {"drop", DBT_BACKUP_SUFFIX, STATEMENT_DROP_BACKUP, read_drop},
    {"delete", DBT_TMP_SUFFIX, STATEMENT_INCREMENTAL_WRITE, read_write},
    {"insert", DBT_TMP_SUFFIX, STATEMENT_INCREMENTAL_WRITE, read_write},
    {"merge", DBT_TMP_SUFFIX, STATEMENT_INCREMENTAL_WRITE, read_write},
    {"deallocate", "deallocate", STATEMENT_DEALLOCATE, read_deallocate},
    {"discard", "discard", STATEMENT_DEALLOCATE, read_discard},
    {0},
};
