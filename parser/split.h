/* Finds where each statement of a text lies. */
#pragma once

#include "parser/source.h"

/*
 * Longer texts are only scanned. The grammar needs ten times the text in memory, and some of its
 * error paths recurse as deep as the SQL nests.
 */
#define SPLIT_GRAMMAR_LIMIT (64 * KIB)

/* Called for each statement, in order. A span includes comments, but not the semicolon. */
typedef void split_visit(const struct source *source, struct span span, void *context);

/* Returns whether PostgreSQL's grammar accepted the text. visit may be NULL. */
bool split_statements(const struct source *source, split_visit *visit, void *context);
