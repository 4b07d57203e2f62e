/* All that is known of dbt's habits: its names, its nodes and the order of its statements. */
#pragma once

#include "rules/engine/memory.h"

#define DBT_BACKUP_SUFFIX "__dbt_backup"
#define DBT_TMP_SUFFIX "__dbt_tmp"
#define DBT_ALTER_SUFFIX "__dbt_alter"

bool dbt_is_application_name(const char *name);

/*
 * Whether the text is one that dbt-redshift sends ahead of a model's writes, and that may as well
 * be committed: it asks for the pid, stages rows or lists the columns of a relation or a query.
 */
bool dbt_is_preliminary(const struct script *script, struct slice sql);

/* How many characters dbt lets a name have, with its suffix. */
size_t dbt_name_limit(const struct dialect *dialect);

/* Suffixes are matched on the name as it was sent, since the server may cut them off. */
bool dbt_is_backup(const char *name);
bool dbt_is_tmp(const char *name);

/* The temporary table in which an incremental run or a snapshot stages its rows. */
bool dbt_is_staging(const char *name);
bool dbt_creates_staging(const struct statement *statement);

/* A model with a contract creates its staging table empty, and then inserts the rows. */
bool dbt_staging_is_empty(const struct memory *memory);

/* What follows the AS of a staging table's CREATE. It is empty if there is none. */
struct slice dbt_staged_query(const struct statement *create);

/* Whether tmp is the name under which dbt builds the relation called name. */
bool dbt_is_tmp_of(const struct dialect *dialect, const char *tmp, const char *name);

/*
 * The x of x__dbt_tmp, for the caller to free. NULL if dbt may have cut it, or would for a backup.
 */
char *dbt_uncut_name_of(const char *tmp);

/* ALTER .. RENAME TO x__dbt_backup */
bool dbt_renames_to_backup(const struct statement *statement);

/* ALTER .. x__dbt_tmp RENAME TO x */
bool dbt_renames_from_tmp(const struct statement *statement);

/* DROP .. x__dbt_backup CASCADE */
bool dbt_drops_backup(const struct statement *statement);

/* Whether the statement names a staging table anywhere. */
bool dbt_reads_staging(const struct statement *statement);

/* Whether a rename is one of the two that put the remembered build in place. */
bool dbt_swaps_build(const struct memory *memory, const struct statement *rename);

/* Whether dbt believes that its new relation has this name, while the renames are postponed. */
bool dbt_awaits_swap(const struct memory *memory, const struct table_name *table);

/* The name that the relation which dbt calls table has at this moment. */
const struct table_name *dbt_current_name(const struct memory *memory,
                                          const struct table_name *table);

/* A name that dbt makes for an index of its config, anew each time. */
bool dbt_is_generated_index_name(const char *name);

/* Whether the statement is one of those by which dbt brings a view's indexes in line with its
 * config. */
bool dbt_alters_indexes(const struct statement *statement, const struct table_name *view);

/*
 * Whether the statement opens the message that changes a column's type: it adds c__dbt_alter,
 * copies c to it, drops c with CASCADE and renames the copy. The other two take only such a
 * statement.
 */
bool dbt_begins_widening(const struct statement *statement);
char *const *dbt_widened_column(const struct statement *statement);
char *dbt_widened_type(const struct statement *statement); /* for the caller to free */

/* Whether the node, which may be NULL, is a model or could be one. */
bool dbt_may_be_model(const char *node);

/* The relation that a node builds unless it has an alias, for the caller to free, or NULL. */
char *dbt_default_relation(const char *node);

/* Rewords what dbt-redshift would take for a passing fault. Takes over text, and returns it. */
char *dbt_reword_error(char *text);

/* Notes how far dbt has got with a model. */
#define DBT_FOLLOWED_KINDS (KIND(CREATE) | KIND(RENAME) | KIND(DROP))
void dbt_follow(struct memory *memory, const struct statement *statement);
