/* libpg_query's tokens, reduced to the few kinds that matter here. */
#pragma once

#include "parser/source.h"

enum token_kind {
    TOKEN_WORD, /* a keyword or a bare identifier */
    TOKEN_QUOTED_NAME,
    TOKEN_UNICODE_NAME,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_COMMENT,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    struct span span;
};

struct tokens {
    const struct source *source;
    struct token *items;
    size_t count;
    bool complete; /* false if the size limit or a lexical error cut the list short */
};

/* Scans at most limit bytes of span. The caller frees items. */
struct tokens tokens_scan(const struct source *source, struct span span, size_t limit);

struct slice token_text(const struct tokens *tokens, const struct token *token);

/* Whether the token is this lower-case word, in any case, or this symbol. */
bool token_is(const struct tokens *tokens, const struct token *token, struct slice text);

/* The identifier as the catalog would hold it, but never shortened. NULL if it is none. */
char *token_identifier(const struct tokens *tokens, const struct token *token);
