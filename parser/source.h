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

/*
 * libpg_query knows one dialect: UTF-8 with standard strings. So it reads a masked copy, in which
 * the bytes that it would misjudge are blanked out. Offsets are the same in both.
 */
struct source {
    const char *text;
    const char *masked;
    size_t length; /* of what can be read, which is nearly always all of it */
    const struct dialect *dialect;
};

/* Offsets into a source. */
struct span {
    size_t start;
    size_t end;
};

/* Borrows dialect and text, which holds no NUL and has one after it. */
struct source source_open(struct slice text, const struct dialect *dialect);
void source_close(struct source *source);

/* How many characters the server counts in text. */
size_t dialect_count_characters(const struct dialect *dialect, struct slice text);
