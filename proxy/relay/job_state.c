#include "proxy/relay/job_state.h"

#include "proxy/net/clock.h"
#include "proxy/observe/log.h"
#include "proxy/relay/inject.h"
#include "rules/engine/dbt.h"

#include <stdlib.h>
#include <sys/param.h>

void job_enter(struct job *job, enum job_state state)
{
    job->state = state;
    conn_poke(job->relay->conn); /* there may be nothing to wait for */
}

void job_set_failure(struct job *job, const char *sqlstate, const char *for_client,
                     const char *for_log)
{
    job->outcome = OUTCOME_FAILURE;
    snprintf(job->sqlstate, sizeof(job->sqlstate), "%s", *sqlstate ? sqlstate : "XX000");
    free(job->for_client);
    job->for_client = xstrdup(for_client);
    job->for_log = for_log;
}

void job_set_cancelled(struct job *job)
{
    job_set_failure(job, "57014", "canceling statement due to user request", "it was cancelled");
}

void job_set_wait_limit_reached(struct job *job)
{
    char *cause = lock_wait_describe_limit(job->lock);

    job_set_failure(job, "55P03", cause, lock_wait_limit_reason(job->lock));
    free(cause);
}

void job_set_wait_state(struct job *job, const char *state)
{
    free(job->wait_state);
    job->wait_state = xstrdup(state);
    job->still_blocked = state != NULL;
}

void job_set_stale_staging(struct job *job)
{
    job->outcome = OUTCOME_REPLAN;
    job->relay->memory.model.staging_is_stale = true;
    job_set_wait_state(job, NULL);
}

bool job_tell_deferred_failure(const struct job *job, const char *severity, const char *sqlstate,
                               const char *cause)
{
    const struct deferred *deferred = job->deferred;

    if (!deferred || !deferred->acknowledged || deferred->fate != FATE_COMMITTED ||
        !relay_withholds_ready(job->relay))
        return false;
    char *redacted = statement_redacted(deferred->statement);
    char *text = deferred->kind->failure_text(redacted, cause);

    inject_error(job->relay, severity, sqlstate, text);
    free(text);
    free(redacted);
    return true;
}

static bool starts_with_bare(struct slice data, char type)
{
    return data.length >= HEADER_SIZE && *data.data == type &&
           load_u32(data.data + 1) == sizeof(uint32_t);
}

/* The size of the Flushes and the Sync that end the batch right behind its Execute, or 0. */
static size_t size_of_batch_end(const struct job *job)
{
    struct slice backlog = pump_backlog(&job->relay->conn->requests);
    struct slice rest = backlog;

    while (starts_with_bare(rest, MSG_FLUSH))
        rest = slice_from(rest, HEADER_SIZE);
    return starts_with_bare(rest, MSG_SYNC) ? backlog.length - rest.length + HEADER_SIZE : 0;
}

void job_take_sync(struct job *job)
{
    size_t size = job->has_sync ? 0 : size_of_batch_end(job);

    if (size)
        pump_consume(&job->relay->conn->requests, size);
    job->has_sync |= size > 0;
}

static struct session_facts facts_of(const struct job *job)
{
    const struct statement *statement = job->request.statements;
    struct session_facts facts = session_facts_of(job->relay);

    facts.node = job->node;
    facts.can_resend = facts.can_clean_up = job->may_sync;
    if (job->origin == JOB_FOR_EXECUTE) {
        facts.can_resend &= !(statement->clauses & CLAUSE_PARAMETER);
        /* PostgreSQL refuses a batch's second VACUUM, which a Sync of ours would let through. */
        facts.can_resend &=
            !(job->relay->transaction.vacuumed && statement->kind == STATEMENT_VACUUM);
        /* A Sync of ours changes nothing if the batch ends here anyway. */
        facts.can_clean_up &= job->has_sync || size_of_batch_end(job);
    } else if (job->origin == JOB_FOR_QUERY) {
        facts.can_resend &= !job->relay->transaction.in_batch;
        facts.can_restart = facts.can_resend && job->found_no_work;
    }
    facts.is_deferred = job->origin == JOB_FOR_DEFERRED;
    facts.can_defer &= !facts.is_deferred;
    facts.waiter = statement;
    facts.wait_state = job->wait_state;
    facts.misses = job->misses;
    facts.blocked_ms = job->misses ? now() - job->first_miss_at : 0;
    facts.wasted_ms = job->wasted_ms;
    if (job->lock && job->lock->deadline != UINT64_MAX)
        facts.time_left_ms = MAX(job->lock->deadline, now() + 1) - now();
    return facts;
}

static void plan_with(struct job *job, bool runs_blocks)
{
    struct session_facts facts = facts_of(job);

    facts.runs_blocks = runs_blocks;
    struct planner planner = session_planner(job->relay, &facts);
    planner.failed &= !job->request.recovers;
    steps_free(&job->steps);
    job->steps = steps_plan(&planner, job->request);
    memory_free(&planner.memory);
}

void job_make_plans(struct job *job)
{
    struct relay *relay = job->relay;

    memory_assign(&job->memory, &relay->memory);
    job->request.proven = relay->blocks == BLOCKS_RUN;
    plan_with(job, true);
    job->lacks_blocks = job->steps.has_blocks && relay->blocks == BLOCKS_REFUSED;
    if (job->lacks_blocks)
        plan_with(job, false);
}

static void log_refusal(struct job *job, const struct statement *statement)
{
    struct relay *relay = job->relay;
    char *redacted = statement ? statement_redacted(statement) : NULL;

    conn_emit(relay->conn, EVENT_REWRITE_SKIPPED,
              json_pack("{s:o*,s:s}", "sql", log_sql(redacted), "reason",
                        "the server does not run DO blocks in plpgsql for this role, so the rules "
                        "that need them stand back on this connection"));
    relay->told_of_refusal = true;
    free(redacted);
}

static void follow_statement(struct relay *relay, const struct statement *statement)
{
    switch (statement->kind) {
    case STATEMENT_SAVEPOINT:
        txn_store_on_savepoint(&relay->store, statement->names[0]);
        break;
    case STATEMENT_RELEASE:
        txn_store_on_release(&relay->store, statement->names[0]);
        break;
    case STATEMENT_ROLLBACK_TO:
        txn_store_on_rollback_to(&relay->store, statement->names[0]);
        break;
    case STATEMENT_DEALLOCATE:
        if (statement->name_count)
            prepared_forget(&relay->statements, statement->names[0]);
        else
            prepared_forget_all(&relay->statements);
        break;
    default:
        if (relay->conn->node && dbt_renames_from_tmp(statement))
            conn_emit(relay->conn, EVENT_HOOKS_STARTED, NULL);
    }
}

void job_confirm(struct job *job, struct planned *planned)
{
    struct relay *relay = job->relay;
    const struct statement *statement = planned->statement;
    const struct plan *plan = &planned->plan;

    job_set_wait_state(job, NULL);
    rule_reports_confirm(&job->reports);
    if (job->lacks_blocks && !relay->told_of_refusal)
        log_refusal(job, statement);
    memory_assign(&relay->memory, &planned->memory);
    for (size_t i = 0; i < plan->count; i++) {
        if (plan->actions[i].deferred)
            deferred_add(&relay->deferred, &plan->actions[i], job->node);
    }
    if (!statement)
        return;
    if (!plan->tag && job->outcome == OUTCOME_SUCCESS)
        deferred_note_run(&relay->deferred, statement);
    follow_statement(relay, statement);
    job->request =
        (struct steps_request){.statements = statement + 1, .count = job->request.count - 1};
}
