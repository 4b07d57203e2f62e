/* The syntax of one statement, as far as anything downstream wants to know it. */
#pragma once

#include "parser/cursor.h"

#include <stdint.h>

enum statement_kind {
    STATEMENT_OTHER,        /* one or more statements of no kind that was asked for */
    STATEMENT_VACUUM,       /* tables: none for all, or if they could not be read */
    STATEMENT_ANALYZE,      /* tables: the only one */
    STATEMENT_CLUSTER,      /* tables: the only one */
    STATEMENT_RENAME,       /* tables: the relation; names: its new name */
    STATEMENT_ALTER_TABLE,  /* tables: the one altered; names: columns dropped with CASCADE */
    STATEMENT_CREATE,       /* tables: the relation; names: constraints that make an index */
    STATEMENT_CREATE_INDEX, /* tables: the one indexed; names: the index, if it is named */
    STATEMENT_CREATE_INDEX_CONCURRENTLY,
    STATEMENT_CREATE_STATISTICS, /* tables: the one described */
    STATEMENT_CREATE_POLICY,     /* tables: the one guarded */
    STATEMENT_DEFINE,            /* an object that is no table. tables: its name; names: its kind */
    STATEMENT_USE_NAME,          /* of a sequence or the like. tables: its name; names: a new one */
    STATEMENT_DROP,              /* tables: the only relation */
    STATEMENT_DROP_INDEX,        /* tables: the indexes */
    STATEMENT_GRANT,             /* or REVOKE. tables: the only one, or else names: the schemas */
    STATEMENT_COMMENT,           /* tables: the relation, or none for an index or statistics */
    STATEMENT_WRITE,             /* INSERT, UPDATE, DELETE, MERGE or TRUNCATE. tables: the first */
    STATEMENT_LIST_COLUMNS,      /* from information_schema. tables: the one named, in literals */
    STATEMENT_LIST_INDEXES,      /* from pg_index, as dbt does. tables: the same */
    STATEMENT_REFRESH,           /* tables: the materialized view */
    STATEMENT_SET,               /* names: the setting */
    STATEMENT_RESET_ALL,
    STATEMENT_DEALLOCATE, /* names: the prepared statement; none for all */
    STATEMENT_BEGIN,
    STATEMENT_COMMIT, /* or PREPARE TRANSACTION */
    STATEMENT_ROLLBACK,
    STATEMENT_SAVEPOINT, /* names: the savepoint, for these three */
    STATEMENT_RELEASE,
    STATEMENT_ROLLBACK_TO,
};

/* A set of kinds. */
typedef uint64_t kind_set;
#define KIND(name) ((kind_set)1 << STATEMENT_##name)
#define ALL_KINDS (~(kind_set)0)
#define TRANSACTION_KINDS                                                                          \
    (KIND(BEGIN) | KIND(COMMIT) | KIND(ROLLBACK) | KIND(SAVEPOINT) | KIND(RELEASE) |               \
     KIND(ROLLBACK_TO))

enum relation_kind {
    RELATION_TABLE,
    RELATION_VIEW,
    RELATION_MATERIALIZED_VIEW,
};

enum clause {
    CLAUSE_IF_EXISTS = 1 << 0, /* or IF NOT EXISTS */
    CLAUSE_CASCADE = 1 << 1,
    CLAUSE_TEMPORARY = 1 << 2,
    CLAUSE_CHAIN = 1 << 3,
    CLAUSE_FULL = 1 << 4,
    CLAUSE_ANALYZE = 1 << 5,
    CLAUSE_SKIP_LOCKED = 1 << 6,
    CLAUSE_COLUMN_LIST = 1 << 7,
    CLAUSE_ALL_TABLES = 1 << 8,
    CLAUSE_ADD_CONSTRAINT = 1 << 9, /* these five are the actions of ALTER TABLE */
    CLAUSE_CLUSTER_ON = 1 << 10,
    CLAUSE_DISABLE_ROW_SECURITY = 1 << 11,
    CLAUSE_NO_FORCE_ROW_SECURITY = 1 << 12,
    CLAUSE_OTHER_ACTION = 1 << 13,
    CLAUSE_PARAMETER = 1 << 14, /* $1 and the like */
    CLAUSE_ONLY = 1 << 15,      /* a VACUUM leaves out partitions, or all tables */
    CLAUSE_UNIQUE = 1 << 16,
    CLAUSE_SET_SCHEMA = 1 << 17, /* the new name is that of a schema */
};

struct statement {
    enum statement_kind kind;
    enum relation_kind relation; /* by the keyword of a RENAME, CREATE or DROP */
    unsigned clauses;
    struct table_name *tables;
    size_t table_count;
    char **names;
    size_t name_count;

    struct script *script; /* that owns the statement */
    struct span span;      /* from its first token to its last */
    size_t count;          /* of statements in the span; more than 1 only for STATEMENT_OTHER */
};

/* A GRANT or REVOKE on schemas, or on all of their tables. */
static inline bool statement_grants_on_schemas(const struct statement *statement)
{
    return statement->kind == STATEMENT_GRANT && !statement->table_count;
}

static inline bool statement_is(const struct statement *statement, kind_set kinds)
{
    return kinds >> statement->kind & 1;
}

void statement_free(struct statement *statement);
