/* Steps through the tokens of one statement, passing over comments. A copy is a saved position. */
#pragma once

#include "parser/name.h"

struct cursor {
    const struct source *source;
    size_t end;
    struct token next;  /* TOKEN_END at the end of the span */
    size_t end_of_last; /* the offset just past the last token taken */
};

struct cursor cursor_over(const struct source *source, struct span span);
void cursor_skip(struct cursor *cursor);

static inline bool cursor_at_end(const struct cursor *cursor)
{
    return cursor->next.kind == TOKEN_END;
}

/* Whether these space-separated words and symbols are next. */
bool cursor_sees(const struct cursor *cursor, const char *words);

/* Takes all of these words and symbols, or nothing. */
bool cursor_take(struct cursor *cursor, const char *words);

/* Takes the first of the choices that is next. They end with NULL. */
bool cursor_take_any(struct cursor *cursor, const char *const choices[]);

/* Takes one token, or a whole list if a parenthesis is next. Returns false if that is unclosed. */
bool cursor_skip_item(struct cursor *cursor);

/* Takes items up to and including these words. Returns false if the statement ends first. */
bool cursor_skip_past(struct cursor *cursor, const char *words);

/* Takes the next token. Returns a string for the caller to free, or NULL if it is no identifier. */
char *cursor_take_identifier(struct cursor *cursor);

/* Takes 'text' if it holds no quote or backslash. Returns it for the caller to free, or NULL. */
char *cursor_take_plain_string(struct cursor *cursor);

/*
 * Takes [[database.]schema.]name, and leaves any last part of the dotted name untaken if
 * with_column is set. On failure *table is empty.
 */
[[nodiscard]] bool cursor_take_table(struct cursor *cursor, struct table_name *table,
                                     bool with_column);
