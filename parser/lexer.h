/*
 * PostgreSQL's lexical rules, as far as they decide where a token ends.
 *
 * libpg_query's scanner cannot serve here. It knows only UTF-8 with standard strings, gives up on
 * the whole text at a numeral from a later release, and takes quadratic time on adjacent comments.
 */
#pragma once

#include "parser/source.h"

enum token_kind {
    TOKEN_END,
    TOKEN_WORD, /* a keyword or a bare identifier */
    TOKEN_QUOTED_NAME,
    TOKEN_UNICODE_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_PARAMETER,
    TOKEN_COMMENT,
    TOKEN_SYMBOL,   /* one character */
    TOKEN_UNCLOSED, /* a string, name or comment that reaches the end of the text */
};

struct token {
    enum token_kind kind;
    struct span span;
};

/* The first token at or after an offset that is not inside a token. */
struct token lexer_next(const struct source *source, size_t offset);

/* Whether the token is this lower-case word, in any case, or this symbol. */
bool token_is(const struct source *source, struct token token, struct slice text);
