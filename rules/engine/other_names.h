/*
 * The names that a statement needs to be free of views, other than that of a table or a view which
 * it creates, renames or drops. A view rarely has one, so the SQL for them first checks that.
 */
#pragma once

#include "parser/script.h"

#define OTHER_NAME_KINDS                                                                           \
    (KIND(USE_NAME) | KIND(DEFINE) | KIND(CREATE) | KIND(ALTER_TABLE) | KIND(CREATE_INDEX) |       \
     KIND(DROP_INDEX))

struct other_name {
    char *spelled;
    /* For a name that has no schema. If neither is set, it is looked up on the search path. */
    bool in_current_schema;
    const char *neighbour; /* a table in whose schema it is */
};

struct other_names {
    struct other_name *items;
    size_t count;
};

struct other_names other_names_of(const struct statement *statement);
void other_names_free(struct other_names *names);
