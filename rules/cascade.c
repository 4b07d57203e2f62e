/* Notes the other objects that CASCADE is about to take. proxy/audit/ judges what came back. */
#include "rules/engine/dbt.h"
#include "rules/engine/inventory.h"
#include "rules/rules.h"

/* A backup may have gained dependents since the swap, or be left over from an earlier run. */
static void apply(const struct rule_input *input, struct plan *plan)
{
    if (dbt_drops_backup(input->statement))
        inventory_take_of_backup(input, plan);
    else if (!rule_is_active(input, "audit"))
        inventory_take(input, plan, INVENTORY_DEPENDENTS);
}

const struct rule RULE_CASCADE = {
    .name = "cascade",
    .kinds = INVENTORY_KINDS,
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .skips_short_way = true,
    .apply = apply,
};
