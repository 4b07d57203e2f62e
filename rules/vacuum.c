/* VACUUMs take turns. */
#include "rules/rules.h"

/* Redshift's SQLSTATE for this is not documented, so the texts decide. */
static bool another_is_running(const char *sqlstate, const char *message)
{
    (void)sqlstate;
    return strncasecmp(message, "VACUUM is running", strlen("VACUUM is running")) == 0 ||
           strcasestr(message, "VACUUM cannot be run concurrently");
}

static const struct retry WHILE_ANOTHER_RUNS = {
    .wanted = another_is_running,
    .event = "vacuum_retry",
    .first_delay_ms = 200,
    .longest_delay_ms = 5000,
};

static bool apply(const struct occasion *occasion, struct plan *plan)
{
    /*
     * A transaction may hold locks that the running VACUUM needs: a deadlock that the server could
     * not see. It refuses a VACUUM there anyway.
     */
    if (plan->answer || !occasion->alone)
        return false;
    plan->takes_mutex = true;
    plan->retry = &WHILE_ANOTHER_RUNS;
    return true;
}

const struct rule RULE_VACUUM = {
    .name = "vacuum",
    .kind = STATEMENT_VACUUM,
    .apply = apply,
};
