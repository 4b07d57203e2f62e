/* The statements that something downstream may want to know about. */
#pragma once

#include "parser/source.h"

#define DBT_BACKUP_SUFFIX "__dbt_backup"
#define DBT_TMP_SUFFIX "__dbt_tmp"

enum statement_kind {
    STATEMENT_VACUUM, /* tables: those named; none for all, or if they could not be read */
    STATEMENT_RENAME_TO_BACKUP,  /* tables: the one renamed */
    STATEMENT_CREATE_TMP,        /* tables: x__dbt_tmp; names: its constraints that make an index */
    STATEMENT_DROP_BACKUP,       /* tables: the one dropped with CASCADE */
    STATEMENT_INCREMENTAL_WRITE, /* tables: the one written from x__dbt_tmp<digits> */
    STATEMENT_DEALLOCATE,        /* names: the prepared statement; none for all */
};

/* All in the client's encoding. */
struct table_name {
    char *spelled; /* fit to put into SQL */
    char *schema;  /* NULL if it was left out */
    char *name;
};

struct statement {
    enum statement_kind kind;
    size_t ordinal;   /* how many statements of the text come before it */
    struct span span; /* from its first token to its last */
    char *redacted;   /* fit for the log */
    struct table_name *tables;
    size_t table_count;
    char **names;
    size_t name_count;
};

/* A quick search. False proves that statement_read() would find nothing in the text. */
bool statement_may_be_in(const struct source *source);

/* Fills in all but ordinal and redacted. Returns false, owning nothing, for any other statement. */
MUST_CHECK bool statement_read(const struct source *source, struct span span,
                               struct statement *statement);
void statement_free(struct statement *statement);
