/* Takes the exclusive locks of a swap, and of the backup's drop, without making readers queue. */
#include "rules/engine/dbt.h"
#include "rules/engine/shortcut.h"
#include "rules/engine/swap.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

/* Only the DROP itself can lock another role's view or table, so it is what each try runs. */
static void drop_in_tries(const struct rule_input *input, struct plan *plan)
{
    static const char *const tags[] = {
        [RELATION_TABLE] = "DROP TABLE",
        [RELATION_VIEW] = "DROP VIEW",
        [RELATION_MATERIALIZED_VIEW] = "DROP MATERIALIZED VIEW",
    };
    const struct statement *drop = input->statement;
    char *text = statement_text(drop);

    template_try(input, plan, WHEN_INSTEAD, SQL_RUN_IN_TRIES,
                 ARGUMENTS(drop->tables[0].spelled, text))
        ->flags |= ACTION_SPEAKS;
    plan_answer(plan, tags[drop->relation]);
    free(text);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    bool is_short = shortcut_covers(input);

    if (dbt_renames_to_backup(input->statement) && !is_short)
        swap_begin(input, plan);
    else if (dbt_renames_to_backup(input->statement) && input->is_carried_out)
        shortcut_lock(input, plan);
    else if (dbt_drops_backup(input->statement) && !is_short && rule_may_try(input))
        drop_in_tries(input, plan);
}

const struct rule RULE_SWAP_LOCK = {
    .name = "swap-lock",
    .kinds = KIND(RENAME) | KIND(DROP),
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
};
