/* Identifiers, in the client's encoding. */
#pragma once

#include "parser/lexer.h"

/* PostgreSQL cuts a longer name. */
#define NAME_BYTES 63

struct table_name {
    char *spelled;    /* fit to put into SQL */
    char *schema;     /* NULL if it was left out */
    char *name;       /* as the catalog would hold it, but never shortened */
    struct span span; /* of the name's token, without the schema */
};

/*
 * The identifier that a token stands for, for the caller to free, or NULL if it is none. escape
 * is the character that a U&".." name uses, normally a backslash.
 */
char *name_decode(const struct source *source, struct token token, char escape);

void name_add_quoted(struct buffer *sql, const char *name);

/* Spells name with the table's schema, if that has one. The caller frees the result. */
char *table_name_sibling(const struct table_name *table, const char *name);

/* Whether both are spelled with the same schema, or with none. */
bool table_name_same_schema(const struct table_name *a, const struct table_name *b);
bool table_name_equals(const struct table_name *a, const struct table_name *b);
void table_name_free(struct table_name *table);
