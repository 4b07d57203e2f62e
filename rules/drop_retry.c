/* Two backups with dependent views in common deadlock when dropped at once. The loser retries. */
#include "rules/rules.h"

static bool is_deadlock(const char *sqlstate, const char *message)
{
    (void)message;
    return strcmp(sqlstate, "40P01") == 0;
}

/* An immediate retry can take a lock that the winner still needs, and deadlock again. */
static const struct retry AFTER_DEADLOCK = {
    .wanted = is_deadlock,
    .event = "drop_retry",
    .attempts = 8,
    .first_delay_ms = 100,
    .longest_delay_ms = 2000,
};

static bool apply(const struct occasion *occasion, struct plan *plan)
{
    if (occasion->alone)
        plan->retry = &AFTER_DEADLOCK;
    return occasion->alone;
}

const struct rule RULE_DROP_RETRY = {
    .name = "drop-retry",
    .kind = STATEMENT_DROP_BACKUP,
    .only_dbt = true,
    .only_postgres = true,
    .apply = apply,
};
