#include "rules/engine/swap.h"

#include "rules/engine/dbt.h"
#include "rules/engine/dbt_model.h"
#include "rules/engine/other_names.h"
#include "rules/engine/shortcut.h"
#include "rules/sql_texts.h"

#include <inttypes.h>
#include <stdlib.h>

/* Three arguments of begin_swap.sql. */
#define ACTIVE_RULES(input)                                                                        \
    argument_of_bool(rule_is_active(input, "swap-lock")),                                          \
        argument_of_bool(rule_is_active(input, "keep-views")),                                     \
        argument_of_bool(rule_is_active(input, "keep-policies"))

char *swap_describe_forcing(const struct rule_input *input)
{
    const struct statement *later = input->forced_by;
    bool in_time = !later || later->kind == STATEMENT_COMMIT || dbt_renames_from_tmp(later) ||
                   input->statement->kind == STATEMENT_DROP;

    return in_time ? NULL : template_describe(later);
}

/* backup may be NULL. begin_swap.sql explains it, and the modes. */
static void add_lock(const struct rule_input *input, struct plan *plan, const char *name,
                     const char *mode, const char *backup)
{
    bool keeps = rule_is_active(input, "keep-views") || rule_is_active(input, "keep-policies");

    if (plan->begins_swap) {
        plan_credit_rule(plan);
        return;
    }
    char *forced_by = swap_describe_forcing(input);

    template_add(input, plan, WHEN_BEFORE, SQL_BEGIN_SWAP,
                 ARGUMENTS(name, mode, ACTIVE_RULES(input), forced_by, backup));
    if (keeps && !plan->postponed)
        input->memory->flags |= MEMORY_SWAP_UNFINISHED;
    plan->begins_swap = true;
    free(forced_by);
}

void swap_begin(const struct rule_input *input, struct plan *plan)
{
    add_lock(input, plan, input->statement->tables[0].spelled, "rename", NULL);
}

void swap_begin_over_kept(const struct rule_input *input, struct plan *plan, const char *name,
                          bool in_current_schema)
{
    add_lock(input, plan, name, in_current_schema ? "yield here" : "yield", NULL);
}

void swap_begin_over_other_names(const struct rule_input *input, struct plan *plan)
{
    struct other_names names = other_names_of(input->statement);

    for (size_t i = 0; i < names.count; i++) {
        const struct other_name *name = &names.items[i];

        if (shortcut_is_open(input)) {
            shortcut_try(input, plan, WHEN_BEFORE, SQL_EXPECT_NO_VIEW, ARGUMENTS(name->spelled));
            continue;
        }
        template_add(input, plan, WHEN_BEFORE, SQL_BEGIN_SWAP,
                     ARGUMENTS(name->spelled, name->in_current_schema ? "yield here" : "yield",
                               ACTIVE_RULES(input), NULL, NULL, name->neighbour));
        input->memory->flags |= MEMORY_SWAP_UNFINISHED;
    }
    other_names_free(&names);
}

/* The backup that dbt makes of the relation whose name the rename gives. The caller frees it. */
static char *backup_of_new_name(const struct statement *rename)
{
    char *stem = dbt_model_stem(&rename->script->dialect, rename->names[0]);
    char *name = xformat("%s" DBT_BACKUP_SUFFIX, stem);
    char *backup = table_name_sibling(rename->tables, name);

    free(stem);
    free(name);
    return backup;
}

void swap_begin_over_new_name(const struct rule_input *input, struct plan *plan)
{
    const struct statement *rename = input->statement;
    unsigned flags = input->memory->flags;

    /* The first rename of the swap has freed the name, in this transaction. */
    if (flags & MEMORY_BACKUP_AWAITS_DROP && dbt_swaps_build(input->memory, rename) &&
        (flags & MEMORY_SWAP_UNFINISHED || plan->postponed))
        return;
    char *name = table_name_sibling(rename->tables, rename->names[0]);
    char *backup = dbt_renames_from_tmp(rename) ? backup_of_new_name(rename) : NULL;

    add_lock(input, plan, name, rename->tables[0].schema ? "yield" : "yield here", backup);
    free(name);
    free(backup);
}

bool swap_replaces_seed(const struct rule_input *input)
{
    return (input->position == POSITION_IN_BLOCK || input->is_carried_out) &&
           dbt_drops_seed(input->facts->node, input->statement);
}

/*
 * A reader may hold another role's view or table that the old seed's drop needs, and wait for the
 * seed. The old seed then outlives the commit under a name that is known here, and is dropped next.
 */
void swap_begin_over_seed(const struct rule_input *input, struct plan *plan)
{
    static const struct deferred_kind late_drop = {.failed_event = "rewrite_skipped"};
    const struct table_name *table = input->statement->tables;
    char *name = xformat("ddlgate_seed_%" PRIx64, lock_key_hash(0, slice_of(table->name)));
    char *backup = table_name_sibling(table, name);
    char *drop = xformat("DROP TABLE IF EXISTS %s CASCADE", backup);

    if (!plan->begins_swap && input->facts->can_defer)
        template_add(input, plan, WHEN_TRANSACTION_ENDS, SQL_RUN_IN_TRIES, ARGUMENTS(backup, drop))
            ->deferred = &late_drop;
    add_lock(input, plan, table->spelled, "seed", input->facts->can_defer ? backup : NULL);
    free(name);
    free(backup);
    free(drop);
}

bool swap_must_finish_before(const struct statement *statement)
{
    return statement->kind == STATEMENT_RESET_ALL || dbt_drops_backup(statement);
}

void swap_finish(const struct rule_input *input, struct plan *plan, enum when when)
{
    unsigned flags = input->memory->flags;

    if (!(flags & MEMORY_SWAP_UNFINISHED))
        return;
    template_add(input, plan, when, SQL_FINISH_SWAP,
                 ARGUMENTS(NULL, argument_of_bool(rule_is_active(input, "keep-policies")),
                           argument_of_bool(flags & MEMORY_ROW_SECURITY_DISABLED),
                           argument_of_bool(flags & MEMORY_ROW_SECURITY_UNFORCED)));
    /* A rollback to a savepoint could bring the notes back. */
    if (!input->has_savepoints)
        input->memory->flags &= ~(unsigned)MEMORY_SWAP_UNFINISHED;
}

void swap_finish_at_commit(const struct rule_input *input, struct plan *plan)
{
    swap_finish(input, plan, WHEN_AT_COMMIT);
    input->memory->flags &= ~(unsigned)MEMORY_SWAP_UNFINISHED;
}
