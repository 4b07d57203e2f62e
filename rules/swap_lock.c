/* Takes the exclusive locks of a swap, and of the backup's drop, without making readers queue. */
#include "rules/engine/dbt.h"
#include "rules/engine/shortcut.h"
#include "rules/engine/swap.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

static const char *const DROP_TAGS[] = {
    [RELATION_TABLE] = "DROP TABLE",
    [RELATION_VIEW] = "DROP VIEW",
    [RELATION_MATERIALIZED_VIEW] = "DROP MATERIALIZED VIEW",
};

/* Only the DROP itself can lock another role's view or table, so it is what each try runs. */
static void drop_in_tries(const struct rule_input *input, struct plan *plan)
{
    const struct statement *drop = input->statement;
    char *text = statement_text(drop);

    template_try(input, plan, WHEN_INSTEAD, SQL_RUN_IN_TRIES,
                 ARGUMENTS(drop->tables[0].spelled, text))
        ->flags |= ACTION_SPEAKS;
    plan_answer(plan, DROP_TAGS[drop->relation]);
    free(text);
}

static void drop_at_once(const struct rule_input *input, struct plan *plan)
{
    const struct statement *drop = input->statement;
    char *text =
        xformat("%s%s %s", DROP_TAGS[drop->relation],
                drop->clauses & CLAUSE_IF_EXISTS ? " IF EXISTS" : "", drop->tables[0].spelled);

    shortcut_try(input, plan, WHEN_INSTEAD, SQL_DROP_AT_ONCE, ARGUMENTS(text))->flags |=
        ACTION_SPEAKS;
    plan_answer(plan, DROP_TAGS[drop->relation]);
    free(text);
}

static void lock_at_once(const struct rule_input *input, struct plan *plan)
{
    const struct table_name *table = input->statement->tables;
    char *forced_by = swap_describe_forcing(input);
    struct buffer lock = {};

    /* LOCK TABLE would lock the tables beneath a view too. */
    if (input->memory->shortcut & SEEN_VIEW) {
        buffer_printf(&lock, "ALTER VIEW %s SET SCHEMA ", table->spelled);
        name_add_quoted(&lock, table->schema);
    } else {
        buffer_printf(&lock, "LOCK TABLE ONLY %s", table->spelled);
    }
    shortcut_try(input, plan, WHEN_BEFORE, SQL_LOCK_AT_ONCE,
                 ARGUMENTS(table->spelled, lock.data, forced_by,
                           ARGUMENT_OF_NUMBER(input->memory->shortcut)));
    buffer_free(&lock);
    free(forced_by);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    bool is_short = shortcut_covers(input);

    if (dbt_renames_to_backup(input->statement) && !is_short)
        swap_begin(input, plan);
    else if (dbt_renames_to_backup(input->statement) && input->is_carried_out)
        lock_at_once(input, plan);
    else if (dbt_drops_backup(input->statement) && is_short)
        drop_at_once(input, plan);
    else if (dbt_drops_backup(input->statement) && rule_may_try(input))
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
