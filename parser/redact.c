#include "parser/redact.h"

#include "parser/cursor.h"
#include "parser/split.h"

/* Keeps a log line readable, and the cost of writing it independent of the statement's size. */
#define REDACT_LIMIT (8 * KIB)

/* Whether what follows the token may be the inside of a literal to whoever wrote it. */
static bool ends_trust(const struct source *source, struct token token, bool parsed)
{
    struct slice text = source_slice(source, token.span);

    if (token.kind != TOKEN_STRING)
        return !parsed && (token_is(source, token, slice_of("password")) ||
                           token_is(source, token, slice_of("$")));
    return !parsed || (*text.data != '$' && memmem(text.data, text.length, "\\'", 2));
}

char *redact(const struct source *source, struct span span, bool parsed)
{
    struct cursor cursor = cursor_over(source, span);
    struct buffer redacted = {};
    bool trusted = true;

    while (trusted && !cursor_at_end(&cursor) && cursor.next.kind != TOKEN_UNCLOSED &&
           cursor.next.span.end - span.start <= REDACT_LIMIT) {
        struct token token = cursor.next;
        bool literal = token.kind == TOKEN_STRING || token.kind == TOKEN_NUMBER;
        struct slice text = literal ? slice_of("?") : source_slice(source, token.span);

        if (redacted.length && token.span.start > cursor.end_of_last)
            buffer_add_text(&redacted, " ");
        buffer_add(&redacted, text.data, text.length);
        trusted = !ends_trust(source, token, parsed);
        cursor_skip(&cursor);
    }
    if (!cursor_at_end(&cursor))
        buffer_add_text(&redacted, redacted.length ? " ..." : "...");
    return buffer_take(&redacted);
}

char *redact_text(const char *sql)
{
    const struct source source = {sql, strlen(sql), &(struct dialect){}};
    struct splitter splitter = splitter_open(&source);

    splitter_close(&splitter);
    return redact(&source, (struct span){0, source.length}, splitter.parsed);
}
