/* The rules. Each has a file of its own here, and docs/rules.md describes them for users. */
#pragma once

#include "rules/engine/rule.h"

extern const struct rule RULE_AUDIT, RULE_INDEX, RULE_CONTRACT, RULE_CASCADE, RULE_DROP_RETRY,
    RULE_POSTPONE, RULE_VACUUM, RULE_INCREMENTAL;
