#include "parser/lexer.h"

#include <ctype.h>

#define DIGITS "0123456789"

/* Each skip_ function returns where its token ends, or NULL if the token is never closed. */

static bool starts_word(char c)
{
    return !isascii(c) || isalpha(c) || c == '_';
}

static const char *skip_character(const struct dialect *dialect, const char *at)
{
    return at + (dialect->ascii_in_characters ? dialect_character_size(dialect, at) : 1);
}

static const char *skip_word(const struct dialect *dialect, const char *at, bool with_dollars)
{
    while (starts_word(*at) || isdigit(*at) || (with_dollars && *at == '$'))
        at = skip_character(dialect, at);
    return at;
}

static const char *skip_line(const char *at)
{
    return at + strcspn(at, "\r\n");
}

static const char *skip_block_comment(const char *at)
{
    size_t depth = 0;

    while ((at = strpbrk(at, "/*"))) {
        bool opens = at[0] == '/' && at[1] == '*';
        bool closes = at[0] == '*' && at[1] == '/';

        at += opens || closes ? 2 : 1;
        depth += opens;
        if (closes && --depth == 0)
            break;
    }
    return at;
}

/* Two strings with a line break between them are one. Returns the second's quote, or NULL. */
static const char *find_continuation(const char *at)
{
    bool new_line = false;

    while (isspace((unsigned char)*at) || (at[0] == '-' && at[1] == '-')) {
        new_line |= *at == '\n' || *at == '\r';
        at = *at == '-' ? skip_line(at) : at + 1;
    }
    return new_line && *at == '\'' ? at : NULL;
}

static const char *find_quote(const struct dialect *dialect, const char *at, bool escapes)
{
    if (!escapes)
        return strchr(at, '\'');
    while (*at && *at != '\'')
        at = skip_character(dialect, at + (at[0] == '\\' && at[1]));
    return *at ? at : NULL;
}

/* prefix is the lower-case letter before the opening quote, or 0. */
static const char *skip_string(const struct dialect *dialect, const char *quote, char prefix)
{
    bool bits = prefix == 'b' || prefix == 'x';
    bool escapes = prefix == 'e' || (dialect->backslash_escapes && !bits && prefix != 'u');

    while ((quote = find_quote(dialect, quote + 1, escapes))) {
        const char *end = quote + 1;

        quote = *end == '\'' && !bits ? end : find_continuation(end);
        if (!quote)
            return end;
    }
    return NULL;
}

static const char *skip_quoted_name(const char *quote)
{
    while ((quote = strchr(quote + 1, '"')) && *++quote == '"')
        continue;
    return quote;
}

/* Letters after the digits belong to the numeral, as in 1_000 and 0xff, or make it an error. */
static const char *skip_number(const struct dialect *dialect, const char *at)
{
    at += strspn(at, DIGITS "_");
    if (at[0] == '.' && at[1] != '.')
        at += 1 + strspn(at + 1, DIGITS "_");
    if (tolower((unsigned char)at[0]) == 'e' && (at[1] == '+' || at[1] == '-') && isdigit(at[2]))
        at += 2;
    /* Before PostgreSQL 15, 1e'..' is a numeral and an escape string. */
    if (tolower((unsigned char)at[0]) == 'e' && at[1] == '\'')
        return at;
    return starts_word(*at) || isdigit(*at) ? skip_word(dialect, at, starts_word(*at)) : at;
}

static const char *read_dollar(const struct source *source, const char *at, enum token_kind *kind)
{
    if (isdigit(at[1])) {
        *kind = TOKEN_PARAMETER;
        return at + 1 + strspn(at + 1, DIGITS);
    }
    const char *body = skip_word(source->dialect, at + 1, false);
    if (*body++ != '$')
        return at + 1;

    size_t tag = (size_t)(body - at);
    const char *close = memmem(body, source->length - (size_t)(body - source->text), at, tag);
    *kind = TOKEN_STRING;
    return close ? close + tag : NULL;
}

static const char *read_word(const struct dialect *dialect, const char *at, enum token_kind *kind)
{
    char prefix = (char)tolower((unsigned char)*at);
    bool unicode = prefix == 'u' && at[1] == '&';
    const char *quote = at + 1 + unicode;

    if (*quote == '\'' && (unicode || strchr("benx", prefix))) {
        *kind = TOKEN_STRING;
        return skip_string(dialect, quote, prefix);
    }
    if (*quote == '"' && unicode) {
        *kind = TOKEN_UNICODE_NAME;
        return skip_quoted_name(quote);
    }
    *kind = TOKEN_WORD;
    return skip_word(dialect, at, true);
}

static const char *read_token(const struct source *source, const char *at, enum token_kind *kind)
{
    *kind = TOKEN_SYMBOL;
    if (starts_word(*at))
        return read_word(source->dialect, at, kind);
    if (*at == '$')
        return read_dollar(source, at, kind);
    if (isdigit(at[0]) || (at[0] == '.' && isdigit(at[1]))) {
        *kind = TOKEN_NUMBER;
        return skip_number(source->dialect, at);
    }
    if (*at == '\'') {
        *kind = TOKEN_STRING;
        return skip_string(source->dialect, at, 0);
    }
    if (*at == '"') {
        *kind = TOKEN_QUOTED_NAME;
        return skip_quoted_name(at);
    }
    if ((at[0] == '-' && at[1] == '-') || (at[0] == '/' && at[1] == '*')) {
        *kind = TOKEN_COMMENT;
        return *at == '-' ? skip_line(at) : skip_block_comment(at);
    }
    return at + 1;
}

struct token lexer_next(const struct source *source, size_t offset)
{
    while (isspace((unsigned char)source->text[offset]))
        offset++;
    struct token token = {TOKEN_END, {offset, offset}};

    if (offset == source->length)
        return token;
    const char *end = read_token(source, source->text + offset, &token.kind);
    if (!end)
        token.kind = TOKEN_UNCLOSED;
    token.span.end = end ? (size_t)(end - source->text) : source->length;
    return token;
}

bool token_is(const struct source *source, struct token token, struct slice text)
{
    struct slice own = source_slice(source, token.span);

    return own.length == text.length && strncasecmp(own.data, text.data, own.length) == 0;
}
