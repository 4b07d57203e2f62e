#include "rules/engine/swap.h"

#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

char *swap_describe_forcing(const struct rule_input *input)
{
    const struct statement *later = input->forced_by;
    bool in_time = !later || later->kind == STATEMENT_COMMIT || dbt_renames_from_tmp(later);

    return in_time ? NULL : template_describe(later);
}

static void add_lock(const struct rule_input *input, struct plan *plan, const char *name,
                     const char *mode)
{
    bool views = rule_is_active(input, "keep-views");
    bool policies = rule_is_active(input, "keep-policies");
    char *forced_by = swap_describe_forcing(input);

    template_add(input, plan, WHEN_BEFORE, SQL_BEGIN_SWAP,
                 ARGUMENTS(name, mode, argument_of_bool(rule_is_active(input, "swap-lock")),
                           argument_of_bool(views), argument_of_bool(policies), forced_by));
    if ((views || policies) && !plan->postponed)
        input->memory->flags |= MEMORY_SWAP_UNFINISHED;
    free(forced_by);
}

void swap_begin(const struct rule_input *input, struct plan *plan)
{
    if (plan->begins_swap)
        plan_credit_rule(plan);
    else
        add_lock(input, plan, input->statement->tables[0].spelled, "rename");
    plan->begins_swap = true;
}

void swap_begin_over_kept(const struct rule_input *input, struct plan *plan, const char *name,
                          bool in_current_schema)
{
    add_lock(input, plan, name, in_current_schema ? "yield here" : "yield");
}

void swap_begin_over_secured(const struct rule_input *input, struct plan *plan)
{
    add_lock(input, plan, input->statement->tables[0].spelled, "yield if secured");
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
