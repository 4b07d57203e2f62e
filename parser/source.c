#include "parser/source.h"

#include <stdlib.h>

/* Any byte above ASCII is a letter to the scanner. */
#define SOME_LETTER 0xff

static size_t character_size(const struct dialect *dialect, const char *at)
{
    return dialect->character_size ? (size_t)dialect->character_size(at, dialect->encoding_id) : 1;
}

static void mask_trailing_bytes(char *text, const struct dialect *dialect)
{
    while (*text) {
        size_t size = character_size(dialect, text);

        memset(text + 1, SOME_LETTER, size - 1);
        text += size;
    }
}

/*
 * An escape matters only for whether it ends a string. Outside single quotes neither a backslash
 * nor the quote after it means anything, so both can be blanked without knowing where we are.
 */
static void mask_escapes(char *text, const struct dialect *dialect)
{
    for (char *at = strchr(text, '\\'); at; at = strchr(at + 1, '\\')) {
        if (at[1] == '\'' && !dialect->backslash_escapes)
            continue;
        at[0] = ' ';
        if (at[1] == '\'' || at[1] == '\\')
            at[1] = ' ';
    }
}

struct source source_open(struct slice text, const struct dialect *dialect)
{
    struct source source = {text.data, text.data, text.length, dialect};

    if (dialect->ascii_in_characters || memchr(text.data, '\\', text.length)) {
        char *masked = xstrndup(text.data, text.length);

        if (dialect->ascii_in_characters)
            mask_trailing_bytes(masked, dialect);
        mask_escapes(masked, dialect);
        source.masked = masked;
    }
    return source;
}

void source_close(struct source *source)
{
    if (source->masked != source->text)
        free((char *)source->masked);
}

size_t dialect_count_characters(const struct dialect *dialect, struct slice text)
{
    size_t count = 0;

    for (size_t at = 0; at < text.length; at += character_size(dialect, text.data + at))
        count++;
    return count;
}
