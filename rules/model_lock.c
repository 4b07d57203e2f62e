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

/* A model may read its own table through a view or a function, which its text does not show. */
static enum staged staged_so_far(const struct rule_input *input, const struct dbt_model *model)
{
    const struct model_locks *locks = &input->memory->model;

    if (!model->reads_rows || dbt_creates_staging(input->statement) ||
        dbt_staging_is_empty(input->memory) || locks->stage == MODEL_DONE ||
        locks->staging_is_stale || locks->committed_writes)
        return STAGED_NOTHING;
    char *refill = dbt_refill_staging(input->memory);
    enum staged staged = refill ? STAGED_BY_QUERY : STAGED_FOR_GOOD;

    free(refill);
    return staged;
}

static void add_advisory_lock(const struct rule_input *input, struct plan *plan, enum when when,
                              const struct dbt_model *model)
{
    const struct session_facts *facts = input->facts;
    uint64_t key = plan->lock.keys.items[0].key;
    bool may_poll = facts->can_resend && rule_may_try(input);
    uint64_t wait_limit_ms = plan->lock.must_not_fail ? 0 : facts->settings->build_wait_limit_ms;
    char *stem = dbt_model_stem(facts->dialect, model->name);
    const struct arguments arguments = ARGUMENTS(
        NULL, ARGUMENT_OF_NUMBER(key), ARGUMENT_OF_NUMBER(facts->pid), model->schema, model->name,
        argument_of_bool(model->is_guess && !model->may_be_absent),
        argument_of_bool(plan->lock.needs_fresh_snapshot),
        plan->lock.staged != STAGED_NOTHING ? input->memory->marks : NULL,
        argument_of_bool(may_restart(input)),
        argument_of_bool(input->position == POSITION_IN_BLOCK), ARGUMENT_OF_NUMBER(wait_limit_ms),
        input->statement->kind == STATEMENT_DROP ? NULL : stem, argument_of_bool(may_poll),
        argument_of_bool(when == WHEN_BLOCKED), wait_state(input),
        argument_of_bool(may_poll && plan->lock.staged == STAGED_BY_QUERY));
    struct action *action = template_add(input, plan, when, SQL_TRY_MODEL_LOCK, arguments);

    if (may_poll)
        action->flags |= ACTION_TENTATIVE | ACTION_POLLS;
    /* The savepoint around a tentative action preserves the transaction's isolation level. */
    if (may_restart(input))
        action->flags |= ACTION_TENTATIVE | ACTION_RESTARTS;
    free(stem);
}

static void take_lock(const struct rule_input *input, struct plan *plan,
                      const struct dbt_model *model, uint64_t key, enum staged staged)
{
    bool must_not_fail = input->memory->model.committed_writes > 0;
    struct lock_request request = {
        .class = LOCK_MODEL,
        .label = xformat("%.127s.%.127s", model->schema, model->name),
        .in_warehouse = !input->facts->dialect->redshift,
        .is_guess = model->is_guess,
        .needs_fresh_snapshot = model->reads_rows && !must_not_fail,
        .must_not_fail = must_not_fail,
        .staged = staged,
    };

    lock_keys_add(&request.keys, key, true);
    plan_take_lock(plan, request);
    if (request.in_warehouse)
        add_advisory_lock(input, plan, WHEN_EARLY, model);
    if (request.in_warehouse && wait_state(input))
        add_advisory_lock(input, plan, WHEN_BLOCKED, model);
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

/* dbt ends any build of a materialized view by dropping the names that a swap would use. */
static bool only_clean_up_follows(const struct statement *statement, enum model_stage stage)
{
    return statement->kind == STATEMENT_LIST_INDEXES ||
           (stage != MODEL_BUILDING && statement->kind == STATEMENT_DROP &&
            statement->relation == RELATION_MATERIALIZED_VIEW &&
            dbt_is_backup(statement->tables[0].name));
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
        take_lock(input, plan, model, key, held ? STAGED_NOTHING : staged_so_far(input, model));
    if (model->is_written)
        locks->stage = MODEL_WRITTEN;
    else if (only_clean_up_follows(input->statement, locks->stage))
        locks->stage = MODEL_SWAPPED;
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

static void add_marks(struct memory *memory, struct slice value)
{
    if (memory->marks)
        memory_set_marks(memory, xformat("%s,%.*s", memory->marks, (int)value.length, value.data));
}

static void note_marks(const struct rule_input *input, struct plan *plan)
{
    char *range[2];

    dbt_model_name_range(input->statement, range);
    char *query =
        template_fill(SQL_NOTE_MARKS, input->facts->dialect, ARGUMENTS(range[0], range[1]));

    if (rule_may_try(input)) {
        plan_add(plan, WHEN_BEFORE, query, ACTION_TENTATIVE)->on_value = add_marks;
    } else {
        template_add(input, plan, WHEN_BEFORE, SQL_ASK_SAFELY, ARGUMENTS(NULL, query));
        plan_add(plan, WHEN_BEFORE, xstrdup(SQL_READ_ANSWER), 0)->on_value = add_marks;
        free(query);
    }
    free(range[0]);
    free(range[1]);
}

static void on_staging_checked(struct memory *memory, struct slice value)
{
    static const char unwritten[] = "unwritten";

    if (!memory->model.committed_writes || value.length < strlen(unwritten) ||
        memcmp(value.data, unwritten, strlen(unwritten)) != 0)
        return;
    memory->model.committed_writes--;
    add_marks(memory, value);
}

/* A procedure that commits, or anything done CONCURRENTLY, fails unless it is left alone. */
static bool may_be_followed(const struct rule_input *input)
{
    static const char *const queries[] = {"select", "with", NULL};
    const struct statement *statement = input->statement;

    if (!statement)
        return false;
    struct cursor cursor = statement_cursor(statement);

    return input->position != POSITION_ALONE ||
           statement_is(statement, KIND(CREATE) | KIND(WRITE)) ||
           (statement->kind == STATEMENT_ALTER_TABLE &&
            dbt_is_staging(statement->tables[0].name)) ||
           cursor_take_any(&cursor, queries);
}

/*
 * Only a transaction itself can tell what it has read and written. A model that has a lock is
 * spared the question, since that is nearly always the right lock.
 */
static void at_commit(const struct rule_input *input, struct plan *plan)
{
    const struct statement *staging = rule_recall(input, REMEMBERED_STAGING);
    const struct memory *memory = input->memory;
    char *range[2];

    if (!staging || !memory->marks || !memory->model.may_have_written || memory->model.count ||
        memory->model.committed_writes || !input->facts->runs_blocks || !may_be_followed(input))
        return;
    dbt_model_name_range(staging, range);
    template_add(input, plan, WHEN_AT_COMMIT, SQL_CHECK_STAGING,
                 ARGUMENTS(NULL, range[0], range[1], memory->marks));
    plan_add(plan, WHEN_AT_COMMIT, xstrdup(SQL_READ_ANSWER), 0)->on_value = on_staging_checked;
    free(range[0]);
    free(range[1]);
}

/* Notes what a later lock needs to tell whether the staged rows are still the right ones. */
static void note_staging(const struct rule_input *input, struct plan *plan)
{
    struct memory *memory = input->memory;

    /* A microbatch model may stage its next batch on the same connection. */
    if (memory->model.stage == MODEL_DONE)
        memory->model.stage = MODEL_BUILDING;
    memory->model.staged_at = input->facts->begun_at;
    memory->model.staging_is_stale = false;
    memory_set_marks(memory, NULL);
    /* Marks are of no use after a commit that at_commit() passes over. */
    if (input->facts->dialect->redshift ||
        (memory->model.count && input->position != POSITION_IN_BLOCK))
        return;
    memory_set_marks(memory, xstrdup(""));
    note_marks(input, plan);
}

/* The table itself stays, since the client may have prepared a statement that reads it. */
static void stage_again(const struct rule_input *input, struct plan *plan)
{
    char *refill = dbt_refill_staging(input->memory);

    input->memory->model.staging_is_stale = false;
    if (!refill)
        return;
    plan_add(plan, WHEN_EARLY,
             xformat("DELETE FROM %s", rule_recall(input, REMEMBERED_STAGING)->tables[0].spelled),
             0);
    plan_add(plan, WHEN_EARLY, refill, ACTION_POSTPONED);
}

static void mark_build(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    const struct dialect *dialect = input->facts->dialect;

    if (dialect->redshift || input->memory->flags & MEMORY_BUILD_MARKED ||
        !dbt_model_is_locked(input->memory, dialect, statement->tables) ||
        !dbt_reads_staging(statement))
        return;
    input->memory->flags |= MEMORY_BUILD_MARKED;
    template_add(input, plan, WHEN_AFTER, SQL_MARK_BUILD, ARGUMENTS(statement->tables[0].spelled));
}

/* On PostgreSQL any query may write, by a function. On Redshift only a procedure hides a write. */
static bool may_write_elsewhere(const struct statement *statement, const struct dialect *dialect)
{
    const struct cursor cursor = statement_cursor(statement);

    if (!dialect->redshift)
        return statement->kind != STATEMENT_LIST_COLUMNS;
    if (statement_is(statement, KIND(WRITE) | KIND(DROP) | KIND(RENAME)))
        return !dbt_is_staging(statement->tables[0].name);
    return statement->count > 1 || cursor_sees(&cursor, "call");
}

static void follow_staging(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;
    struct model_locks *locks = &input->memory->model;

    if (dbt_creates_staging(statement))
        note_staging(input, plan);
    else if (!rule_recall(input, REMEMBERED_STAGING))
        return;
    if (locks->staging_is_stale)
        stage_again(input, plan);
    if (statement->kind == STATEMENT_WRITE)
        mark_build(input, plan);
    if (model_locks_want_guess(locks) && may_write_elsewhere(statement, input->facts->dialect))
        locks->may_have_written = true;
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
    follow_staging(input, plan);
}

const struct rule RULE_MODEL_LOCK = {
    .name = "model-lock",
    .kinds = KIND(CREATE) | KIND(DROP) | KIND(RENAME) | KIND(ALTER_TABLE) | KIND(WRITE) |
             KIND(LIST_INDEXES),
    .naming_kinds = KIND(OTHER) | KIND(LIST_COLUMNS),
    .only_dbt = true,
    .apply = apply,
    .at_commit = at_commit,
};
