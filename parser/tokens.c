#include "parser/tokens.h"

#include <ctype.h>
#include <jansson.h>
#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>
#include <stdlib.h>
#include <sys/param.h>

/* An error's position is in characters, so cutting there in bytes may land in an earlier string. */
#define SCAN_ATTEMPTS 4

static enum token_kind kind_of(const PgQuery__ScanToken *token, char first_byte)
{
    switch (token->token) {
    case PG_QUERY__TOKEN__IDENT:
        return first_byte == '"' ? TOKEN_QUOTED_NAME : TOKEN_WORD;
    case PG_QUERY__TOKEN__UIDENT:
        return TOKEN_UNICODE_NAME;
    case PG_QUERY__TOKEN__SCONST:
    case PG_QUERY__TOKEN__USCONST:
    case PG_QUERY__TOKEN__BCONST:
    case PG_QUERY__TOKEN__XCONST:
        return TOKEN_STRING;
    case PG_QUERY__TOKEN__ICONST:
    case PG_QUERY__TOKEN__FCONST:
        return TOKEN_NUMBER;
    case PG_QUERY__TOKEN__SQL_COMMENT:
    case PG_QUERY__TOKEN__C_COMMENT:
        return TOKEN_COMMENT;
    default:
        return token->keyword_kind == PG_QUERY__KEYWORD_KIND__NO_KEYWORD ? TOKEN_SYMBOL
                                                                         : TOKEN_WORD;
    }
}

/* The library's own end offset is wrong for U& tokens, so every end comes from the next start. */
static void add_tokens(struct tokens *tokens, PgQueryProtobuf packed, const char *text, size_t base)
{
    PgQuery__ScanResult *scan =
        must(pg_query__scan_result__unpack(NULL, packed.len, (const uint8_t *)packed.data));

    tokens->items = xalloc((scan->n_tokens + 1) * sizeof(*tokens->items));
    for (size_t i = 0; i < scan->n_tokens; i++) {
        size_t start = (size_t)scan->tokens[i]->start;
        size_t end = i + 1 < scan->n_tokens ? (size_t)scan->tokens[i + 1]->start : strlen(text);

        while (end > start + 1 && isspace((unsigned char)text[end - 1]))
            end--;
        tokens->items[tokens->count++] =
            (struct token){kind_of(scan->tokens[i], text[start]), {base + start, base + end}};
    }
    pg_query__scan_result__free_unpacked(scan, NULL);
}

struct tokens tokens_scan(const struct source *source, struct span span, size_t limit)
{
    size_t length = MIN(span.end - span.start, limit);
    struct tokens tokens = {.source = source, .complete = span.start + length == span.end};
    char *text = xstrndup(source->masked + span.start, length);

    for (int attempt = 0; attempt < SCAN_ATTEMPTS && !tokens.items; attempt++) {
        PgQueryScanResult result = pg_query_scan(text);

        if (result.error) {
            text[MIN((size_t)MAX(result.error->cursorpos - 1, 0), length)] = '\0';
            tokens.complete = false;
        } else {
            add_tokens(&tokens, result.pbuf, text, span.start);
        }
        pg_query_free_scan_result(result);
    }
    free(text);
    return tokens;
}

struct slice token_text(const struct tokens *tokens, const struct token *token)
{
    return (struct slice){tokens->source->text + token->span.start,
                          token->span.end - token->span.start};
}

bool token_is(const struct tokens *tokens, const struct token *token, struct slice text)
{
    struct slice own = token_text(tokens, token);

    return own.length == text.length && strncasecmp(own.data, text.data, own.length) == 0;
}

static char *fold_word(struct slice word, const char *masked)
{
    char *name = xstrndup(word.data, word.length);

    for (size_t i = 0; i < word.length; i++) {
        if (isupper((unsigned char)masked[i]))
            name[i] = (char)tolower((unsigned char)name[i]);
    }
    return name;
}

static char *unquote(struct slice quoted)
{
    struct buffer name = {0};

    for (size_t i = 1; i + 1 < quoted.length; i += quoted.data[i] == '"' ? 2 : 1)
        buffer_add(&name, &quoted.data[i], 1);
    return buffer_take(&name);
}

/* Only the grammar decodes U&"..", so it is given a statement that holds nothing else. */
static char *decode_unicode(struct slice spelled)
{
    char *sql = xformat("TABLE %.*s", (int)spelled.length, spelled.data);
    PgQueryParseResult result = pg_query_parse(sql);
    json_t *tree = result.error ? NULL : json_loads(result.parse_tree, 0, NULL);
    const char *found = NULL;

    json_unpack(tree, "{s:[{s:{s:{s:[{s:{s:s}}]}}}]}", "stmts", "stmt", "SelectStmt", "fromClause",
                "RangeVar", "relname", &found);
    char *name = xstrdup(found);

    json_decref(tree);
    pg_query_free_parse_result(result);
    free(sql);
    return name;
}

char *token_identifier(const struct tokens *tokens, const struct token *token)
{
    struct slice text = token_text(tokens, token);

    switch (token->kind) {
    case TOKEN_WORD:
        return fold_word(text, tokens->source->masked + token->span.start);
    case TOKEN_QUOTED_NAME:
        return unquote(text);
    case TOKEN_UNICODE_NAME:
        return decode_unicode(text);
    default:
        return NULL;
    }
}
