#include "parser/cursor.h"

#include <stdlib.h>

static void load_next(struct cursor *cursor, size_t offset)
{
    do {
        cursor->next = lexer_next(cursor->source, offset);
        offset = cursor->next.span.end;
    } while (cursor->next.kind == TOKEN_COMMENT && offset < cursor->end);
    if (cursor->next.span.start >= cursor->end || cursor->next.kind == TOKEN_COMMENT)
        cursor->next = (struct token){TOKEN_END, {cursor->end, cursor->end}};
}

struct cursor cursor_over(const struct source *source, struct span span)
{
    struct cursor cursor = {.source = source, .end = span.end, .end_of_last = span.start};

    load_next(&cursor, span.start);
    return cursor;
}

void cursor_skip(struct cursor *cursor)
{
    if (cursor_at_end(cursor))
        return;
    cursor->end_of_last = cursor->next.span.end;
    load_next(cursor, cursor->end_of_last);
}

bool cursor_take(struct cursor *cursor, const char *words)
{
    struct cursor ahead = *cursor;

    while (*words) {
        size_t length = strcspn(words, " ");

        if (!token_is(ahead.source, ahead.next, (struct slice){words, length}))
            return false;
        cursor_skip(&ahead);
        words += length + (words[length] == ' ');
    }
    *cursor = ahead;
    return true;
}

bool cursor_sees(const struct cursor *cursor, const char *words)
{
    struct cursor ahead = *cursor;

    return cursor_take(&ahead, words);
}

bool cursor_take_any(struct cursor *cursor, const char *const choices[])
{
    for (; *choices; choices++) {
        if (cursor_take(cursor, *choices))
            return true;
    }
    return false;
}

bool cursor_skip_item(struct cursor *cursor)
{
    size_t depth = 0;

    do {
        char first = cursor->source->text[cursor->next.span.start];

        if (cursor_at_end(cursor))
            return false;
        depth += first == '(';
        depth -= first == ')' && depth;
        cursor_skip(cursor);
    } while (depth);
    return true;
}

bool cursor_skip_past(struct cursor *cursor, const char *words)
{
    while (!cursor_take(cursor, words)) {
        if (!cursor_skip_item(cursor))
            return false;
    }
    return true;
}

char *cursor_take_identifier(struct cursor *cursor)
{
    struct token token = cursor->next;
    char escape = '\\';

    cursor_skip(cursor);
    if (token.kind == TOKEN_UNICODE_NAME && cursor_take(cursor, "uescape")) {
        struct slice quoted = source_slice(cursor->source, cursor->next.span);

        if (cursor->next.kind != TOKEN_STRING || quoted.length != strlen("'!'"))
            return NULL;
        escape = quoted.data[1];
        cursor_skip(cursor);
    }
    return name_decode(cursor->source, token, escape);
}

char *cursor_take_plain_string(struct cursor *cursor)
{
    struct slice quoted = source_slice(cursor->source, cursor->next.span);

    if (cursor->next.kind != TOKEN_STRING || *quoted.data != '\'' ||
        strcspn(quoted.data + 1, "'\\") != quoted.length - 2)
        return NULL;
    cursor_skip(cursor);
    return xstrndup(quoted.data + 1, quoted.length - 2);
}

static bool take_part(struct cursor *cursor, struct table_name *table, struct buffer *spelled)
{
    struct token token = cursor->next;

    free(table->schema);
    table->schema = table->name;
    table->name = cursor_take_identifier(cursor);
    table->span = (struct span){token.span.start, cursor->end_of_last};
    if (!table->name)
        return false;

    if (spelled->length)
        buffer_add_text(spelled, ".");
    /* A bare word stays bare, since how the server folds it depends on its locale. */
    if (token.kind == TOKEN_WORD)
        buffer_add(spelled, cursor->source->text + token.span.start, strlen(table->name));
    else
        name_add_quoted(spelled, table->name);
    return true;
}

static bool has_another_part(const struct cursor *cursor, bool with_column)
{
    struct cursor ahead = *cursor;

    if (!cursor_take(&ahead, "."))
        return false;
    cursor_skip(&ahead);
    return !with_column || cursor_sees(&ahead, ".");
}

bool cursor_take_table(struct cursor *cursor, struct table_name *table, bool with_column)
{
    struct buffer spelled = {};

    *table = (struct table_name){};
    bool taken = take_part(cursor, table, &spelled);
    while (taken && has_another_part(cursor, with_column)) {
        cursor_skip(cursor);
        taken = take_part(cursor, table, &spelled);
    }
    table->spelled = buffer_take(&spelled);
    if (!taken)
        table_name_free(table);
    return taken;
}
