#include "parser/cursor.h"

#include <stdlib.h>

const struct token *cursor_peek(struct cursor *cursor)
{
    const struct tokens *tokens = cursor->tokens;

    while (cursor->at < tokens->count && tokens->items[cursor->at].kind == TOKEN_COMMENT)
        cursor->at++;
    if (cursor->at == tokens->count || token_is(tokens, &tokens->items[cursor->at], slice_of(";")))
        return NULL;
    return &tokens->items[cursor->at];
}

void cursor_skip(struct cursor *cursor)
{
    const struct token *token = cursor_peek(cursor);

    if (token) {
        cursor->end_of_last = token->span.end;
        cursor->at++;
    }
}

bool cursor_at_end(struct cursor *cursor)
{
    return !cursor_peek(cursor) && (cursor->at < cursor->tokens->count || cursor->tokens->complete);
}

bool cursor_take(struct cursor *cursor, const char *words)
{
    struct cursor ahead = *cursor;

    while (*words) {
        const struct token *token = cursor_peek(&ahead);
        size_t length = strcspn(words, " ");

        if (!token || !token_is(ahead.tokens, token, (struct slice){words, length}))
            return false;
        cursor_skip(&ahead);
        words += length + (words[length] == ' ');
    }
    *cursor = ahead;
    return true;
}

void cursor_skip_parentheses(struct cursor *cursor)
{
    if (!cursor_take(cursor, "("))
        return;
    while (cursor_peek(cursor) && !cursor_take(cursor, ")"))
        cursor_skip(cursor);
}

char *cursor_take_identifier(struct cursor *cursor)
{
    const struct token *next = cursor_peek(cursor);

    if (!next)
        return NULL;
    struct token token = *next;
    cursor_skip(cursor);
    if (token.kind == TOKEN_UNICODE_NAME && cursor_take(cursor, "uescape")) {
        next = cursor_peek(cursor);
        if (!next || next->kind != TOKEN_STRING)
            return NULL;
        cursor_skip(cursor);
        token.span.end = cursor->end_of_last;
    }
    return token_identifier(cursor->tokens, &token);
}

static void add_quoted(struct buffer *spelled, const char *name)
{
    buffer_add_text(spelled, "\"");
    for (; *name; name++)
        buffer_add(spelled, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    buffer_add_text(spelled, "\"");
}

static bool take_part(struct cursor *cursor, struct table_name *table, struct buffer *spelled)
{
    const struct token *token = cursor_peek(cursor);

    free(table->schema);
    table->schema = table->name;
    table->name = cursor_take_identifier(cursor);
    if (!table->name)
        return false;

    if (spelled->length)
        buffer_add_text(spelled, ".");
    /* A bare word stays bare, since how the server folds it depends on its locale. */
    if (token->kind == TOKEN_WORD)
        buffer_add(spelled, token_text(cursor->tokens, token).data, strlen(table->name));
    else
        add_quoted(spelled, table->name);
    return true;
}

bool cursor_take_table(struct cursor *cursor, struct statement *statement)
{
    struct table_name table = {0};
    struct buffer spelled = {0};
    bool taken = take_part(cursor, &table, &spelled);

    while (taken && cursor_take(cursor, "."))
        taken = take_part(cursor, &table, &spelled);
    table.spelled = buffer_take(&spelled);
    statement->tables = xgrow(statement->tables, statement->table_count, sizeof(table));
    statement->tables[statement->table_count++] = table;
    return taken;
}
