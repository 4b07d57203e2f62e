/* Finds where each statement of a text lies. */
#pragma once

#include "parser/source.h"

#include <pg_query.h>

/*
 * Longer texts are split by the lexer alone. The grammar needs ten times the text in memory, and
 * some of its error paths recurse as deep as the SQL nests.
 */
#define SPLIT_GRAMMAR_LIMIT (64 * KIB)

struct splitter {
    const struct source *source;
    bool parsed; /* PostgreSQL's grammar accepted the text, and gives the spans */
    bool broken; /* something so far is never closed, so the server will run none of the text */
    PgQuerySplitResult result;
    size_t position; /* the next statement's index, or without the grammar its offset */
};

struct splitter splitter_open(const struct source *source);
void splitter_close(struct splitter *splitter);

/* Gives each statement that is not empty. A span includes comments, but not the semicolon. */
[[nodiscard]] bool splitter_next(struct splitter *splitter, struct span *span);
void splitter_rewind(struct splitter *splitter);
