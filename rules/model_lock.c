/* Builds of one relation take turns: by an advisory lock, or on Redshift in the lock manager. */
#include "rules/engine/dbt.h"
#include "rules/engine/dbt_model.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

static bool may_restart(const struct rule_input *input)
{
    return input->facts->can_restart && input->statement == input->statement->script->statements;
}

/* The state of the wait, if this statement has had to wait. */
static const char *wait_state(const struct rule_input *input)
{
    return input->statement == input->facts->waiter ? input->facts->wait_state : NULL;
}

static void add_advisory_lock(const struct rule_input *input, struct plan *plan, enum when when,
                              const struct dbt_model *model, uint64_t key)
{
    const struct session_facts *facts = input->facts;
    bool may_poll = facts->can_resend && rule_may_try(input);
    char *stem = dbt_model_stem(facts->dialect, model->name);
    const struct arguments arguments = ARGUMENTS(
        NULL, ARGUMENT_OF_NUMBER(key), ARGUMENT_OF_NUMBER(facts->pid), model->schema, model->name,
        argument_of_bool(model->is_guess && !model->may_be_absent),
        argument_of_bool(model->reads_rows), argument_of_bool(!model->is_guess),
        argument_of_bool(may_restart(input)),
        argument_of_bool(input->position == POSITION_IN_BLOCK),
        ARGUMENT_OF_NUMBER(facts->settings->build_wait_limit_ms),
        input->statement->kind == STATEMENT_DROP ? NULL : stem, argument_of_bool(may_poll),
        argument_of_bool(when == WHEN_BLOCKED), wait_state(input));
    struct action *action = template_add(input, plan, when, SQL_TRY_MODEL_LOCK, arguments);

    if (may_poll)
        action->flags |= ACTION_TENTATIVE | ACTION_POLLS;
    /* The savepoint around a tentative action preserves the transaction's isolation level. */
    if (may_restart(input))
        action->flags |= ACTION_TENTATIVE | ACTION_RESTARTS;
    free(stem);
}

static void take_lock(const struct rule_input *input, struct plan *plan,
                      const struct dbt_model *model, uint64_t key)
{
    struct lock_request request = {
        .class = LOCK_MODEL,
        .label = xformat("%.127s.%.127s", model->schema, model->name),
        .in_warehouse = !input->facts->dialect->redshift,
        .is_guess = model->is_guess,
        .needs_fresh_snapshot = model->reads_rows,
    };

    lock_keys_add(&request.keys, key, true);
    plan_take_lock(plan, request);
    if (request.in_warehouse)
        add_advisory_lock(input, plan, WHEN_EARLY, model, key);
    if (request.in_warehouse && wait_state(input))
        add_advisory_lock(input, plan, WHEN_BLOCKED, model, key);
}

/*
 * A listed lock is asked for again when the model turns out to read its own rows, so that the
 * snapshot is checked. On PostgreSQL it may not even be held: our SQL passes over a guess that the
 * role could not be building, and behind a pooler a lock ends with its transaction.
 */
static bool is_surely_held(const struct rule_input *input, const struct model_lock *held,
                           const struct dbt_model *model)
{
    if (!held || (model->reads_rows && !held->reads_rows))
        return false;
    if (input->facts->dialect->redshift)
        return true;
    return (!held->is_guess || (model->is_guess && !model->may_be_absent)) &&
           (held->in_transaction || input->position != POSITION_IN_BLOCK);
}

static void lock_model(const struct rule_input *input, struct plan *plan,
                       const struct dbt_model *model)
{
    struct model_locks *locks = &input->memory->model;
    uint64_t key = dbt_model_key(input->facts->dialect, model->schema, model->name);
    const struct model_lock *held = model_locks_find(locks, key);
    bool is_held = is_surely_held(input, held, model);
    const struct model_lock lock = {
        .key = key,
        .is_guess = model->is_guess,
        .is_ambiguous = model->is_ambiguous || (held && held->is_ambiguous),
        .reads_rows = model->reads_rows || (held && held->reads_rows),
        .in_transaction = true,
    };

    if (!model_locks_add(locks, lock))
        return;
    if (!is_held)
        take_lock(input, plan, model, key);
    if (model->is_written)
        locks->stage = MODEL_WRITTEN;
    else if (!is_held || input->statement->kind == STATEMENT_CREATE)
        locks->stage = MODEL_BUILDING;
}

/* A name with no schema may be the model's, and the lock must not outlast the model. */
static bool concerns_model(const struct rule_input *input)
{
    const struct table_name *table = input->statement->tables;

    return table->schema ? dbt_model_is_locked(input->memory, input->facts->dialect, table)
                         : input->memory->model.count > 0;
}

/* After a materialized view is built dbt drops its backup, and then its temporary name too. */
static bool ends_clean_up(const struct statement *drop)
{
    return drop->relation == RELATION_MATERIALIZED_VIEW ? dbt_is_tmp(drop->tables[0].name)
                                                        : dbt_drops_backup(drop);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    struct model_locks *locks = &input->memory->model;
    struct dbt_model model;

    if (!input->facts->runs_blocks && !input->facts->dialect->redshift)
        return;
    if (statement->kind == STATEMENT_RENAME) {
        if (dbt_renames_from_tmp(statement) && concerns_model(input))
            locks->stage = MODEL_SWAPPED;
    } else if (statement->kind == STATEMENT_DROP && locks->stage == MODEL_SWAPPED) {
        if (ends_clean_up(statement) && concerns_model(input))
            locks->stage = MODEL_CLEANED_UP;
    } else if (locks->stage != MODEL_SWAPPED &&
               dbt_model_of(input->memory, input->facts->node, statement, &model)) {
        lock_model(input, plan, &model);
        dbt_model_free(&model);
    }
}

const struct rule RULE_MODEL_LOCK = {
    .name = "model-lock",
    .kinds = KIND(CREATE) | KIND(DROP) | KIND(RENAME) | KIND(ALTER_TABLE) | KIND(WRITE),
    .naming_kinds = KIND(OTHER) | KIND(LIST_COLUMNS),
    .only_dbt = true,
    .apply = apply,
};
