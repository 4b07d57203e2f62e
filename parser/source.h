/* SQL text, and what it takes to read it as the server will. */
#pragma once

#include "base/buffer.h"

/* Zeroed is PostgreSQL with its default settings, counting bytes as characters. */
struct dialect {
    bool redshift;
    bool backslash_escapes;   /* in plain strings too */
    bool ascii_in_characters; /* as in SJIS: a character's second byte may look like ASCII */
    const char *encoding;     /* the server's name for it, in static storage; NULL means UTF8 */
    int encoding_id;
    int (*character_size)(const char *at, int encoding_id);
};

/* The text holds no NUL and has one after it. Both pointers are borrowed. */
struct source {
    const char *text;
    size_t length;
    const struct dialect *dialect;
};

/* Offsets into a source. */
struct span {
    size_t start;
    size_t end;
};

static inline struct slice source_slice(const struct source *source, struct span span)
{
    return (struct slice){source->text + span.start, span.end - span.start};
}

/* The size in bytes of the character that starts at a byte other than NUL. */
size_t dialect_character_size(const struct dialect *dialect, const char *at);

/* How many characters the server counts in text. */
size_t dialect_count_characters(const struct dialect *dialect, struct slice text);

/* The size in bytes of the first count characters of text, or of all of it. */
size_t dialect_prefix_size(const struct dialect *dialect, struct slice text, size_t count);
