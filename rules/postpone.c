/* Answers dbt's VACUUM at once, and runs it when it can run or when nobody waits for it. */
#include "rules/engine/dbt.h"
#include "rules/engine/deferred_vacuum.h"
#include "rules/rules.h"

static bool in_background(const struct rule_input *input)
{
    return input->facts->settings->vacuum_in_background && input->facts->can_linger;
}

/* Until the backup is dropped, its views serve old rows, so the drop must not wait for a VACUUM. */
static bool defers(const struct rule_input *input)
{
    return input->statement->kind == STATEMENT_VACUUM && deferred_vacuum_is_safe(input) &&
           (input->position != POSITION_ALONE || in_background(input) ||
            input->memory->flags & MEMORY_BACKUP_AWAITS_DROP);
}

/* The next model is planned long before a background VACUUM runs. */
static char *analyze_sql(const struct rule_input *input)
{
    const struct statement *vacuum = input->statement;
    struct buffer sql = {};

    buffer_add_text(&sql,
                    vacuum->clauses & CLAUSE_SKIP_LOCKED ? "ANALYZE (SKIP_LOCKED)" : "ANALYZE");
    for (size_t i = 0; i < vacuum->table_count; i++)
        buffer_printf(&sql, "%s %s", i ? "," : "",
                      dbt_current_name(input->memory, &vacuum->tables[i])->spelled);
    return buffer_take(&sql);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    if (!defers(input))
        return;
    if (in_background(input) && input->statement->clauses & CLAUSE_ANALYZE)
        plan_add(plan, WHEN_INSTEAD, analyze_sql(input), 0);
    plan_answer(plan, "VACUUM");
    deferred_vacuum_add(plan, in_background(input) ? WHEN_CLIENT_LEAVES : WHEN_TRANSACTION_ENDS,
                        NULL, ACTION_ACKNOWLEDGED);
}

const struct rule RULE_POSTPONE = {
    .name = "postpone",
    .kinds = KIND(VACUUM),
    .only_dbt = true,
    .apply = apply,
    .spares_postponed = defers,
};
