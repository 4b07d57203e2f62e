/* VACUUMs take turns, and one that waits for its table does so outside the mutex. */
#include "rules/engine/template.h"
#include "rules/engine/vacuum_keys.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>
#include <sys/param.h>

/*
 * How long a VACUUM may wait for a lock while it holds the mutex. Each miss doubles it. A VACUUM of
 * several tables starts over after a miss, so it then waits at least as long as the lost work took.
 */
#define FIRST_PATIENCE_MS UINT64_C(50)
#define DOUBLING_LIMIT 20

/* Later attempts skip the look at the locks, which a table that is never free would always fail. */
#define CHECKED_ATTEMPTS 2

#define FIXED_ARGUMENTS 6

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

static uint64_t patience_ms(const struct session_facts *facts)
{
    return MAX(FIRST_PATIENCE_MS << MIN(facts->misses, DOUBLING_LIMIT), facts->wasted_ms);
}

/* If not, a look at the locks could find one that is not in the way. */
static bool knows_tables(const struct statement *vacuum)
{
    return (vacuum->table_count || vacuum->clauses & CLAUSE_ALL_TABLES) &&
           !(vacuum->clauses & CLAUSE_ONLY);
}

/* As a set-up action the block does not wait, but fails if another transaction is in the way. */
static void add_wait(const struct rule_input *input, struct plan *plan, enum when when)
{
    const struct statement *vacuum = input->statement;
    const struct session_facts *facts = input->facts;
    const char *const fixed[FIXED_ARGUMENTS] = {
        NULL,
        argument_of_bool(when == WHEN_BLOCKED),
        argument_of_bool(vacuum->clauses & CLAUSE_FULL),
        ARGUMENT_OF_NUMBER(patience_ms(facts)),
        ARGUMENT_OF_NUMBER(facts->blocked_ms),
        ARGUMENT_OF_NUMBER(facts->time_left_ms),
    };
    size_t count = FIXED_ARGUMENTS + vacuum->table_count;
    const char **values = memcpy(xalloc(count * sizeof(*values)), fixed, sizeof(fixed));

    for (size_t i = 0; i < vacuum->table_count; i++)
        values[FIXED_ARGUMENTS + i] = vacuum->tables[i].spelled;
    template_add(input, plan, when, SQL_AWAIT_VACUUM_TABLES, (struct arguments){values, count});
    free(values);
}

static void add_settings(const struct rule_input *input, struct plan *plan, bool may_miss)
{
    const struct session_facts *facts = input->facts;
    const struct arguments arguments =
        ARGUMENTS(ARGUMENT_OF_NUMBER(facts->pid), argument_of_bool(facts->is_deferred),
                  may_miss ? ARGUMENT_OF_NUMBER(patience_ms(facts)) : NULL);

    plan_add(plan, WHEN_SET_UP, template_fill(SQL_SET_FOR_VACUUM, facts->dialect, arguments), 0);
    plan_add(plan, WHEN_CLEAN_UP, xstrdup(SQL_RESTORE_AFTER_VACUUM), 0);
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct session_facts *facts = input->facts;
    bool may_miss = facts->runs_blocks && !(input->statement->clauses & CLAUSE_SKIP_LOCKED);

    /*
     * A transaction may hold locks that the running VACUUM needs: a deadlock that the server could
     * not see. The server refuses a VACUUM there anyway.
     */
    if (plan->tag || input->position != POSITION_ALONE)
        return;
    plan_take_lock(plan, vacuum_lock_request(input->statement));
    plan_add_retry(plan, &WHILE_ANOTHER_RUNS);
    if (facts->dialect->redshift || !facts->can_resend)
        return;
    if (may_miss && facts->misses < CHECKED_ATTEMPTS && knows_tables(input->statement))
        add_wait(input, plan, WHEN_SET_UP);
    if (facts->can_clean_up && (may_miss || facts->is_deferred))
        add_settings(input, plan, may_miss);
    if (may_miss)
        add_wait(input, plan, WHEN_BLOCKED);
}

const struct rule RULE_VACUUM = {
    .name = "vacuum",
    .kinds = KIND(VACUUM),
    .apply = apply,
};
