/* The forms that act on the transaction or the session. */
#include "parser/readers.h"

static const char *const NOISE_WORDS[] = {"work", "transaction", NULL};

bool read_anything(struct cursor *cursor, struct statement *statement)
{
    (void)cursor, (void)statement;
    return true;
}

bool read_transaction_end(struct cursor *cursor, struct statement *statement)
{
    cursor_take_any(cursor, NOISE_WORDS);
    if (!take_clause(cursor, statement, "and chain", CLAUSE_CHAIN))
        cursor_take(cursor, "and no chain");
    return cursor_at_end(cursor);
}

/* Not the preparing of a statement that is named "transaction". */
bool read_prepare_transaction(struct cursor *cursor, struct statement *statement)
{
    (void)statement;
    return cursor->next.kind == TOKEN_STRING;
}

bool read_savepoint(struct cursor *cursor, struct statement *statement)
{
    struct cursor ahead = *cursor;

    if (cursor_take(&ahead, "savepoint") && !cursor_at_end(&ahead))
        *cursor = ahead;
    return take_name(cursor, statement);
}

bool read_rollback_to(struct cursor *cursor, struct statement *statement)
{
    cursor_take_any(cursor, NOISE_WORDS);
    return cursor_take(cursor, "to") && read_savepoint(cursor, statement);
}

bool read_set(struct cursor *cursor, struct statement *statement)
{
    static const char *const scopes[] = {"local", "session", NULL};

    cursor_take_any(cursor, scopes);
    return take_name(cursor, statement) && (cursor_take(cursor, "=") || cursor_take(cursor, "to"));
}

bool read_deallocate(struct cursor *cursor, struct statement *statement)
{
    cursor_take(cursor, "prepare");
    return cursor_take(cursor, "all") || take_name(cursor, statement);
}
