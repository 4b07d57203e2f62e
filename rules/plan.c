#include "rules/plan.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>

void plan_run_first(struct plan *plan, char *sql)
{
    assert(plan->first_count < PLAN_RULE_LIMIT);
    plan->first[plan->first_count++] = sql;
}

void plan_free(struct plan *plan)
{
    for (size_t i = 0; i < plan->first_count; i++)
        free(plan->first[i]);
    free(plan->debt.sql);
    *plan = (struct plan){0};
}

unsigned retry_delay_ms(const struct retry *retry, unsigned attempt, uint32_t random)
{
    uint64_t doubled = (uint64_t)retry->first_delay_ms << MIN(attempt, 31);
    unsigned half = (unsigned)MIN(doubled, retry->longest_delay_ms) / 2;

    return half + random % (half + 1);
}
