#include "rules/engine/plan.h"

#include <assert.h>
#include <stdlib.h>

void plan_credit_rule(struct plan *plan)
{
    plan->rules |= (rule_set)1 << plan->current_rule;
}

struct action *plan_add(struct plan *plan, enum when when, char *sql, unsigned flags)
{
    struct action *action;

    plan_credit_rule(plan);
    plan->actions = xgrow(plan->actions, plan->count, sizeof(*action));
    action = &plan->actions[plan->count++];
    *action = (struct action){.when = when,
                              .flags = flags,
                              .sql = sql,
                              .rule = plan->current_rule,
                              .subject = plan->subject};
    return action;
}

void plan_add_retry(struct plan *plan, const struct retry *retry)
{
    size_t count = 0;

    while (count < PLAN_RETRY_LIMIT && plan->retries[count])
        count++;
    assert(count < PLAN_RETRY_LIMIT);
    plan_credit_rule(plan);
    plan->retries[count] = retry;
}

void plan_take_lock(struct plan *plan, struct lock_request request)
{
    assert(!plan->lock.label);
    plan_credit_rule(plan);
    plan->lock = request;
}

void plan_answer(struct plan *plan, const char *tag)
{
    plan_credit_rule(plan);
    plan->tag = tag;
}

const struct action *plan_find(const struct plan *plan, enum when when)
{
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->actions[i].when == when)
            return &plan->actions[i];
    }
    return NULL;
}

bool plan_sends_statement(const struct plan *plan)
{
    return !plan->tag && !plan_find(plan, WHEN_INSTEAD);
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->count; i++)
        free(plan->actions[i].sql);
    free(plan->actions);
    lock_request_free(&plan->lock);
    *plan = (struct plan){};
}
