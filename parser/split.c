#include "parser/split.h"

#include "parser/cursor.h"

#include <ctype.h>

#define OPERATOR_CHARACTERS "~!@#^&|`?+-*/%<>="
#define LONGEST_RUN 64

/* The library's scanner takes seconds on 60 KB of adjacent comments or plus signs. */
static bool has_long_operator_run(const struct source *source)
{
    for (size_t at = 0; at + LONGEST_RUN < source->length; at += LONGEST_RUN) {
        if (strspn(source->text + at, OPERATOR_CHARACTERS) > LONGEST_RUN)
            return true;
    }
    return false;
}

static bool is_all_ascii(const char *text)
{
    while (*text && isascii(*text))
        text++;
    return !*text;
}

/* The library is given a text only if it will see the same tokens in it as the server. */
static bool suits_grammar(const struct source *source)
{
    const struct dialect *dialect = source->dialect;

    return source->length <= SPLIT_GRAMMAR_LIMIT && !has_long_operator_run(source) &&
           !(dialect->backslash_escapes && strchr(source->text, '\\')) &&
           (!dialect->ascii_in_characters || is_all_ascii(source->text));
}

struct splitter splitter_open(const struct source *source)
{
    struct splitter splitter = {.source = source};

    if (suits_grammar(source)) {
        splitter.result = pg_query_split_with_parser(source->text);
        splitter.parsed = !splitter.result.error;
    }
    return splitter;
}

void splitter_close(struct splitter *splitter)
{
    pg_query_free_split_result(splitter->result);
}

void splitter_rewind(struct splitter *splitter)
{
    splitter->position = 0;
}

static bool creates_routine(struct cursor cursor)
{
    bool creates = cursor_take(&cursor, "create");

    cursor_take(&cursor, "or replace");
    return creates && (cursor_take(&cursor, "function") || cursor_take(&cursor, "procedure"));
}

/* A semicolon ends nothing inside the parentheses of a rule, or inside BEGIN ATOMIC .. END. */
static void skip_statement(struct splitter *splitter, struct cursor *cursor)
{
    bool routine = creates_routine(*cursor);
    bool in_body = false;
    size_t depth = 0;

    while (!cursor_at_end(cursor)) {
        char first = splitter->source->text[cursor->next.span.start];

        if (first == ';' && !depth && !in_body)
            return;
        splitter->broken |= cursor->next.kind == TOKEN_UNCLOSED;
        depth += first == '(';
        depth -= first == ')' && depth;
        if (routine && !depth && !in_body && cursor_take(cursor, "begin atomic"))
            in_body = !cursor_take(cursor, "end");
        else if (in_body && cursor_take(cursor, "; end"))
            in_body = false;
        else
            cursor_skip(cursor);
    }
    splitter->broken |= depth || in_body;
}

static bool next_by_lexer(struct splitter *splitter, struct span *span)
{
    const struct source *source = splitter->source;
    struct cursor cursor = cursor_over(source, (struct span){splitter->position, source->length});

    while (cursor_take(&cursor, ";"))
        continue;
    if (cursor_at_end(&cursor))
        return false;
    span->start = cursor.end_of_last;
    skip_statement(splitter, &cursor);
    splitter->position = span->end = cursor.next.span.start;
    return true;
}

bool splitter_next(struct splitter *splitter, struct span *span)
{
    if (!splitter->parsed)
        return next_by_lexer(splitter, span);
    if (splitter->position == (size_t)splitter->result.n_stmts)
        return false;

    const PgQuerySplitStmt *statement = splitter->result.stmts[splitter->position++];
    span->start = (size_t)statement->stmt_location;
    span->end = span->start + (size_t)statement->stmt_len;
    return true;
}
