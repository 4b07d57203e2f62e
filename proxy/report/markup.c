#include "proxy/report/markup.h"

const struct period_style PERIOD_STYLES[PERIOD_KIND_COUNT] = {
    [PERIOD_BUILD] = {"#8db8e8", "Build"},
    [PERIOD_HOOKS] = {"#3d78c2", "Hooks and clean-up"},
    [PERIOD_ANALYZE] = {"#9aa5b1", "ANALYZE"},
    [PERIOD_READERS] = {"#f5923e", "Waiting for readers"},
    [PERIOD_JOB] = {"#f2cf45", "Waiting for another job"},
    [PERIOD_CATALOG] = {"#c9a27e", "Waiting for the catalog"},
    [PERIOD_MUTEX] = {"#d3a6ec", "Waiting to vacuum"},
    [PERIOD_LOCK] = {"#d6204b", "Exclusive lock"},
    [PERIOD_VACUUM] = {"#35ab88", "VACUUM"},
};

static void escape(struct buffer *out, struct buffer *text)
{
    for (const char *at = buffer_slice(text).data; *at; at++) {
        if (strchr("&<>\"'", *at))
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_add(out, at, 1);
    }
    buffer_free(text);
}

void markup_phrase(struct buffer *out, phrase *add, const json_t *subject)
{
    struct buffer text = {};

    add(&text, subject);
    escape(out, &text);
}

void markup_text(struct buffer *out, const char *text)
{
    struct buffer printable = {};

    phrase_text(&printable, text);
    escape(out, &printable);
}
