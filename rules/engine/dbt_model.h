/*
 * Which relation a connection of dbt's builds. The query comment names the node, but neither its
 * schema nor its alias, so this is read from the statements.
 */
#pragma once

#include "rules/engine/memory.h"

struct dbt_model {
    char *schema;
    char *name;         /* as far as dbt's temporary names preserve it */
    bool is_guess;      /* the statement may concern another relation, such as a source */
    bool is_ambiguous;  /* it names such a relation in several schemas, and this is the last */
    bool may_be_absent; /* it is being made, by this job or by another */
    bool reads_rows;    /* what the model writes depends on the rows that the relation has */
    bool is_written;    /* the statement writes the relation itself */
};

/* Returns false if the statement tells nothing. Otherwise the caller frees *model. */
bool dbt_model_of(const struct memory *memory, const char *node, const struct statement *statement,
                  struct dbt_model *model);
void dbt_model_free(struct dbt_model *model);

/* A seed's full refresh has no swap: dbt drops the table, and then creates it. */
bool dbt_drops_seed(const char *node, const struct statement *statement);

/* The first and the last name that a staging table's model may have. The caller frees both. */
void dbt_model_name_range(const struct statement *staging, char *range[2]);

/*
 * The INSERT that fills the staging table as dbt did, for the caller to free. NULL if no one INSERT
 * can do that.
 */
char *dbt_refill_staging(const struct memory *memory);

/*
 * Whether the statement creates or empties a seed. Only its rows and post-hooks follow that. It is
 * false for a seed with an alias, whose table cannot be told from one that a pre-hook prepares.
 */
bool dbt_resets_seed(const char *node, const struct statement *statement);

/* Like dbt_drops_seed(), but false for what is surely a hook's drop of another table. */
bool dbt_drops_own_seed(const struct memory *memory, const char *node,
                        const struct statement *statement);

/*
 * A quick test of a text that is yet to be parsed: whether it quotes the model's likely name, or
 * comes between the staging and the lock, where any statement may consume rows.
 */
bool dbt_model_may_be_affected(const struct memory *memory, const char *node, struct slice text);

/*
 * Relations that dbt gives one temporary or backup name have one key. name may have either suffix.
 * Processes of every version must agree on this function.
 */
uint64_t dbt_model_key(const struct dialect *dialect, const char *schema, const char *name);

/* What the name of the relation's backup starts with, for the caller to free. */
char *dbt_model_stem(const struct dialect *dialect, const char *name);

/* Whether the memory lists a lock for this relation, under any of its names. */
bool dbt_model_is_locked(const struct memory *memory, const struct dialect *dialect,
                         const struct table_name *table);
