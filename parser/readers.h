/* The functions that read each form, and what they share. Only the parser includes this. */
#pragma once

#include "parser/statement.h"

/* Gets the cursor past the form's opening words. Returns whether the statement has the form. */
typedef bool form_reader(struct cursor *cursor, struct statement *statement);

/* read_ddl.c */
form_reader read_rename, read_alter_table, read_create, read_create_index, read_create_policy,
    read_create_statistics, read_drop, read_drop_index, read_grant, read_comment;
form_reader read_definition, read_default_privileges, read_select_into, read_other_create,
    read_other_move, read_other_drop;

/* read_data.c */
form_reader read_vacuum, read_analyze, read_cluster, read_write, read_list_columns,
    read_list_indexes, read_refresh;

/* read_session.c */
form_reader read_anything, read_transaction_end, read_prepare_transaction, read_savepoint,
    read_rollback_to, read_set, read_deallocate;

/* Each adds what it takes to the statement. */
form_reader take_name, take_table;
form_reader take_relation; /* x, x *, ONLY x or ONLY (x) */
form_reader take_table_of_column;

/* Takes the words if they are next, and then notes the clause. */
bool take_clause(struct cursor *cursor, struct statement *statement, const char *words,
                 enum clause clause);
