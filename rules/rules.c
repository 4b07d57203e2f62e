#include "rules/rules.h"

const struct rule *const RULES[] = {
    &RULE_MODEL_LOCK,    /* waits before any other rule takes a lock */
    &RULE_LATE_SWAP,     /* decides whether a rename runs now, which the others may ask */
    &RULE_ANALYZE,       /* ahead of any lock that keeps readers out */
    &RULE_AUDIT,         /* looks before the indexes go */
    &RULE_CATALOG_RACES, /* waits while it keeps no reader out */
    &RULE_SWAP_LOCK,     &RULE_KEEP_VIEWS,  &RULE_KEEP_POLICIES,
    &RULE_INDEX, /* drops under the lock that the three above have taken */
    &RULE_INDEX_NAME,    &RULE_CONTRACT,    &RULE_WIDEN,
    &RULE_REFRESH,       &RULE_CASCADE,     &RULE_DROP_RETRY,
    &RULE_POSTPONE, /* a VACUUM that it defers does not take the mutex yet */
    &RULE_VACUUM,        &RULE_INCREMENTAL, NULL,
};
static_assert(COUNT_OF(RULES) <= 8 * sizeof(rule_set),
              "a bit for each rule, and one for SHORTCUTS");
