#include "proxy/relay/steps.h"

#include "base/budget.h"
#include "rules/engine/template.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

static void add(struct steps *steps, struct planned *planned, enum step_kind kind, const char *sql)
{
    steps->items = xgrow(steps->items, steps->count, sizeof(*steps->items));
    steps->items[steps->count++] = (struct step){.kind = kind, .sql = sql, .planned = planned};
}

static void add_action(struct steps *steps, struct planned *planned, const struct action *action,
                       bool undoable)
{
    add(steps, planned, STEP_ACTION, action->sql);
    steps->items[steps->count - 1].action = action;
    steps->items[steps->count - 1].undoable = undoable;
}

static void add_actions(struct steps *steps, struct planned *planned, enum when when, bool undoable)
{
    const struct plan *plan = &planned->plan;

    for (size_t i = 0; i < plan->count; i++) {
        const struct action *action = &plan->actions[i];

        if (action->when == when)
            add_action(steps, planned, action, undoable);
    }
}

/* Whether any action up to that time has the flag. */
static bool has_flag(const struct plan *plan, enum when latest, enum action_flag flag)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->actions[i].when <= latest && plan->actions[i].flags & flag)
            return true;
    }
    return false;
}

static bool sends_statement(const struct planned *planned)
{
    return planned->statement && plan_sends_statement(&planned->plan);
}

/* The last actions that can still be undone: none after the client's own statement can. */
static enum when last_undoable(const struct planned *planned)
{
    return sends_statement(planned) ? WHEN_BEFORE : WHEN_AFTER;
}

const struct action *steps_probe(void)
{
    static struct action probe = {.flags = ACTION_BLOCK};

    if (!probe.sql)
        probe.sql = template_fill(SQL_PROBE, &(struct dialect){}, ARGUMENTS(NULL));
    return &probe;
}

/* A later statement that opens an implicit transaction follows the end of all earlier work. */
static bool can_start_over(const struct steps *steps, const struct planned *planned,
                           bool can_resend)
{
    return planned->position != POSITION_IMPLICIT_LATER && (can_resend || planned > steps->plans);
}

/* The client's own statement stays outside the guard: it may be one that no savepoint can hold. */
static void add_statement(struct steps *steps, struct planned *planned, bool probes, bool doubts,
                          bool can_resend)
{
    const struct plan *plan = &planned->plan;
    enum when last = last_undoable(planned);
    bool in_block = planned->position == POSITION_IN_BLOCK;
    bool guarded = in_block && (probes || has_flag(plan, last, ACTION_TENTATIVE) ||
                                (doubts && has_flag(plan, last, ACTION_BLOCK)));
    bool undoable = in_block ? guarded : can_start_over(steps, planned, can_resend);
    size_t first = steps->count;

    if (guarded)
        add(steps, planned, STEP_GUARD, "SAVEPOINT " GUARD);
    if (probes)
        add_action(steps, planned, steps_probe(), undoable);
    /* The probe has taken a snapshot, after which the client's SET TRANSACTION would fail. */
    if (probes && !in_block && !has_flag(plan, WHEN_AFTER, ACTION_BLOCK))
        add(steps, planned, STEP_FILLER, "COMMIT");
    for (enum when when = WHEN_EARLY; when <= last; when++)
        add_actions(steps, planned, when, undoable);
    if (guarded)
        add(steps, planned, STEP_GUARD, "RELEASE SAVEPOINT " GUARD);
    if (sends_statement(planned)) {
        add(steps, planned, STEP_CLIENT, NULL);
        add_actions(steps, planned, WHEN_AFTER, false);
    }
    /* The server thus keeps the order of replies, and gives the transaction's status. */
    if (steps->count == first)
        add(steps, planned, STEP_FILLER, "SELECT 1");
    steps->items[steps->count - 1].is_last = true;
}

/*
 * The first DO block must stand where its failure can be undone. If it does not, a probe goes ahead
 * of it at such a place. Returns the plan that the probe precedes, or NULL.
 */
static const struct planned *place_probe(struct steps *steps, bool can_resend)
{
    const struct planned *end = steps->plans + steps->plan_count;
    const struct planned *first = steps->plans;

    while (first < end && !has_flag(&first->plan, WHEN_AFTER, ACTION_BLOCK))
        first++;
    if (first == end)
        return NULL;

    const struct planned *opener = first;
    while (opener > steps->plans && opener->position == POSITION_IMPLICIT_LATER)
        opener--;
    steps->risks_blocks =
        opener->position != POSITION_IN_BLOCK && !can_start_over(steps, opener, can_resend);
    bool proves_itself =
        opener == first && has_flag(&first->plan, last_undoable(first), ACTION_BLOCK);
    return proves_itself || steps->risks_blocks ? NULL : opener;
}

static void make_plans(struct steps *steps, struct planner *planner, struct steps_request request)
{
    steps->plan_count = request.statements ? request.count : 1;
    steps->plans = xalloc(steps->plan_count * sizeof(*steps->plans));
    for (size_t i = 0; i < steps->plan_count; i++) {
        rule_set stood_back = i ? 0 : request.stood_back;
        const struct plan *plan = &steps->plans[i].plan;

        steps->plans[i] = request.statements ? planner_plan(planner, &request.statements[i],
                                                            i + 1 == request.count, stood_back)
                                             : planner_carry_out(planner, stood_back);
        steps->has_blocks |= has_flag(plan, WHEN_BLOCKED, ACTION_BLOCK);
        /* Once in the plan, and once more on the way out. */
        for (size_t j = 0; j < plan->count; j++)
            steps->bytes += plan->actions[j].sql ? 2 * strlen(plan->actions[j].sql) : 0;
    }
    budget_charge(steps->bytes);
}

struct steps steps_plan(struct planner *planner, struct steps_request request)
{
    bool can_resend = planner->facts->can_resend;
    struct steps steps = {};

    make_plans(&steps, planner, request);
    const struct planned *probed = request.proven ? NULL : place_probe(&steps, can_resend);

    if (request.restarts) {
        add(&steps, steps.plans, STEP_RECOVER, "ROLLBACK AND CHAIN");
    } else if (request.recovers) {
        add(&steps, steps.plans, STEP_RECOVER, "ROLLBACK TO SAVEPOINT " GUARD);
        add(&steps, steps.plans, STEP_GUARD, "RELEASE SAVEPOINT " GUARD);
    }
    for (size_t i = 0; i < steps.plan_count; i++) {
        struct planned *planned = &steps.plans[i];

        add_statement(&steps, planned, probed && planned == probed, !request.proven, can_resend);
        /* A statement that we know nothing of may have changed the role. */
        if (planned->statement && planned->statement->kind == STATEMENT_OTHER)
            request.proven = false;
    }
    return steps;
}

void steps_free(struct steps *steps)
{
    for (size_t i = 0; i < steps->plan_count; i++)
        planned_free(&steps->plans[i]);
    free(steps->plans);
    free(steps->items);
    budget_release(steps->bytes);
    *steps = (struct steps){};
}

const struct step *steps_current(const struct steps *steps)
{
    return steps->current < steps->count ? &steps->items[steps->current] : NULL;
}

bool steps_on_complete(struct steps *steps)
{
    const struct step *step = steps_current(steps);

    if (!step ||
        ++steps->tags_seen < (step->kind == STEP_CLIENT ? step->planned->statement->count : 1))
        return false;
    steps->tags_seen = 0;
    steps->current++;
    return true;
}
