/* What one Query or Parse text holds. This is the parser's front door. */
#pragma once

#include "parser/split.h"
#include "parser/statement.h"

/* Each may grow by kilobytes of our SQL. Other statements in the text are not counted. */
#define SCRIPT_STATEMENT_LIMIT 4096

struct script {
    unsigned references;
    struct dialect dialect;
    bool parsed;     /* the grammar accepted it */
    bool from_dbt;   /* it carries dbt's query comment */
    bool overflowed; /* past SCRIPT_STATEMENT_LIMIT, so statements is incomplete */
    char *node;
    char *redacted; /* the whole text, fit for the log, if that was asked for */

    /* The statements of a known kind. The fields below are set only if there are any. */
    struct statement *statements;
    size_t count;
    size_t total; /* of every kind */
    char *text;
    size_t length;
};

/* Safe on any thread. text holds no NUL and has one after it. Returns one reference. */
struct script *script_parse(struct slice text, const struct dialect *dialect, bool show);

/* Both accept NULL. */
struct script *script_ref(struct script *script);
void script_unref(struct script *script);

/* About how much memory it holds. */
size_t script_size(const struct script *script);
