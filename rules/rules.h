/* The rules. Each has a file of its own here, and docs/rules.md describes them for users. */
#pragma once

#include "rules/engine/rule.h"

extern const struct rule RULE_ANALYZE;
extern const struct rule RULE_AUDIT;
extern const struct rule RULE_CASCADE;
extern const struct rule RULE_CATALOG_RACES;
extern const struct rule RULE_CONTRACT;
extern const struct rule RULE_DROP_RETRY;
extern const struct rule RULE_INCREMENTAL;
extern const struct rule RULE_INDEX;
extern const struct rule RULE_INDEX_NAME;
extern const struct rule RULE_KEEP_POLICIES;
extern const struct rule RULE_KEEP_VIEWS;
extern const struct rule RULE_LATE_SWAP;
extern const struct rule RULE_MODEL_LOCK;
extern const struct rule RULE_POSTPONE;
extern const struct rule RULE_REFRESH;
extern const struct rule RULE_SWAP_LOCK;
extern const struct rule RULE_VACUUM;
extern const struct rule RULE_WIDEN;
