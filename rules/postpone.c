/* Answers dbt's VACUUM at once, and runs it when it can run or when nobody waits for it. */
#include "rules/owed.h"

static bool apply(const struct occasion *occasion, struct plan *plan)
{
    const struct situation *situation = occasion->situation;
    struct span span = occasion->statement->span;
    bool background = situation->settings->vacuum_in_background && situation->can_linger;

    if (!owed_is_safe(occasion) || (occasion->alone && !background))
        return false;
    plan->answer = "VACUUM";
    plan->debt =
        owed_vacuum(occasion, xstrndup(occasion->script->text + span.start, span.end - span.start),
                    background ? DUE_AT_DISCONNECT : DUE_AT_TRANSACTION_END);
    plan->debt.promised = true;
    return true;
}

const struct rule RULE_POSTPONE = {
    .name = "postpone",
    .kind = STATEMENT_VACUUM,
    .only_dbt = true,
    .apply = apply,
};
