/* The table of statement forms that are recognised. */
#pragma once

#include "parser/cursor.h"

struct form {
    const char *verb; /* the statement's first word */
    const char *mark; /* occurs, in some letter case, in every text that has this form */
    enum statement_kind kind;
    bool (*read)(struct cursor *after_verb, struct statement *statement);
};

/* Ends with a NULL verb. */
extern const struct form FORMS[];
