/* What one Query or Parse text holds. This is the parser's front door. */
#pragma once

#include "parser/statement.h"

/* Each may grow by kilobytes of our SQL. A run of other statements counts as one. */
#define SCRIPT_STATEMENT_LIMIT 4096

struct script_options {
    kind_set wanted;          /* a text that has none of these kinds is left with no statements */
    kind_set wanted_from_dbt; /* instead, if the text carries dbt's query comment */
    bool redact;
};

struct script {
    unsigned references;
    struct dialect dialect;
    bool parsed;     /* the grammar accepted the text */
    bool from_dbt;   /* the text carries dbt's query comment */
    bool overflowed; /* past SCRIPT_STATEMENT_LIMIT, so there are no statements */
    char *node;
    char *redacted; /* the whole text, fit for the log, if that was asked for */

    /* Either none of the text's statements, or all of them and the fields below. */
    struct statement *statements;
    size_t count;
    kind_set kinds;
    struct source source; /* a copy of the text */
};

/* Safe on any thread. text holds no NUL and has one after it. Returns one reference. */
struct script *script_parse(struct slice text, const struct dialect *dialect,
                            struct script_options options);

/* Both accept NULL. */
struct script *script_ref(struct script *script);
void script_unref(struct script *script);

/* About how much memory it holds, all of which is charged to the budget. */
size_t script_size(const struct script *script);

/* Whether the text is exactly one statement. */
bool script_is_single(const struct script *script);

/*
 * A statement lasts as long as its script. Stores a reference in *kept, releasing what was there.
 */
void statement_keep(const struct statement **kept, const struct statement *statement);

struct cursor statement_cursor(const struct statement *statement);

/* Both are for the caller to free. */
char *statement_text(const struct statement *statement);
char *statement_redacted(const struct statement *statement);
