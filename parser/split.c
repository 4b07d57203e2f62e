#include "parser/split.h"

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

static bool may_open_function_body(const struct source *source, struct span span)
{
    char *text = xstrndup(source->masked + span.start, span.end - span.start);
    bool may = strcasestr(text, "atomic") && strcasestr(text, "begin");

    free(text);
    return may;
}

/* Where the scanner cannot tell statements apart, the rest of the text counts as one. */
static void split_with_scanner(const struct source *source, split_visit *visit, void *context)
{
    PgQuerySplitResult result = pg_query_split_with_scanner(source->masked);

    if (result.error) {
        visit(source, (struct span){0, source->length}, context);
        result.n_stmts = 0; /* counted, but never allocated */
    }
    for (int i = 0; i < result.n_stmts; i++) {
        struct span span = span_of(result.stmts[i]);

        /* BEGIN ATOMIC holds semicolons that only the grammar can place. */
        if (may_open_function_body(source, span))
            span.end = source->length;
        visit(source, span, context);
        if (span.end == source->length)
            break;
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
