#include "proxy/relay/job.h"

#include "proxy/config/settings.h"
#include "proxy/net/clock.h"
#include "proxy/observe/metrics.h"
#include "proxy/relay/speak.h"
#include "rules/owed.h"

#include <stdlib.h>

/* The most SQL that rules add for one statement, in its plan and again on the way out. */
#define PLAN_SIZE (16 * KIB)

static struct situation situation_of(const struct relay *relay, enum job_origin origin)
{
    return (struct situation){
        .settings = &settings.rules,
        .node = relay->conn->node,
        .dbt = relay->parameters.named_dbt || relay->sent_dbt_comment,
        .in_transaction = transaction_is_open(&relay->transaction),
        .has_plpgsql = relay->plpgsql != PLPGSQL_UNUSABLE,
        .can_owe = origin != JOB_FOR_DEBT && ledger_can_owe(&relay->ledger),
        .can_linger = ledger_can_linger(&relay->ledger),
    };
}

size_t job_size(const struct script *script)
{
    return script_size(script) + script->count * PLAN_SIZE;
}

void job_start(struct relay *relay, enum job_origin origin, struct script *script,
               struct slice execute)
{
    struct job *job = xalloc(sizeof(*job));

    job->relay = relay;
    job->origin = origin;
    job->script = script_ref(script);
    if (execute.length)
        buffer_add(&job->execute, execute.data, execute.length);
    job->situation = situation_of(relay, origin);
    job->steps = steps_plan(script, &job->situation);
    job->may_sync = relay->transaction.portals <= (origin == JOB_FOR_EXECUTE);
    metrics[METRIC_INSPECTION_BYTES] += job_size(script);
    relay->job = job;
}

void job_start_debt(struct relay *relay, struct owed *owed)
{
    free(relay->conn->node);
    relay->conn->node = xstrdup(owed->node);
    job_start(relay, JOB_FOR_DEBT, owed->script, (struct slice){0});
    relay->job->owed = owed;
}

void job_set_failure(struct job *job, const char *sqlstate, const char *for_client,
                     const char *for_log)
{
    job->outcome = OUTCOME_FAILURE;
    snprintf(job->sqlstate, sizeof(job->sqlstate), "%s", sqlstate);
    free(job->for_client);
    job->for_client = xstrdup(for_client);
    job->for_log = for_log;
}

static void destroy(struct job *job)
{
    job->relay->job = NULL;
    job->relay->conn->replies.urgent = false;
    if (job->turn)
        turn_end(job->turn, job->outcome == OUTCOME_SUCCESS ? "ok" : job->sqlstate,
                 job->state == JOB_AWAITING_REPLIES);
    metrics[METRIC_INSPECTION_BYTES] -= job_size(job->script);
    steps_free(&job->steps);
    script_unref(job->script);
    buffer_free(&job->execute);
    free(job->for_client);
    free(job);
}

void job_abandon(struct job *job)
{
    if (job->outcome != OUTCOME_FAILURE)
        job_set_failure(job, "08006", NULL, NULL);
    destroy(job);
}

bool job_tell_of_broken_promise(const struct job *job, const char *severity, const char *sqlstate,
                                const char *cause)
{
    const struct owed *owed = job->owed;

    if (!owed || !owed->debt.promised || owed->state != OWED_AFTER_COMMIT ||
        !job->relay->ready_withheld)
        return false;
    char *text = owed_failure_text(job->script->statements[0].redacted, cause);
    speak_to_client(job->relay, severity, sqlstate, text);
    free(text);
    return true;
}

static void close_debt(struct job *job)
{
    struct relay *relay = job->relay;

    if (job->outcome == OUTCOME_SUCCESS) {
        ledger_paid(&relay->ledger, job->owed);
        return;
    }
    /* A request ends in one error at most. */
    if (!relay->told_of_failure)
        relay->told_of_failure =
            job_tell_of_broken_promise(job, "ERROR", job->sqlstate, job->for_client);
    ledger_failed(&relay->ledger, job->owed, job->sqlstate, job->for_log);
    /* Whoever gave up on this one does not want to wait for the next. */
    if (job->cancelled || job->state != JOB_AWAITING_REPLIES)
        ledger_put_off(&relay->ledger);
}

static void finish(struct job *job)
{
    struct relay *relay = job->relay;

    if (job->origin == JOB_FOR_DEBT) {
        close_debt(job);
    } else if (job->for_client) {
        speak_to_client(relay, "ERROR", job->sqlstate, job->for_client);
        relay->discarding = job->origin == JOB_FOR_EXECUTE;
    }
    relay->ready_withheld |= job->origin == JOB_FOR_QUERY;
    destroy(job);
}

static void send_statements(struct job *job)
{
    job->state = JOB_AWAITING_REPLIES;
    job->outcome = OUTCOME_SUCCESS;
    steps_rewind(&job->steps);
    job_send(job);
    job->relay->conn->again = true; /* a server that is skipping to a Sync will not answer */
    if (job->turn) {
        /* A client that has stopped reading must not keep us from seeing the VACUUM end. */
        job->relay->conn->replies.urgent = true;
        turn_on_sent(job->turn);
    }
}

static void wait_until(struct job *job, uint64_t time)
{
    if (!job_wait_until(job, time))
        finish(job);
}

static void await_turn(struct job *job)
{
    job->state = JOB_AWAITING_TURN;
    if (job_plan(job)->takes_mutex && !job->turn)
        job->turn = turn_begin(job->relay->conn, job->steps.items[0].statement);
    if (job->turn && job->turn->lock.state != LOCK_HELD)
        wait_until(job, UINT64_MAX);
    else
        send_statements(job);
}

static void await_retry(struct job *job)
{
    if (now() >= job->retry_at && !job->cancelled)
        send_statements(job);
    else
        wait_until(job, job->retry_at);
}

static void back_off(struct job *job)
{
    const struct retry *retry = job_plan(job)->retry;
    unsigned delay_ms = retry_delay_ms(retry, job->retries++, (uint32_t)uv_hrtime());

    conn_emit(job->relay->conn, event_named(retry->event),
              json_pack("{s:o*,s:i,s:i}", "statement",
                        log_sql(job->steps.items[0].statement->redacted), "attempt",
                        (int)job->retries, "delay_ms", (int)delay_ms));
    job->state = JOB_AWAITING_RETRY;
    job->retry_at = now() + delay_ms;
    job->relay->conn->replies.urgent = false;
    job_close_batch(job);
    await_retry(job);
}

/*
 * A DO block that the role may not run would take the client's transaction down with it. But the
 * probe takes a snapshot, after which SET TRANSACTION and BEGIN ISOLATION LEVEL would fail. So it
 * does not go ahead of statements that could be those.
 */
static bool needs_probe(const struct job *job)
{
    const struct relay *relay = job->relay;

    if (relay->plpgsql != PLPGSQL_UNKNOWN || relay->transaction.status == STATUS_FAILED)
        return false;
    /* Its Sync would commit a batch that the client has left open. */
    if (job->origin == JOB_FOR_QUERY && relay->transaction.in_batch)
        return false;
    for (size_t i = 0; i < job->steps.count; i++) {
        if (job->steps.items[i].plan.first_count)
            return !job->situation.in_transaction || job->steps.items[i].statement->ordinal == 0 ||
                   !(strcasestr(job->script->text, "transaction") ||
                     strcasestr(job->script->text, "isolation"));
    }
    return false;
}

static void begin(struct job *job)
{
    struct buffer out = {0};

    if (!needs_probe(job)) {
        await_turn(job);
        return;
    }
    job->state = JOB_AWAITING_PROBE;
    (job->origin == JOB_FOR_EXECUTE ? speak_statement : speak_batch)(
        job->relay, &out, RULES_PLPGSQL_PROBE, OWNER_JOB);
    speak_send(job->relay, &out);
}

static void after_probe(struct job *job)
{
    if (job->outcome == OUTCOME_FAILURE) {
        finish(job);
        return;
    }
    if (job->relay->plpgsql == PLPGSQL_UNUSABLE) {
        job->situation.has_plpgsql = false;
        steps_free(&job->steps);
        job->steps = steps_plan(job->script, &job->situation);
    }
    await_turn(job);
}

void job_advance(struct job *job)
{
    bool quiet = relay_is_quiet(job->relay);

    switch (job->state) {
    case JOB_NEW:
        begin(job);
        break;
    case JOB_AWAITING_PROBE:
        if (quiet)
            after_probe(job);
        break;
    case JOB_AWAITING_TURN:
        await_turn(job);
        break;
    case JOB_AWAITING_REPLIES:
        if (quiet)
            (job->outcome == OUTCOME_RETRY ? back_off : finish)(job);
        break;
    case JOB_AWAITING_RETRY:
        await_retry(job);
        break;
    }
}

bool job_cancel(struct job *job)
{
    /* Even if the server has it now, it may come back to be retried. */
    job->cancelled = true;
    return job->state == JOB_AWAITING_TURN || job->state == JOB_AWAITING_RETRY;
}

bool job_is_dispensable(const struct job *job)
{
    for (size_t i = 0; i < job->steps.count; i++) {
        if (job->steps.items[i].plan.debt.promised)
            return false;
    }
    return job->state == JOB_AWAITING_REPLIES && !job->turn && !job->owed;
}
