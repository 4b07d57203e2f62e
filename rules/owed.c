#include "rules/owed.h"

#include "rules/sql_texts.h"

#include <stdlib.h>

bool owed_is_safe(const struct occasion *occasion)
{
    const struct statement *statement = occasion->statement;

    for (size_t i = 0; i < statement->table_count; i++) {
        const char *schema = statement->tables[i].schema;

        if (!schema || strncmp(schema, "pg_temp", strlen("pg_temp")) == 0)
            return false;
    }
    return statement->table_count && occasion->situation->can_owe;
}

struct debt owed_vacuum(const struct occasion *occasion, char *sql, enum due due)
{
    bool postgres = !occasion->script->dialect.redshift;

    return (struct debt){
        .sql = sql,
        .due = due,
        .is_vacuum = true,
        .before = postgres ? SQL_HEAR_WARNINGS : NULL,
        .after = postgres ? SQL_RESTORE_QUIET : NULL,
    };
}

static const struct table_name *only_table(const struct script *script)
{
    const struct statement *statement = script->count == 1 ? script->statements : NULL;

    if (!statement || statement->kind != STATEMENT_VACUUM || statement->table_count != 1)
        return NULL;
    return statement->tables[0].schema ? statement->tables : NULL;
}

bool owed_is_covered(const struct script *wanted, const struct script *done)
{
    const struct table_name *a = only_table(wanted);
    const struct table_name *b = only_table(done);

    return a && b && strcmp(a->schema, b->schema) == 0 && strcmp(a->name, b->name) == 0;
}

bool owed_was_skipped(const char *message, const char *routine)
{
    /* The text may be translated; the name of the server's function is not. */
    static const char *const routines[] = {"vacuum_is_permitted_for_relation",
                                           "vacuum_is_relation_owner", "vacuum_open_relation",
                                           "vacuum_rel"};

    for (size_t i = 0; i < COUNT_OF(routines); i++) {
        if (strcmp(routine, routines[i]) == 0)
            return true;
    }
    return strcasestr(message, "skipping") != NULL;
}

char *owed_failure_text(const char *redacted, const char *cause)
{
    /* dbt-redshift would take these for a passing fault, send COMMIT again, and report success. */
    static const struct {
        const char *phrase;
        const char *instead;
    } rewordings[] = {
        {"does not exist", "is missing"},
        {"could not open relation with OID", "cannot open the relation with OID"},
        {"conflict with concurrent transaction", "a clash with another transaction"},
    };
    char *text = xformat("the commit stood, but the VACUUM did not (%s): %s", redacted, cause);

    for (size_t i = 0; i < COUNT_OF(rewordings); i++) {
        struct buffer reworded = {0};
        const char *rest = text;

        for (const char *at; (at = strstr(rest, rewordings[i].phrase));
             rest = at + strlen(rewordings[i].phrase))
            buffer_printf(&reworded, "%.*s%s", (int)(at - rest), rest, rewordings[i].instead);
        buffer_add_text(&reworded, rest);
        free(text);
        text = buffer_take(&reworded);
    }
    return text;
}
