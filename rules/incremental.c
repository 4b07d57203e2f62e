/* Vacuums an incremental model once its new rows are committed, with no hook. */
#include "rules/engine/dbt.h"
#include "rules/engine/deferred_vacuum.h"
#include "rules/rules.h"

static bool is_enabled(const struct rule_settings *settings)
{
    return settings->vacuum_incremental;
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    /* Snapshots stage their rows in the same way. */
    if (!dbt_may_be_model(input->facts->node) || !deferred_vacuum_is_safe(input) ||
        !dbt_reads_staging(input->statement))
        return;
    deferred_vacuum_add(plan, input->facts->can_linger ? WHEN_CLIENT_LEAVES : WHEN_TRANSACTION_ENDS,
                        xformat("VACUUM %s", input->statement->tables[0].spelled), 0);
}

const struct rule RULE_INCREMENTAL = {
    .name = "incremental",
    .kinds = KIND(WRITE),
    .only_dbt = true,
    .is_enabled = is_enabled,
    .apply = apply,
};
