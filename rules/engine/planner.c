#include "rules/engine/planner.h"

#include "rules/engine/dbt.h"
#include "rules/engine/shortcut.h"

#include <stdlib.h>

static rule_set applicable_rules(const struct session_facts *facts)
{
    rule_set rules = 0;

    for (unsigned i = 0; RULES[i]; i++) {
        const struct rule *rule = RULES[i];

        if ((facts->dbt || !rule->only_dbt) && !(facts->dialect->redshift && rule->only_postgres) &&
            (facts->runs_blocks || !rule->needs_blocks) &&
            (!rule->is_enabled || rule->is_enabled(facts->settings)))
            rules |= (rule_set)1 << i;
    }
    return rules & ~facts->settings->disabled;
}

kind_set planner_wanted_kinds(const struct session_facts *facts)
{
    rule_set rules = applicable_rules(facts);
    kind_set kinds = facts->dbt ? DBT_FOLLOWED_KINDS : 0;

    for (unsigned i = 0; RULES[i]; i++) {
        if (rules >> i & 1)
            kinds |= RULES[i]->kinds | (RULES[i]->at_commit ? KIND(COMMIT) : 0);
    }
    return kinds;
}

kind_set planner_naming_kinds(const struct session_facts *facts)
{
    rule_set rules = applicable_rules(facts);
    kind_set kinds = 0;

    for (unsigned i = 0; RULES[i]; i++)
        kinds |= rules >> i & 1 ? RULES[i]->naming_kinds : 0;
    return kinds;
}

static struct rule_input input_for(struct planner *planner, const struct statement *statement,
                                   bool alone, rule_set stood_back)
{
    enum position implicit = alone ? POSITION_ALONE : POSITION_IMPLICIT_FIRST;

    if (planner->executed)
        implicit = POSITION_IMPLICIT_LATER;
    return (struct rule_input){
        .statement = statement,
        .facts = planner->facts,
        .memory = &planner->memory,
        .position = planner->in_block ? POSITION_IN_BLOCK : implicit,
        .has_savepoints = planner->has_savepoints,
        .shortcut_failed = stood_back & SHORTCUTS,
        .active = applicable_rules(planner->facts) & ~stood_back,
    };
}

static void apply_rules(const struct rule_input *input, struct plan *plan)
{
    plan->subject = input->statement;
    for (unsigned i = 0; RULES[i]; i++) {
        bool matches = statement_is(input->statement, RULES[i]->kinds | RULES[i]->naming_kinds) ||
                       input->memory->flags & RULES[i]->sees_all_while;

        plan->current_rule = i;
        if (input->active >> i & 1 && matches && !shortcut_skips(input, RULES[i]))
            RULES[i]->apply(input, plan);
    }
}

static void apply_commit_rules(const struct rule_input *input, struct plan *plan)
{
    bool ahead = input->statement && input->statement->kind == STATEMENT_COMMIT;

    for (unsigned i = 0; RULES[i]; i++) {
        plan->current_rule = i;
        if (input->active >> i & 1 && RULES[i]->at_commit)
            RULES[i]->at_commit(input, plan);
    }
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->actions[i].when == WHEN_AT_COMMIT)
            plan->actions[i].when = ahead ? WHEN_BEFORE : WHEN_AFTER;
    }
}

static bool spares_postponed(const struct rule_input *input)
{
    if (input->statement->kind == STATEMENT_ROLLBACK)
        return input->position == POSITION_IN_BLOCK;
    for (unsigned i = 0; RULES[i]; i++) {
        if (input->active >> i & 1 && RULES[i]->spares_postponed &&
            RULES[i]->spares_postponed(input))
            return true;
    }
    return false;
}

/* Moves the actions of one time to the front part of another plan. */
static void move_actions(struct plan *to, struct plan *from, enum when when)
{
    for (size_t i = 0; i < from->count; i++) {
        struct action *action = &from->actions[i];

        if (action->when != when)
            continue;
        to->current_rule = action->rule;
        to->subject = action->subject;
        plan_add(to, WHEN_EARLY, action->sql, action->flags);
        action->sql = NULL;
    }
}

static void move_deferred(struct plan *to, struct plan *from)
{
    for (size_t i = 0; i < from->count; i++) {
        struct action *action = &from->actions[i];

        if (!action->deferred)
            continue;
        to->current_rule = action->rule;
        *plan_add(to, action->when, NULL, 0) = *action;
        action->sql = NULL;
    }
}

static void carry_out_one(struct rule_input input, struct plan *plan, bool early_done)
{
    struct plan own = {};

    apply_rules(&input, &own);
    if (!early_done) {
        move_actions(plan, &own, WHEN_EARLY);
        move_deferred(plan, &own);
    }
    move_actions(plan, &own, WHEN_BEFORE);

    rule_set credited = plan->rules;
    plan->subject = input.statement;
    plan_add(plan, WHEN_EARLY, statement_text(input.statement), ACTION_POSTPONED);
    plan->rules = credited;
    move_actions(plan, &own, WHEN_AFTER);
    plan_free(&own);
}

static void carry_out(const struct rule_input *later, struct plan *plan)
{
    struct rule_input input = *later;
    struct memory before = {};
    /* A swap that leaves the short way has yet to do what was passed over. */
    bool leaves_shortcut = input.memory->shortcut && !shortcut_may_finish(later);
    bool early_done = input.memory->flags & MEMORY_POSTPONED_IN_BLOCK && !leaves_shortcut;

    if (leaves_shortcut)
        input.memory->shortcut = 0;
    memory_assign(&before, input.memory);
    memory_forget_postponed(input.memory);
    input.is_carried_out = true;
    input.forced_by = later->statement;
    for (size_t i = REMEMBERED_SEED_DROP; i <= REMEMBERED_SECOND_RENAME; i++) {
        input.statement = before.statements[i];
        if (input.statement)
            carry_out_one(input, plan, early_done);
    }
    memory_free(&before);
}

/* Leaves what may run now: the early actions, unless they would be committed by themselves. */
static void hold_back_actions(const struct rule_input *input, struct plan *plan, size_t first)
{
    bool in_block = input->position == POSITION_IN_BLOCK;
    size_t kept = first;

    for (size_t i = first; i < plan->count; i++) {
        struct action *action = &plan->actions[i];

        if (action->flags & ACTION_TENTATIVE ||
            (in_block && (action->when == WHEN_EARLY || action->deferred)))
            plan->actions[kept++] = *action;
        else
            free(action->sql);
    }
    plan->count = kept;
    input->memory->flags |= in_block ? MEMORY_POSTPONED_IN_BLOCK : 0;
}

static void end_transaction(struct planner *planner, bool committed, bool chain)
{
    (committed ? memory_on_commit : memory_on_rollback)(&planner->memory);
    planner->in_block &= chain;
    planner->failed = planner->executed = planner->has_savepoints = false;
}

static void follow_transaction(struct planner *planner, const struct statement *statement)
{
    bool commits = statement->kind == STATEMENT_COMMIT;

    planner->executed = true;
    planner->in_block |= statement->kind == STATEMENT_BEGIN;
    planner->has_savepoints |= statement->kind == STATEMENT_SAVEPOINT;
    planner->failed &= statement->kind != STATEMENT_ROLLBACK_TO;
    if (commits)
        model_locks_end_if_written(&planner->memory.model);
    if (commits || statement->kind == STATEMENT_ROLLBACK)
        end_transaction(planner, commits && !planner->failed, statement->clauses & CLAUSE_CHAIN);
}

static void plan_statement(const struct rule_input *input, struct plan *plan)
{
    if (memory_has_postponed(input->memory) && !spares_postponed(input))
        carry_out(input, plan);

    size_t first = plan->count;
    apply_rules(input, plan);
    if (plan->postponed)
        hold_back_actions(input, plan, first);
    shortcut_follow(input);
    if (input->facts->dbt)
        dbt_follow(input->memory, input->statement);
}

struct planned planner_plan(struct planner *planner, const struct statement *statement,
                            bool is_last, rule_set stood_back)
{
    /* The server runs several statements as one block, even those that follow a COMMIT. */
    bool alone = script_is_single(statement->script) || planner->facts->is_deferred;
    const struct rule_input input = input_for(planner, statement, alone, stood_back);
    struct planned planned = {.statement = statement, .position = input.position};
    bool ends_implicit =
        is_last && !planner->in_block && !statement_is(statement, TRANSACTION_KINDS);

    /* In a failed transaction the server refuses all but its end. */
    if (!planner->failed) {
        plan_statement(&input, &planned.plan);
        if (ends_implicit || statement->kind == STATEMENT_COMMIT)
            apply_commit_rules(&input, &planned.plan);
    }
    follow_transaction(planner, statement);
    if (ends_implicit)
        end_transaction(planner, true, false);
    memory_assign(&planned.memory, &planner->memory);
    return planned;
}

struct planned planner_carry_out(struct planner *planner, rule_set stood_back)
{
    const struct rule_input input = input_for(planner, NULL, true, stood_back);
    struct planned planned = {.position = input.position};

    carry_out(&input, &planned.plan);
    if (!planner->in_block)
        apply_commit_rules(&input, &planned.plan);
    memory_assign(&planned.memory, &planner->memory);
    return planned;
}

void planned_free(struct planned *planned)
{
    plan_free(&planned->plan);
    memory_free(&planned->memory);
}
