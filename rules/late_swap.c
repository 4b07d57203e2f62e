/*
 * Postpones dbt's two renames to the end of its transaction, and meanwhile runs its hooks on the
 * new table, so that readers go on using the old one. Nothing outside the transaction can see the
 * order.
 */
#include "rules/engine/dbt.h"
#include "rules/engine/dbt_model.h"
#include "rules/engine/hook.h"
#include "rules/engine/shortcut.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

static const char *const TAGS[] = {
    [RELATION_TABLE] = "ALTER TABLE",
    [RELATION_VIEW] = "ALTER VIEW",
    [RELATION_MATERIALIZED_VIEW] = "ALTER MATERIALIZED VIEW",
};

/* The server would cut a longer name, with a notice, and perhaps into the name of another. */
static bool may_postpone(const struct rule_input *input)
{
    const struct statement *rename = input->statement;
    const struct statement *build = rule_recall(input, REMEMBERED_BUILD);

    return !input->is_carried_out && !input->has_savepoints &&
           dbt_swaps_build(input->memory, rename) && strlen(rename->names[0]) <= NAME_BYTES &&
           strlen(rename->tables[0].name) <= NAME_BYTES &&
           strlen(build->tables[0].name) <= NAME_BYTES;
}

static bool completes_swap(const struct rule_input *input)
{
    const struct statement *rename = input->statement;
    const struct statement *first = rule_recall(input, REMEMBERED_FIRST_RENAME);

    return first && input->position == POSITION_IN_BLOCK && may_postpone(input) &&
           dbt_renames_from_tmp(rename) && strcmp(rename->names[0], first->tables[0].name) == 0 &&
           (rename->relation == RELATION_TABLE ||
            rename->relation == rule_recall(input, REMEMBERED_BUILD)->relation);
}

static bool spares_postponed(const struct rule_input *input)
{
    return rule_recall(input, REMEMBERED_SECOND_RENAME) ? hook_is_understood(input)
                                                        : completes_swap(input);
}

static void postpone(const struct rule_input *input, struct plan *plan, enum remembered which)
{
    plan_answer(plan,
                which == REMEMBERED_SEED_DROP ? "DROP TABLE" : TAGS[input->statement->relation]);
    plan->postponed = true;
    rule_remember(input, which, input->statement);
}

/* Only a lock error may come late, so the server first confirms that the rename would succeed. */
static void postpone_if_sure(const struct rule_input *input, struct plan *plan,
                             enum remembered which)
{
    static const char *const relkinds[] = {
        [RELATION_TABLE] = "rpvm", [RELATION_VIEW] = "v", [RELATION_MATERIALIZED_VIEW] = "m"};
    const struct statement *rename = input->statement;

    if (!shortcut_take(input))
        template_try(input, plan, WHEN_EARLY, SQL_CHECK_SWAP,
                     ARGUMENTS(rename->tables[0].spelled, rename->names[0],
                               relkinds[rename->relation],
                               rule_recall(input, REMEMBERED_BUILD)->tables[0].name,
                               argument_of_bool(rule_is_active(input, "keep-views"))));
    postpone(input, plan, which);
}

static void apply_to_rename(const struct rule_input *input, struct plan *plan)
{
    bool in_block = input->position == POSITION_IN_BLOCK;

    /* The short way serves one swap. */
    if (!input->is_carried_out && dbt_renames_to_backup(input->statement))
        input->memory->shortcut = 0;
    if (!may_postpone(input))
        return;
    if (rule_recall(input, REMEMBERED_FIRST_RENAME)) {
        postpone(input, plan, REMEMBERED_SECOND_RENAME);
    } else if (dbt_renames_to_backup(input->statement)) {
        if (in_block || (input->position == POSITION_ALONE && rule_may_try(input)))
            postpone_if_sure(input, plan, REMEMBERED_FIRST_RENAME);
    } else if (in_block && !(input->memory->flags & MEMORY_BACKUP_AWAITS_DROP)) {
        /* A first build, or one that replaces a view which dbt believes to be gone. */
        postpone_if_sure(input, plan, REMEMBERED_SECOND_RENAME);
    }
}

/* Under autocommit, views and row security pass to a seed only if it is made as it is dropped. */
static void apply_to_drop(const struct rule_input *input, struct plan *plan)
{
    const struct table_name *table = input->statement->tables;

    if (input->position != POSITION_ALONE || input->is_carried_out || !rule_may_try(input) ||
        !(rule_is_active(input, "keep-views") || rule_is_active(input, "keep-policies")) ||
        !dbt_drops_own_seed(input->memory, input->facts->node, input->statement))
        return;
    template_try(input, plan, WHEN_EARLY, SQL_CHECK_SEED_DROP, ARGUMENTS(table->spelled));
    postpone(input, plan, REMEMBERED_SEED_DROP);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    if (dbt_resets_seed(input->facts->node, input->statement))
        input->memory->flags |= MEMORY_SEED_RESET;
    if (input->statement->kind == STATEMENT_RENAME)
        apply_to_rename(input, plan);
    else if (input->statement->kind == STATEMENT_CREATE)
        shortcut_look(input, plan);
    else if (input->statement->kind == STATEMENT_DROP)
        apply_to_drop(input, plan);
    else if (rule_recall(input, REMEMBERED_SECOND_RENAME))
        hook_redirect(input, plan);
}

const struct rule RULE_LATE_SWAP = {
    .name = "late-swap",
    .kinds = KIND(CREATE) | KIND(RENAME) | KIND(DROP) | KIND(WRITE) | HOOK_KINDS,
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
    .spares_postponed = spares_postponed,
};
