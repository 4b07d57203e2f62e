/* Vacuums an incremental model once its new rows are committed, with no hook. */
#include "rules/owed.h"

static bool apply(const struct occasion *occasion, struct plan *plan)
{
    const struct situation *situation = occasion->situation;
    /* Snapshots stage their rows in the same way. */
    bool model = !situation->node || strncmp(situation->node, "model.", strlen("model.")) == 0;

    if (!situation->settings->vacuum_incremental || !model || !owed_is_safe(occasion))
        return false;
    plan->debt = owed_vacuum(occasion, xformat("VACUUM %s", occasion->statement->tables[0].spelled),
                             situation->can_linger ? DUE_AT_DISCONNECT : DUE_AT_TRANSACTION_END);
    return true;
}

const struct rule RULE_INCREMENTAL = {
    .name = "incremental",
    .kind = STATEMENT_INCREMENTAL_WRITE,
    .only_dbt = true,
    .apply = apply,
};
