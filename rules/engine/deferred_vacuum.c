#include "rules/engine/deferred_vacuum.h"

#include "rules/engine/dbt.h"

bool deferred_vacuum_is_safe(const struct rule_input *input)
{
    const struct statement *statement = input->statement;

    for (size_t i = 0; i < statement->table_count; i++) {
        const char *schema = statement->tables[i].schema;

        if (!schema || strncmp(schema, "pg_temp", strlen("pg_temp")) == 0)
            return false;
    }
    return statement->table_count && input->facts->can_defer;
}

static bool covers(const struct statement *done, const struct statement *wanted)
{
    return done->kind == STATEMENT_VACUUM && done->table_count == 1 && wanted->table_count == 1 &&
           table_name_equals(done->tables, wanted->tables);
}

/*
 * Other warnings, about a locked table, a view or a foreign partition, leave the statement a
 * success on a direct connection, and say nothing that the user must mend.
 */
static bool lacked_privilege(const char *message, const char *routine)
{
    /* The text may be translated; the name of PostgreSQL's function is not. */
    return strcmp(routine, "vacuum_is_permitted_for_relation") == 0 ||
           strcmp(routine, "vacuum_is_relation_owner") == 0 ||
           strcasestr(message, "can vacuum it") || strcasestr(message, "permission denied");
}

static char *failure_text(const char *redacted, const char *cause)
{
    return dbt_reword_error(
        xformat("the commit stood, but the VACUUM did not (%s): %s", redacted, cause));
}

static const struct deferred_kind VACUUM = {
    .queued_event = "vacuum_owed",
    .dropped_event = "vacuum_dropped",
    .failed_event = "vacuum_failed",
    .is_slow = true,
    .covers = covers,
    .warning_is_failure = lacked_privilege,
    .failure_text = failure_text,
};

void deferred_vacuum_add(struct plan *plan, enum when when, char *sql, unsigned flags)
{
    plan_add(plan, when, sql, flags)->deferred = &VACUUM;
}
