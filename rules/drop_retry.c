/* Two backups with dependent views in common deadlock when dropped at once. The loser retries. */
#include "rules/engine/dbt.h"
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

static void apply(const struct rule_input *input, struct plan *plan)
{
    if (dbt_drops_backup(input->statement) && input->position == POSITION_ALONE)
        plan_add_retry(plan, &AFTER_DEADLOCK);
}

const struct rule RULE_DROP_RETRY = {
    .name = "drop-retry",
    .kinds = KIND(DROP),
    .only_dbt = true,
    .only_postgres = true,
    .apply = apply,
};
