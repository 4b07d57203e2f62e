/* The forms that read, write or maintain a table's rows. */
#include "parser/readers.h"

static bool take_vacuum_option(struct cursor *cursor, struct statement *statement)
{
    static const char *const off[] = {"false", "off", "0", "'false'", "'off'", NULL};
    static const struct {
        const char *word;
        unsigned clause;
    } options[] = {
        {"full", CLAUSE_FULL},
        {"analyze", CLAUSE_ANALYZE},
        {"analyse", CLAUSE_ANALYZE},
        {"freeze", 0},
        {"verbose", 0},
        {"skip_locked", CLAUSE_SKIP_LOCKED},
        {"only_database_stats", CLAUSE_ONLY},
    };

    for (size_t i = 0; i < COUNT_OF(options); i++) {
        if (cursor_take(cursor, options[i].word)) {
            statement->clauses |= cursor_take_any(cursor, off) ? 0 : options[i].clause;
            return true;
        }
    }
    return false;
}

/* The options of VACUUM, ANALYZE or CLUSTER, bare or in parentheses. */
static bool take_options(struct cursor *cursor, struct statement *statement)
{
    if (!cursor_take(cursor, "(")) {
        while (!cursor_sees(cursor, "skip_locked") && !cursor_sees(cursor, "only_database_stats") &&
               take_vacuum_option(cursor, statement))
            continue;
        return true;
    }
    while (!cursor_take(cursor, ")")) {
        if (!take_vacuum_option(cursor, statement) && !cursor_skip_item(cursor))
            return false;
    }
    return true;
}

static bool take_relation_and_columns(struct cursor *cursor, struct statement *statement)
{
    if (!take_relation(cursor, statement))
        return false;
    if (!cursor_sees(cursor, "("))
        return true;
    statement->clauses |= CLAUSE_COLUMN_LIST;
    return cursor_skip_item(cursor);
}

static bool read_postgres_vacuum(struct cursor *cursor, struct statement *statement)
{
    if (!take_options(cursor, statement))
        return false;
    statement->clauses |= cursor_at_end(cursor) ? CLAUSE_ALL_TABLES : 0;
    do {
        statement->clauses |= cursor_sees(cursor, "only") ? CLAUSE_ONLY : 0;
        if (!take_relation_and_columns(cursor, statement))
            return false;
    } while (cursor_take(cursor, ","));
    return true;
}

static bool read_redshift_vacuum(struct cursor *cursor, struct statement *statement)
{
    static const char *const kinds[] = {"full",    "sort only", "delete only",
                                        "reindex", "recluster", NULL};
    static const char *const endings[] = {"to", "boost", NULL};

    cursor_take_any(cursor, kinds);
    struct cursor ahead = *cursor;
    if (cursor_take_any(&ahead, endings) && !cursor_take(&ahead, "."))
        return false;
    if (!take_table(cursor, statement))
        return false;
    if (cursor_take(cursor, "to")) {
        cursor_skip(cursor);
        cursor_take(cursor, "percent");
    }
    cursor_take(cursor, "boost");
    return true;
}

/* Whatever follows the word, it is a VACUUM. If we cannot tell of what, it counts as of all. */
bool read_vacuum(struct cursor *cursor, struct statement *statement)
{
    bool named = cursor->source->dialect->redshift ? read_redshift_vacuum(cursor, statement)
                                                   : read_postgres_vacuum(cursor, statement);
    unsigned clauses = statement->clauses;

    if (!named || !cursor_at_end(cursor))
        statement_free(statement);
    statement->clauses = clauses;
    return true;
}

bool read_analyze(struct cursor *cursor, struct statement *statement)
{
    return take_options(cursor, statement) && take_relation_and_columns(cursor, statement) &&
           cursor_at_end(cursor);
}

/* CLUSTER table [USING index], or the older CLUSTER index ON table. */
bool read_cluster(struct cursor *cursor, struct statement *statement)
{
    if (!take_options(cursor, statement))
        return false;
    struct cursor ahead = *cursor;
    if (cursor_skip_past(&ahead, "on"))
        *cursor = ahead;
    return take_table(cursor, statement) && (cursor_at_end(cursor) || cursor_sees(cursor, "using"));
}

bool read_write(struct cursor *cursor, struct statement *statement)
{
    cursor_take(cursor, "table");
    return take_relation(cursor, statement);
}

/* Only columns of the view that do not repeat the table's name. */
static bool take_column_details(struct cursor *cursor)
{
    static const char *const details[] = {
        "column_name",       "data_type",     "character_maximum_length", "is_nullable",
        "numeric_precision", "numeric_scale", "ordinal_position",         NULL};

    do {
        if (!cursor_take_any(cursor, details))
            return false;
    } while (cursor_take(cursor, ","));
    return true;
}

bool read_list_columns(struct cursor *cursor, struct statement *statement)
{
    if (!take_column_details(cursor) || !cursor_take(cursor, "from"))
        return false;
    if (!cursor_sees(cursor, "information_schema") &&
        !(cursor_skip_item(cursor) && cursor_take(cursor, ".")))
        return false;
    if (!cursor_take(cursor, "information_schema . columns where table_name ="))
        return false;

    struct table_name *table = statement->tables = xalloc(sizeof(*table));
    statement->table_count = 1;
    table->span = cursor->next.span;
    return (table->name = cursor_take_plain_string(cursor)) &&
           cursor_take(cursor, "and table_schema =") &&
           (table->schema = cursor_take_plain_string(cursor)) &&
           cursor_take(cursor, "order by ordinal_position") && cursor_at_end(cursor);
}

bool read_list_indexes(struct cursor *cursor, struct statement *statement)
{
    if (!cursor_skip_past(cursor, "from pg_index ix") ||
        !cursor_skip_past(cursor, "where t . relname ="))
        return false;

    struct table_name *table = statement->tables = xalloc(sizeof(*table));
    statement->table_count = 1;
    return (table->name = cursor_take_plain_string(cursor)) &&
           cursor_take(cursor, "and n . nspname =") &&
           (table->schema = cursor_take_plain_string(cursor));
}

bool read_refresh(struct cursor *cursor, struct statement *statement)
{
    cursor_take(cursor, "concurrently");
    return take_table(cursor, statement);
}
