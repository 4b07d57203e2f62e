#include "proxy/relay/job.h"

#include "proxy/config/settings.h"
#include "proxy/relay/speak.h"
#include "proxy/report/metrics.h"
#include "rules/owed.h"

#include <stdlib.h>
#include <sys/param.h>

/*
 * A bare Sync restarts PostgreSQL's idle_session_timeout, which may be any length. Redshift's is
 * at least 60 s, but nothing short of a query is documented to count.
 */
#define POSTGRES_KEEPALIVE_MS 1000
#define REDSHIFT_KEEPALIVE_MS 20000

/* The most SQL that rules add for one statement, in its plan and again on the way out. */
#define PLAN_SIZE (16 * KIB)

static uint64_t now(void)
{
    return uv_now(uv_default_loop());
}

/* Only a statement that is alone can wait or be retried, so the first plan speaks for the job. */
static const struct plan *first_plan(const struct job *job)
{
    return &job->steps.items[0].plan;
}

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

void job_set_failure(struct job *job, const char *sqlstate, const char *cause, const char *reason)
{
    job->outcome = OUTCOME_FAILURE;
    snprintf(job->sqlstate, sizeof(job->sqlstate), "%s", sqlstate);
    free(job->cause);
    job->cause = xstrdup(cause);
    job->reason = reason;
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
    free(job->cause);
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
        !job->relay->ready_owed)
        return false;
    char *text = owed_failure_text(job->script->statements[0].shown, cause);
    speak_to_client(job->relay, severity, sqlstate, text);
    free(text);
    return true;
}

static void close_debt(struct job *job)
{
    if (job->outcome == OUTCOME_SUCCESS) {
        ledger_paid(&job->relay->ledger, job->owed);
        return;
    }
    job_tell_of_broken_promise(job, "ERROR", job->sqlstate, job->cause);
    ledger_failed(&job->relay->ledger, job->owed, job->sqlstate, job->reason);
}

static void finish(struct job *job)
{
    struct relay *relay = job->relay;

    if (job->origin == JOB_FOR_DEBT) {
        close_debt(job);
    } else if (job->cause) {
        speak_to_client(relay, "ERROR", job->sqlstate, job->cause);
        relay->discarding = job->origin == JOB_FOR_EXECUTE;
    }
    relay->ready_owed |= job->origin == JOB_FOR_QUERY;
    destroy(job);
}

/* Within the client's batch, ours must not end with a Sync, which would commit. */
static void end_own_statements(struct job *job, struct buffer *out)
{
    if (job->origin != JOB_FOR_EXECUTE)
        speak_message(job->relay, out, MSG_SYNC, slice_of(""), OWNER_JOB);
    speak_send(job->relay, out);
}

static void send_query(struct job *job)
{
    char *text = steps_splice(&job->steps);
    struct buffer out = {0};

    speak_message(job->relay, &out, MSG_QUERY, (struct slice){text, strlen(text) + 1}, OWNER_JOB);
    speak_send(job->relay, &out);
    free(text);
}

static void send_extended(struct job *job)
{
    const struct plan *plan = first_plan(job);
    struct buffer out = {0};

    for (size_t i = 0; i < plan->first_count; i++)
        speak_statement(job->relay, &out, plan->first[i], OWNER_JOB);
    if (plan->answer)
        speak_statement(job->relay, &out, STAND_IN_SQL, OWNER_JOB);
    else if (job->execute.length)
        speak_message(job->relay, &out, MSG_EXECUTE, buffer_slice(&job->execute), OWNER_JOB);
    else
        speak_statement(job->relay, &out, job->owed ? job->owed->debt.sql : job->script->text,
                        OWNER_JOB);
    end_own_statements(job, &out);
}

static void send_statements(struct job *job)
{
    job->state = JOB_AWAITING_REPLIES;
    job->outcome = OUTCOME_SUCCESS;
    steps_rewind(&job->steps);
    (job->origin == JOB_FOR_QUERY ? send_query : send_extended)(job);
    if (job->turn) {
        /* A client that has stopped reading must not keep us from seeing the VACUUM end. */
        job->relay->conn->replies.urgent = true;
        turn_on_sent(job->turn);
    }
}

/* An open batch is an open transaction, which may hold locks and keeps rows from being vacuumed. */
static void close_batch(struct job *job)
{
    struct relay *relay = job->relay;

    if (job->may_sync && relay->transaction.in_batch && relay_is_quiet(relay)) {
        speak_bare(relay, MSG_SYNC, OWNER_NOBODY);
        buffer_free(&job->execute);
    }
}

static void keep_alive(struct job *job)
{
    struct relay *relay = job->relay;
    bool redshift = relay->parameters.dialect.redshift;
    struct buffer out = {0};

    if (now() < job->keepalive_at)
        return;
    if (job->keepalive_at && job->may_sync && relay_is_quiet(relay)) {
        if (redshift)
            speak_statement(relay, &out, STAND_IN_SQL, OWNER_NOBODY);
        speak_message(relay, &out, MSG_SYNC, slice_of(""), OWNER_NOBODY);
        speak_send(relay, &out);
    }
    job->keepalive_at = now() + (redshift ? REDSHIFT_KEEPALIVE_MS : POSTGRES_KEEPALIVE_MS);
}

static uint64_t deadline(const struct job *job)
{
    return job->turn && settings.vacuum_wait_limit_ms
               ? job->turn->ticket.joined_at + settings.vacuum_wait_limit_ms
               : UINT64_MAX;
}

/* Returns whether it did. */
static bool give_up_if_due(struct job *job)
{
    struct conn *conn = job->relay->conn;

    if (job->cancelled) {
        job_set_failure(job, "57014", "canceling statement due to user request",
                        "it was cancelled");
    } else if (!job->owed && (!conn->client || conn->client->ended)) {
        /* It may have shut only its sending side. */
        speak_to_client(job->relay, "FATAL", "08003",
                        "the client closed the connection while its statement waited");
        conn_drop_client(conn);
        job_set_failure(job, "08003", NULL, NULL);
    } else if (now() >= deadline(job)) {
        char *blocker = turn_describe_wait(job->turn);
        char *cause = xformat("gave up after %g s (--vacuum-wait-limit) of waiting for %s",
                              (double)settings.vacuum_wait_limit_ms / 1e3, blocker);

        job_set_failure(job, "55P03", cause, "it waited past --vacuum-wait-limit");
        free(cause);
        free(blocker);
    } else {
        return false;
    }
    finish(job);
    return true;
}

static void remind(struct job *job)
{
    struct stream *client = job->relay->conn->client;
    char *notice = turn_wait(job->turn);

    if (notice && client && !stream_is_congested(client))
        speak_to_client(job->relay, "NOTICE", "00000", notice);
    free(notice);
}

static void wait_until(struct job *job, uint64_t time)
{
    if (!pump_is_between_messages(&job->relay->conn->replies))
        return;
    close_batch(job);
    if (job->turn)
        remind(job);
    if (give_up_if_due(job))
        return;
    keep_alive(job);
    time = MIN(MIN(time, job->keepalive_at), deadline(job));
    conn_wake_at(job->relay->conn, job->turn ? MIN(time, job->turn->remind_at) : time);
}

static void await_turn(struct job *job)
{
    job->state = JOB_AWAITING_TURN;
    if (first_plan(job)->takes_mutex && !job->turn)
        job->turn = turn_begin(job->relay->conn, job->steps.items[0].statement);
    if (job->turn && !job->turn->ticket.granted)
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
    const struct retry *retry = first_plan(job)->retry;
    unsigned delay_ms = retry_delay_ms(retry, job->retries++, (uint32_t)uv_hrtime());

    metrics[job->turn ? METRIC_VACUUM_RETRIES : METRIC_DROP_RETRIES]++;
    conn_log(job->relay->conn, LEVEL_WARN, retry->event,
             json_pack("{s:o*,s:i,s:i}", "statement", log_sql(job->steps.items[0].statement->shown),
                       "attempt", (int)job->retries, "delay_ms", (int)delay_ms));
    job->state = JOB_AWAITING_RETRY;
    job->retry_at = now() + delay_ms;
    job->relay->conn->replies.urgent = false;
    close_batch(job);
    await_retry(job);
}

/*
 * A DO block that the role may not run would take the client's transaction down with it. But the
 * probe takes a snapshot, after which a transaction's mode can no longer be set.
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
    speak_statement(job->relay, &out, RULES_PLPGSQL_PROBE, OWNER_JOB);
    end_own_statements(job, &out);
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
