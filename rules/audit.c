/*
 * Notes the parts of a relation that dbt is about to destroy. proxy/audit/ judges what came back.
 */
#include "rules/engine/inventory.h"
#include "rules/rules.h"

/* One block serves both rules. */
static void apply(const struct rule_input *input, struct plan *plan)
{
    inventory_take(input, plan,
                   INVENTORY_OWN_PARTS |
                       (rule_is_active(input, "cascade") ? INVENTORY_DEPENDENTS : 0));
}

const struct rule RULE_AUDIT = {
    .name = "audit",
    .kinds = INVENTORY_KINDS,
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .skips_short_way = true,
    .unless_seen = SEEN_INDEXES | SEEN_GRANTS,
    .apply = apply,
};
