/* The forms that change the catalog. */
#include "parser/readers.h"

#include <stdlib.h>

static bool take_relation_kind(struct cursor *cursor, struct statement *statement)
{
    static const char *const keywords[] = {
        [RELATION_TABLE] = "table",
        [RELATION_VIEW] = "view",
        [RELATION_MATERIALIZED_VIEW] = "materialized view",
    };

    for (enum relation_kind kind = 0; kind < COUNT_OF(keywords); kind++) {
        if (cursor_take(cursor, keywords[kind])) {
            statement->relation = kind;
            return true;
        }
    }
    return false;
}

static bool take_altered_relation(struct cursor *cursor, struct statement *statement)
{
    take_clause(cursor, statement, "if exists", CLAUSE_IF_EXISTS);
    return take_relation(cursor, statement);
}

bool read_rename(struct cursor *cursor, struct statement *statement)
{
    return take_relation_kind(cursor, statement) && take_altered_relation(cursor, statement) &&
           cursor_take(cursor, "rename to") && take_name(cursor, statement) &&
           cursor_at_end(cursor);
}

static void note_cascading_drop(struct cursor cursor, struct statement *statement)
{
    if (!cursor_take(&cursor, "drop") || cursor_sees(&cursor, "constraint"))
        return;
    cursor_take(&cursor, "column");
    cursor_take(&cursor, "if exists");
    if (take_name(&cursor, statement) && !cursor_sees(&cursor, "cascade"))
        free(statement->names[--statement->name_count]);
}

bool read_alter_table(struct cursor *cursor, struct statement *statement)
{
    static const char *const constraints[] = {
        "add constraint",  "add primary key", "add unique",        "add check",
        "add foreign key", "add exclude (",   "add exclude using", NULL};

    if (!take_altered_relation(cursor, statement))
        return false;
    do {
        struct cursor ahead = *cursor;

        note_cascading_drop(*cursor, statement);
        if (cursor_take_any(&ahead, constraints))
            statement->clauses |= CLAUSE_ADD_CONSTRAINT;
        else if (!take_clause(cursor, statement, "cluster on", CLAUSE_CLUSTER_ON) &&
                 !take_clause(cursor, statement, "disable row level security",
                              CLAUSE_DISABLE_ROW_SECURITY) &&
                 !take_clause(cursor, statement, "no force row level security",
                              CLAUSE_NO_FORCE_ROW_SECURITY))
            statement->clauses |= CLAUSE_OTHER_ACTION;
    } while (cursor_skip_past(cursor, ","));
    return true;
}

static void read_constraint_names(struct cursor *cursor, struct statement *statement)
{
    static const char *const indexed[] = {"primary", "unique", "exclude", NULL};

    while (!cursor_at_end(cursor)) {
        if (!cursor_take(cursor, "constraint"))
            cursor_skip(cursor);
        else if (take_name(cursor, statement) && !cursor_take_any(cursor, indexed))
            free(statement->names[--statement->name_count]);
    }
}

static void take_persistence(struct cursor *cursor, struct statement *statement)
{
    static const char *const scopes[] = {"global", "local", "unlogged", NULL};
    static const char *const temporary[] = {"temporary", "temp", NULL};

    cursor_take_any(cursor, scopes);
    if (cursor_take_any(cursor, temporary))
        statement->clauses |= CLAUSE_TEMPORARY;
}

bool read_create(struct cursor *cursor, struct statement *statement)
{
    cursor_take(cursor, "or replace");
    take_persistence(cursor, statement);
    cursor_take(cursor, "recursive");
    if (!take_relation_kind(cursor, statement))
        return false;
    take_clause(cursor, statement, "if not exists", CLAUSE_IF_EXISTS);
    if (!take_table(cursor, statement))
        return false;
    if (take_clause(cursor, statement, "(", CLAUSE_COLUMN_LIST))
        read_constraint_names(cursor, statement);
    return true;
}

bool read_select_into(struct cursor *cursor, struct statement *statement)
{
    static const char *const ahead_of_label[] = {"as", ".", NULL};

    while (!cursor_take(cursor, "into")) {
        if (cursor_at_end(cursor) || cursor_sees(cursor, "insert into") ||
            cursor_sees(cursor, "merge into"))
            return false;
        cursor_take_any(cursor, ahead_of_label);
        if (!cursor_skip_item(cursor))
            return false;
    }
    struct cursor ahead = *cursor;

    /* A schema may be called temp. */
    if (cursor_skip_item(&ahead) && !cursor_sees(&ahead, "."))
        take_persistence(cursor, statement);
    cursor_take(cursor, "table");
    return take_table(cursor, statement);
}

/* These share their names with tables and views, or with the row types of those. */
static const char *const OTHER_KINDS[] = {"sequence", "type", "domain", "foreign table", NULL};

bool read_other_create(struct cursor *cursor, struct statement *statement)
{
    cursor_take(cursor, "unlogged");
    if (!cursor_take_any(cursor, OTHER_KINDS))
        return false;
    cursor_take(cursor, "if not exists");
    return take_table(cursor, statement);
}

bool read_other_move(struct cursor *cursor, struct statement *statement)
{
    if (!cursor_take_any(cursor, OTHER_KINDS) && !cursor_take(cursor, "index") &&
        !take_relation_kind(cursor, statement))
        return false;
    return take_altered_relation(cursor, statement) &&
           (cursor_take(cursor, "rename to") ||
            take_clause(cursor, statement, "set schema", CLAUSE_SET_SCHEMA)) &&
           take_name(cursor, statement);
}

bool read_create_index(struct cursor *cursor, struct statement *statement)
{
    bool concurrent = statement->kind == STATEMENT_CREATE_INDEX_CONCURRENTLY;

    take_clause(cursor, statement, "unique", CLAUSE_UNIQUE);
    if (!cursor_take(cursor, "index") || cursor_take(cursor, "concurrently") != concurrent)
        return false;
    take_clause(cursor, statement, "if not exists", CLAUSE_IF_EXISTS);
    return (cursor_sees(cursor, "on") || take_name(cursor, statement)) &&
           cursor_take(cursor, "on") && take_relation(cursor, statement);
}

bool read_create_policy(struct cursor *cursor, struct statement *statement)
{
    return take_name(cursor, statement) && cursor_take(cursor, "on") &&
           take_table(cursor, statement);
}

/* Only with a name. The server derives a missing one from the table's. */
bool read_create_statistics(struct cursor *cursor, struct statement *statement)
{
    return !cursor_sees(cursor, "on") && !cursor_sees(cursor, "(") &&
           cursor_skip_past(cursor, "from") && take_table(cursor, statement) &&
           cursor_at_end(cursor);
}

static void note_kind(struct statement *statement, const char *kind)
{
    statement->names = xalloc(sizeof(*statement->names));
    statement->names[statement->name_count++] = xstrdup(kind);
}

/* Only the forms that are meant to be run again. */
bool read_definition(struct cursor *cursor, struct statement *statement)
{
    static const char *const forms[][2] = {
        {"schema if not exists", "schema"},     {"extension if not exists", "extension"},
        {"sequence if not exists", "relation"}, {"or replace function", "routine"},
        {"or replace procedure", "routine"},
    };

    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (cursor_take(cursor, forms[i][0])) {
            note_kind(statement, forms[i][1]);
            cursor_take(cursor, "authorization");
            return take_table(cursor, statement);
        }
    }
    return false;
}

/* The name is that of the first schema, or the word that stands in its place. */
bool read_default_privileges(struct cursor *cursor, struct statement *statement)
{
    struct cursor ahead = *cursor;

    note_kind(statement, "default privileges");
    if (!cursor_skip_past(&ahead, "in schema")) {
        ahead = *cursor;
        if (!cursor_skip_past(&ahead, "on"))
            return false;
    }
    return take_table(&ahead, statement);
}

static bool take_drop_behaviour(struct cursor *cursor, struct statement *statement)
{
    if (!take_clause(cursor, statement, "cascade", CLAUSE_CASCADE))
        cursor_take(cursor, "restrict");
    return cursor_at_end(cursor);
}

bool read_drop(struct cursor *cursor, struct statement *statement)
{
    if (!take_relation_kind(cursor, statement))
        return false;
    take_clause(cursor, statement, "if exists", CLAUSE_IF_EXISTS);
    return take_table(cursor, statement) && take_drop_behaviour(cursor, statement);
}

static bool take_list(struct cursor *cursor, struct statement *statement, form_reader *take)
{
    do {
        if (!take(cursor, statement))
            return false;
    } while (cursor_take(cursor, ","));
    return true;
}

bool read_other_drop(struct cursor *cursor, struct statement *statement)
{
    return cursor_take_any(cursor, OTHER_KINDS) &&
           take_clause(cursor, statement, "if exists", CLAUSE_IF_EXISTS) &&
           take_list(cursor, statement, take_table);
}

bool read_drop_index(struct cursor *cursor, struct statement *statement)
{
    if (cursor_take(cursor, "concurrently"))
        return false;
    take_clause(cursor, statement, "if exists", CLAUSE_IF_EXISTS);
    return take_list(cursor, statement, take_table) && take_drop_behaviour(cursor, statement);
}

static bool sees_grantees(const struct cursor *cursor)
{
    return cursor_sees(cursor, "to") || cursor_sees(cursor, "from");
}

bool read_grant(struct cursor *cursor, struct statement *statement)
{
    if (!cursor_skip_past(cursor, "on"))
        return false;
    if (take_clause(cursor, statement, "all tables in schema", CLAUSE_ALL_TABLES) ||
        cursor_take(cursor, "schema"))
        return take_list(cursor, statement, take_name) && sees_grantees(cursor);
    cursor_take(cursor, "table");
    return take_table(cursor, statement) && sees_grantees(cursor);
}

bool read_comment(struct cursor *cursor, struct statement *statement)
{
    if (cursor_take(cursor, "index") || cursor_take(cursor, "statistics"))
        return true;
    if (cursor_take(cursor, "column"))
        return take_table_of_column(cursor, statement);
    bool of_table = cursor_take(cursor, "constraint") ? cursor_skip_past(cursor, "on")
                                                      : take_relation_kind(cursor, statement);
    return of_table && take_table(cursor, statement) && cursor_sees(cursor, "is");
}
