/* Notes a table's indexes at the swap, and at disconnect reports those that did not come back. */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

static const struct deferred_kind CHECK = {.failed_event = "check_skipped"};

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct arguments table = ARGUMENTS(input->statement->tables[0].spelled);

    if (!dbt_renames_to_backup(input->statement) || !input->facts->can_defer)
        return;
    template_add(input, plan, WHEN_EARLY, SQL_NOTE_INDEXES, table);
    template_add(input, plan, WHEN_CLIENT_LEAVES, SQL_AUDIT_INDEXES, table)->deferred = &CHECK;
}

const struct rule RULE_AUDIT = {
    .name = "audit",
    .kinds = KIND(RENAME),
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
};
