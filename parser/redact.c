#include "parser/redact.h"

#include "parser/tokens.h"

#include <stdlib.h>

/* Keeps a log line readable, and the cost of writing it independent of the statement's size. */
#define REDACT_LIMIT (8 * KIB)

/* Whether what follows the token may be the inside of a literal to whoever wrote it. */
static bool ends_trust(const struct tokens *tokens, const struct token *token, bool parsed)
{
    struct slice text = token_text(tokens, token);

    if (token->kind != TOKEN_STRING)
        return !parsed && (token_is(tokens, token, slice_of("password")) ||
                           token_is(tokens, token, slice_of("$")));
    return !parsed || (*text.data != '$' && memmem(text.data, text.length, "\\'", 2));
}

char *redact(const struct source *source, struct span span, bool parsed)
{
    struct tokens tokens = tokens_scan(source, span, REDACT_LIMIT);
    struct buffer redacted = {0};
    size_t end_of_last = 0;
    bool whole = tokens.complete;

    for (size_t i = 0; i < tokens.count; i++) {
        const struct token *token = &tokens.items[i];
        bool literal = token->kind == TOKEN_STRING || token->kind == TOKEN_NUMBER;
        struct slice text = literal ? slice_of("?") : token_text(&tokens, token);

        if (token->kind == TOKEN_COMMENT)
            continue;
        if (redacted.length && token->span.start > end_of_last)
            buffer_add_text(&redacted, " ");
        buffer_add(&redacted, text.data, text.length);
        end_of_last = token->span.end;
        if (ends_trust(&tokens, token, parsed)) {
            whole = whole && i + 1 == tokens.count;
            break;
        }
    }
    if (!whole)
        buffer_add_text(&redacted, redacted.length ? " ..." : "...");
    free(tokens.items);
    return buffer_take(&redacted);
}

char *redact_text(const char *sql)
{
    const struct dialect standard = {0};
    struct source source = source_open(slice_of(sql), &standard);
    char *redacted =
        redact(&source, (struct span){0, source.length}, split_statements(&source, NULL, NULL));

    source_close(&source);
    return redacted;
}
