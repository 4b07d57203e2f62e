/* Steps through the tokens of one statement, passing over comments. */
#pragma once

#include "parser/statement.h"
#include "parser/tokens.h"

struct cursor {
    const struct tokens *tokens;
    size_t at;
    size_t end_of_last; /* the offset just past the last token taken */
};

/* NULL at a semicolon, or when the tokens run out. */
const struct token *cursor_peek(struct cursor *cursor);
void cursor_skip(struct cursor *cursor);

/* Whether the statement really ends here, and was not merely cut short. */
bool cursor_at_end(struct cursor *cursor);

/* Takes all of these space-separated words and symbols, or nothing. */
bool cursor_take(struct cursor *cursor, const char *words);

/* Takes a parenthesised list, if one is next. */
void cursor_skip_parentheses(struct cursor *cursor);

/* Returns a string for the caller to free, or NULL if no identifier is next. */
char *cursor_take_identifier(struct cursor *cursor);

/* Takes [[database.]schema.]name and adds it to the statement's tables. */
MUST_CHECK bool cursor_take_table(struct cursor *cursor, struct statement *statement);
