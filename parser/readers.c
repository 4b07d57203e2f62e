#include "parser/readers.h"

/* No statement that a rule wants has more, and each costs memory. */
#define LIST_LIMIT 4096

bool take_name(struct cursor *cursor, struct statement *statement)
{
    char *name = statement->name_count < LIST_LIMIT ? cursor_take_identifier(cursor) : NULL;

    if (!name)
        return false;
    statement->names = xgrow(statement->names, statement->name_count, sizeof(name));
    statement->names[statement->name_count++] = name;
    return true;
}

static bool add_table(struct cursor *cursor, struct statement *statement, bool with_column)
{
    struct table_name table;

    if (statement->table_count == LIST_LIMIT || !cursor_take_table(cursor, &table, with_column))
        return false;
    statement->tables = xgrow(statement->tables, statement->table_count, sizeof(table));
    statement->tables[statement->table_count++] = table;
    return true;
}

bool take_table(struct cursor *cursor, struct statement *statement)
{
    return add_table(cursor, statement, false);
}

bool take_table_of_column(struct cursor *cursor, struct statement *statement)
{
    return add_table(cursor, statement, true) && cursor_take(cursor, ".");
}

bool take_relation(struct cursor *cursor, struct statement *statement)
{
    bool enclosed = cursor_take(cursor, "only") && cursor_take(cursor, "(");

    if (!take_table(cursor, statement))
        return false;
    return cursor_take(cursor, enclosed ? ")" : "*") || !enclosed;
}

bool take_clause(struct cursor *cursor, struct statement *statement, const char *words,
                 enum clause clause)
{
    bool taken = cursor_take(cursor, words);

    statement->clauses |= taken ? clause : 0;
    return taken;
}
