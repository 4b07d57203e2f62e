#include "proxy/relay/job.h"

#include "proxy/net/clock.h"
#include "proxy/observe/log.h"
#include "proxy/relay/inject.h"
#include "proxy/relay/job_model.h"
#include "proxy/relay/job_send.h"
#include "proxy/relay/job_wait.h"
#include "proxy/relay/kept_locks.h"

#include <stdlib.h>

static struct job *start(struct relay *relay, enum job_origin origin, const char *node,
                         const struct statement *statements, size_t count)
{
    const struct transaction *transaction = &relay->transaction;
    size_t portals = transaction->portals + pending_count_of(&relay->pending, MSG_BIND);
    struct job *job = relay->job = xalloc(sizeof(*job));

    job->relay = relay;
    job->origin = origin;
    job->script = script_ref(statements ? statements->script : NULL);
    job->request = (struct steps_request){.statements = statements, .count = count};
    job->node = xstrdup(node);
    job->reports = (struct rule_reports){.conn = relay->conn,
                                         .store = &relay->store,
                                         .node = job->node,
                                         .inventory = {.member = &relay->audit}};
    job->follows_bind = origin == JOB_FOR_EXECUTE && relay->pending.count;
    job->may_sync = transaction_in_block(transaction) ||
                    (!transaction->executed && portals <= (origin == JOB_FOR_EXECUTE));
    job->found_no_work = transaction->work <= relay->harmless_work;
    /* Since the last job, any function may have changed the role, and anyone its privileges. */
    if (relay->blocks == BLOCKS_RUN && !relay->parameters.imitation)
        relay->blocks = BLOCKS_UNPROVEN;
    conn_poke(relay->conn);
    return job;
}

void job_start_query(struct relay *relay, struct script *script)
{
    start(relay, JOB_FOR_QUERY, relay->conn->node, script->statements, script->count);
}

void job_start_execute(struct relay *relay, struct script *script, struct slice execute,
                       struct slice binding)
{
    /* The connection may have gone on to another node since the statement was prepared. */
    const char *node = script->from_dbt ? script->node : relay->conn->node;
    struct job *job = start(relay, JOB_FOR_EXECUTE, node, script->statements, 1);

    buffer_add(&job->execute, execute.data, execute.length);
    buffer_add(&job->binding, binding.data, binding.length);
}

void job_start_deferred(struct relay *relay, struct deferred *deferred)
{
    start(relay, JOB_FOR_DEFERRED, deferred->node, deferred->statement, 1)->deferred = deferred;
}

void job_start_postponed(struct relay *relay)
{
    start(relay, JOB_FOR_POSTPONED, relay->conn->node, NULL, 0);
}

void job_start_parse(struct relay *relay, struct script *script)
{
    start(relay, JOB_FOR_PARSE, relay->conn->node, script->statements, 1);
}

static void release_lock(struct job *job)
{
    struct lock_wait *lock = job->lock;

    job->lock = NULL;
    job->relay->conn->replies.urgent = false;
    if (lock)
        lock_wait_end(lock, job->outcome == OUTCOME_SUCCESS ? "ok" : job->sqlstate,
                      job->state == JOB_AWAITING_REPLIES);
}

static void destroy(struct job *job)
{
    job->relay->job = NULL;
    release_lock(job);
    rule_reports_discard(&job->reports);
    steps_free(&job->steps);
    memory_free(&job->memory);
    script_unref(job->script);
    buffer_free(&job->execute);
    buffer_free(&job->binding);
    buffer_free(&job->held_notices);
    free(job->node);
    free(job->wait_state);
    free(job->for_client);
    free(job);
}

void job_abandon(struct job *job)
{
    if (job->outcome != OUTCOME_FAILURE)
        job_set_failure(job, "08006", NULL, NULL);
    destroy(job);
}

static void finish_deferred(struct job *job)
{
    struct relay *relay = job->relay;

    if (job->outcome == OUTCOME_SUCCESS) {
        deferred_done(job->deferred);
        return;
    }
    /* A request ends in one error at most. */
    if (relay->duty == DUTY_SEND_READY &&
        job_tell_deferred_failure(job, "ERROR", job->sqlstate, job->for_client))
        relay->duty = DUTY_SEND_READY_AFTER_ERROR;
    deferred_failed(job->deferred, job->sqlstate, job->for_log);
    /* Whoever gave up on this statement does not want to wait for the next. */
    if (job->cancelled || strcmp(job->sqlstate, "55P03") == 0)
        deferred_put_off(&relay->deferred);
}

static void finish_request(struct job *job)
{
    struct relay *relay = job->relay;

    bool ends_request = job->origin == JOB_FOR_QUERY || job->has_sync;

    if (ends_request)
        relay->duty = DUTY_SEND_READY;
    if (job->outcome != OUTCOME_FAILURE)
        return;
    if (job->for_client)
        inject_error(relay, "ERROR", job->sqlstate, job->for_client);
    if (!ends_request && !relay->pending.skipping)
        relay->duty = job->origin == JOB_FOR_EXECUTE ? DUTY_DISCARD_BATCH : DUTY_DISCARD_REQUEST;
    /*
     * If a postponed statement failed, each later one would try it again, and fail. A seed stays
     * unless the new one is made, since the next run could not give that its row security.
     */
    if (!transaction_in_block(&relay->transaction) &&
        (!job->failed_in_statement || relay->memory.statements[REMEMBERED_SEED_DROP]))
        memory_forget_postponed(&relay->memory);
    /* The client's statement fails without our SQL too, so the fault may have been its own. */
    if (job->lacks_blocks && !relay->told_of_refusal && !relay->parameters.imitation)
        relay->blocks = BLOCKS_UNPROVEN;
}

static void finish(struct job *job)
{
    (job->deferred ? finish_deferred : finish_request)(job);
    destroy(job);
}

/* A COMMIT or a ROLLBACK leaves no transaction open, even if it fails. */
static bool failed_at_transaction_end(const struct job *job)
{
    return job->outcome == OUTCOME_FAILURE && job->request.count && !job->failed_in_statement &&
           statement_is(job->request.statements, KIND(COMMIT) | KIND(ROLLBACK));
}

/* Puts the session into the state that the client expects, before the outcome is acted on. */
static void clean_up(struct job *job)
{
    struct relay *relay = job->relay;
    bool in_block = transaction_in_block(&relay->transaction);
    bool must_end_block = in_block && failed_at_transaction_end(job);

    if (job->outcome == OUTCOME_MISS)
        lock_wait_set_ready(job->lock, false);
    else if (!job_will_try_again(job))
        release_lock(job);
    relay->conn->replies.urgent = false;
    job_enter(job, JOB_AWAITING_CLEAN_UP);
    if (relay->presence == CLIENT_ANNOUNCED)
        return;

    job->is_set_up &= plan_find(job_plan(job), WHEN_CLEAN_UP) != NULL;
    if (job->is_set_up || must_end_block || job->has_sync || job->origin == JOB_FOR_POSTPONED ||
        job_will_try_again(job))
        job_close_batch(job);
    if (job->is_set_up)
        job_send_actions(job, WHEN_CLEAN_UP);
    if (must_end_block)
        job_send_aside(job, "ROLLBACK");
    else if (job->for_client && in_block && !relay->transaction.failed)
        job_send_aside(job, "SELECT 1 / 0"); /* an error of ours fails the transaction too */
}

/* A statement that changes nothing on the server needs no round trip inside a block. */
static bool can_answer_alone(const struct job *job)
{
    const struct step *step = job->steps.items;

    return job->steps.count == 1 && step->kind == STEP_FILLER &&
           step->planned->position == POSITION_IN_BLOCK && !job->relay->transaction.in_batch &&
           !job->follows_bind;
}

static void send_steps(struct job *job)
{
    job_enter(job, JOB_AWAITING_REPLIES);
    if (can_answer_alone(job)) {
        job_confirm(job, job->steps.plans);
        inject_tag(job->relay, job_plan(job)->tag);
        return;
    }
    /* A VACUUM's clean-up must reach the server ahead of the client's Sync. */
    if (job->origin == JOB_FOR_EXECUTE && !job->lock)
        job_take_sync(job);
    job_expect_model_locks(job);
    job_send_steps(job);
    if (job->lock) {
        /* A client that has stopped reading must not keep us from seeing the statement end. */
        job->relay->conn->replies.urgent = true;
        lock_wait_on_sent(job->lock);
    }
}

/* What the client has not read is ahead of our replies, and the server may be stuck writing it. */
static void yield_if_congested(struct job *job)
{
    const struct stream *client = job->relay->conn->client;

    lock_wait_set_ready(job->lock, !client || !stream_is_congested(client));
}

static void await_lock(struct job *job)
{
    const struct planned *first = job->steps.plans;

    if (!job_has_model_locks(job)) {
        if (job->outcome != OUTCOME_SUCCESS || !job_wait_until(job, UINT64_MAX))
            clean_up(job);
        return;
    }
    if (first->plan.lock.label && first->plan.lock.class == LOCK_VACUUM && !job->lock)
        job->lock =
            lock_wait_begin(job->relay->conn, &first->plan.lock, first->statement, job->node);
    if (job->lock)
        yield_if_congested(job);

    if (job->cancelled || (job->lock && !lock_wait_is_held(job->lock))) {
        if (!job_wait_until(job, UINT64_MAX))
            clean_up(job);
    } else if (job->origin == JOB_FOR_PARSE) {
        job_list_model_lock(job);
        destroy(job);
    } else if (job->steps.risks_blocks) {
        job_send_probe(job);
        job_enter(job, JOB_AWAITING_PROBE);
    } else if (!job->is_set_up && plan_find(&first->plan, WHEN_SET_UP)) {
        job->is_set_up = true;
        job_close_batch(job);
        job_send_actions(job, WHEN_SET_UP);
        job_enter(job, JOB_AWAITING_SET_UP);
    } else {
        send_steps(job);
    }
}

static void plan(struct job *job)
{
    job->outcome = OUTCOME_SUCCESS;
    rule_reports_discard(&job->reports);
    job->held_notices.length = 0;
    job_make_plans(job);
    job_enter(job, JOB_AWAITING_LOCK);
}

/* Whether the steps are all that there is to do, so that they can follow an unanswered Bind. */
static bool can_send_at_once(const struct job *job)
{
    const struct plan *plan = job_plan(job);

    return (!plan->lock.label || plan->lock.in_warehouse) && !job->steps.risks_blocks &&
           !plan_find(plan, WHEN_SET_UP);
}

/* If the client's Parse or Bind has failed, the server would have skipped its Execute. */
static void await_bind(struct job *job)
{
    if (inject_drain(job->relay))
        (job->relay->pending.skipping ? destroy : plan)(job);
}

/* No model's lock that is done with may be held while the job waits for another lock. */
static void begin(struct job *job)
{
    struct relay *relay = job->relay;
    const struct statement *statement = job->request.statements;

    if (statement && statement->kind == STATEMENT_VACUUM &&
        !transaction_in_block(&relay->transaction))
        model_locks_end_if_written(&relay->memory.model);
    kept_locks_release_unlisted(relay);
    if (relay->pending.count && !job->follows_bind)
        return;
    plan(job);
    if (job->follows_bind && (relay->pending.skipping || !can_send_at_once(job)))
        job_enter(job, JOB_AWAITING_BIND);
}

static void await_table(struct job *job)
{
    if (job->outcome == OUTCOME_MISS && !job->misses++)
        job->first_miss_at = now();
    job->still_blocked = false;
    plan(job);
    job_send_actions(job, WHEN_BLOCKED);
    job_enter(job, JOB_AWAITING_TABLE);
}

static void back_off(struct job *job)
{
    unsigned delay_ms = retry_delay_ms(job->retry, job->retries++, (uint32_t)uv_hrtime());
    char *redacted = statement_redacted(job->request.statements);

    conn_emit(job->relay->conn, event_named(job->retry->event),
              json_pack("{s:o*,s:o*,s:i,s:i}", "node", log_text(job->node), "statement",
                        log_sql(redacted), "attempt", (int)job->retries, "delay_ms",
                        (int)delay_ms));
    free(redacted);
    job->retry_at = now() + delay_ms;
    job_enter(job, JOB_AWAITING_RETRY);
}

static void after_clean_up(struct job *job)
{
    bool can_send = job->relay->presence != CLIENT_ANNOUNCED;

    /* A cancel that was meant for the statement may have hit the clean-up instead. */
    if (job->is_set_up && job->clean_up_failed && can_send) {
        job->is_set_up = false;
        job_send_actions(job, WHEN_CLEAN_UP);
        return;
    }
    job->is_set_up = job->clean_up_failed = false;
    if (!job_will_try_again(job))
        finish(job);
    else if (!can_send)
        job_abandon(job);
    else if (job->outcome == OUTCOME_REPLAN)
        plan(job);
    else if (job->outcome == OUTCOME_MISS)
        await_table(job);
    else if (job->outcome == OUTCOME_BUSY)
        job_poll_model(job);
    else
        back_off(job);
}

static void await_retry(struct job *job)
{
    if (now() >= job->retry_at && !job->cancelled)
        (job->outcome == OUTCOME_BUSY ? job_poll_model : plan)(job);
    else if (!job_wait_until(job, job->retry_at))
        clean_up(job);
}

static void after_own_batch(struct job *job)
{
    if (job->outcome == OUTCOME_SUCCESS && job->relay->presence == CLIENT_ANNOUNCED)
        job_set_failure(job, "08003", NULL, NULL);
    if (job->outcome != OUTCOME_SUCCESS)
        clean_up(job);
    else if (job->still_blocked && !job->cancelled)
        await_table(job);
    else
        job_enter(job, JOB_AWAITING_LOCK);
}

void job_advance(struct job *job)
{
    bool quiet = relay_is_quiet(job->relay);

    switch (job->state) {
    case JOB_NEW:
        begin(job);
        break;
    case JOB_AWAITING_BIND:
        await_bind(job);
        break;
    case JOB_AWAITING_LOCK:
        await_lock(job);
        break;
    case JOB_AWAITING_PROBE:
        if (quiet)
            (job->outcome == OUTCOME_SUCCESS ? plan : clean_up)(job);
        break;
    case JOB_AWAITING_SET_UP:
        yield_if_congested(job);
        if (quiet)
            after_own_batch(job);
        break;
    case JOB_AWAITING_REPLIES:
        /* Notifications for a client that is not reading may stand before the ReadyForQuery. */
        if (!steps_current(&job->steps))
            release_lock(job);
        if (quiet)
            clean_up(job);
        break;
    case JOB_AWAITING_CLEAN_UP:
        if (quiet)
            after_clean_up(job);
        break;
    case JOB_AWAITING_TABLE:
        (quiet ? after_own_batch : job_wait_for_server)(job);
        break;
    case JOB_AWAITING_POLL:
        if (quiet && !job_pause_after_poll(job))
            (job->outcome == OUTCOME_FAILURE ? clean_up : plan)(job);
        break;
    case JOB_AWAITING_RETRY:
        await_retry(job);
        break;
    }
}

static bool is_with_server(const struct job *job)
{
    return job->state == JOB_AWAITING_REPLIES || job->state == JOB_AWAITING_TABLE ||
           job->state == JOB_AWAITING_POLL;
}

bool job_cancel(struct job *job)
{
    /* Even if the server has the statement now, it may come back to be tried again. */
    job->cancelled = true;
    return !is_with_server(job) && job->state != JOB_AWAITING_BIND;
}

bool job_lets_client_leave(const struct job *job)
{
    /* The client has been told that this drop is done. */
    if (job->origin == JOB_FOR_POSTPONED && job->memory.statements[REMEMBERED_SEED_DROP])
        return false;
    for (size_t i = 0; i < job->steps.plan_count; i++) {
        const struct plan *plan = &job->steps.plans[i].plan;

        for (size_t j = 0; j < plan->count; j++) {
            if (plan->actions[j].flags & ACTION_ACKNOWLEDGED)
                return false;
        }
    }
    return is_with_server(job) && !job->deferred;
}

bool job_will_try_again(const struct job *job)
{
    return job->outcome != OUTCOME_SUCCESS && job->outcome != OUTCOME_FAILURE;
}

bool job_holds_lock(const struct job *job)
{
    return job->lock && lock_wait_is_held(job->lock) && job->state == JOB_AWAITING_REPLIES;
}
