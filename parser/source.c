#include "parser/source.h"

#include <stdlib.h>

/* Any byte above ASCII is a letter to the scanner. */
#define SOME_LETTER 0xff

#define OPERATOR_CHARACTERS "~!@#^&|`?+-*/%<>="
#define LONGEST_RUN 64
#define COMMENTS_IN_RUN 16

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

static bool is_operator(char c)
{
    return c && strchr(OPERATOR_CHARACTERS, c);
}

/* The first run of operator characters, from an offset on, that is over LONGEST_RUN; or nothing. */
static struct span find_long_run(struct slice text, size_t from)
{
    for (size_t at = from + LONGEST_RUN; at < text.length; at += LONGEST_RUN) {
        if (!is_operator(text.data[at]))
            continue;
        struct span run = {at, at + strspn(text.data + at, OPERATOR_CHARACTERS)};
        while (run.start > from && is_operator(text.data[run.start - 1]))
            run.start--;
        if (run.end - run.start > LONGEST_RUN)
            return run;
    }
    return (struct span){0};
}

/*
 * The scanner reads to the end of such a run again for each + and each comment in it, which takes
 * seconds for 60 KB of them. A + can be blanked. Too many comments end the text, inside one.
 * Returns the length that is left.
 */
static size_t mask_long_runs(char *text, size_t length)
{
    struct slice whole = {text, length};

    for (struct span run = find_long_run(whole, 0); run.end; run = find_long_run(whole, run.end)) {
        size_t comments = 0;

        for (size_t at = run.start; at < run.end; at++) {
            if (text[at] == '+')
                text[at] = ' ';
            if (text[at] == '/' && text[at + 1] == '*' && ++comments > COMMENTS_IN_RUN) {
                text[at + 2] = '\0';
                return at + 2;
            }
        }
    }
    return length;
}

struct source source_open(struct slice text, const struct dialect *dialect)
{
    struct source source = {text.data, text.data, text.length, dialect};

    if (dialect->ascii_in_characters || memchr(text.data, '\\', text.length) ||
        find_long_run(text, 0).end) {
        char *masked = xstrndup(text.data, text.length);

        if (dialect->ascii_in_characters)
            mask_trailing_bytes(masked, dialect);
        mask_escapes(masked, dialect);
        source.length = mask_long_runs(masked, text.length);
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
