#include "parser/split.h"

#include "parser/cursor.h"

#include <pg_query.h>
#include <stdlib.h>

static struct span span_of(const PgQuerySplitStmt *statement)
{
    size_t start = (size_t)statement->stmt_location;

    return (struct span){start, start + (size_t)statement->stmt_len};
}

static bool split_with_grammar(const struct source *source, split_visit *visit, void *context)
{
    PgQuerySplitResult result = pg_query_split_with_parser(source->masked);
    bool accepted = !result.error;

    for (int i = 0; accepted && visit && i < result.n_stmts; i++)
        visit(source, span_of(result.stmts[i]), context);
    pg_query_free_split_result(result);
    return accepted;
}

/* BEGIN ATOMIC .. END holds semicolons, which the scanner takes for the ends of statements. */
static bool opens_function_body(const struct source *source, struct span span)
{
    char *text = xstrndup(source->masked + span.start, span.end - span.start);
    bool possible = strcasestr(text, "atomic") && strcasestr(text, "begin");
    struct tokens tokens =
        possible ? tokens_scan(source, span, SPLIT_GRAMMAR_LIMIT) : (struct tokens){0};
    struct cursor cursor = {.tokens = &tokens};
    bool creates = cursor_take(&cursor, "create");

    cursor_take(&cursor, "or replace");
    bool opens = creates && (cursor_take(&cursor, "function") || cursor_take(&cursor, "procedure"));
    while (opens && !cursor_take(&cursor, "begin atomic")) {
        cursor_skip(&cursor);
        opens = cursor_peek(&cursor);
    }
    opens = opens && !cursor_take(&cursor, "end");
    free(tokens.items);
    free(text);
    return opens;
}

static bool closes_function_body(const struct source *source, struct span span)
{
    struct tokens tokens = tokens_scan(source, span, SPLIT_GRAMMAR_LIMIT);
    bool closes = cursor_take(&(struct cursor){.tokens = &tokens}, "end");

    free(tokens.items);
    return closes;
}

/* A text that cannot even be scanned counts as one statement. */
static void split_with_scanner(const struct source *source, split_visit *visit, void *context)
{
    PgQuerySplitResult result = pg_query_split_with_scanner(source->masked);

    if (result.error) {
        visit(source, (struct span){0, source->length}, context);
        result.n_stmts = 0; /* counted, but never allocated */
    }
    for (int i = 0; i < result.n_stmts; i++) {
        struct span span = span_of(result.stmts[i]);

        if (opens_function_body(source, span)) {
            while (i + 1 < result.n_stmts &&
                   !closes_function_body(source, span_of(result.stmts[++i])))
                continue;
            span.end = span_of(result.stmts[i]).end;
        }
        visit(source, span, context);
    }
    pg_query_free_split_result(result);
}

bool split_statements(const struct source *source, split_visit *visit, void *context)
{
    if (source->length <= SPLIT_GRAMMAR_LIMIT && split_with_grammar(source, visit, context))
        return true;
    if (visit)
        split_with_scanner(source, visit, context);
    return false;
}
