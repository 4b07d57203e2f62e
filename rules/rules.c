#include "rules/rules.h"

#include "rules/sql_texts.h"

extern const struct rule RULE_AUDIT, RULE_INDEX, RULE_CONTRACT, RULE_CASCADE, RULE_DROP_RETRY,
    RULE_POSTPONE, RULE_VACUUM, RULE_INCREMENTAL;

/* The audit looks before the indexes go, and a postponed VACUUM does not take the mutex yet. */
const struct rule *const RULES[] = {
    &RULE_AUDIT,    &RULE_INDEX,  &RULE_CONTRACT,    &RULE_CASCADE, &RULE_DROP_RETRY,
    &RULE_POSTPONE, &RULE_VACUUM, &RULE_INCREMENTAL, NULL,
};
_Static_assert(COUNT_OF(RULES) <= PLAN_RULE_LIMIT, "a plan has room for every rule");

const char RULES_PLPGSQL_PROBE[] = SQL_PLPGSQL_PROBE;

static bool concerns(const struct rule *rule, const struct occasion *occasion)
{
    return rule->kind == occasion->statement->kind &&
           (occasion->situation->dbt || !rule->only_dbt) &&
           !(occasion->script->dialect.redshift && rule->only_postgres);
}

struct plan rules_plan(const struct script *script, const struct statement *statement,
                       const struct situation *situation)
{
    const struct occasion occasion = {script, statement, situation,
                                      script->total == 1 && !situation->in_transaction};
    struct plan plan = {0};

    for (unsigned i = 0; RULES[i]; i++) {
        const struct rule *rule = RULES[i];

        if (situation->settings->disabled & 1U << i || !concerns(rule, &occasion))
            continue;
        if (rule->needs_plpgsql && !situation->has_plpgsql)
            plan.lacks_plpgsql = true;
        else if (rule->apply(&occasion, &plan))
            plan.rules[plan.rule_count++] = rule->name;
    }
    return plan;
}
